"""Enrich and Enforce in one process, with no broker and a clock that moves only when told."""

from functools import partial

from nacl.signing import SigningKey

from holdgate.rules.enforce import Issuer, Row, Turn, decide, fire
from holdgate.rules.gate import Gate
from holdgate.rules.second_opinion import labels_of
from holdgate.schemas import jws
from holdgate.schemas.actions import Action
from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.cases import Scripted
from holdgate.schemas.enriched import Commanded, Enriched, Refused
from holdgate.schemas.envelope import StageSecret
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import Command, Propose, Sender
from holdgate.schemas.verdicts import Answer
from holdgate.streams.assessor import Assessor, Facts, Model

Outputs = list[tuple[Topic, Frozen]]


def scripted_answer(asked: JsonObject, scripted: Scripted | None = None) -> Answer:
    """To a question in Jev's form. Unscripted, it is 0, the first level or the first option."""
    if asked["type"] == "noul":
        return Answer(type="noul", probabilities={"true": float(scripted or 0)})
    labels = labels_of(asked)
    chosen = labels[0] if scripted is None else str(scripted)
    return Answer(type=asked["type"], probabilities=dict.fromkeys(labels, 0.0) | {chosen: 1.0})


class Rehearsal:
    """Its keys are made on the spot, so nothing that it grants is worth anything elsewhere."""

    def __init__(self, gate: Gate, facts: Facts, model: Model, *, now_ms: int = 0) -> None:
        self.gate = gate
        self.now_ms = now_ms
        self.ledger: dict[str, Row] = {}
        self.key = SigningKey.generate()
        self._facts = facts
        self._model = model
        self.secret = StageSecret({"rehearsal": bytes(self.key)}, "rehearsal")
        self._issuer = Issuer("rehearsal", partial(jws.sign, key_id="rehearsal", key=self.key))

    @property
    def _assessor(self) -> Assessor:
        return Assessor(
            self.gate, self._facts, self._model, lambda: self.secret, lambda: self.now_ms
        )

    async def enrich_proposal(self, action: Action, *, conversation: str = "") -> Enriched:
        content = action.model_dump(mode="json", exclude={"position"})
        command = Command(
            at_ms=self.now_ms,
            key=action.key,
            sender=Sender(kind="requester"),
            update=Propose(fingerprint=fingerprint(content), conversation=conversation),
        )
        try:
            examined = await self._assessor.examine(action)
        except RefusedError as error:
            return Refused.of(command, action.position, error.code, error.detail, action.tool)
        return Commanded(command=command, assessment=await self._assessor.assess(examined, command))

    async def enrich_update(self, command: Command, sealed: str = "") -> Commanded:
        if not command.needs_facts:
            return Commanded(command=command)
        earlier = self.secret.unseal(sealed)
        examined = await self._assessor.reexamine(earlier)
        assessment = await self._assessor.assess(examined, command, earlier)
        return Commanded(command=command, assessment=assessment)

    def enforce(self, event: Enriched) -> Outputs:
        turn = self._new_turn()
        decide(turn, event)
        return self._apply(turn)

    def advance(self, ms: int) -> Outputs:
        self.now_ms += ms
        turn = self._new_turn()
        for name, row in self.ledger.items():
            if row.due_at_ms is not None and row.due_at_ms <= self.now_ms:
                fire(turn, name)
        return self._apply(turn)

    def _new_turn(self) -> Turn:
        return Turn(self.ledger.get, self.gate, self.now_ms, self._issuer)

    def _apply(self, turn: Turn) -> Outputs:
        for name, row in turn.writes.items():
            if row is None:
                self.ledger.pop(name, None)
            else:
                self.ledger[name] = row
        return turn.outputs
