alice: {active: true}
