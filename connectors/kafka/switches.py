"""Sets, releases and lists stop switches, and hears every partition confirm."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from holdgate.connectors.kafka.clients import next_records, reading
from holdgate.connectors.kafka.publisher import Publisher
from holdgate.connectors.keys import CONSOLE, Keys
from holdgate.schemas.decisions import ForReviewers
from holdgate.schemas.errors import UnreachableError
from holdgate.schemas.jws import TokenType
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic
from holdgate.schemas.updates import FromKeyHolder, SignedStop, Stop


class Scope(NamedTuple):
    """What is left unset matches everything."""

    tenant: str | None = None
    principal: str | None = None
    tool: str | None = None

    @classmethod
    def of(cls, stop: Stop) -> "Scope":
        return cls(stop.tenant, stop.principal, stop.tool)


async def switch(
    settings: Settings, scope: Scope, *, stopped: bool | None, by: str, timeout_s: float
) -> list[Stop]:
    """The switches in force on any partition afterwards. With `stopped` None, nothing changes."""
    keys = Keys(settings.keys_folder)
    sign = keys.signer(CONSOLE)
    keys.stage_secret()  # Without it no confirmation could be believed, so say so before sending.
    in_force: dict[int, tuple[Stop, ...]] = {}

    async with (
        Publisher(settings) as publisher,
        reading(settings, Topic.REVIEWS, from_start=False) as consumer,
    ):

        async def send(stopped: bool | None) -> Stop:
            stop = Stop(at_ms=publisher.clock.now_ms(), stopped=stopped, by=by, **scope._asdict())
            signed = sign(TokenType.STOP, SignedStop(aud=settings.prefix, stop=stop))
            await publisher.send(Topic.UPDATES, FromKeyHolder(signed=signed).to_bytes())
            return stop

        partitions = len(consumer.assignment())
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                # Changes are ordered by their time, and a first send learns the broker's.
                await send(None)
                stop = await send(stopped)
                while len(in_force) < partitions:
                    for r in await next_records(consumer):
                        if keys.stage_secret().is_genuine(r.topic, r.partition, r.value, r.headers):
                            echo = ForReviewers.model_validate_json(r.value).switches
                            if echo and echo.after == stop:
                                in_force[r.partition] = echo.in_force

    if len(in_force) < partitions:
        raise UnreachableError(
            f"only {len(in_force)} of {partitions} partitions answered in {timeout_s:g} s. "
            "Check that Enrich and Enforce are running, then run this again"
        )
    states = {scope in map(Scope.of, switches) for switches in in_force.values()}
    if stopped is not None and states != {stopped}:
        raise UnreachableError("a later change to this switch overrides yours; run this again")
    return list({Scope.of(one): one for switches in in_force.values() for one in switches}.values())
