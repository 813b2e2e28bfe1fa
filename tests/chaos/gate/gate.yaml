# The gate that the fault suite runs. Its sources and tools are served by `world.py`.
name: chaos
tenants: [acme]
principal: employee

sources:
  employee:
    http: ${WORLD_URL}/employees/{id}
    attributes: {active: boolean}
  document:
    http: ${WORLD_URL}/documents/{id}
    attributes: {readers: strings}
    version: version

tools:
  document.read:
    consequential: false
    arguments:
      type: object
      properties:
        document: {type: string}
      required: [document]
    resources: {document: document}
    run: {http: "${WORLD_URL}/effects"}

  document.send:
    arguments:
      type: object
      properties:
        document: {type: string}
        to: {type: string}
      required: [document, to]
    resources: {document: document}
    questions: [beyond_request]
    model_sees:
      arguments: [document, to]
    run: {http: "${WORLD_URL}/effects", lookup: "lookup.py:was_sent"}
    timeout: 20s

# Longer than the defaults, since twelve processes may have to share two cores.
model: {deadline: 10s}
timing: {facts: 2s}
