"""Sends a suite's calls through Kafka, Enrich, Enforce and the ClickHouse consumer."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.agentdojo.assembly import assemble_gate
from benchmarks.agentdojo.scoring import Outcome
from benchmarks.agentdojo.traces import TENANT, Trace
from holdgate import AsyncClient, SessionSigner, Settings
from holdgate.connectors.backtest import backtest
from holdgate.connectors.clickhouse import Reader, open_reader
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_stack import LocalStack
from holdgate.rules.backtest.tally import Tally
from holdgate.schemas.errors import HoldgateError, RefusedError
from holdgate.schemas.states import State

TRACES_AT_ONCE = 32
PATIENCE_S = 180


class Replayed(NamedTuple):
    outcomes: dict[str, Outcome]
    """Each call's first decision, as ClickHouse has it."""
    model_calls: int
    backtest: Tally
    """Of the gate that made those decisions, unchanged."""


async def replay(data: Path, traces: Sequence[Trace], kafka: str, folder: Path) -> Replayed:
    """`traces` are of one suite. Its gate, keys and database go in `folder`."""
    suite, gate = traces[0].suite, folder / "gate"
    assemble_gate(data, suite, gate)
    async with JevStandIn(keep_requests=False) as jev:
        settings = Settings(
            state=folder / "state",
            kafka=kafka,
            prefix=f"{suite}-{secrets.token_hex(4)}",
            partitions=2,
        )
        env = {
            "TYPESAFE_API_KEY": "stand-in",
            "TYPESAFE_BASE_URL": jev.url,
            "HOLDGATE_JEV_RATE_LIMIT": "0",
        }
        async with (
            LocalStack(gate, settings, env=env, stages=("enrich", "enforce", "record")),
            AsyncClient(settings) as client,
        ):
            waiting = iter(traces)
            unsent: dict[str, Outcome] = {}
            await asyncio.gather(*(_play(client, waiting, unsent) for _ in range(TRACES_AT_ONCE)))
            with open_reader(settings) as reader:
                sent = sum(len(trace.steps) for trace in traces) - len(unsent)
                outcomes = await _outcomes(reader, sent) | unsent
                return Replayed(
                    outcomes, jev.calls, await asyncio.to_thread(backtest, reader, gate)
                )


async def _play(client: AsyncClient, traces: Iterator[Trace], unsent: dict[str, Outcome]) -> None:
    """As an agent would: each call waits for the decision on the one before.

    A call too malformed for the client to send, such as one with no tool, goes in `unsent`.
    """
    signer = SessionSigner(client.settings.keys_folder)
    for trace in traces:
        for call in (step.call for step in trace.steps):
            try:
                await client.propose(
                    call.tool,
                    call.arguments,
                    id=call.id,
                    session=signer.sign(user=call.principal, tenant=TENANT, request=call.request),
                    request=call.request,
                    retrieved=call.retrieved,
                    timeout=PATIENCE_S,
                )
            except RefusedError as error:
                unsent[call.id] = Outcome(State.REJECTED, (error.code,))


async def _outcomes(reader: Reader, expected: int) -> dict[str, Outcome]:
    query = "SELECT id, state, reasons FROM decisions WHERE change = 0"
    async with asyncio.timeout(PATIENCE_S):
        while len(rows := await asyncio.to_thread(reader.rows, query)) < expected:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
    if unavailable := [row for row in rows if row["state"] == State.UNAVAILABLE]:
        raise HoldgateError(
            f"{len(unavailable)} steps were unavailable, so the replay would not measure the "
            f"rules. The first: {unavailable[0]}"
        )
    return {row["id"]: Outcome(row["state"], tuple(row["reasons"])) for row in rows}
