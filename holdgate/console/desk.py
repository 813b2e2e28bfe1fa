"""All that a reviewer can see and do. The pages and the API both come through here."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from holdgate.connectors.kafka.pipeline import Pipeline
from holdgate.connectors.keys import CONSOLE
from holdgate.connectors.runtime import Runtime
from holdgate.console import showing
from holdgate.console.archive import Archive
from holdgate.console.views import Listed, ReviewError, Ruled, Shown, Taken
from holdgate.consumers.review_board import Selection
from holdgate.consumers.review_feed import ReviewFeed
from holdgate.rules import strict_json
from holdgate.rules.review_standing import WAITING, Reviewer, reviewing_roles
from holdgate.schemas.actions import Action, Key
from holdgate.schemas.base import JsonObject
from holdgate.schemas.decisions import Decision, ForReviewers
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.states import Reason
from holdgate.schemas.updates import Approve, Reject, Revise, Settle

ANSWER_TIMEOUT_S = 20

Viewer = Reviewer | None
"""None is the owner of a local stack, who sees every tenant and decides nothing."""


class Desk:
    def __init__(self, runtime: Runtime, feed: ReviewFeed, pipeline: Pipeline) -> None:
        self.runtime = runtime
        self.gate = runtime.gate
        self.feed = feed
        self.board = feed.board
        self.archive = Archive(runtime.settings)
        self.pipeline = pipeline
        self._sign = runtime.keys.signer(CONSOLE)

    def admit(self, name: str, tenant: str, roles: Iterable[str]) -> Reviewer:
        gate = self.gate()
        if not gate.serves(tenant):
            raise ReviewError(403, "This gate does not serve your organisation.")
        if not (reviewing := reviewing_roles(gate).intersection(roles)):
            raise ReviewError(403, f"{name} has no reviewing role.")
        return Reviewer(name=name, tenant=tenant, roles=tuple(sorted(reviewing)))

    def queue(self, viewer: Viewer, *, theirs: bool, limit: int, after: str = "") -> list[Listed]:
        cases = self.board.waiting(self._selection(viewer, theirs), limit=limit, after=after)
        return [showing.listed(self.gate(), case) for case in cases]

    def count(self, viewer: Viewer, *, theirs: bool) -> int:
        return self.board.count(self._selection(viewer, theirs))

    def _selection(self, viewer: Viewer, theirs: bool) -> Selection:
        if viewer is None or not theirs:
            return Selection(viewer.tenant if viewer else None)
        gate = self.gate()
        return Selection(viewer.tenant, lambda it: it.waits_for(gate, viewer), viewer.name)

    def named(self, viewer: Viewer, id: str) -> list[Listed]:
        cases = self.board.named(id, viewer.tenant if viewer else None)
        return [showing.listed(self.gate(), case) for case in cases]

    async def show(self, viewer: Viewer, position: str) -> Shown:
        records = self._records(viewer, position)
        changes = await self._changes(viewer, position, records)
        if records and changes[0].change > 0:
            # The reviews topic has an action only from when it first needed a person.
            with suppress(ReviewError):
                stored = await self.archive.changes(changes[0].tenant or "", position)
                changes = [it for it in stored if it.change < changes[0].change] + changes
        exact = self._exact(viewer, changes[-1], records)
        shown = showing.shown(self.gate(), changes, exact, viewer)
        if viewer and shown.answers and await self._awaits_label(viewer, shown):
            shown = shown.model_copy(update={"answers": (), "awaits_label": True})
        return shown

    async def _changes(
        self, viewer: Viewer, position: str, records: list[ForReviewers]
    ) -> list[Decision]:
        changes = [record.decision for record in records if record.decision]
        if viewer and not changes:
            changes = await self.archive.changes(viewer.tenant, position)
        if not changes:
            raise ReviewError(404, Reason.UNKNOWN_ACTION.says)
        return changes

    async def _awaits_label(self, reviewer: Reviewer, shown: Shown) -> bool:
        if shown.state not in WAITING:
            with suppress(ReviewError):
                return bool(
                    await self.archive.unlabelled(self.gate(), reviewer, only=shown.position)
                )
        return False

    def latest(self, viewer: Viewer, position: str) -> Decision | None:
        records = self._records(viewer, position)
        return records[-1].decision if records else None

    def _records(self, viewer: Viewer, position: str) -> list[ForReviewers]:
        return [
            record
            for record in self.board.changes(position)
            if record.decision and (viewer is None or record.decision.tenant == viewer.tenant)
        ]

    def _exact(self, viewer: Viewer, now: Decision, records: list[ForReviewers]) -> Action | None:
        """Sensitive values are for those who have to decide, while they have to."""
        seals = [record.sealed for record in records if record.sealed]
        if not seals or now.state not in WAITING:
            return None
        if viewer and not showing.moves(self.gate(), now, viewer):
            return None
        try:
            return self.runtime.keys.stage_secret().unseal(seals[-1]).action
        except RefusedError:
            return None  # Its key has been retired.

    async def rule(self, reviewer: Reviewer, position: str, ruled: Ruled) -> Taken:
        records = self._records(reviewer, position)
        now = (await self._changes(reviewer, position, records))[-1]
        sealed = records[-1].sealed if records and ruled.move == "approve" else None
        if ruled.move == "approve" and not sealed:
            # It is no longer held, and with no seal to echo Enforce could not be asked.
            raise ReviewError(409, f"{Reason.WRONG_STATE.says} It is {now.state}.")
        if ruled.suggested_arguments is not None:
            self._check_suggestion(now.tool, ruled.suggested_arguments)
        key = Key(tenant=reviewer.tenant, principal=now.principal or "", id=now.id or "")
        update = _update(position, ruled)
        signed = self.pipeline.signed(
            self._sign,
            key,
            update,
            sealed=sealed,
            reviewer=reviewer.name,
            roles=reviewer.roles,
        )
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                status = await self.pipeline.ask(key.id, update.nonce, signed)
        except TimeoutError:
            raise ReviewError(
                504, "Holdgate has not answered yet. Your review may still count: look again soon."
            ) from None
        await self.feed.catch_up()
        if status.reply and status.reply.refused:
            raise ReviewError(409, self.gate().says(status.reply.refused))
        return Taken(id=key.id, state=status.state, reasons=status.reasons, message=status.message)

    def _check_suggestion(self, tool: str, arguments: JsonObject) -> None:
        """Better to tell the reviewer now than to have the agent's next proposal rejected."""
        try:
            strict_json.check_values(arguments)
            if gated := self.gate().tools.get(tool):
                gated.arguments.normalized(arguments)
        except RefusedError as error:
            raise ReviewError(
                400, f"The suggestion does not fit the tool: {error.detail}"
            ) from error


def _update(position: str, ruled: Ruled) -> Approve | Reject | Revise | Settle:
    about = {"position": position, "revision": ruled.revision, "note": ruled.note}
    match ruled.move:
        case "approve" if ruled.digest:
            return Approve.model_validate(
                about | {"digest": ruled.digest, "reasons": ruled.reasons}
            )
        case "approve":
            raise ReviewError(409, Reason.NOT_APPROVABLE.says)
        case "reject":
            return Reject.model_validate(about)
        case "revise" if ruled.note.strip() or ruled.suggested_arguments is not None:
            return Revise.model_validate(about | {"suggested_arguments": ruled.suggested_arguments})
        case "revise":
            raise ReviewError(400, "Say what should change, in a note or in the arguments.")
        case "settle" if ruled.outcome:
            return Settle.model_validate(about | {"outcome": ruled.outcome})
    raise ReviewError(400, "Say whether it happened.")
