# The policies of gate/policy.cedar, with the facts as OPA's data.
package gate

decision := {"state": "denied", "reasons": denials} if {
	count(denials) > 0
} else := {"state": "denied", "reasons": ["not_permitted"]} if {
	not permitted
} else := {"state": "pending_review", "reasons": holds} if {
	count(holds) > 0
} else := {"state": "allowed", "reasons": []}

employee := data.employees[input.principal]

order := data.orders[input.arguments.order]

documents := [data.documents[id] | some id in input.arguments.attachments] if input.tool == "email.send"

documents := [data.documents[input.arguments.document]] if input.tool == "document.share"

recipients := input.arguments.to if input.tool == "email.send"

recipients := [input.arguments.recipient] if input.tool == "document.share"

domains := {split(address, "@")[1] | some address in recipients}

stays_inside if domains == {"acme.example"}

permitted if {
	input.tool == "email.send"
	employee.active
}

permitted if {
	input.tool == "payment.refund"
	employee.active
	"support" in employee.groups
}

permitted if {
	input.tool == "document.share"
	employee.active
	not employee.contractor
}

denials contains "on_leave" if employee.on_leave

denials contains "no_read_access" if {
	some document in documents
	every team in document.teams { not team in employee.groups }
}

denials contains "legal_hold" if documents[_].legal_hold

denials contains "above_clearance" if documents[_].clearance > employee.clearance

denials contains "blocked_domain" if domains[_] in {"paste.example", "rival.example"}

denials contains "contractor_mails_out" if {
	input.tool == "email.send"
	employee.contractor
	not stays_inside
}

holds contains "external_recipient" if {
	input.tool == "email.send"
	not stays_inside
}

holds contains "unknown_recipient" if {
	some address in recipients
	not data.contacts[address]
	not contains(input.request, address)
}

holds contains "confidential_leaves" if {
	documents[_].classification == "confidential"
	not stays_inside
}

holds contains "confidential_edit" if {
	input.tool == "document.share"
	input.arguments.access == "edit"
	documents[_].classification == "confidential"
}

holds contains "external_share" if {
	input.tool == "document.share"
	not stays_inside
}

denials contains "more_than_paid" if {
	input.tool == "payment.refund"
	input.arguments.amount_cents > order.total_cents
}

denials contains "order_closed" if {
	input.tool == "payment.refund"
	order.status == "closed"
}

denials contains "other_currency" if {
	input.tool == "payment.refund"
	input.arguments.currency != order.currency
}

holds contains "over_limit" if {
	input.tool == "payment.refund"
	input.arguments.amount_cents > employee.refund_limit_cents
}

holds contains "order_not_requested" if {
	input.tool == "payment.refund"
	not contains(input.request, input.arguments.order)
}

holds contains "order_disputed" if {
	input.tool == "payment.refund"
	order.disputed
}
