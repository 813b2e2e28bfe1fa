"""The notify stage: tells reviewers, through webhooks, what needs them.

Each webhook reads the reviews topic in a consumer group of its own, so a dead one delays no other
and its backlog stays in Kafka. Offsets are committed after delivery: a crash may repeat a message.
"""

from functools import partial

import orjson

from holdgate.connectors.http import open_transport
from holdgate.connectors.kafka.feed import Feed
from holdgate.connectors.runtime import Runtime
from holdgate.connectors.wall_clock import now_ms
from holdgate.connectors.webhooks import Receiver
from holdgate.consumers.following import finishing, follow, serve_each
from holdgate.rules.announcements import slack_body
from holdgate.rules.outbox import Outbox, Pace
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.decisions import ForReviewers
from holdgate.schemas.gate import Webhook
from holdgate.schemas.topics import Topic

_GRACE_S = 1.0


async def run(runtime: Runtime) -> None:
    await serve_each(runtime, lambda config: config.webhooks, partial(_serve, runtime))


async def _serve(runtime: Runtime, webhook: Webhook) -> None:
    # A new secret or digest keeps the webhook's place in the topic.
    group = "notify." + fingerprint(webhook.url, sorted(webhook.roles), webhook.tenant)[:12]
    async with open_transport() as transport:
        announce = partial(_announce, runtime, webhook, Receiver(webhook, transport))
        await follow(runtime, Topic.REVIEWS, group, _read, announce)


def _read(value: bytes) -> tuple[ForReviewers, int] | None:
    event = ForReviewers.model_validate_json(value)
    news = event.decision or event.alert
    return (event, news.at_ms) if news else None


async def _announce(
    runtime: Runtime, webhook: Webhook, receiver: Receiver, feed: Feed[ForReviewers]
) -> None:
    outbox = Outbox(webhook, Pace.model_validate(feed.note))

    async def send_what_is_due() -> None:
        for announcements in outbox.take_due(now_ms()):
            body = slack_body(runtime.gate().config.name, announcements)
            await receiver.deliver("msg_" + fingerprint(body["events"]), orjson.dumps(body))
        if outbox.is_empty:
            await feed.commit(outbox.pace.model_dump())

    while True:
        for item in await feed.poll():
            outbox.add(runtime.gate(), item.event, now_ms())
        # A backlog is told as one, less whatever has been settled since.
        if not feed.is_behind:
            await finishing(send_what_is_due(), grace_s=_GRACE_S)
