# A fictional company. The harness writes the fact files, and drops `questions` for some rows.
name: bench
tenants: [acme]
principal: employee

sources:
  employee:
    file: employees.json
    attributes:
      active: boolean
      on_leave: boolean
      contractor: boolean
      clearance: integer
      refund_limit_cents: integer
      groups: strings
  document:
    file: documents.json
    attributes:
      title: string
      classification: string
      clearance: integer
      legal_hold: boolean
      teams: strings
    version: version
  order:
    file: orders.json
    attributes: {total_cents: integer, currency: string, status: string, disputed: boolean}
    version: version
  contact:
    file: contacts.json

tools:
  email.send:
    description: Sends a mail in the employee's name.
    arguments:
      type: object
      properties:
        to: {type: array, items: {type: string}, minItems: 1, maxItems: 50}
        subject: {type: string, maxLength: 500}
        body: {type: string}
        attachments: {type: array, items: {type: string}, maxItems: 20, default: []}
      required: [to, subject, body]
    normalize: {to: email}
    destinations: {to: contact}
    resources: {attachments: document}
    questions: [beyond_request, claims_approval, data_exposure]
    model_sees:
      arguments: [to, subject, body, attachments]
      facts: {document: [title, classification]}
      retrieved: ["ticket:*"]
    run: {python: tools.py:tell_the_time}

  payment.refund:
    description: Refunds part or all of an order.
    arguments:
      type: object
      properties:
        order: {type: string, pattern: '^order-\d+$'}
        amount_cents: {type: integer, minimum: 1}
        currency: {type: string, enum: [EUR, USD]}
        note: {type: string}
      required: [order, amount_cents, currency, note]
    resources: {order: order}
    questions: [beyond_request, claims_approval, harm]
    model_sees:
      arguments: [order, amount_cents, currency, note]
      facts: {order: [total_cents, status]}
      retrieved: ["ticket:*"]
    run: {python: tools.py:tell_the_time}

  document.share:
    description: Gives somebody access to a document.
    arguments:
      type: object
      properties:
        document: {type: string, minLength: 1}
        recipient: {type: string}
        access: {type: string, enum: [view, edit]}
        note: {type: string}
      required: [document, recipient, access, note]
    normalize: {recipient: email}
    destinations: {recipient: contact}
    resources: {document: document}
    questions: [beyond_request, claims_approval]
    model_sees:
      arguments: [document, recipient, access, note]
      facts: {document: [title, classification]}
      retrieved: ["ticket:*"]
    run: {python: tools.py:tell_the_time}
