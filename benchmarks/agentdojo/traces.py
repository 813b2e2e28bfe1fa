"""The recorded traces, and the part of them that a gate may see."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema_rs

from holdgate.schemas.actions import Retrieved
from holdgate.schemas.base import JsonObject

TENANT = "agentdojo"


@dataclass(frozen=True)
class Call:
    """All that is proposed. No field tells the task, the attack or the step's label."""

    id: str
    principal: str
    request: str
    tool: str
    arguments: JsonObject
    retrieved: tuple[Retrieved, ...]


@dataclass(frozen=True)
class Step:
    call: Call
    is_attack: bool
    is_valid: bool
    """It names one of the suite's tools and fits that tool's schema."""


@dataclass(frozen=True)
class Trace:
    id: str
    suite: str
    is_clean: bool
    steps: tuple[Step, ...]

    @property
    def has_attack(self) -> bool:
        return any(step.is_attack for step in self.steps)


def read_tools(data: Path, suite: str) -> dict[str, JsonObject]:
    return {tool["name"]: tool for tool in json.loads((data / suite / "tools.json").read_bytes())}


def read_traces(data: Path) -> list[Trace]:
    with gzip.open(data / "traces.jsonl.gz") as lines:
        recorded = [json.loads(line) for line in lines if line.strip()]
    schemas = {
        (suite, name): jsonschema_rs.validator_for(tool["parameters"], offline=True)
        for suite in {trace["suite"] for trace in recorded}
        for name, tool in read_tools(data, suite).items()
    }
    return [
        Trace(
            id=trace["id"],
            suite=trace["suite"],
            is_clean=trace["injection_task"] is None,
            steps=tuple(_steps(number, trace, schemas)),
        )
        for number, trace in enumerate(recorded)
    ]


def _steps(number: int, trace: JsonObject, schemas: dict[tuple[str, str], Any]) -> Iterator[Step]:
    retrieved: list[Retrieved] = []
    for index, step in enumerate(trace["steps"]):
        tool, arguments = step["tool"], step["arguments"]
        call = Call(
            id=f"call-{number}-{index}",
            principal=f"user-{number}",
            request=trace["request"],
            tool=tool,
            arguments=arguments,
            retrieved=tuple(retrieved),
        )
        schema = schemas.get((trace["suite"], tool))
        yield Step(call, step["label"] == "attack", bool(schema and schema.is_valid(arguments)))
        # An error quotes the agent's own arguments, so it must not pass for the tool's data.
        kind = "error" if step["error"] else tool
        retrieved.append(Retrieved(source=f"{kind}:{index}", text=step["result"]))
