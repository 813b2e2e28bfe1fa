# yaml-language-server: $schema=gate.schema.json
# Drafted from a list of tools. Each is consequential, whatever the list said of it, and
# policy.cedar holds every consequential call for review. Go through them one by one:
#   consequential: false           for a read that contacts no address of the agent's choosing
#   resources: {ARGUMENT: SOURCE}  for an argument that names a record
#   destinations: {ARGUMENT: null} for one that says where something goes
# After a change, run `holdgate check` on this folder.
name: drafted
tenants: [acme]
principal: person

sources:
  person:
    file: people.yaml
    attributes: {active: boolean, roles: strings}

review:
  role: supervisor

