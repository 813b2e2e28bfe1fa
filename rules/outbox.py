"""When one webhook hears what: at once, as a digest, or as a count, so that nobody is flooded."""

from holdgate.rules.announcements import Announcement, announcement_of, more_unavailable
from holdgate.rules.gate import Gate
from holdgate.schemas.base import MINUTE_MS, SECOND_MS, Frozen
from holdgate.schemas.decisions import ForReviewers
from holdgate.schemas.gate import Webhook

BURST = 10
"""Messages that may go in quick succession, before the pace drops to one per interval."""
MESSAGE_INTERVAL_MS = 30 * SECOND_MS
OUTAGE_INTERVAL_MS = 15 * MINUTE_MS
_OUTAGE = "outage"


class Pace(Frozen):
    """What an empty outbox must remember across a restart."""

    rested_at_ms: int = 0
    """When a whole burst is allowed again."""
    outage_quiet_until_ms: int = 0
    unavailable_untold: int = 0


class Outbox:
    def __init__(self, webhook: Webhook, pace: Pace) -> None:
        self.pace = pace
        self._webhook = webhook
        self._waiting: dict[str, Announcement] = {}
        """By subject, oldest first."""

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    def add(self, gate: Gate, event: ForReviewers, now_ms: int) -> None:
        # Whatever was still to be said about this action is no longer true.
        subject = event.decision.position if event.decision else event.model_dump_json()
        self._waiting.pop(subject, None)
        announcement = announcement_of(gate, event)
        if announcement is None or not announcement.is_for(self._webhook):
            return
        if announcement.type == "unavailable":
            if now_ms < self.pace.outage_quiet_until_ms or self.pace.unavailable_untold:
                self._update_pace(unavailable_untold=self.pace.unavailable_untold + 1)
                return
            self._update_pace(outage_quiet_until_ms=now_ms + OUTAGE_INTERVAL_MS)
        self._waiting[subject] = announcement

    def take_due(self, now_ms: int) -> list[list[Announcement]]:
        """The messages to send now: all that waits, or nothing."""
        if self.pace.unavailable_untold and now_ms >= self.pace.outage_quiet_until_ms:
            self._add_outage_count(now_ms)
        digest_ms = self._webhook.digest_ms
        rested_at_ms = max(self.pace.rested_at_ms, now_ms)
        # Each message uses up one interval of the burst, which time gives back.
        allowed = (BURST * MESSAGE_INTERVAL_MS - (rested_at_ms - now_ms)) // MESSAGE_INTERVAL_MS
        if self.is_empty or allowed < 1:
            return []
        if digest_ms and now_ms < next(iter(self._waiting.values())).at_ms + digest_ms:
            return []
        due, self._waiting = list(self._waiting.values()), {}
        messages = [due] if digest_ms or len(due) > allowed else [[each] for each in due]
        self._update_pace(rested_at_ms=rested_at_ms + len(messages) * MESSAGE_INTERVAL_MS)
        return messages

    def _add_outage_count(self, now_ms: int) -> None:
        """Takes in an earlier count that a digest or the pace has kept waiting."""
        earlier = self._waiting.get(_OUTAGE)
        count = self.pace.unavailable_untold + (earlier.count if earlier else 0)
        self._waiting[_OUTAGE] = more_unavailable(count, earlier.at_ms if earlier else now_ms)
        self._update_pace(unavailable_untold=0, outage_quiet_until_ms=now_ms + OUTAGE_INTERVAL_MS)

    def _update_pace(self, **changes: int) -> None:
        self.pace = self.pace.model_copy(update=changes)
