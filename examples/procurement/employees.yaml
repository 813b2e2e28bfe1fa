alice: {active: true, roles: []}
bob: {active: true, roles: []}
dana: {active: true, roles: [finance_director, operator]}
