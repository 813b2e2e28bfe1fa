"""What people are told through webhooks, and in which words."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import orjson
from pydantic import Field

from holdgate.rules.gate import Gate
from holdgate.rules.summaries import summary
from holdgate.rules.visible import visible_line
from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.decisions import Alert, Decision, ForReviewers
from holdgate.schemas.gate import Webhook
from holdgate.schemas.states import Reason, State

MAX_LISTED = 20
"""Slack takes 50 blocks in a message, and a reader fewer."""
_MAX_VALUE_LENGTH = 300
_MAX_BLOCK_LENGTH = 3000
_MENTION = re.compile(r"(?<![^\W_])@")  # An @ after no letter or digit.
_DOT_IN_A_HOST = re.compile(r"(?<=\w)\.(?=[^\W\d_]{2})")  # A dot in a word, before two letters.

Kind = Literal[
    "held", "overdue", "unavailable", "unclaimed", "failed", "outcome_unknown", "repeated_refusals"
]

_HEADLINES: dict[Kind, str] = {
    "held": "{tool} waits for approval by {owner}.",
    "overdue": "{tool} is overdue and now waits for approval by {owner}.",
    "unavailable": "{tool} could not be checked and will be tried again.",
    "unclaimed": "{tool} was approved, but expired before anything ran it.",
    "failed": "{tool} was approved, but failed.",
    "outcome_unknown": "{tool} may or may not have run. Someone ({owner}) must find out.",
}
_COUNTED_AS: dict[Kind, str] = {
    "held": "waiting for approval",
    "overdue": "overdue",
    "unavailable": "could not be checked",
    "unclaimed": "expired unclaimed",
    "failed": "failed",
    "outcome_unknown": "of unknown outcome",
    "repeated_refusals": "with repeated refusals",
}


class Announcement(Frozen):
    """One entry of a message's `events`."""

    type: Kind
    at_ms: int
    count: int = 1
    """How many actions it stands for."""
    roles: tuple[str, ...] = ()
    tenant: str | None = None
    principal: str | None = None
    id: str | None = None
    position: str | None = None
    tool: str | None = None
    reasons: tuple[str, ...] = ()
    expires_at_ms: int | None = None
    headline: str = Field(exclude=True)
    """In the gate's words alone, so it is safe wherever markup is read."""
    details: str = Field("", exclude=True)
    """Quotes the agent."""

    def is_for(self, webhook: Webhook) -> bool:
        has_role = not webhook.roles or not set(self.roles).isdisjoint(webhook.roles)
        return has_role and webhook.tenant in (None, self.tenant)


def announcement_of(gate: Gate, event: ForReviewers) -> Announcement | None:
    if event.alert:
        return _of_alert(event.alert)
    if (decision := event.decision) is None or (kind := _kind(decision)) is None:
        return None
    lines = [_summary(gate, decision), f"Requested by {_inert(decision.principal or '')}."]
    lines.append(" ".join(map(gate.says, decision.reasons)))
    return Announcement(
        **decision.model_dump(
            include={"at_ms", "tenant", "principal", "id", "position", "tool", "reasons"}
        ),
        type=kind,
        roles=_audience(gate, decision),
        expires_at_ms=decision.expires_at_ms,
        headline=_HEADLINES[kind].format(
            tool=decision.tool, owner=decision.owner.replace("_", " ")
        ),
        details="\n".join(filter(None, lines)),
    )


def more_unavailable(count: int, at_ms: int) -> Announcement:
    headline = f"{count:,} more could not be checked since the last notice."
    return Announcement(type="unavailable", at_ms=at_ms, count=count, headline=headline)


def slack_body(gate_name: str, announcements: Sequence[Announcement]) -> JsonObject:
    """An agent's words go only into `plain_text` blocks, where Slack reads no markup."""
    counts: Counter[Kind] = Counter()
    for each in announcements:
        counts[each.type] += each.count
    listed = announcements[:MAX_LISTED]
    paragraphs = [f"{each.headline}\n{each.details}".strip() for each in listed]
    if len(announcements) == 1:
        text = announcements[0].headline
    else:
        text = ", ".join(f"{count:,} {_COUNTED_AS[kind]}" for kind, count in counts.items()) + "."
        paragraphs.insert(0, text)
    if left_out := len(announcements) - len(listed):
        paragraphs.append(f"And {left_out:,} more, in the review console.")
    return {
        "text": f"{gate_name}: {text}",
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [_plain_block(paragraph) for paragraph in paragraphs],
        "gate": gate_name,
        "counts": dict(counts),
        "events": [each.model_dump(mode="json", exclude_none=True) for each in listed],
    }


def _kind(decision: Decision) -> Kind | None:
    was_approved = any(decision.approvals.values())
    match decision.state:
        case State.PENDING_REVIEW:
            return "overdue" if decision.cause == "timer" else "held"
        case State.UNAVAILABLE if decision.previous_state is not State.UNAVAILABLE:
            return "unavailable"
        case State.OUTCOME_UNKNOWN:
            return "outcome_unknown"
        case State.EXPIRED if was_approved and Reason.GRANT_EXPIRED in decision.reasons:
            return "unclaimed"
        case State.FAILED if was_approved:
            return "failed"
    return None


def _audience(gate: Gate, decision: Decision) -> tuple[str, ...]:
    """Whoever owns it now, and once it is past review, the roles that approved it."""
    roles: list[str | None] = [decision.owner]
    if decision.state not in (State.PENDING_REVIEW, State.UNAVAILABLE):
        roles += [hold.role for hold in decision.holds]
        roles += [gate.fallback(hold.role) for hold in decision.holds if decision.overdue]
    return tuple(dict.fromkeys(filter(None, roles)))


def _of_alert(alert: Alert) -> Announcement:
    return Announcement(
        type="repeated_refusals",
        at_ms=alert.at_ms,
        roles=(alert.role,),
        tenant=alert.tenant,
        principal=alert.principal,
        headline=f"An agent was refused {alert.refusals} times in one conversation.",
        details=f"It acts for {_inert(alert.principal)}.",
    )


def _summary(gate: Gate, decision: Decision) -> str:
    """From the redacted evidence. No argument leaves that the tool's summary does not name."""
    tool = gate.config.tools.get(decision.tool)
    if tool is None or not tool.summary or not decision.evidence:
        return f"Action {_inert(decision.id or '')}"
    return _inert(summary(tool, decision.tool, orjson.loads(decision.evidence)["arguments"]))


def _inert(text: str) -> str:
    """One short line with no mention or link, even for a receiver that looks for them."""
    if len(text) > _MAX_VALUE_LENGTH:
        text = text[:_MAX_VALUE_LENGTH] + "…"
    text = visible_line(text).replace("<", "⟨").replace(">", "⟩").replace("://", "[://]")
    return _DOT_IN_A_HOST.sub("[.]", _MENTION.sub("[@]", text))


def _plain_block(text: str) -> JsonObject:
    plain = {"type": "plain_text", "text": text[:_MAX_BLOCK_LENGTH], "emoji": False}
    return {"type": "section", "text": plain}
