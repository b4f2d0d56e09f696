"""An instance: a cluster, a batch, and what a plan is judged by."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, ValidationInfo, field_validator, model_validator

from fragpack.model.errors import near_match
from fragpack.model.fields import (
    MAX_JOBS,
    MAX_MACHINES,
    MAX_WORKLOAD_TYPES,
    Amount,
    Cost,
    FieldError,
    Location,
    Record,
    Time,
)
from fragpack.model.jobs import Group, Job, RunningJob, WorkloadType
from fragpack.model.machine import Machine
from fragpack.model.room import Room, slot_fault

_Counted = TypeVar("_Counted", bound=Machine | Job)
_LIMITS = {"machines": MAX_MACHINES, "jobs": MAX_JOBS, "running": MAX_JOBS}
# Probabilities written to three decimals can sum to this much over 1.
_ROUNDING = 0.005


class Weights(Record):
    """One weight for each objective component. One that is left out gets a default."""

    fragmentation: Cost | None = None
    unserved: Cost | None = None
    activation: Cost | None = None
    waiting: Cost | None = None
    lateness: Cost | None = None
    migration: Cost | None = None


class Instance(Record):
    """A cluster and a batch of jobs to place on it."""

    format: Literal[1] = 1
    machines: list[Machine]
    jobs: list[Job]
    running: list[RunningJob] = Field(default_factory=list)
    workload_types: list[WorkloadType] | None = Field(default=None, max_length=MAX_WORKLOAD_TYPES)
    incompatible_types: Literal["skip", "stranded"] = "skip"
    groups: list[Group] = Field(default_factory=list)
    weights: Weights = Field(default_factory=Weights)
    now: Time = 0
    next_batch: Time | None = None
    max_moves: Amount | None = None

    @property
    def largest_slot(self) -> int:
        """The units of the cluster's largest GPU; 0 without any."""
        return max((max(m.gpu_slots, default=0) for m in self.machines), default=0)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unlike `model_copy`, this validates the result."""
        return self.model_validate(dict(self) | changes)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Counts, so that a notebook or a debugger does not print a whole cluster.
        for name in ("machines", "jobs", "running"):
            yield name, len(getattr(self, name))

    @field_validator("machines", "jobs", "running", mode="before")
    @classmethod
    def _refuse_long_lists_early(cls, records: Any, info: ValidationInfo) -> Any:
        if isinstance(records, list):
            _require_within_limit(len(records), info)
        return records

    @field_validator("machines", "jobs", "running")
    @classmethod
    def _expand_counts(cls, records: list[_Counted], info: ValidationInfo) -> list[_Counted]:
        _require_within_limit(sum(record.count for record in records), info)
        return [copy for record in records for copy in _copies(record)]

    @field_validator("workload_types")
    @classmethod
    def _sum_to_at_most_one(cls, types: list[WorkloadType] | None) -> list[WorkloadType] | None:
        total = math.fsum(kind.probability for kind in types or ())
        if total > 1 + _ROUNDING:
            raise ValueError(f"probabilities sum to {total:.6g}, which is more than 1")
        return types

    @model_validator(mode="after")
    def _hold_together(self) -> Self:
        if self.next_batch is not None and self.next_batch < self.now:
            cause = f"{self.next_batch:.15g} is before now ({self.now:.15g})"
            raise FieldError(("next_batch",), cause)
        if (total := len(self.jobs) + len(self.running)) > MAX_JOBS:
            cause = f"{total:,} with the running ones; the limit is {MAX_JOBS:,}"
            raise FieldError(("jobs",), cause)
        _require_unique(machines=self.machines)
        _require_unique(jobs=self.jobs, running=self.running)
        _require_unique(groups=self.groups)
        self._require_sound_groups()
        self._require_running_jobs_fit()
        return self

    def _require_sound_groups(self) -> None:
        known = {group.id for group in self.groups}
        sizes: Counter[str] = Counter()
        for key, jobs in (("jobs", self.jobs), ("running", self.running)):
            for index, job in enumerate(jobs):
                if job.group is None:
                    continue
                if job.group not in known:
                    hint = near_match(job.group, known)
                    cause = f"job {job.id!r} has unknown group {job.group!r}{hint}"
                    raise FieldError(_locate(key, jobs, index, "group"), cause)
                sizes[job.group] += 1
        for index, group in enumerate(self.groups):
            if group.min_placed > sizes[group.id]:
                raise FieldError(
                    ("groups", index, "min_placed"),
                    f"{group.min_placed} is more than the "
                    f"{sizes[group.id]} jobs of group {group.id!r}",
                )

    def _require_running_jobs_fit(self) -> None:
        rooms = {machine.id: Room.of(machine) for machine in self.machines} if self.running else {}
        for index, job in enumerate(self.running):
            if fault := _running_fault(job, rooms):
                raise FieldError(_locate("running", self.running, index), f"job {job.id!r} {fault}")
            rooms[job.machine].take(job, job.slots)


def _running_fault(job: RunningJob, rooms: dict[str, Room]) -> str | None:
    if (room := rooms.get(job.machine)) is None:
        return f"is on unknown machine {job.machine!r}{near_match(job.machine, rooms)}"
    if job.gpu_count and not job.units_on(gpu_type := room.machine.gpu_type):
        return f"has no gpu_units for its machine's type, {gpu_type!r}"
    if fault := slot_fault(job, room.machine, job.slots):
        return f"on machine {job.machine!r} {fault}"
    if fault := room.shortfall(job, job.slots):
        return f"overfills machine {job.machine!r}: it {fault}"
    return None


def _locate(key: str, records: Sequence[Record], index: int, *field: str) -> Location:
    """The path of a record; only its list, where copies have shifted it from its place."""
    shifted = any("count" in record.model_fields_set for record in records[: index + 1])
    return (key,) if shifted else (key, index, *field)


def _require_within_limit(count: int, info: ValidationInfo) -> None:
    if count > (limit := _LIMITS[str(info.field_name)]):
        raise ValueError(f"{count:,} in all, copies included; the limit is {limit:,}")


def _copies(record: _Counted) -> Iterable[Any]:
    if record.count == 1:
        return (record,)
    return (
        record.model_copy(update={"id": f"{record.id}-{number}", "count": 1})
        for number in range(record.count)
    )


def _require_unique(**lists: Sequence[Machine | Job | Group]) -> None:
    seen: set[str] = set()
    for key, records in lists.items():
        for index, record in enumerate(records):
            if record.id in seen:
                raise FieldError(_locate(key, records, index, "id"), f"duplicate id {record.id!r}")
            seen.add(record.id)
