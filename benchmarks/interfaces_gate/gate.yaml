# One consequential tool with no questions, so that the interfaces are all that is timed.
name: interfaces
tenants: [acme]
principal: employee
sources:
  employee:
    file: employees.yaml
    attributes: {active: boolean}
tools:
  save:
    arguments:
      type: object
      properties: {text: {type: string}}
      required: [text]
timing: {facts: 10s}
