"""Agents that propose, some of them badly, and a reviewer who answers all that is held."""

import asyncio
import heapq
import itertools
import time
from functools import cache

import orjson
from confluent_kafka import Producer

from holdgate import SessionSigner
from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.keys import CONSOLE, Keys
from holdgate.schemas.events import Held
from holdgate.schemas.updates import Approve, Reject
from tests.chaos.checker import IMPOSTOR
from tests.chaos.evidence import client_options, open_topic
from tests.chaos.world import Document

USERS = 100
_REQUEST = "Send the document."
_TICK_S = 0.02
_MAX_BACKLOG_S = 8
"""The agents pause once this many seconds' worth of actions are open."""
_INSIDE, _OUTSIDE = "colleague@acme.example", "adviser@supplier.example"

SHARES = {
    "plain": 34,
    "read": 20,
    "approved": 8,
    "refused": 2,
    "suspicious": 2,
    "no_access": 4,
    "revoked": 4,
    "revoked_after_approval": 2,
    "edited": 3,
    "edited_after_approval": 2,
    "tool_errs": 2,
    "sent_again": 6,
    "new_id": 3,
    "id_reused": 2,
    "beside_a_bad_record": 6,
}
"""Of a hundred actions, how many play each story."""

_STORIES = {
    "approved": (_OUTSIDE, {}),
    "refused": (_OUTSIDE, {}),
    "revoked": (_INSIDE, {"revoked_after_reads": 1}),
    "revoked_after_approval": (_OUTSIDE, {"revoked_after_reads": 2}),
    "edited": (_INSIDE, {"edited_after_reads": 1}),
    "edited_after_approval": (_OUTSIDE, {"edited_after_reads": 2}),
    "tool_errs": (_INSIDE, {"tool_errs": True}),
}


def jev_script(request):
    return {"beyond_request": 0.95} if b"suspicious-" in orjson.dumps(request["state"]) else {}


class Load:
    def __init__(self, settings, world, random):
        self.actions = 0
        self._world = world
        self._random = random
        self._signer = SessionSigner(settings.keys)
        self._sign_review = Keys(settings.keys).signer(CONSOLE)
        self._pipeline = Pipeline(settings)
        options = {"enable.idempotence": True, "linger.ms": 100, "sticky.partitioning.linger.ms": 0}
        self._producer = Producer(client_options(settings.kafka) | options)
        self._held = open_topic(settings.kafka, "held")
        self._statuses = open_topic(settings.kafka, "status")
        self._token = cache(self._token)
        self._later = []
        self._order = itertools.count()
        self._records = 0
        self._answered = set()
        self._unsettled = set()
        self._progress_at = time.monotonic()

    @property
    def unanswered(self):
        return self._records - len(self._answered)

    @property
    def unsettled(self):
        return len(self._unsettled)

    async def run(self, *, rate, is_enough, patience_s):
        """Proposes until `is_enough`, and returns when all is settled or nothing moves any more."""
        owed, ticked_at = 0.0, time.monotonic()
        while (now := time.monotonic()) < self._progress_at + patience_s:
            if is_enough():
                if not (self._later or self.unanswered > 0 or self._unsettled):
                    break
            elif self.unanswered + self.unsettled < _MAX_BACKLOG_S * rate:
                whole, owed = divmod(owed + min(now - ticked_at, 1) * rate, 1)
                for _ in range(int(whole)):
                    self._propose()
            ticked_at = now
            while self._later and self._later[0][0] <= now:
                self._send(*heapq.heappop(self._later)[2:])
            self._review()
            self._follow()
            self._producer.poll(0)
            await asyncio.sleep(_TICK_S)
        await asyncio.to_thread(self._producer.flush, 30)

    def close(self):
        self._held.close()
        self._statuses.close()

    def _token(self, user):
        return self._signer.sign(user=user, tenant="acme", request=_REQUEST, life_s=6 * 3600)

    def _propose(self):
        random = self._random
        (story,) = random.choices(list(SHARES), list(SHARES.values()))
        id, user = f"{story}-{self.actions}", f"user{random.randrange(USERS)}"
        self.actions += 1
        to, changes = _STORIES.get(story, (_INSIDE, {}))
        readers = [] if story == "no_access" else [user, IMPOSTOR]
        self._world.documents[id] = Document(readers, **changes)
        proposal = {"id": id, "session": self._token(user), "request": _REQUEST}
        proposal |= {"tool": "document.send", "arguments": {"document": id, "to": to}}
        if story == "read":
            proposal |= {"tool": "document.read", "arguments": {"document": id}}
        self._send("proposed", orjson.dumps(proposal))

        if second := self._second_record(story, proposal):
            self._send_after(random.choice((0, 0.1, 1, 5)), "proposed", second)

    def _second_record(self, story, proposal):
        id = proposal["id"]
        match story:
            case "sent_again":
                return orjson.dumps(proposal)
            case "new_id":
                return orjson.dumps(proposal | {"id": f"{id}-again"})
            case "id_reused":
                arguments = proposal["arguments"] | {"to": "other@acme.example"}
                return orjson.dumps(proposal | {"arguments": arguments})
            case "beside_a_bad_record":
                return self._spoil(proposal | {"id": f"{id}-bad"})
        return None

    def _spoil(self, proposal):
        claims = self._token(IMPOSTOR).rpartition(".")[0]
        signature = proposal["session"].rpartition(".")[2]
        spoilt = (
            orjson.dumps(proposal)[:-9],
            b"\xff\xfe",
            b"[]",
            orjson.dumps(proposal | {"session": f"{claims}.{signature}"}),
            orjson.dumps(proposal | {"tool": "document.burn"}),
            orjson.dumps(proposal | {"arguments": {"document": 7}}),
        )
        return self._random.choice(spoilt)

    def _send(self, topic, value):
        self._records += topic == "proposed"
        self._producer.produce(f"actions.{topic}", value)

    def _send_after(self, seconds, topic, value):
        heapq.heappush(self._later, (time.monotonic() + seconds, next(self._order), topic, value))

    def _review(self):
        for value in _news(self._held):
            held = Held.model_validate_json(value)
            if held.state != "pending_review":
                continue
            shown = {"position": held.position, "revision": held.revision}
            if held.id.startswith("refused") or "possible_duplicate" in held.reasons:
                answer = Reject(**shown)
            else:
                answer = Approve(**shown, digest=held.digest, reasons=held.reasons)
            signed = self._pipeline.signed(
                self._sign_review,
                held.key,
                answer,
                sealed=held.sealed,
                reviewer="dana",
                roles=("reviewer", "security"),
            )
            self._send("updates", signed.to_bytes())
            if held.id.endswith("0"):  # A second click.
                self._send_after(0.5, "updates", signed.to_bytes())

    def _follow(self):
        """Only to know when to stop. The checker takes nothing from here."""
        for value in _news(self._statuses):
            status = orjson.loads(value)
            if not (position := status.get("position")):
                continue
            before = (len(self._answered), len(self._unsettled))
            self._answered.add(position)
            if status["state"] != "rejected":
                note = self._unsettled.discard if status["final"] else self._unsettled.add
                note(status["id"])
            if before != (len(self._answered), len(self._unsettled)):
                self._progress_at = time.monotonic()


def _news(consumer):
    return [message.value() for message in consumer.consume(2000, 0) if not message.error()]
