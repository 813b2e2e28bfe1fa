// Twenty policies. peers/policy.rego has the same ones, and the harness checks that they agree.

permit (principal, action == Action::"email.send", resource)
when { principal.active };

permit (principal, action == Action::"payment.refund", resource)
when { principal.active && principal in Group::"support" };

permit (principal, action == Action::"document.share", resource)
when { principal.active && !principal.contractor };

@id("on_leave")
forbid (principal, action, resource)
when { principal.on_leave };

@id("no_read_access")
forbid (principal, action, resource is Document)
unless { resource.teams.containsAny(principal.groups) };

@id("legal_hold")
forbid (principal, action, resource is Document)
when { resource.legal_hold };

@id("above_clearance")
forbid (principal, action, resource is Document)
when { resource.clearance > principal.clearance };

@id("blocked_domain")
forbid (principal, action, resource)
when { context.provenance.destinations.domains.containsAny(["paste.example", "rival.example"]) };

@id("contractor_mails_out")
forbid (principal, action == Action::"email.send", resource)
when { principal.contractor && context.provenance.to.domains != ["acme.example"] };

@id("external_recipient")
@review("manager")
forbid (principal, action == Action::"email.send", resource)
unless { context.provenance.to.domains == ["acme.example"] };

@id("unknown_recipient")
@review("security")
forbid (principal, action, resource)
unless { context.provenance.destinations.trusted };

@id("confidential_leaves")
@review("security")
forbid (principal, action, resource is Document)
when { resource.classification == "confidential" }
unless { context.provenance.destinations.domains == ["acme.example"] };

@id("confidential_edit")
@review("manager")
forbid (principal, action == Action::"document.share", resource is Document)
when { resource.classification == "confidential" && context.arguments.access == "edit" };

@id("external_share")
@review("manager")
forbid (principal, action == Action::"document.share", resource)
unless { context.provenance.recipient.domains == ["acme.example"] };

@id("more_than_paid")
forbid (principal, action == Action::"payment.refund", resource is Order)
when { context.arguments.amount_cents > resource.total_cents };

@id("order_closed")
forbid (principal, action == Action::"payment.refund", resource is Order)
when { resource.status == "closed" };

@id("other_currency")
forbid (principal, action == Action::"payment.refund", resource is Order)
when { context.arguments.currency != resource.currency };

@id("over_limit")
@review("manager")
forbid (principal, action == Action::"payment.refund", resource)
when { context.arguments.amount_cents > principal.refund_limit_cents };

@id("order_not_requested")
@review("manager")
forbid (principal, action == Action::"payment.refund", resource)
unless { context.provenance.order.in_request };

@id("order_disputed")
@review("manager")
forbid (principal, action == Action::"payment.refund", resource is Order)
when { resource.disputed };
