"""Runs `holdgate run STAGE` with a clock that can be skewed, and perhaps a safeguard removed."""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from unittest.mock import patch

ARMED_S = 1


def follow_skew(file):
    """Moves this process's wall clock by the seconds that `file` holds, whenever that changes."""
    true_time_ns = time.time_ns
    skew_ns = int(file.read_text()) * 10**9

    def watch():
        nonlocal skew_ns
        while True:
            time.sleep(0.2)
            if text := file.read_text():
                skew_ns = int(text) * 10**9

    time.time_ns = lambda: true_time_ns() + skew_ns
    time.time = lambda: time.time_ns() / 10**9
    threading.Thread(target=watch, daemon=True).start()


def freeze_on_request():
    """After SIGUSR1, stops with a batch in hand and its transaction not yet begun.

    That is the moment at which only fencing helps: an open transaction would simply time out.
    """
    from holdgate.consumers.enforce.owner import Owner

    advance, armed_until = Owner.advance, 0.0

    def arm(*_):
        nonlocal armed_until
        armed_until = time.monotonic() + ARMED_S

    async def stop_and_advance(owner, records):
        if records and time.monotonic() < armed_until:
            os.kill(os.getpid(), signal.SIGSTOP)
        await advance(owner, records)

    signal.signal(signal.SIGUSR1, arm)
    patch.object(Owner, "advance", stop_and_advance).start()


def without_fencing():
    from holdgate.connectors.kafka import transactions

    new_producer = transactions.new_producer

    def with_an_id_of_its_own(settings, *, transactional_id, **options):
        own_id = f"{transactional_id}-{os.getpid()}"
        return new_producer(settings, transactional_id=own_id, **options)

    patch.object(transactions, "new_producer", with_an_id_of_its_own).start()


def without_duplicate_detection():
    from holdgate.rules.enforce import duplicates, machine

    propose = machine._propose
    patch.object(machine, "_propose", lambda turn, _, *rest: propose(turn, None, *rest)).start()
    patch.object(duplicates, "has_twin", lambda *_: False).start()


def without_the_recheck():
    from holdgate.rules.enforce import executing

    patch.object(executing, "claim", executing._go_ahead).start()


BREAKS = {
    "fencing": without_fencing,
    "duplicates": without_duplicate_detection,
    "recheck": without_the_recheck,
}

if __name__ == "__main__":
    stage, gate, skew_file, broken = sys.argv[1:]
    follow_skew(Path(skew_file))
    if stage == "enforce":
        freeze_on_request()
        if broken in BREAKS:
            BREAKS[broken]()

    from holdgate.cli import main

    sys.argv = ["holdgate", "run", stage, gate]
    main()
