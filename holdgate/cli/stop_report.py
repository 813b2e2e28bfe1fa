"""Stop switches as lines for a terminal, and whether the gate knows the names in them."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from holdgate.cli.stories import time_text
from holdgate.connectors.kafka.switches import Scope
from holdgate.rules.remedies import suggestion
from holdgate.rules.visible import visible_line
from holdgate.schemas.errors import HoldgateError
from holdgate.schemas.gate import GateConfig
from holdgate.schemas.settings import Settings
from holdgate.schemas.updates import Stop


class Names:
    """The tools and tenants of the gate in `folder`, or of a running local stack's."""

    def __init__(self, folder: Path | None, settings: Settings) -> None:
        self._config: GateConfig | None = None
        self._why_no_gate = "no gate is at hand, and --gate DIR names one"
        try:
            if folder := folder or _local_gate(settings):
                from holdgate.connectors.gate_folder import load_gate  # Needs the `server` extra.

                self._config = load_gate(folder).config
        except (HoldgateError, OSError, ModuleNotFoundError) as error:
            self._why_no_gate = f"the gate does not load here: {error}"

    def mistakes(self, scope: Scope) -> Iterator[str]:
        """Each is a reason why no action can match `scope`."""
        if (config := self._config) is None:
            return
        if scope.tenant and config.tenants != "any" and scope.tenant not in config.tenants:
            yield _unknown("tenant", scope.tenant, config.tenants)
        if scope.tool and scope.tool not in config.tools:
            yield _unknown("tool", scope.tool, config.tools)

    def doubts(self, scope: Scope) -> Iterator[str]:
        """A sentence for each name in `scope` that may be misspelt for all that is known here."""
        causes = {"principal": "a gate does not list its principals"}
        if self._config is None:
            causes["tenant"] = causes["tool"] = self._why_no_gate
        elif self._config.tenants == "any":
            causes["tenant"] = "the gate serves any tenant"
        for kind, name in scope._asdict().items():
            if name and kind in causes:
                yield visible_line(f"The spelling of the {kind} was not checked: {causes[kind]}.")


def scope_text(scope: Scope) -> str:
    named = (f"{kind} {name}" for kind, name in scope._asdict().items() if name)
    return visible_line(", ".join(named)) or "everything"


def in_force_lines(stops: Sequence[Stop], names: Names) -> Iterator[str]:
    yield "In force:" if stops else "Nothing is stopped."
    for stop in stops:
        scope = Scope.of(stop)
        yield f"  {scope_text(scope)} (since {time_text(stop.at_ms)}, by {visible_line(stop.by)})"
        for mistake in names.mistakes(scope):
            yield f"    It matches nothing: {mistake}"


def _unknown(kind: str, name: str, known: Collection[str]) -> str:
    return visible_line(f"the gate has no {kind} `{name}`; {suggestion(name, known)}")


def _local_gate(settings: Settings) -> Path | None:
    if settings.is_local and settings.running_gate_file.exists():
        return Path(os.fsdecode(settings.running_gate_file.read_bytes()))
    return None
