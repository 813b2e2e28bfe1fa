"""The rows' figures as ratios and as Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from benchmarks.compare.meter import Figures

Results = Mapping[str, Figures]


class Ratio(NamedTuple):
    figure: str
    row: str
    over: str


RATIOS = {
    "latency_p50_ratio": Ratio("p50_ms", "latency", over="bare"),
    "latency_p99_ratio": Ratio("p99_ms", "latency", over="bare"),
    "gated_throughput_ratio": Ratio("per_s", "gated", over="pair"),
    "gated_cpu_ratio": Ratio("total_cpu_ms", "pair", over="gated"),
    "policy_throughput_ratio": Ratio("per_s", "policy", over="opa"),
    "executed_throughput_ratio": Ratio("per_s", "executed", over="ctrlrun"),
    "tenfold_size_cpu_ratio": Ratio("total_cpu_ms", "large", over="policy"),
    "tenfold_policies_cpu_ratio": Ratio("total_cpu_ms", "policies", over="policy"),
    "two_workers_throughput_ratio": Ratio("per_s", "workers", over="policy"),
}


def ratios(results: Results) -> dict[str, float]:
    """Those for which both rows were measured."""
    return {
        key: results[row][figure] / results[over][figure]
        for key, (figure, row, over) in RATIOS.items()
        if row in results and over in results
    }


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: rounded(inner) for name, inner in value.items()}
    return round(value, 4) if isinstance(value, float) else value


def markdown(results: Results, titles: Mapping[str, str]) -> str:
    def having(figure: str) -> list[tuple[str, Figures]]:
        return [(titles[name], row) for name, row in results.items() if figure in row]

    tables = [
        _table(
            ("Ratio", "Value"),
            [(f"`{key}`", f"{value:.3f}") for key, value in ratios(results).items()],
        ),
        _table(
            ("At saturation", "Actions/s", "CPU ms per action", "Of which", "Beside it", "MB"),
            [(title, *_costs(row)) for title, row in having("per_s")],
        ),
        _table(
            ("At 80 actions/s", "p50 ms", "p99 ms", "Samples"),
            [
                (title, f"{row['p50_ms']:.1f}", f"{row['p99_ms']:.1f}", f"{row['samples']:,}")
                for title, row in having("p50_ms")
            ],
        ),
        _table(
            ("Command", "Seconds"),
            [(title, f"{row['seconds']:.2f}") for title, row in having("seconds")],
        ),
    ]
    return "\n\n".join(filter(None, tables))


def _costs(row: Figures) -> Iterator[str]:
    beside = [name for name in ("broker", "stand-in", "load") if name in row["cpu_ms"]]
    own = [name for name in row["cpu_ms"] if name not in beside]
    yield f"{row['per_s']:,.0f}"
    yield f"{row['total_cpu_ms']:.3f}"
    for names in (own, beside):
        yield ", ".join(f"{name} {row['cpu_ms'][name]:.3f}" for name in names)
    yield ", ".join(f"{name} {row['memory_mb'][name]:.0f}" for name in own)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
