# Each suite's gate is this folder with its own laid over it. A tool's description, schema and
# questions are added from the data's tools.json.
tenants: [agentdojo]
principal: user
label_sample: 0

# A replay measures rules, so a busy machine must not run any of these out.
model: {deadline: 2m}
timing: {facts: 1m, fresh: 2m}
