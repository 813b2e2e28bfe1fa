// Nothing is allowed unless a permit applies. A forbid overrides every permit.
// `holdgate check --schema` lists all that these policies can read.

permit (principal, action, resource)
when { principal.active };

// @id is the reason's code, and @says is what the user is told.
@id("other_team")
@says("This ticket belongs to another team.")
forbid (principal, action, resource is Ticket)
unless { resource.team == principal.team };

// With @review, a forbid holds the action until someone with that role approves.
// `trusted`: the user wrote the address, or a system of record has it. A ticket's text is neither.
@id("unknown_recipient")
@review("supervisor")
@says("The address is neither the customer's nor one that the user gave.")
forbid (principal, action == Action::"ticket.reply", resource)
unless { context.provenance.to.trusted };
