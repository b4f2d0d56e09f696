"""From the master's fractions to whole machines: fix what it is surest of, and price again."""

import math
from collections.abc import Iterator

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack_heuristics.arrays import Floats, log_uniform
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import Work
from fragpack_heuristics.pattern_list import PatternList
from fragpack_heuristics.patterns import IN_USE, PatternMaster, PatternSpace
from fragpack_heuristics.problem import Layout


class PatternSearch:
    """Column generation and rounding, for a problem of loose jobs, under the incumbent's clock."""

    def __init__(self, incumbent: Incumbent, space: PatternSpace, rng: np.random.Generator) -> None:
        self._run, self._parameters = incumbent.run, incumbent.run.parameters.patterns
        self._should_stop, self.space, self._rng = incumbent.should_stop, space, rng
        self._seconds_per_round = 1e-3
        self.duals: tuple[Floats, Floats] | None = None
        """Of the items and the classes, before any rounding."""
        self.columns: PatternList | None = None
        """Those that the master had then."""

    def layouts(self, start: Layout, seconds: float, rounds: int) -> Iterator[Layout]:
        """Ever better layouts, as a rule. Another call goes on from this one's columns."""
        space, started = self.space, self._run.now()
        deadline = started + seconds
        master = PatternMaster(space, self._parameters, self._rng)
        if self.columns is not None:
            master.columns.add(self.columns)
        known = space.of_layout(start)
        master.columns.add(
            known.take(self._rng.permutation(len(known))[: 3 * master.first_pattern])
        )
        root_deadline = started + self._parameters.root_share * seconds
        if not self.converge(master, rounds, root_deadline, self._parameters.most_effort):
            yield self._completed(master)
            return
        self.duals, self.columns = master.simplex.duals, master.patterns
        finished = self.dive(master, deadline)
        yield self._completed(master, finished)
        if finished:
            yield from map(space.laid_out, self.round_again(master.fixed, deadline))

    def _completed(self, master: PatternMaster, finished: bool = False) -> Layout:
        """What is fixed, and greedy for the rest."""
        layout = self.space.laid_out(master.fixed)
        if finished or self._run.halted():
            return layout
        return greedy_layout(self.space.problem, layout, self._run.overdue)

    def converge(
        self, master: PatternMaster, rounds: int, deadline: float, most_effort: int
    ) -> bool:
        """Price until nothing pays even at the most effort, or the rounds or the time are up.

        Return whether the master is solved, and was not stopped.
        """
        run, parameters, effort = self._run, self._parameters, 1
        least_gain = self.space.problem.cost_scale * parameters.sloppiness if most_effort > 1 else 0
        for _ in range(rounds):
            started, steps = run.now(), master.steps
            if started >= deadline or effort > most_effort or not master.machines.any():
                break
            if not self._solve(master, least_gain):
                return False
            machines = master.machines.sum()
            scale = abs(abs(master.value) + master.columns.costs @ master.usage) / machines
            saving = master.price(effort)
            negligible = saving <= parameters.negligible_saving * scale
            if negligible and not least_gain:
                effort *= 2
            least_gain = 0.0 if negligible else parameters.sloppiness * saving / machines
            run.charge(Work.PRICING_STEP * (master.steps - steps))
            self._seconds_per_round += 0.3 * (run.now() - started - self._seconds_per_round)
        return self._solve(master, 0.0)

    def _solve(self, master: PatternMaster, least_gain: float) -> bool:
        pivots = master.simplex.pivots
        solved = not self._should_stop() and master.solve(self._should_stop, least_gain)
        cells = master.cells_per_pivot * (master.simplex.pivots - pivots)
        self._run.charge(Work.MASTER_SOLVE + Work.MASTER_PIVOT_CELL * cells)
        return solved

    def dive(self, master: PatternMaster, deadline: float) -> bool:
        """Fix machines of a solved master until it uses none. Return False if it was stopped."""
        while (open_machines := master.usage.sum()) > 100 * IN_USE:
            rounds_left = max(deadline - self._run.now(), 0.0) / self._seconds_per_round
            rounds = self._parameters.rounds_per_fix if rounds_left > 2 * open_machines else 1
            columns, counts = master.whole_machines()
            if not len(columns):
                # The less time is left, the more are rounded up at once, as far as they can be.
                at_once = 1 + int(open_machines / max(4.0, rounds_left / rounds))
                columns = np.argsort(-master.usage)[:at_once]
                columns = columns[master.usage[columns] > 0]
                counts = np.ones_like(columns)
            master.fix(columns, counts)
            if not self.converge(master, rounds, math.inf, 1):
                return False
        return True

    def round_again(self, best: PatternList, deadline: float) -> Iterator[PatternList]:
        """What rounding loses falls on a few machines, which the dual prices show.

        Each try frees them, with some others to trade jobs with, and rounds them again.
        """
        assert self.duals is not None and self.columns is not None
        parameters, rng, space = self._parameters, self._rng, self.space
        lowest, misses = space.net_cost(best), 0
        while (
            len(best) > parameters.most_freed
            and misses < parameters.most_misses
            and self._run.now() < deadline
        ):
            earned = np.bincount(best.owner, self.duals[0][best.item])
            reduced = best.cost - earned - self.duals[1][best.machine_class]
            freed = np.zeros(len(best), bool)
            freed[np.argsort(-reduced)[: parameters.dearest_freed]] = True
            others = log_uniform(rng, parameters.dearest_freed, parameters.most_freed)
            freed[rng.choice(len(best), others)] = True
            master = PatternMaster(space, parameters, rng, best.take(np.flatnonzero(~freed)))
            master.columns.add(best.take(np.flatnonzero(freed)))
            master.columns.add(self.columns)
            if not (
                self.converge(master, parameters.rounds_per_fix, deadline, 1)
                and self.dive(master, deadline)
            ):
                return
            cost, misses = space.net_cost(master.fixed), misses + 1
            if cost <= lowest:
                best, gain, lowest = master.fixed, lowest - cost, cost
                if gain > parameters.negligible_saving * space.problem.cost_scale:
                    misses = 0
                    yield best
