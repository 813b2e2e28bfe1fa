import builtins
import os
import time
from pathlib import Path

from holdgate import Call, ToolFailedError


def effects(counter):
    return Path(os.environ["HOLDGATE_STATE"]) / f"{counter}.effects"


def anyone(**_):
    return {}


def counter(id, **_):
    return {"version": len(effects(id).read_text().split()) if effects(id).exists() else 0}


def bump(counter, then, call: Call):
    if then == "refuse":
        raise ToolFailedError("out of stock")
    if then in ("StopIteration", "SystemExit"):
        raise getattr(builtins, then)
    if then == "break early":
        raise ConnectionError
    with effects(counter).open("a") as file:
        print(call.idempotency_key, file=file)
    if then == "die":
        os._exit(1)
    if then == "break":
        raise ConnectionError("a message that quotes a secret")
    return {"was": call.version("counter", counter)}


def bump_slowly(counter, then, call: Call):
    while not effects("release").exists():
        time.sleep(0.1)
    return bump(counter, then, call)


def look_up(counter, then, call: Call):
    if effects(counter).exists() and call.idempotency_key in effects(counter).read_text():
        return "found"
    raise ToolFailedError("no trace of it")
