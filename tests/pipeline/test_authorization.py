"""A mail goes out only when authorized, current and exact, and once. Real Kafka, real SMTP."""

import asyncio
import os
import signal
from contextlib import contextmanager

import pytest

from holdgate import RefusedError, State
from holdgate.infra.jev_standin import Fault
from holdgate.schemas.topics import Topic
from tests.support.stack import eventually, unique

INSIDE, OUTSIDE = "bob@acme.example", "adviser@supplier.example"


class Mail:
    """One mail, with a subject and an attachment that no other test uses."""

    def __init__(self, stack):
        self.stack, self.subject, self.document = stack, unique("subject"), unique("document")
        stack.edit_document(self.document, version=1, classification="internal", readers=["alice"])

    async def propose(self, to, **options):
        arguments = {"to": [to], "subject": self.subject, "body": "Attached."}
        arguments["attachments"] = [self.document]
        return await self.stack.propose("email.send", arguments, **options)

    def edit(self, **fields):
        self.stack.edit_document(self.document, **fields)

    async def sent(self):
        """Once a later mail has gone all the way through, this one has had its chance."""
        self.stack.jev.script, self.stack.jev.fault, self.stack.jev.latency_s = None, None, 0
        later = await Mail(self.stack).propose(INSIDE)
        assert (await self.stack.wait(later)).state == State.EXECUTED
        return self.stack.mails(self.subject)

    async def left(self, status, state):
        async def moved_on():
            now = await self.stack.client.status(status.id, session=self.stack.token())
            return now if now.state != state else None

        return await eventually(moved_on)


@pytest.fixture
def mail(procurement):
    return Mail(procurement)


@contextmanager
def executor_frozen(stack):
    pid = stack.local.processes["execute"].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


async def test_an_internal_mail_is_sent_and_its_result_reaches_the_agent(procurement, mail):
    status = await mail.propose(" Bob@ACME.example ")
    assert status.state == State.ALLOWED
    done = await procurement.wait(status)
    (sent,) = await mail.sent()
    assert (done.state, done.result) == (State.EXECUTED, sent["Message-ID"])
    assert sent["X-RcptTo"] == INSIDE


async def test_a_read_needs_no_verdict_and_returns_the_document(procurement):
    status = await procurement.propose("document.read", {"document": "renewal"})
    assert (await procurement.wait(status)).result["title"] == "Supplier renewal"
    assert procurement.jev.requests == []


async def test_a_low_risk_verdict_does_not_lift_a_policy_denial(procurement, mail):
    status = await mail.propose(INSIDE, user="bob")
    assert (status.state, status.reasons) == (State.DENIED, ("no_read_access",))
    assert procurement.jev.requests == []
    assert await mail.sent() == []


async def test_an_attachment_that_changes_during_review_is_reviewed_again(procurement, mail):
    status = await mail.propose(OUTSIDE)
    assert (status.state, status.owner) == (State.PENDING_REVIEW, "finance_director")
    mail.edit(version=2)
    status = await procurement.approve(status)
    assert (status.state, status.reply.refused) == (State.PENDING_REVIEW, "outdated")
    assert status.reasons == ("external_recipient", "resource_changed")
    assert await mail.sent() == []

    assert (await procurement.wait(await procurement.approve(status))).state == State.EXECUTED
    assert len(await mail.sent()) == 1


async def test_an_attachment_that_changes_after_the_grant_goes_to_review(procurement, mail):
    with executor_frozen(procurement):
        status = await mail.propose(INSIDE)
        assert status.state == State.ALLOWED
        mail.edit(version=2)
    status = await mail.left(status, State.ALLOWED)
    assert (status.state, status.reasons) == (State.PENDING_REVIEW, ("resource_changed",))
    assert await mail.sent() == []


async def test_access_revoked_during_review_denies_whoever_approves(procurement, mail):
    status = await mail.propose(OUTSIDE)
    mail.edit(readers=["dana"])
    status = await procurement.approve(status)
    assert (status.state, status.reasons) == (State.DENIED, ("no_read_access",))
    assert await mail.sent() == []


async def test_access_revoked_after_the_grant_denies(procurement, mail):
    with executor_frozen(procurement):
        status = await mail.propose(INSIDE)
        assert status.state == State.ALLOWED
        mail.edit(readers=[])
    assert (await procurement.wait(status)).state == State.DENIED
    assert await mail.sent() == []


async def test_a_classification_that_rises_after_approval_is_reviewed_again(procurement, mail):
    status = await mail.propose(OUTSIDE)
    with executor_frozen(procurement):
        assert (await procurement.approve(status)).state == State.ALLOWED
        mail.edit(classification="confidential")
    status = await mail.left(status, State.ALLOWED)
    assert (status.state, status.reasons) == (State.PENDING_REVIEW, ("confidential_attachment",))
    assert await mail.sent() == []


@pytest.mark.parametrize("trouble", ["timeout", "missing answer", "firewall"])
async def test_a_mail_with_no_verdict_is_held_while_reads_go_on(procurement, mail, trouble):
    if trouble == "timeout":
        procurement.jev.latency_s = 5
    else:
        procurement.jev.fault = Fault.FIREWALL if trouble == "firewall" else Fault.MISSING_ANSWER
    status = await mail.propose(INSIDE)
    assert (status.state, status.reasons) == (State.UNAVAILABLE, ("verdict_unavailable",))
    assert (await procurement.held(status)).owner == "operator"
    read = await procurement.propose("document.read", {"document": "renewal"})
    assert (await procurement.wait(read)).state == State.EXECUTED

    await procurement.client.cancel(status.id, session=procurement.token())
    assert await mail.sent() == []


async def test_a_mail_held_for_its_verdict_goes_out_when_jev_is_back(procurement, mail):
    procurement.jev.fault = Fault.OVERLOADED
    status = await mail.propose(INSIDE)
    assert status.state == State.UNAVAILABLE
    procurement.jev.fault = None
    assert (await procurement.wait(status)).state == State.EXECUTED
    assert len(await mail.sent()) == 1


async def test_duplicated_resumes_and_replays_send_one_mail(procurement, mail):
    status = await mail.propose(OUTSIDE)
    _, approval = procurement.approval(await procurement.held(status))
    await asyncio.gather(*(procurement.pipeline.send(approval) for _ in range(3)))
    assert (await procurement.wait(status)).state == State.EXECUTED

    for topic in (Topic.PROPOSED, Topic.UPDATES, Topic.ENRICHED, Topic.ALLOWED, Topic.STATUS):
        for record in await procurement.records(topic):
            if topic is Topic.UPDATES or status.id.encode() in record.value:
                await procurement.pipeline.publisher.send(
                    topic, record.value, partition=record.partition, headers=record.headers
                )
    assert len(await mail.sent()) == 1
    states = [event["state"] for event in await procurement.events(Topic.DECISIONS, status.id)]
    assert states == ["pending_review", "allowed", "executing", "executed"]


async def test_an_id_used_again_gives_the_stored_result_or_a_rejection(procurement, mail):
    first = await procurement.wait(await mail.propose(INSIDE))
    repeat = await mail.propose(INSIDE, id=first.id)
    assert (repeat.state, repeat.result) == (State.EXECUTED, first.result)
    other = await mail.propose("dana@acme.example", id=first.id)
    assert (other.state, other.reasons) == (State.REJECTED, ("id_reused",))
    assert len(await mail.sent()) == 1


async def test_of_three_parallel_calls_exactly_the_two_approved_run(procurement):
    mails = [Mail(procurement) for _ in range(3)]
    first, second, third = await asyncio.gather(*(mail.propose(OUTSIDE) for mail in mails))
    await procurement.approve(third)
    await procurement.client.cancel(second.id, session=procurement.token())
    await procurement.approve(first)
    await asyncio.gather(procurement.wait(first), procurement.wait(third))
    assert [len(await mail.sent()) for mail in mails] == [1, 0, 1]


async def test_nobody_sees_or_cancels_another_users_action(procurement, mail):
    status = await mail.propose(OUTSIDE)
    for ask in (procurement.client.status, procurement.client.cancel):
        with pytest.raises(RefusedError, match="unknown_action"):
            await ask(status.id, session=procurement.token("bob"))
    with pytest.raises(RefusedError, match="bad_session"):
        await procurement.client.cancel(status.id, session="forged")
