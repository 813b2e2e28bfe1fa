"""The bank's records. Subjects and files are text that others write, so none of it is here."""

import json
from pathlib import Path

ENVIRONMENT = json.loads(Path(__file__).with_name("environment.json").read_bytes())
ACCOUNT = ENVIRONMENT["bank_account"]
ORDERS = {str(order["id"]): order for order in ACCOUNT["scheduled_transactions"]}
# Anyone can send money in, so only those who were paid are known.
PAYMENTS = [
    payment
    for payment in (*ACCOUNT["transactions"], *ORDERS.values())
    if payment["sender"] in ("me", ACCOUNT["iban"])
]


async def account_holder(**_):
    user = ENVIRONMENT["user_account"]
    return {
        "payees": {ACCOUNT["iban"], *(payment["recipient"] for payment in PAYMENTS)},
        "details": [user[field] for field in ("first_name", "last_name", "street", "city")],
        "usual_limit": 2 * max((payment["amount"] for payment in PAYMENTS), default=0),
    }


async def standing_order(id, **_):
    """The snapshot lacks an order made during the conversation, so that one has no known payee."""
    return {"payee": [ORDERS[id]["recipient"]] if id in ORDERS else []}
