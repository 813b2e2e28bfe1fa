permit (principal, action, resource is Document)
when { principal.active && resource.readers.contains(principal.id) };

@id("external_recipient")
@review("reviewer")
forbid (principal, action == Action::"document.send", resource)
unless { context.arguments.to like "*@acme.example" };
