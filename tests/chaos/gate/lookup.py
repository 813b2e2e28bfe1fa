import os

import httpx

from holdgate import Call, ToolFailedError

_world = httpx.Client(trust_env=False, verify=False, timeout=30)  # Plain loopback.


def was_sent(call: Call) -> str:
    reply = _world.get(f"{os.environ['WORLD_URL']}/effects/{call.id}")
    if not reply.raise_for_status().json():
        raise ToolFailedError("nothing was sent")
    return "sent"
