"""What a forecast found, as data."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from fragpack.formats.csv_output import csv_text
from fragpack.model import Instance
from fragpack.model.fields import Record
from fragpack.model.schedule import Step


class JobForecast(Record):
    """One waiting job. Unless it starts, it has no times and no machine."""

    job: str
    gang: str | None = None
    outlook: Literal["starts", "unknown", "never"] = "starts"
    """It is "unknown" for a job that is withheld, or that waits for an end which is not known."""
    start: float | None = None
    reported_start: float | None = None
    """What the cluster's own scheduler expects."""
    end: float | None = None
    """None also for a job without a duration."""
    machine: str | None = None
    slots: list[int] = Field(default_factory=list)
    starts: list[int] | None = None
    reason: str = ""
    """What it waits for last: "arrival", "dependency", "closure", "room", "quota" or "turn".
    Nothing if it starts now, and a plan's reason for an unplaced job if it has no start."""
    detail: str = ""
    waits_for: list[str] = Field(default_factory=list)
    """The jobs that must end first, the last one first."""
    evicted: float | None = None
    """For a job that runs now, when it is evicted; the other fields are of its second run."""
    shape: int | None = None
    service: str | None = None
    """Of a replica."""


class Forecast(Record):
    """The result of `fragpack.forecast`. Its JSON leaves out `instance` and `schedule`."""

    method: str
    now: float
    seconds: float
    jobs: list[JobForecast]
    """The batch, in file order, and then the new replicas."""
    evicted: list[JobForecast]
    warnings: list[str]
    services: dict[str, float] = Field(default_factory=dict)
    """The share of each one's demand that is not met in the end."""
    instance: Instance | None = Field(default=None, exclude=True)
    schedule: list[Step] = Field(default_factory=list, exclude=True)
    """The checked steps."""

    def rows(self) -> list[dict[str, Any]]:
        """Flat rows, as `pandas.DataFrame` takes them."""
        rows = (*self.jobs, *self.evicted)
        has_starts = any(row.starts for row in rows)
        has_reports = any(row.reported_start is not None for row in rows)
        return [
            row.model_dump(exclude={"starts", "outlook", "reported_start"})
            | {"slots": " ".join(map(str, row.slots)), "waits_for": " ".join(row.waits_for)}
            | ({"starts": " ".join(map(str, row.starts or ()))} if has_starts else {})
            | {"outlook": row.outlook}
            | ({"reported_start": row.reported_start} if has_reports else {})
            for row in rows
        ]

    def to_csv(self) -> str:
        return csv_text(self.rows())

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Counts, so that a notebook or a debugger does not print every job.
        yield "method", self.method
        yield "jobs", len(self.jobs)
        for outlook in ("unknown", "never"):
            yield outlook, sum(row.outlook == outlook for row in self.jobs)
