"""What `size` returns."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field

from fragpack.model import Instance, Plan, Unplaced
from fragpack.model.catalogue import MachineKind
from fragpack.model.fields import Record


class BoughtKind(Record):
    """One line of the order."""

    kind: str
    count: int
    price: float
    cost: float
    most: int | None
    in_use: dict[str, float]
    """Per resource that jobs ask for, the share of these machines' that the plan takes."""

    @classmethod
    def of(cls, kind: MachineKind, count: int, in_use: Mapping[str, float] = {}) -> Self:
        # Rounded, so that three at 0.1 cost 0.3.
        cost, terms = float(f"{kind.price * count:.15g}"), {"price": kind.price, "most": kind.most}
        return cls(kind=kind.id, count=count, cost=cost, in_use=dict(in_use), **terms)


class Alternative(Record):
    """The cheapest purchase that was found without one of the kinds that are bought."""

    without: str
    buy: dict[str, int]
    cost: float | None
    """None if that leaves out more jobs."""
    unplaced: int


class GrowthStep(Record):
    """The cheapest purchase that was found for more of each kind of job."""

    growth: float
    jobs: int
    demand: dict[str, float]
    """The GPUs that are asked for, by the types that jobs name; for a history, on average."""
    buy: dict[str, int]
    cost: float
    lower_bound: float
    unplaced: int
    """Jobs that are left out, and services that are short."""
    share: float | None = None
    """For a history, the share that starts in time."""
    is_missed: bool = False
    """For a history: no purchase met the target, and this one came nearest."""


class Sizing(Record):
    """Which machines to buy. `model_dump` gives the figures, without the instance and the plan."""

    buy: dict[str, int]
    cost: float
    lower_bound: float
    """No purchase that leaves out no more than this one costs less."""
    gap: float
    status: Literal["optimal", "feasible"]
    owned: int
    jobs: int
    placed: int
    moves: int
    unplaced: list[Unplaced] = Field(repr=False)
    kinds: list[BoughtKind] = Field(repr=False)
    in_use: dict[str, float] = Field(repr=False)
    """As for one kind, over all that is bought."""
    binding: str | None
    """The fullest of those resources."""
    alternatives: list[Alternative] = Field(repr=False)
    """The next best mix first."""
    growth: list[GrowthStep] = Field(repr=False)
    rack_sizes: dict[str, int | None] = Field(repr=False)
    """Per label that was given to bought machines, how many share a value; None for all."""
    stop_reason: str
    seconds: float
    warnings: list[str] = Field(repr=False)
    instance: Instance = Field(exclude=True, repr=False)
    """The owned machines and the bought ones."""
    plan: Plan = Field(exclude=True, repr=False)
    """Legal for `instance`."""
