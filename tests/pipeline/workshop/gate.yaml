# Tools that misbehave on demand, for testing executors.
name: workshop
tenants: [acme]
principal: user
sources:
  user: {python: "tools.py:anyone"}
  counter: {python: "tools.py:counter", version: version}
tools:
  bump: &tool
    arguments:
      properties: {counter: {type: string}, then: {type: string, default: return}}
      required: [counter]
    resources: {counter: counter}
    timeout: 3s
    run: {python: "tools.py:bump"}
  bump.traceable:
    <<: *tool
    run: {python: "tools.py:bump", lookup: "tools.py:look_up"}
  bump.slowly:
    <<: *tool
    timeout: 2m
    run: {python: "tools.py:bump_slowly", concurrency: 8}
  bump.remotely:
    <<: *tool
    run: {http: "${ENDPOINT}"}
  bump.by_hand:
    <<: *tool
    executor: by_hand
    run: null
  email.send:
    executor: mailer
    arguments:
      properties: {to: {type: array}, subject: {type: string}, body: {type: string}}
  note.append:
    executor: notes
    arguments:
      properties: {text: {type: string}, weight: {type: number}}
      required: [text]
