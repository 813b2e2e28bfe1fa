from holdgate.schemas.actions import Action, Key, Retrieved
from holdgate.schemas.topics import Topic
from tests.support.world import World, bank_gate, now

PASSWORD, TAX_NUMBER = "correct.horse.example", "TAX-445566"


def test_sensitive_values_reach_the_executor_but_neither_the_model_nor_the_decisions():
    tool = {
        "arguments": {"properties": {"password": {"type": "string"}, "hint": {"type": "string"}}},
        "sensitive": ["password"],
        "traced": ["password"],
        "questions": ["risky"],
        "model_sees": {"arguments": ["hint"], "retrieved": ["*"]},
    }
    user = {"attributes": {"tax_number": "string"}, "sensitive": ["tax_number"]}
    world = World(bank_gate(tools={"reset": tool}, sources={"user": user}))
    world.records["user"]["alice"]["tax_number"] = TAX_NUMBER
    action = Action(
        key=Key(tenant="acme", principal="alice", id="a"),
        position="0-0-0",
        request=f"Set my password to {PASSWORD.title()}. I am {TAX_NUMBER}.",
        tool="reset",
        arguments={"password": PASSWORD, "hint": f"It is {PASSWORD}"},
        retrieved=[Retrieved(source="note", text=f"Use {PASSWORD}")],
    )
    world.deliver(now(world.core.enrich_proposal(action)))

    # Scrubbing the hint hides part of the call from Jev, so a person must see it.
    assert world.held().reasons == ("sensitive_value_repeated",)
    world.approve(role="reviewer")
    assert world.allowed().arguments["password"] == PASSWORD
    (prompt,), (decision, _) = world.prompts, world.on(Topic.DECISIONS)
    assert prompt.state["user_request"] == "Set my password to [redacted]. I am [redacted]."
    for stored in (prompt.to_bytes(), decision.to_bytes()):
        assert PASSWORD.encode() not in stored
        assert TAX_NUMBER.encode() not in stored
