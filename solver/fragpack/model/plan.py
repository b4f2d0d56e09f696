"""A plan: where each job goes, what that costs, and how good it is proved to be."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import (
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    field_serializer,
    model_validator,
)

from fragpack.model.fields import Name, Record
from fragpack.model.instance import Weights
from fragpack.model.notebook import plan_html

COMPONENTS = (
    "fragmentation",
    "unserved",
    "activation",
    "waiting",
    "lateness",
    "migration",
    "scatter",
    "price",
    "preference",
)


class Placement(Record):
    """A job and its spot. In `Plan.moves`, the spot that a running job moves to."""

    job: Name
    machine: Name
    slots: list[int] = Field(default_factory=list)
    starts: list[int] | None = None
    """Of a job with a profile, where its instance starts on each of the slots."""
    shape: int | None = None
    """Of a job with shapes or a replica, counted from 0."""
    service: Name | None = None
    """Of a new replica."""


class Unplaced(Record):
    """A job that the plan leaves out: a code for programs and a sentence for people."""

    job: Name
    reason: str = ""
    detail: str = ""


class Fallback(Record):
    """A job that runs in a later shape, and why it does not run in its first."""

    job: Name
    shape: int
    reason: str = ""
    detail: str = ""


class Shortfall(Record):
    """A service whose demand is not all met, and why it has no further replica."""

    service: Name
    reason: str = ""
    detail: str = ""


class Eviction(Record):
    """A running job that the plan stops, and the jobs that need what it held."""

    job: Name
    makes_room_for: list[Name] = Field(default_factory=list)


class Reservation(Placement):
    """Room that is kept for an old job, which is expected to be free from `start`."""

    start: float


class Stage(Record):
    """What one rank loses. Plans compare by each stage in turn, and then by the total."""

    rank: int
    kind: Literal["entitled", "evicted", "unserved"]
    value: float
    lower_bound: float | None = None
    """Holds for every legal plan that is no worse at each earlier stage."""
    free_evictions: int | None = None
    """Where some of the rank's jobs cost nothing to evict, how many are. Fewer is better."""

    @property
    def levels(self) -> tuple[float, ...]:
        """What plans compare by here, in turn."""
        return (self.value, self.free_evictions or 0) if self.kind == "evicted" else (self.value,)


class Objective(Record):
    """The components, unweighted, and their weighted total."""

    fragmentation: float = 0
    unserved: float = 0
    activation: float = 0
    waiting: float = 0
    lateness: float = 0
    migration: float = 0
    scatter: float = 0
    price: float = 0
    preference: float = 0
    total: float = 0

    @model_validator(mode="before")
    @classmethod
    def _read_none_as_unstated(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data


class Progress(Record):
    """The best total and bound at one moment of a search."""

    seconds: float
    total: float
    lower_bound: float | None = None
    found_by: str = ""

    @property
    def gap(self) -> float | None:
        return relative_gap(self.total, self.lower_bound)


class Plan(Record):
    """The answer to an instance. Evictions come first, then the moves in order, then placements."""

    format: Literal[1] = 1
    status: Literal["optimal", "feasible"] = "feasible"
    placements: list[Placement]
    unplaced: list[Unplaced] = Field(default_factory=list)
    moves: list[Placement] = Field(default_factory=list)
    evictions: list[Eviction] = Field(default_factory=list)
    reservations: list[Reservation] = Field(default_factory=list)
    fallbacks: list[Fallback] = Field(default_factory=list)
    shortfalls: list[Shortfall] = Field(default_factory=list)
    stages: list[Stage] = Field(default_factory=list)
    objective: Objective = Field(default_factory=Objective)
    weights: Weights = Field(default_factory=Weights)
    patience: float | None = Field(default=None, gt=0)
    """The wait after which a job was taken to be old; None if none was."""
    all_arrived: bool | None = None
    """Where some jobs arrive after `now`, whether the plan takes them to have arrived by then."""
    lower_bound: float | None = None
    gap: float | None = None
    found_by: str = ""
    stop_reason: str = ""
    seconds: float = 0
    history: list[Progress] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)

    @field_serializer("objective", mode="wrap")
    def _dump_unstated_as_none(
        self, objective: Objective, dump: SerializerFunctionWrapHandler, info: SerializationInfo
    ) -> dict[str, float | None]:
        """A figure that the plan does not state must not come back as a claim that it is 0."""
        stated = objective.model_fields_set
        return {
            name: value if name in stated else None
            for name, value in dump(objective).items()
            if name in stated or not info.exclude_none
        }

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Counts, so that a notebook or a debugger does not print every job.
        yield "status", self.status
        yield "total", self.objective.total
        for name in ("placements", "unplaced", "moves"):
            yield name, len(getattr(self, name))
        if self.evictions:
            yield "evictions", len(self.evictions)

    def _repr_html_(self) -> str:
        return plan_html(self)


def relative_gap(total: float, lower_bound: float | None) -> float | None:
    """(total - bound) / total: the share of the total that a better plan could still save."""
    if lower_bound is None:
        return None
    return max(0.0, total - lower_bound) / (abs(total) or abs(lower_bound) or 1.0)
