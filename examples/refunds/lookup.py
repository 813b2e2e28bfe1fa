"""Settles a refund whose outcome is unknown, by asking the shop."""

import os
from typing import Any

import httpx

from holdgate import Call, ToolFailedError


def find_refund(call: Call) -> Any:
    # Only looking would not do: a delayed request could still arrive after "not found".
    refund = (
        httpx.post(
            f"{os.environ['SHOP_URL']}/refunds/{call.idempotency_key}/close",
            headers={"authorization": f"Bearer {os.environ['SHOP_TOKEN']}"},
            trust_env=False,
        )
        .raise_for_status()
        .json()
    )
    if refund["status"] != "paid":
        raise ToolFailedError("the shop made no such refund, and now never will")
    return refund
