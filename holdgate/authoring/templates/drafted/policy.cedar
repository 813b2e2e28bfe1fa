// `holdgate check --schema` lists all that these policies can read.

permit (principal, action, resource)
when { principal.active };

// Once a tool has policies of its own, exempt it here:
//   unless { action in [Action::"one_tool", Action::"another"] }
@id("needs_approval")
@review("supervisor")
@says("Every use of this tool needs approval.")
forbid (principal, action in Action::"consequential", resource);
