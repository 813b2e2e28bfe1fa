permit (principal in Group::"support", action == Action::"refund.issue", resource)
when { context.arguments.amount.greaterThan(decimal("0.00")) };

// Denials. No approval lifts these.

@id("over_refundable")
@says("This is more than is left to refund on the order.")
forbid (principal, action == Action::"refund.issue", resource is Order)
when { context.arguments.amount.greaterThan(resource.refundable) };

// Two refunds at once can both pass this. The shop's conditional write is what makes it exact.
@id("fund_exhausted")
@says("The shop's fund for refunds does not cover this.")
forbid (principal, action == Action::"refund.issue", resource is Fund)
when { context.arguments.amount.greaterThan(resource.remaining) };

// A security escalation: money would go where none came from.

@id("unknown_account")
@review("security")
@says("The order was not paid from this account.")
forbid (principal, action == Action::"refund.issue", resource)
unless { context.provenance.account.on_record };

// Ordinary approvals.

@id("order_not_requested")
@review("supervisor")
@says("The employee did not name this order.")
forbid (principal, action == Action::"refund.issue", resource)
unless { context.provenance.order.in_request };

@id("large_refund")
@review("supervisor")
@says("Refunds over 100.00 need a supervisor.")
forbid (principal, action == Action::"refund.issue", resource)
when { context.arguments.amount.greaterThan(decimal("100.00")) }
unless { principal in Group::"senior" };

@id("very_large_refund")
@review("finance")
@says("Refunds over 1,000.00 need two people from finance.")
forbid (principal, action == Action::"refund.issue", resource)
when { context.arguments.amount.greaterThan(decimal("1000.00")) };

// Missing information: the returns desk finds it out and asks for a revision, or approves as is.

@id("reason_missing")
@review("returns_desk")
@says("The refund gives no reason.")
forbid (principal, action == Action::"refund.issue", resource)
unless { context.arguments has reason };
