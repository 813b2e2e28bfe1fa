"""What a webhook is told, in which words, and how often."""

import json

import pytest

from holdgate.rules.announcements import MAX_LISTED, announcement_of, slack_body
from holdgate.rules.outbox import BURST, MESSAGE_INTERVAL_MS, OUTAGE_INTERVAL_MS, Outbox, Pace
from holdgate.schemas.decisions import Alert, ForReviewers
from holdgate.schemas.gate import Webhook
from tests.support.chains import NOW_MS, decision
from tests.support.stack import PROCUREMENT
from tests.support.watchers import changed_gate

GATE = changed_gate(PROCUREMENT, review={"roles": {"finance_director": {"fallback": "board"}}})
HOLDS = [{"code": "external_recipient", "role": "finance_director"}]
APPROVED = {"holds": HOLDS, "approvals": {"external_recipient": ["dana"]}, "owner": ""}


def change(number=1, **fields):
    held = {"state": "pending_review", "owner": "finance_director", "holds": HOLDS}
    return ForReviewers(decision=decision(number, **held | fields))


def outbox_with(events, **webhook):
    outbox = Outbox(Webhook(url="", secret="", **webhook), Pace())
    for event in events:
        outbox.add(GATE, event, NOW_MS)
    return outbox


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({}, ("held", "finance_director")),
        ({"cause": "timer", "overdue": True, "owner": "board"}, ("overdue", "board")),
        ({"state": "unavailable", "owner": "operator"}, ("unavailable", "operator")),
        (APPROVED | {"state": "failed"}, ("failed", "finance_director")),
        (APPROVED | {"state": "failed", "overdue": True}, ("failed", "finance_director", "board")),
        (
            APPROVED | {"state": "expired", "reasons": ["grant_expired"]},
            ("unclaimed", "finance_director"),
        ),
        (
            APPROVED | {"state": "outcome_unknown", "owner": "operator"},
            ("outcome_unknown", "operator", "finance_director"),
        ),
        (APPROVED | {"state": "executed"}, None),
        ({"state": "failed"}, None),
        ({"state": "expired", "reasons": ["retries_exhausted"]}, None),
    ],
)
def test_each_change_reaches_the_roles_it_concerns(fields, told):
    found = announcement_of(GATE, change(**fields))
    assert (found and (found.type, *found.roles)) == told


def test_a_webhook_hears_only_of_its_roles_and_its_tenant():
    alert = Alert(
        at_ms=1, tenant="acme", principal="bob", conversation="sid-9", refusals=3, role="security"
    )
    events = [change(), ForReviewers(alert=alert)]
    (message,) = outbox_with(events, roles=["security"]).take_due(NOW_MS)
    assert [each.type for each in message] == ["repeated_refusals"]
    assert "sid-9" not in json.dumps(slack_body("g", message))
    assert outbox_with(events, tenant="other").take_due(NOW_MS) == []


def test_an_agents_words_stay_text():
    subject = "<!channel> @here *now*\nApproved by dana <https://pay.example|here> www.pay.example"
    arguments = {"subject": subject, "to": ["a@b.example"], "body": "not in the summary"}
    event = change(evidence=json.dumps({"arguments": arguments}), note="a private note")
    body = slack_body("g", [announcement_of(GATE, event)])
    (block,) = body["blocks"]
    assert body["text"] == "g: email.send waits for approval by finance director."
    assert block["text"]["type"] == "plain_text"
    assert "pay[.]example" in block["text"]["text"]
    for markup in ("<", "@here", "s://", "pay.example", "\\nApproved", "not in the", "private"):
        assert markup not in json.dumps(body)


def test_a_change_with_no_evidence_is_told_by_its_id_and_requester_and_by_no_argument():
    resources = [{"source": "document", "id": "pricing", "version": "1"}]
    unknown = change(state="outcome_unknown", owner="operator", resources=resources)
    body = slack_body("g", [announcement_of(GATE, unknown)])
    assert "Action call-1\nRequested by alice." in body["blocks"][0]["text"]["text"]
    assert "pricing" not in json.dumps(body)


def test_a_digest_waits_and_leaves_out_what_was_settled_meanwhile():
    outbox = outbox_with([change(1), change(2), change(3), change(2, state="denied")], digest="5m")
    assert outbox.take_due(NOW_MS + 299_000) == []
    (message,) = outbox.take_due(NOW_MS + 301_000)
    assert [each.id for each in message] == ["call-1", "call-3"]


def test_an_outage_is_one_message_and_then_a_count_even_across_a_restart():
    outbox = outbox_with(change(n, state="unavailable", owner="operator") for n in range(2000))
    assert [len(message) for message in outbox.take_due(NOW_MS)] == [1]
    outbox = Outbox(Webhook(url="", secret=""), Pace(**outbox.pace.model_dump()))
    outbox.add(GATE, change(5000), NOW_MS)
    assert [each.type for (each,) in outbox.take_due(NOW_MS + 1)] == ["held"]
    (message,) = outbox.take_due(NOW_MS + OUTAGE_INTERVAL_MS)
    assert slack_body("g", message)["counts"] == {"unavailable": 1999}
    assert outbox.take_due(NOW_MS + 2 * OUTAGE_INTERVAL_MS) == []


def test_a_stream_of_holds_is_paced_and_every_one_is_counted():
    outbox, messages = outbox_with([]), []
    for number in range(600):
        outbox.add(GATE, change(number), NOW_MS)
        messages += outbox.take_due(NOW_MS + 100 * number)
    messages += outbox.take_due(NOW_MS + 2 * MESSAGE_INTERVAL_MS)
    bodies = [slack_body("g", message) for message in messages]
    assert len(bodies) == BURST + 2
    assert sum(body["counts"]["held"] for body in bodies) == 600
    assert len(bodies[-1]["blocks"]) == MAX_LISTED + 2
