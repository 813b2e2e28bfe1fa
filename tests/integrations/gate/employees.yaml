alice: {active: true}
bob: {active: true}
