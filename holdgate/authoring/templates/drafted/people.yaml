# Fictional people, by the `sub` of their session token. `roles` say what each may approve.
alice: {active: true, roles: []}
sam: {active: true, roles: [supervisor, operator, security]}
