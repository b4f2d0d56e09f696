"""Choosing the mix with the pattern master: each kind is one class, and its count is free."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragpack.engine.incumbent import Incumbent
from fragpack.engine.searches.rounding import PatternSearch
from fragpack.engine.sizing.enumeration import cheapest_cover, full_patterns
from fragpack.engine.sizing.filling import filled, legal_part, promising_kinds
from fragpack.engine.sizing.price_sums import whole_prices
from fragpack.engine.sizing.problem import Purchase, SizingProblem
from fragpack_heuristics.arrays import NONE, Ints, first_places, looked_up
from fragpack_heuristics.core import State
from fragpack_heuristics.pattern_list import PatternList
from fragpack_heuristics.patterns import PatternMaster, PatternSpace
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import subproblem


class KnownPatterns(NamedTuple):
    """A solved master's columns, with a job for each item and a machine for each class.

    They suit any sizing with the same machines whose batch starts with the same jobs.
    """

    patterns: PatternList
    jobs: Ints
    machines: Ints


class MixSearch:
    """The master knows room, eligibility and caps per machine. It takes running jobs as they are.

    What its layouts break of other rules is taken out, and placed again by greedy. Jobs keep the
    shapes that they have in `start`, and greedy places the replicas that are to survive a loss.
    """

    def __init__(self, sizing: SizingProblem, start: Purchase, known: KnownPatterns | None) -> None:
        problem, most = sizing.problem, sizing.most_useful(start)
        self._sizing, self._most, self.known = sizing, most, None if len(problem.choices) else known
        survives = looked_up(problem.choices.needs.scope, problem.need, NONE) != NONE
        unchosen = problem.is_alternative & ((start.layout.machine == NONE) | survives)
        self._jobs = np.flatnonzero((problem.jobs.stage_cost > 0) & ~unchosen)
        machines = np.arange(problem.machine_count)
        part = subproblem(problem, Layout.untouched(problem), machines, self._jobs)
        self._space = space = PatternSpace(_without_idle_groups(part.problem.without_choices()))
        copies = np.append(np.ones(sizing.owned), most)
        space.machines = np.bincount(space.class_of, copies).astype(np.int64)

    def exact_purchase(self, incumbent: Incumbent) -> Purchase | None:
        """From all patterns, if they are few. Posts what that proves of placing every job."""
        sizing, space = self._sizing, self._space
        whole = whole_prices(np.append(np.zeros(sizing.owned), sizing.prices))
        if (
            whole is None
            or not len(self._jobs)
            or not (patterns := full_patterns(space, incumbent))
        ):
            return None
        prices = np.full(len(space.machines), whole[0].max())
        np.minimum.at(prices, space.class_of, whole[0])
        chosen, bound = cheapest_cover(space, patterns, prices, incumbent)
        if not len(sizing.problem.movable) and not len(sizing.problem.choices):
            given = (0.0,) * sizing.problem.stage_count
            incumbent.prove(bound * whole[1] / sizing.problem.unit, given=given)
        return None if chosen is None else self._purchase(chosen, incumbent.run.halted)

    def purchases(
        self, incumbent: Incumbent, seconds: float, rng: np.random.Generator
    ) -> Iterator[Purchase]:
        """Yield purchases for so many seconds. The first is finished even if it takes longer."""
        run = incumbent.run
        parameters, halted = run.parameters.patterns, run.halted
        items, classes = len(self._space.supply), len(self._space.machines)
        if not 0 < items <= parameters.most_items or classes > parameters.most_classes:
            return
        started, longest = run.now(), run.remaining()
        search = PatternSearch(incumbent, self._space, rng)
        choices = self._widening_choices(run.parameters.sizing.few_kinds)
        master = PatternMaster(self._space, parameters, rng, machines=choices[0])
        if self.known is not None:
            master.columns.add(self._translated(self.known))
        root_deadline = started + run.parameters.sizing.root_share * longest
        finished = False
        for machines in choices:
            if finished and run.now() > (started + root_deadline) / 2:
                break
            master.machines[:] = machines
            finished = search.converge(
                master, parameters.most_rounds, root_deadline, parameters.most_effort
            )
        if finished:
            search.duals, search.columns = master.simplex.duals, master.patterns
            self.known = self._with_examples(master.patterns)
            diving_until = max(started + 0.85 * seconds, run.now() + 0.15 * longest)
            finished = search.dive(master, diving_until)
        if halted():
            return
        if not finished:
            master.fix(*master.whole_machines())
        yield self._purchase(master.fixed, halted)
        for patterns in search.round_again(master.fixed, started + seconds) if finished else ():
            yield self._purchase(patterns, halted)

    def _widening_choices(self, few_kinds: int) -> list[Ints]:
        """The machines of each class that the master gets, in turn."""
        sizing, space = self._sizing, self._space
        if np.count_nonzero(self._most) <= few_kinds:
            return [space.machines]
        first = np.append(np.ones(sizing.owned, bool), promising_kinds(sizing))
        return [space.machines * (np.bincount(space.class_of, first) > 0), space.machines]

    def _with_examples(self, patterns: PatternList) -> KnownPatterns:
        jobs, machines = first_places(self._space.item_of), first_places(self._space.class_of)
        return KnownPatterns(patterns, self._jobs[jobs], machines)

    def _translated(self, known: KnownPatterns) -> PatternList:
        item_of = np.full(len(self._sizing.problem.jobs), NONE)
        item_of[self._jobs] = self._space.item_of
        patterns = replace(
            known.patterns,
            machine_class=self._space.class_of[known.machines][known.patterns.machine_class],
            item=item_of[known.jobs][known.patterns.item],
        )
        unknown = np.bincount(patterns.owner, patterns.item == NONE, len(patterns))
        return patterns.take(np.flatnonzero(unknown == 0))

    def _purchase(self, patterns: PatternList, halted: Callable[[], bool]) -> Purchase:
        sizing, space = self._sizing, self._space
        used = np.bincount(patterns.machine_class, minlength=len(space.machines))
        stock = np.minimum(used[space.class_of[sizing.owned :]], self._most)
        # In this order, the members of a gang tend to get neighbouring machines of one kind.
        patterns = patterns.take(np.argsort(patterns.machine_class, kind="stable"))
        proposed = space.copied(sizing.originals(stock)).laid_out(patterns)
        state = legal_part(sizing.stocked(stock), self._jobs, proposed)
        return filled(sizing, sizing.purchase(stock, state), halted)


def _without_idle_groups(problem: Problem) -> Problem:
    """A group that never has fewer seats than a machine has room needs no items of its own."""
    state, group = State(problem), problem.jobs.group.copy()
    for each in np.setdiff1d(group, [NONE]).tolist():
        members = problem.members_of(each)
        shapes = np.unique(problem.jobs.shape[members]).tolist()
        room = sum(state.rooms.copies_by_machine(shape).astype(float) for shape in shapes)
        if (room <= state.groups.seats_by_machine(each)).all():
            group[members] = NONE
    return problem.replace(jobs=problem.jobs.replace(group=group))
