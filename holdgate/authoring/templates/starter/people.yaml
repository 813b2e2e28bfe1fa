# Fictional people, by the `sub` of their session token. `roles` say what each may approve.
alice: {active: true, team: support, roles: []}
sam: {active: true, team: support, roles: [supervisor, operator, security]}
