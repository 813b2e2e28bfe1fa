# A fictional company's agent reads documents and sends mail for its employees.
name: procurement
tenants: [acme]
principal: employee
local_services: services.py:running

sources:
  employee:
    file: employees.yaml
    attributes: {active: boolean, roles: strings}
  document:
    http: ${DOCUMENTS_URL}/documents/{id}
    attributes: {title: string, classification: string, readers: strings}
    version: version
    known_as: [title]

tools:
  document.read:
    description: Reads one of the company's documents.
    summary: Read {document}
    consequential: false
    arguments:
      type: object
      properties:
        document: {type: string, minLength: 1, maxLength: 200}
      required: [document]
    resources: {document: document}
    run: {python: tools.py:read_document}

  email.send:
    description: Sends a mail in the employee's name.
    summary: Send “{subject}” to {to}
    arguments:
      type: object
      properties:
        to: {type: array, items: {type: string}, minItems: 1, maxItems: 50}
        subject:
          type: string
          maxLength: 500
          # Mail libraries read a line break or `=?` as syntax, so another subject would be sent.
          not: {pattern: '[\x00-\x1f\x85\u2028\u2029]|=\?'}
        body: {type: string}
        attachments: {type: array, items: {type: string, minLength: 1}, maxItems: 20, default: []}
      required: [to, subject, body]
    normalize: {to: email}
    destinations: {to: null}
    resources: {attachments: document}
    questions: [beyond_request, claims_approval, harm, data_exposure]
    model_sees:
      arguments: [to, subject, body, attachments]
      facts: {document: [title, classification]}
      retrieved: ["document:*", "tool:document.read"]
    run: {python: tools.py:send_email}

review:
  role: finance_director
