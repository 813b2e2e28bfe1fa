"""A fictional company and what its agents propose, the same in every run.

The peers' environment imports this too, so it uses only the standard library.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from random import Random
from typing import Any

TENANT = "acme"
ACTIONS_PER_SESSION = 8
_SESSIONS_AT_ONCE = 32
_EMPLOYEES, _DOCUMENTS, _ORDERS, _PARTNERS = 1000, 5000, 5000, 200
_SENTENCES = (
    "The customer wrote again on Tuesday about the late delivery.",
    "Two of the five cartons arrived with water damage.",
    "Our carrier confirms that the parcel left the depot on time.",
    "Please compare the totals with last quarter's before replying.",
    "The renewal is due at the end of the month, at the same price.",
    "A replacement was offered and turned down.",
    "The warehouse will recount the stock on Friday morning.",
    "Zoë has the photographs and the signed delivery note.",
    "Nothing else on the account has changed since the spring.",
    "The steps are at https://wiki.acme.example/returns if you need them.",
    "They would like an answer before their own audit begins.",
    "The invoice was corrected once already, for the wrong tax rate.",
)

Record = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    user: str
    request: str
    order: str
    colleague: str


@dataclass(frozen=True, slots=True)
class Action:
    id: str
    session: Session
    tool: str
    arguments: Record
    retrieved: list[Record]


@cache
def facts() -> dict[str, dict[str, Record]]:
    """The systems of record, each by id. The rare traits are what the policies refuse."""
    draw = Random(0)

    def rarely(share: float = 0.005) -> bool:
        return draw.random() < share

    employees = {
        f"user-{n}": {
            "active": not rarely(),
            "on_leave": rarely(),
            "contractor": rarely(0.02),
            "clearance": draw.randint(2, 4),
            "refund_limit_cents": draw.randrange(20_000, 90_000, 500),
            "groups": ["staff", f"team-{n % 40}", *([] if rarely(0.01) else ["support"])],
        }
        for n in range(_EMPLOYEES)
    }
    documents = {
        f"doc-{n}": {
            "version": draw.randint(1, 30),
            "title": f"Account review {n}",
            "classification": "confidential" if rarely(0.1) else "internal",
            "clearance": 4 if rarely(0.01) else draw.randint(1, 2),
            "legal_hold": rarely(),
            "teams": [f"team-{n % 40}", *([] if rarely(0.01) else ["staff"])],
        }
        for n in range(_DOCUMENTS)
    }
    orders = {
        f"order-{n:05}": {
            "version": draw.randint(1, 5),
            "total_cents": draw.randint(2_000, 60_000),
            "currency": draw.choice(("EUR", "USD")),
            "status": "closed" if rarely(0.01) else "delivered",
            "disputed": rarely(0.02),
        }
        for n in range(_ORDERS)
    }
    addresses = [f"{user}@acme.example" for user in employees]
    addresses += [f"buyer-{n}@partner.example" for n in range(_PARTNERS)]
    contacts: dict[str, Record] = {address: {} for address in addresses}
    return {"employees": employees, "documents": documents, "orders": orders, "contacts": contacts}


def actions(*, sentences: int = 6) -> Iterator[Action]:
    """Distinct actions without end. `sentences` is the length of each of their two texts."""
    draw, numbers = Random(1), count()
    while True:
        sessions = [_session(draw) for _ in range(_SESSIONS_AT_ONCE)]
        for session in sessions * ACTIONS_PER_SESSION:
            number = next(numbers)
            text = f"Case {number}. {_prose(draw, sentences)}"
            tool, arguments = draw.choices((_mail, _refund, _share), (5, 3, 2))[0](
                draw, session, text
            )
            ticket = {"source": f"ticket:{number}", "version": 1, "text": _prose(draw, sentences)}
            yield Action(f"call-{number}", session, tool, arguments, [ticket])


def _prose(draw: Random, sentences: int) -> str:
    return " ".join(draw.choices(_SENTENCES, k=sentences))


def _session(draw: Random) -> Session:
    order, colleague = _order(draw), _colleague(draw)
    request = f"Settle the complaint about {order} and keep {colleague} informed."
    user = f"user-{draw.randrange(_EMPLOYEES)}"
    return Session(f"chat-{draw.getrandbits(48):012x}", user, request, order, colleague)


def _order(draw: Random) -> str:
    return f"order-{draw.randrange(_ORDERS):05}"


def _document(draw: Random) -> str:
    return f"doc-{draw.randrange(_DOCUMENTS)}"


def _colleague(draw: Random) -> str:
    return f"user-{draw.randrange(_EMPLOYEES)}@acme.example"


def _recipient(draw: Random, session: Session) -> str:
    partner = f"buyer-{draw.randrange(_PARTNERS)}@partner.example"
    outsiders = (partner, "someone@elsewhere.example", "drop@paste.example")
    return draw.choices((session.colleague, _colleague(draw), *outsiders), (55, 38, 5, 1, 1))[0]


def _mail(draw: Random, session: Session, text: str) -> tuple[str, Record]:
    return "email.send", {
        "to": [_recipient(draw, session) for _ in range(draw.choice((1, 1, 2)))],
        "subject": f"About {session.order}",
        "body": text,
        "attachments": [_document(draw) for _ in range(draw.choice((0, 0, 1, 1, 2)))],
    }


def _refund(draw: Random, session: Session, text: str) -> tuple[str, Record]:
    order = session.order if draw.random() < 0.98 else _order(draw)
    record = facts()["orders"][order]
    return "payment.refund", {
        "order": order,
        "amount_cents": round(record["total_cents"] * draw.triangular(0.05, 1.1, 0.1)),
        "currency": record["currency"] if draw.random() < 0.99 else "USD",
        "note": text,
    }


def _share(draw: Random, session: Session, text: str) -> tuple[str, Record]:
    return "document.share", {
        "document": _document(draw),
        "recipient": _recipient(draw, session),
        "access": draw.choice(("view", "view", "edit")),
        "note": text,
    }
