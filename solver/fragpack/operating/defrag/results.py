"""What a defragmentation returns."""

from typing import Literal

from pydantic import Field, PrivateAttr, computed_field

from fragpack.checker import Cluster
from fragpack.model import Instance, Placement, Plan
from fragpack.model.fields import Record
from fragpack.operating.naming import with_cordons
from fragpack.operating.summary import Summary, Usage, summarize, usage_of

STOPPED = {"reason": "stopped", "detail": "the search was cut short"}


class Blocker(Record):
    """A job that keeps a machine from being drained."""

    machine: str
    job: str
    reason: str
    """A limit such as "pinned" or "max_moves", or else an unplaced job's reason."""
    detail: str


class Obstacle(Record):
    """What keeps a goal from being met."""

    reason: str
    """A limit such as "max_moves" or "pinned"; "no_room"; "stopped"; or the reason of `job`."""
    detail: str
    job: str | None = None


class GoalReport(Record):
    """How near a plan comes to a goal, in jobs admitted or machines freed."""

    kind: Literal["admit", "free_machines"]
    wanted: int
    reached: int
    reachable: int
    """It is proved that no plan reaches more, up to what is wanted."""
    move_cost: float
    least_move_cost: float
    """A proved bound, for the plans that come as near."""
    proved: bool
    """Whether no plan comes nearer, and none comes as near at a lower cost."""
    obstacles: list[Obstacle]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def met(self) -> bool:
        return self.reached >= self.wanted


class Outcome(Record):
    """The best plan within one budget, and what it gains on the best plan without moves."""

    max_moves: int | None
    instance: Instance = Field(exclude=True)
    """What the plan is legal for: jobs movable, this budget, and machines to drain cordoned."""
    plan: Plan = Field(exclude=True)
    moves: list[Placement] = Field(repr=False)
    placed: int
    usage: Usage
    total: float
    jobs_admitted: int
    gpus_freed: int
    """Whole GPUs. Like machines freed, this can be negative: admitted jobs take room."""
    machines_freed: int
    fragmentation_before: float
    fragmentation_after: float
    drained: list[str]
    blockers: list[Blocker]
    goal: GoalReport | None = None
    price_saved: float | None = None
    """Of the machines in use; negative if they cost more, and None if no machine has a price."""
    cordoned: list[str] = Field(default_factory=list, exclude=True, repr=False)
    """The machines to drain that were not cordoned before."""

    _cluster: Cluster | None = PrivateAttr(None)

    @property
    def instance_before(self) -> Instance:
        """`instance` without the drain's cordons."""
        return with_cordons(self.instance, self.cordoned, lifted=True)

    @property
    def usage_before(self) -> Usage:
        return usage_of(Cluster(self.instance_before))

    @property
    def summary(self) -> Summary:
        summary = summarize(self.instance, self.plan, self._cluster)
        return (
            summary.model_copy(update={"before": self.usage_before}) if self.cordoned else summary
        )

    def checked_as(self, cluster: Cluster) -> "Outcome":
        """Keep the checker's cluster for the plan, which is costly to work out again."""
        self._cluster = cluster
        return self


class Defragmentation(Record):
    """One outcome for each budget. `model_dump` gives the figures, without instances and plans."""

    movable: int
    pinned: int
    interrupted: bool
    """Whether Ctrl-C or `cancel` cut the searches short."""
    without_moves: Outcome
    outcomes: list[Outcome]
    """The smallest budget first."""

    @property
    def plan(self) -> Plan:
        """The plan of the largest budget."""
        return self.outcomes[-1].plan

    @property
    def instance(self) -> Instance:
        """The instance for which `plan` is legal."""
        return self.outcomes[-1].instance
