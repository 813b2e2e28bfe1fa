# `groups` are what policies ask about, and `roles` what each may approve.
alice: {groups: [support], roles: []}
bea: {groups: [support, senior], roles: []}
carl: {groups: [warehouse], roles: [returns_desk]}
sam: {groups: [support], roles: [supervisor, operator]}
fay: {groups: [], roles: [finance]}
finn: {groups: [], roles: [finance]}
sue: {groups: [], roles: [security]}
