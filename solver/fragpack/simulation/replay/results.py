"""What a replay found, as data."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import Field

from fragpack.formats.csv_output import csv_text
from fragpack.model import InputError, Instance, Plan
from fragpack.model.fields import Record
from fragpack.model.schedule import Step
from fragpack.model.units import UNKNOWN, Units
from fragpack.simulation.replay.settings import ReplaySettings

SMALL_SIZES = ("no GPU", "part of a GPU", "1 GPU")


class Sample(Record):
    """The cluster at one moment. Plot against `time` in timed mode, or else against `load`."""

    time: float | None
    """None in fill mode."""
    arrived: int
    """Jobs so far."""
    load: float
    """GPU demand so far, the jobs that ran at the start included, as a share of capacity."""
    allocation: float
    """The share of GPU capacity that is taken."""
    fragmentation: float
    """The estimate, in GPU units."""
    machines_in_use: int
    queued: int
    """Jobs that wait; in fill mode only for the rest of their gang."""
    rejected: int


class Percentiles(Record):
    """How a time is spread over jobs."""

    mean: float
    p50: float
    p90: float
    p99: float
    max: float


class InTime(Record):
    """The shares that start within the settings' `wait`. A job that is rejected does not."""

    jobs: float
    gpus: float
    """With each job counted by its GPUs, and a part of one as one."""


class IdleGpus(Record):
    """The GPUs that stood idle for one cause, over a timed replay's `period`."""

    cause: str
    """With nothing waiting, "no_queue". Else "unsuited", "fragments", "cpu_or_memory", "quota",
    "gang" or "kept"."""
    gpus: float
    """On average."""
    share: float
    gpu_hours: float | None
    """None without a unit of time."""
    price: float | None
    """Their part of the machines' prices; None without any."""
    money: float | None
    """What that comes to over the period, where prices are by the hour, day, month or year."""


class Likeness(Record):
    """A timed replay beside what happened, over the jobs that have a `reported_start`."""

    jobs: int
    waiting: Percentiles
    reported_waiting: Percentiles
    difference: Percentiles
    """How far each job's two starts are apart."""


class SizeRow(Record):
    """How the jobs of one size fared."""

    size: str
    """Such as "no GPU", "part of a GPU", "8 GPUs" or "gang on 16 GPUs"."""
    jobs: int
    rejected: int
    waiting: Percentiles | None
    in_time: float | None = None
    """The share of them that start within the settings' `wait`."""

    @classmethod
    def pooled(cls, rows: "Sequence[SizeRow]") -> "SizeRow":
        """One size over several runs. Percentiles do not add up, so each is the worst run's."""
        waits = [(row.waiting, row.jobs - row.rejected) for row in rows if row.waiting]
        waiting = None
        if waits:
            names = Percentiles.model_fields
            worst = {name: max(getattr(each, name) for each, _ in waits) for name in names}
            mean = fmean([each.mean for each, _ in waits], [started for _, started in waits])
            waiting = Percentiles(**worst | {"mean": mean})
        jobs, rejected = sum(row.jobs for row in rows), sum(row.rejected for row in rows)
        pooled = cls(size=rows[0].size, jobs=jobs, rejected=rejected, waiting=waiting)
        if rows[0].in_time is None:
            return pooled
        in_time = fmean([row.in_time or 0.0 for row in rows], [row.jobs for row in rows])
        return pooled.model_copy(update={"in_time": in_time})


def is_gang(size: str) -> bool:
    return size.startswith("gang")


def size_order(size: str) -> tuple[bool, int]:
    """From the smallest to the largest, and gangs last."""
    if size in SMALL_SIZES:
        return False, SMALL_SIZES.index(size) - 1
    return is_gang(size), int(size.split()[-2])


class JobRow(Record):
    """How one job fared. One that never started has no machine."""

    job: str
    size: str
    machine: str | None
    """Where it started."""
    start: float | None
    waiting: float | None
    lateness: float | None
    shape: int | None = None


class Replay(Record):
    """The result of `fragpack.replay`. Its JSON leaves out `plan`, `instance` and `schedule`.

    In timed mode a gang counts as one job, but in `jobs`.
    """

    method: str
    seed: int
    settings: ReplaySettings
    stop_reason: Literal["finished", "interrupted", "cancelled"]
    seconds: float
    batches: int
    arrived: int
    placed: int
    rejected: int
    """Jobs that arrived and never started."""
    moves: int
    evictions: int = 0
    allocation: float
    """At the end in fill mode; in timed mode, the mean over `period`."""
    period: tuple[float, float] | None = None
    """In timed mode, from the start to the last arrival, or to the end if all came at once."""
    longest_queue: int
    waiting: Percentiles | None
    """In timed mode, over the jobs that started."""
    waiting_by_gpu: float | None = None
    """The mean wait, with each job weighted by its GPU."""
    gang_waiting: Percentiles | None = None
    lateness: Percentiles | None
    """In timed mode, over the jobs that started and have a deadline."""
    in_time: InTime | None = None
    idle: list[IdleGpus] = Field(default_factory=list)
    likeness: Likeness | None = None
    sizes: list[SizeRow]
    samples: list[Sample]
    jobs: list[JobRow]
    warnings: list[str]
    units: Units = UNKNOWN
    services: dict[str, float] = Field(default_factory=dict)
    """The share of each one's demand that is not met at the end. Replicas count as no jobs."""
    plan: Plan | None = Field(default=None, exclude=True)
    """In fill mode, all batches as one checked plan for `instance`."""
    instance: Instance | None = Field(default=None, exclude=True)
    """As it was replayed: shuffled and padded, if that was asked."""
    schedule: list[Step] | None = Field(default=None, exclude=True)
    """In timed mode, the checked steps that were taken."""

    def rows(self, table: Literal["samples", "sizes", "jobs"] = "samples") -> list[dict[str, Any]]:
        """One of the tables as flat rows, as `pandas.DataFrame` takes them."""
        require_table(table, "samples", "sizes", "jobs")
        records = getattr(self, table)
        return [flat(record.model_dump(exclude_none=table == "sizes")) for record in records]

    def to_csv(self, table: Literal["samples", "sizes", "jobs"] = "samples") -> str:
        return csv_text(self.rows(table))

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # The headline, so that a notebook or a debugger does not print every job.
        for name in ("method", "allocation", "placed", "rejected"):
            yield name, getattr(self, name)


def require_table(table: str, *known: str) -> None:
    if table not in known:
        raise InputError(f"unknown table {table!r}; the tables are {', '.join(known)}")


def flat(data: dict[str, Any]) -> dict[str, Any]:
    """Give each inner key a column: `{"waiting": {"p50": 1}}` becomes `{"waiting_p50": 1}`."""
    row: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, dict):
            row |= {f"{key}_{inner}": number for inner, number in value.items()}
        else:
            row[key] = value
    return row
