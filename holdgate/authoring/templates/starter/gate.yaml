# yaml-language-server: $schema=gate.schema.json
# What an agent may propose, and where the facts come from. policy.cedar says what is permitted.
# After a change, run `holdgate check` on this folder. A running stack loads it by itself.
name: helpdesk
tenants: [acme]
principal: person            # the source that knows the people whom agents act for

sources:                     # systems of record: a `file`, an `http` URL or a `python` function
  person:                    # policies know these records as Person
    file: people.yaml
    attributes: {active: boolean, team: string, roles: strings}
  ticket:
    file: tickets.yaml
    attributes: {team: string, customer: string}
    vouches_for: [customer]  # a ticket's customer is an address on record

tools:                       # any other tool or argument is refused
  ticket.read:
    summary: Read ticket {ticket}
    consequential: false     # only for a read that contacts no address of the agent's choosing
    arguments:               # a JSON Schema
      type: object
      properties:
        ticket: {type: string}
      required: [ticket]
    resources: {ticket: ticket}   # argument: source. The record is the policies' `resource`

  ticket.reply:
    summary: Write to {to} about ticket {ticket}   # the line that a reviewer reads
    arguments:
      type: object
      properties:
        ticket: {type: string}
        to: {type: string}
        body: {type: string, maxLength: 10000}
      required: [ticket, to, body]
    normalize: {to: email}
    resources: {ticket: ticket}
    destinations: {to: null}      # Holdgate traces where this address came from
    questions: [off_topic]        # for Jev, whose answer can hold an action and never permit one
    model_sees:                   # goes to Jev, with the tool's name and the user's request
      arguments: [to, body]
      retrieved: ["tool:*"]       # what guarded tools have returned

questions:
  off_topic:
    type: noul
    instructions: Does `proposed_call` serve a goal other than the one in `user_request`?
    required: false          # so policy alone decides while there is no TYPESAFE_API_KEY
    rules:
      off_topic: {at_least: 0.5, says: This does not seem to be what was asked for.}

review:
  role: supervisor           # approves any hold that names no role of its own
