# Two tenants share one rate limit. One tool needs a verdict and the other does not.
name: overload
tenants: [noisy, quiet]
principal: employee

sources:
  employee:
    file: employees.yaml
    shared: true
    attributes: {active: boolean}

tools:
  note.read:
    consequential: false
    arguments:
      type: object
      properties:
        text: {type: string}
      required: [text]

  note.post:
    arguments:
      type: object
      properties:
        text: {type: string}
      required: [text]
    questions: [beyond_request]
    model_sees:
      arguments: [text]

timing:
  grant: 1h  # Nothing here claims a grant.
