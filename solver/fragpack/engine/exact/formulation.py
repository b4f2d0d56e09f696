"""The model of one level: the shared rules, a model of the machines, and the objective."""

from collections.abc import Callable, Iterator

from fragpack.engine.exact.assignment import assigned_layout
from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.exact.group_rules import add_group_rules
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.objective import Objective, keep_stage
from fragpack.engine.exact.packing import Packing
from fragpack.engine.exact.terms import Costs, Model, Values, weighted
from fragpack.engine.solving.incumbent import CLOSED_GAP, CLOSED_STAGE_GAP
from fragpack_heuristics.problem import Layout


class Formulation:
    """Minimises a level over the layouts that are no worse than the start at each earlier one.

    Unless the cohorts are `ordered`, moves need no order: a relaxation, and a much easier one.
    """

    objective: Objective

    def __init__(
        self, cohorts: Cohorts, start: Layout, packing: Callable[[JobRules], Packing]
    ) -> None:
        self.model = Model()
        self.rules = JobRules(self.model, cohorts, start)
        self.packing = packing(self.rules)

    def build(self, known: tuple[float, ...], *, fewest_moves: bool) -> Iterator[None]:
        """`known` has the start's value at each level, up to the one that is minimised."""
        rules, level = self.rules, len(known) - 1
        is_total = level == rules.problem.stage_count
        scatter: Costs = []
        yield from rules.build()
        yield from add_group_rules(rules, scatter)
        yield from self.packing.build()
        rules.machines_take_what_enters(self.packing.supply)
        costs = rules.costs()
        for stage, value in enumerate(known[:-1]):
            keep_stage(self.model, costs[stage], value)
            yield
        self.objective = Objective(
            self.model,
            costs[level] + (self.packing.costs + scatter if is_total else []),
            known[-1],
            CLOSED_GAP if is_total else CLOSED_STAGE_GAP,
            rules.moves if fewest_moves else [],
        )
        self.model.minimize(weighted(self.objective.terms))
        self.model.add_hints()
        yield

    def layout(self, value: Values) -> tuple[Layout | None, list[int]]:
        """See `assigned_layout`."""
        return assigned_layout(self.rules, self.packing.read(value), value)
