"""The state machine: `(ledger, event, gate, now) -> (changes to the ledger, outputs)`.

machine     the two entry points, and the life of a proposal
judging     from an assessment to denied, held or allowed
reviewing   what people may do to an action
executing   claims, go-aheads and outcomes
recording   what each change writes to the ledger and the topics

`duplicates`, `budgets`, `stops` and `refusals` are the controls that span several actions.
"""

from holdgate.rules.enforce.machine import decide, fire
from holdgate.rules.enforce.turn import Issuer, Row, Turn

__all__ = ["Issuer", "Row", "Turn", "decide", "fire"]
