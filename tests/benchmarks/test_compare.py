"""The harness, on Holdgate's own rows and a few hundred actions. Nothing here is about speed."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest

from benchmarks.compare import load, report, workload
from benchmarks.compare import rig as rigs
from benchmarks.compare.meter import BenchError, Window
from benchmarks.compare.peers.drive import check_agreement
from benchmarks.compare.plan import QUICK
from benchmarks.compare.rows import ROWS

TINY = replace(QUICK, window=Window(settle_s=0, measure_s=120), prepared=512, delay_samples=30)


@pytest.fixture
async def rig(kafka, tmp_path, monkeypatch):
    patient_gate = shutil.copytree(rigs.GATE, tmp_path / "gate")
    with (patient_gate / "gate.yaml").open("a") as config:
        config.write("model: {deadline: 60s}\n")
    monkeypatch.setattr(rigs, "GATE", patient_gate)
    monkeypatch.setattr(load, "_LEAST_IN_FLIGHT", TINY.prepared // 4)
    async with rigs.brokerless_rig(TINY, tmp_path) as rig:
        rig.kafka = kafka
        yield rig


async def test_a_saturated_row_counts_only_what_was_judged_and_run(rig):
    row = await ROWS["gated_executed"].measure(rig)

    states = row["states"]
    assert sum(states.values()) == TINY.prepared
    assert states.keys() == {"executed", "pending_review", "denied"}
    assert 0 < row["counted"] <= states["executed"]
    assert states["executed"] > 0.7 * TINY.prepared
    assert 1300 < row["proposal_bytes"] < 1700
    stages = ("enrich", "enforce", "record", "execute")
    assert row["total_cpu_ms"] == pytest.approx(sum(row["cpu_ms"][stage] for stage in stages))
    assert "| Ours |" in report.markdown({"gated_executed": row}, {"gated_executed": "Ours"})


async def test_delay_is_set_against_a_bare_call_to_the_same_stand_in(rig):
    results = {name: await ROWS[name].measure(rig) for name in ("bare", "latency")}

    assert results["bare"]["samples"] == TINY.delay_samples
    assert results["latency"]["p50_ms"] > rigs.VERDICT_MS
    assert report.ratios(results) == {
        f"latency_{p}_ratio": results["latency"][f"{p}_ms"] / results["bare"][f"{p}_ms"]
        for p in ("p50", "p99")
    }


def test_actions_are_distinct_with_at_most_eight_to_a_session():
    actions = list(islice(workload.actions(), 5000))

    assert len({repr(action.arguments) for action in actions}) == len(actions)
    assert max(Counter(action.session for action in actions).values()) == 8


def test_engines_that_give_different_reasons_fail_the_row():
    ours = {b"call-1": b'{"state":"denied","reasons":["on_leave","legal_hold"]}'}
    reordered = {b"call-1": b'{"state":"denied","reasons":["legal_hold","on_leave"]}'}

    assert check_agreement(ours, reordered) == 1
    with pytest.raises(BenchError, match="call-1"):
        check_agreement(ours, {b"call-1": b'{"state":"denied","reasons":["on_leave"]}'})
