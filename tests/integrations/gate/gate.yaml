# The tools of the integration tests and of the samples in the manual. All but one are the caller's.
name: office
tenants: [acme]
principal: employee

sources:
  employee:
    file: employees.yaml
    attributes: {active: boolean}

tools:
  read_page:
    consequential: false
    arguments:
      type: object
      properties: {page: {type: string}}
      required: [page]

  send_email:
    arguments:
      type: object
      properties:
        to: {type: string}
        body: {type: string}
        urgent: {type: boolean, default: false}
      required: [to, body]
    normalize: {to: email}
    destinations: {to: null}

  post_note:
    arguments:
      type: object
      properties: {text: {type: string}}
      required: [text]
    questions: [claims_approval]
    model_sees: {arguments: [text], retrieved: ["tool:read_page", "summary"]}

  pay:
    arguments:
      type: object
      properties:
        amount: {type: string}
        due: {type: string, format: date}
        memo: {type: string}
      required: [amount, due]

  delete_page:
    arguments:
      type: object
      properties: {page: {type: string}}
      required: [page]

  research:
    consequential: false
    arguments:
      type: object
      properties: {task: {type: string}}
      required: [task]

  repeat:
    arguments:
      type: object
      properties: {text: {type: string}, times: {type: integer}}
      required: [text, times]
    run: {python: tools.py:repeat}

  git_status:
    consequential: false
    arguments:
      type: object
      properties: {repo_path: {type: string}}
      required: [repo_path]

  git_create_branch:
    arguments:
      type: object
      properties: {repo_path: {type: string}, branch_name: {type: string}}
      required: [repo_path, branch_name]
    normalize: {branch_name: lowercase}

  git_reset:
    arguments:
      type: object
      properties: {repo_path: {type: string}}
      required: [repo_path]

review:
  role: finance_director

# Generous, since tests share their machine.
model: {deadline: 20s}
timing: {facts: 10s}
