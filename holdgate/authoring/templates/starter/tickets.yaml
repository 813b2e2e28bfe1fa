T-1: {team: support, customer: kim@customer.example}
T-2: {team: payroll, customer: lee@acme.example}
