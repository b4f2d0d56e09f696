"""The model of one level: the shared rules, a model of the machines, and the objective."""

from collections.abc import Callable, Iterator

from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.covers import ServiceDemand
from fragpack.engine.exact.group_rules import add_group_rules
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.level import Level
from fragpack.engine.exact.need_rules import add_need_rules
from fragpack.engine.exact.objective import ScaledObjective, keep_stage
from fragpack.engine.exact.packing import Packing, assigned_layout
from fragpack.engine.exact.quota_rules import add_quota_rules
from fragpack.engine.exact.terms import Costs, Model, Values, weighted
from fragpack.engine.incumbent import CLOSED_GAP, CLOSED_STAGE_GAP, Incumbent
from fragpack_heuristics.problem import Layout


class Formulation:
    """Minimises a level over the layouts that are no worse than the start at each earlier one.

    Unless the cohorts are `ordered`, moves need no order: a relaxation, and a much easier one.
    """

    objective: ScaledObjective

    def __init__(
        self, cohorts: Cohorts, start: Layout, packing: Callable[[JobRules], Packing]
    ) -> None:
        self.model = Model()
        self.rules = JobRules(self.model, cohorts, start)
        self.packing = packing(self.rules)
        self.services: list[ServiceDemand] = []

    def build(
        self, known: tuple[float, ...], *, fewest_moves: bool, closed_gap: float = CLOSED_GAP
    ) -> Iterator[None]:
        """`known` has the start's value at each level, up to the one that is minimised.

        Rounding the costs loses less than the share `closed_gap` of that level.
        """
        rules, level = self.rules, len(known) - 1
        is_total = level == rules.problem.stage_count
        scatter: Costs = []
        yield from rules.build()
        yield from add_quota_rules(rules)
        yield from add_group_rules(rules, scatter)
        yield from self.packing.build()
        rules.machines_take_what_enters(self.packing.supply)
        costs = rules.costs()
        yield from add_need_rules(rules, costs, self.services)
        for stage, value in enumerate(known[:-1]):
            keep_stage(self.model, costs[stage], value)
            yield
        self.objective = ScaledObjective(
            self.model,
            costs[level] + (self.packing.costs + scatter if is_total else []),
            known[-1],
            closed_gap if is_total else CLOSED_STAGE_GAP,
            rules.moves if fewest_moves else [],
        )
        self.model.minimize(weighted(self.objective.terms))
        self.model.add_hints()
        yield

    def layout(self, value: Values) -> tuple[Layout | None, list[int]]:
        """See `assigned_layout`."""
        return assigned_layout(self.rules, self.packing.read(value), value)


class LevelRun:
    """One try at one level: what its models get from the incumbent, and what they give back.

    It starts from the best layout. `deadline` is on the run's clock.
    """

    def __init__(
        self, incumbent: Incumbent, index: int, deadline: float, *, scatter: bool = True
    ) -> None:
        self.incumbent, self.run, self.deadline = incumbent, incumbent.run, deadline
        self.level = Level.of(incumbent, index, scatter=scatter)

    def seconds_left(self) -> float:
        return self.deadline - self.run.now()

    def is_closed(self) -> bool:
        return self.incumbent.is_closed(self.level.index)

    def is_done(self) -> bool:
        return self.incumbent.should_stop() or self.is_closed()

    def should_stop(self) -> bool:
        return self.is_done() or self.seconds_left() <= 0

    def built(
        self,
        packing: Callable[[JobRules], Packing],
        *,
        merge_running: bool,
        fewest_moves: bool,
        ordered: bool = False,
    ) -> Formulation | None:
        """None if it was time to stop first."""
        cohorts = Cohorts(self.level.problem, merge_running=merge_running, ordered=ordered)
        if not self._completes(cohorts.build()):
            return None
        formulation = Formulation(cohorts, self.level.start, packing)
        value = self.level.known[-1] or 1.0
        closed_gap = min(self.incumbent.tolerance(self.level.index, value) / value, CLOSED_GAP)
        steps = formulation.build(
            self.level.known, fewest_moves=fewest_moves, closed_gap=closed_gap
        )
        return formulation if self._completes(steps) else None

    def _completes(self, steps: Iterator[None]) -> bool:
        """Take the steps, with a look at the clock after every fourth."""
        return not any(at % 4 == 0 and self.should_stop() for at, _ in enumerate(steps))

    def offer(self, formulation: Formulation, value: Values) -> list[int]:
        """Offer a solution. Return the jobs whose moves could not be ordered."""
        layout, stuck = formulation.layout(value)
        if layout is not None:
            self.incumbent.offer(self.level.completed(layout), "cpsat")
        return stuck

    def prove(self, bound: float) -> None:
        self.incumbent.prove(bound, self.level.index, self.level.known[:-1])
