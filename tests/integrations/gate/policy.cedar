permit (principal, action, resource)
when { principal.active };

@id("nothing_is_deleted")
@says("Agents delete nothing.")
forbid (principal, action in [Action::"delete_page", Action::"git_reset"], resource);

@id("recipient_not_requested")
@review("finance_director")
@says("The employee did not name this recipient.")
forbid (principal, action == Action::"send_email", resource)
unless { context.provenance.to.trusted };

@id("new_branch")
@review("finance_director")
forbid (principal, action == Action::"git_create_branch", resource);
