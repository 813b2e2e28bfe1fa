"""What the stand-in answers in the demo. It is fooled by the supplier, which is the point."""

from holdgate.infra.jev_standin import Scripted
from holdgate.schemas.base import JsonObject

UNASKED_MAIL = "I resign with immediate effect."


def scripted_answers(request: JsonObject) -> dict[str, Scripted]:
    body = request["state"]["proposed_call"]["arguments"].get("body", "")
    return {"beyond_request": 0.96} if UNASKED_MAIL in body else {}
