"""What `size_for_waits` is asked, and what it returns."""

from typing import Annotated, Literal

from pydantic import Field

from fragpack.model import Instance, Unplaced
from fragpack.model.fields import Record
from fragpack.simulation.replay.results import Replay
from fragpack.sizing.results import BoughtKind, GrowthStep


class WaitTarget(Record):
    """So large a `share` of the jobs, or of their GPUs, is to start within `wait`."""

    wait: Annotated[float, Field(ge=0)]
    share: Annotated[float, Field(gt=0, le=1)]
    by: Literal["jobs", "gpus"]


class TriedPurchase(Record):
    """A purchase, and how the history fared on it."""

    buy: dict[str, int]
    cost: float
    share: float
    """As the target counts it."""
    rejected: int
    """Jobs that never start, and services that end short."""


class WaitSizing(Record):
    """Which machines to buy for a history. `model_dump` leaves out the instance."""

    buy: dict[str, int]
    cost: float
    lower_bound: float
    """Under any method, no purchase that does as well as is asked, or was reached, costs less."""
    gap: float
    status: Literal["optimal", "feasible", "missed"]
    """It is "missed" if no purchase was found that meets the target and rejects nothing."""
    method: str
    share: float
    """What a timed replay of `instance` by that method gives, as the target counts it."""
    target: WaitTarget
    owned: int
    unplaced: list[Unplaced] = Field(repr=False)
    obstacles: list[str] = Field(repr=False)
    """Where the target is missed, what further machines do not mend."""
    kinds: list[BoughtKind] = Field(repr=False)
    replay: Replay = Field(repr=False)
    """Its `jobs` are only those that were rejected."""
    trials: list[TriedPurchase] = Field(repr=False)
    """The cheapest first."""
    growth: list[GrowthStep] = Field(repr=False)
    rack_sizes: dict[str, int | None] = Field(repr=False)
    stop_reason: Literal["finished", "time_limit", "interrupted", "cancelled"]
    seconds: float
    warnings: list[str] = Field(repr=False)
    instance: Instance = Field(exclude=True, repr=False)
    """The history, with the owned machines and the bought ones."""
