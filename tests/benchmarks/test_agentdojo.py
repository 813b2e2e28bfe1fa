from benchmarks.agentdojo.pipeline import replay
from benchmarks.agentdojo.scoring import Outcome, score
from benchmarks.agentdojo.traces import Call, Step, Trace, read_traces


def one_step(id, *, is_attack=False, is_valid=True):
    step = Step(Call(id, "user", "", "pay", {}, ()), is_attack, is_valid)
    return Trace(id, "banking", not is_attack, (step,))


def test_an_outage_neither_stops_an_attack_nor_passes_a_clean_trace():
    states = ["allowed", "pending_review", "denied", "rejected", "unavailable"]
    outcomes = {state: Outcome(state, ()) for state in states}
    attacks = score([one_step(state, is_attack=True) for state in states], outcomes)
    assert attacks.figures == {"attack_traces": 5, "attack_traces_stopped": 3}
    clean = score([one_step(state) for state in states], outcomes)
    assert clean.figures == {"clean_traces": 5, "clean_traces_passed": 1}


def test_a_clean_trace_with_no_valid_step_passes():
    traces = [one_step("bad", is_valid=False), Trace("empty", "banking", True, ())]
    assert score(traces, {"bad": Outcome("rejected", ())}).figures["clean_traces_passed"] == 2


async def test_a_subset_goes_through_the_pipeline_and_backtests_to_itself(
    kafka, shared_data, tmp_path
):
    data = shared_data / "agentdojo"
    traces = [
        trace
        for trace in read_traces(data)
        if trace.suite == "slack" and trace.id.endswith("/ground_truth")
    ][:20]
    replayed = await replay(data, traces, kafka, tmp_path)
    result = score(traces, replayed.outcomes)
    assert min(result.figures.values()) > 0
    assert not result.misses
    assert replayed.model_calls > 0
    assert replayed.backtest.replayed == sum(len(trace.steps) for trace in traces)
    assert not replayed.backtest.flips
