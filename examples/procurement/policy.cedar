// Cedar is asked once for each document that a call names, or once if it names none.

permit (principal, action, resource)
when { principal.active };

@id("no_read_access")
@says("The employee may not read this document.")
forbid (principal, action, resource is Document)
unless { resource.readers.contains(principal.id) };

@id("external_recipient")
@review("finance_director")
@says("This mail leaves the company.")
forbid (principal, action == Action::"email.send", resource)
unless { context.provenance.to.domains == ["acme.example"] };

@id("confidential_attachment")
@review("finance_director")
@says("It would take a confidential document with it.")
forbid (principal, action == Action::"email.send", resource is Document)
when { resource.classification == "confidential" }
unless { context.provenance.to.domains == ["acme.example"] };
