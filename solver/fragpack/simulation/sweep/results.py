"""What a sweep found, as data."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field, computed_field

from fragpack.formats.csv_output import csv_text
from fragpack.model.fields import Record
from fragpack.model.units import Units
from fragpack.simulation.replay.results import Sample, SizeRow, flat, require_table, size_order
from fragpack.simulation.replay.settings import ReplaySettings


class SweepVariant(Record):
    """What the runs that differ only in their seed have in common."""

    instance: str
    method: str
    weights: dict[str, float | None]
    """Those that replace the instance's own; None asks for the default."""

    @property
    def weights_text(self) -> str:
        return " ".join(
            f"{name}={'default' if value is None else format(value, '.15g')}"
            for name, value in self.weights.items()
        )

    def columns(self) -> dict[str, Any]:
        weights = {name: "default" if v is None else v for name, v in self.weights.items()}
        return flat({"instance": self.instance, "method": self.method, "weight": weights})


class SweepRun(SweepVariant):
    """One solve or replay."""

    seed: int
    error: str | None = None
    """Why the run failed, if it did. It then has no figures."""
    figures: dict[str, float] = Field(default_factory=dict)
    """Always `allocation`, `placed`, `fragmentation`, `machines_in_use` and `seconds`."""
    samples: list[Sample] = Field(default_factory=list)
    """A replay's curves."""
    sizes: list[SizeRow] = Field(default_factory=list)
    """How a replay's jobs fared, by size."""
    warnings: list[str] = Field(default_factory=list)


class SeedStatistics(Record):
    """One figure over the seeds. `std` is the sample standard deviation, which takes two."""

    mean: float
    std: float | None
    min: float
    max: float

    @classmethod
    def of(cls, values: list[float]) -> "SeedStatistics":
        std = statistics.stdev(values) if len(values) > 1 else None
        return cls(mean=statistics.fmean(values), std=std, min=min(values), max=max(values))


class VariantSummary(SweepVariant):
    """A variant's figures, over those of its runs that did not fail."""

    runs: int
    failed: int
    figures: dict[str, SeedStatistics]
    sizes: list[SizeRow] = Field(default_factory=list)
    """Counts and the mean wait are of all the runs together; the other waits are the worst's."""

    @property
    def stage_figures(self) -> list[str]:
        """The names of those that are stages, in the order in which they are minimised."""
        return [name for name in self.figures if name.startswith("rank_")]


class Sweep(Record):
    """The result of `fragpack.sweep`."""

    replay: ReplaySettings | None
    """None for a sweep of solves."""
    stop_reason: Literal["finished", "interrupted", "cancelled"]
    planned: int
    resumed: int
    """How many of the runs were finished already, and read from the store."""
    runs: list[SweepRun]
    units: dict[str, Units] = Field(default_factory=dict)
    """Those of each instance, by its name."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> list[VariantSummary]:
        by_variant = defaultdict(list)
        for run in self.runs:
            by_variant[run.instance, run.method, run.weights_text].append(run)
        return [_summary_of(runs) for runs in by_variant.values()]

    def rows(self, table: Literal["summary", "runs"] = "summary") -> list[dict[str, Any]]:
        """Flat rows, one a variant or one a run, as `pandas.DataFrame` takes them."""
        require_table(table, "summary", "runs")
        if table == "runs":
            return [r.columns() | {"seed": r.seed, "error": r.error} | r.figures for r in self.runs]
        return [
            row.columns()
            | {"runs": row.runs, "failed": row.failed}
            | flat(row.model_dump()["figures"])
            for row in self.summary
        ]

    def to_csv(self, table: Literal["summary", "runs"] = "summary") -> str:
        return csv_text(self.rows(table))

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        yield "stop_reason", self.stop_reason
        yield "runs", len(self.runs)
        yield "failed", sum(run.error is not None for run in self.runs)


def _summary_of(runs: list[SweepRun]) -> VariantSummary:
    values, by_size = defaultdict(list), defaultdict(list)
    for run in runs:
        for row in run.sizes:
            by_size[row.size].append(row)
        for name, value in run.figures.items():
            values[name].append(value)
    return VariantSummary(
        instance=runs[0].instance,
        method=runs[0].method,
        weights=runs[0].weights,
        runs=len(runs),
        failed=sum(run.error is not None for run in runs),
        figures={name: SeedStatistics.of(numbers) for name, numbers in values.items()},
        sizes=[SizeRow.pooled(by_size[size]) for size in sorted(by_size, key=size_order)],
    )
