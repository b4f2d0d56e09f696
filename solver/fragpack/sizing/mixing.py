"""Choosing the mix with the pattern master: each kind is one class, and its count is free."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fragpack.engine.searches.rounding import PatternSearch
from fragpack.engine.solving.incumbent import Incumbent
from fragpack.sizing.enumeration import cheapest_cover, full_patterns
from fragpack.sizing.filling import filled, legal_part, promising_kinds
from fragpack.sizing.market import Market, Purchase
from fragpack.sizing.price_sums import whole_prices
from fragpack_heuristics.arrays import NONE, Ints, first_places
from fragpack_heuristics.core import State
from fragpack_heuristics.pattern_list import PatternList
from fragpack_heuristics.patterns import PatternMaster, PatternSpace
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.subproblem import subproblem

MOST_ROUNDS = 5000
# Of the time, for converging: a hurried rounding loses far less than a master that is cut short.
ROOT_SHARE = 0.75
# Of a longer catalogue, the master gets the promising kinds first.
FEW_KINDS = 16


class KnownPatterns(NamedTuple):
    """A solved master's columns, with a job for each item and a machine for each class.

    They suit any market with the same machines whose batch starts with the same jobs.
    """

    patterns: PatternList
    jobs: Ints
    machines: Ints


class MixSearch:
    """The master knows room, eligibility and caps per machine. It takes running jobs as they are.

    What its layouts break of other rules is taken out, and placed again by greedy.
    """

    def __init__(self, market: Market, most: Ints, known: KnownPatterns | None) -> None:
        self._market, self._most, self.known = market, most, known
        problem = market.problem
        self._jobs = np.flatnonzero(problem.stage_cost > 0)
        machines = np.arange(problem.machine_count)
        part = subproblem(problem, Layout.untouched(problem), machines, self._jobs)
        self._space = space = PatternSpace(_without_idle_groups(part.problem))
        copies = np.append(np.ones(market.owned), most)
        space.machines = np.bincount(space.class_of, copies).astype(np.int64)

    def exact_purchase(self, incumbent: Incumbent) -> Purchase | None:
        """From all patterns, if they are few. Posts what that proves of placing every job."""
        market, space = self._market, self._space
        whole = whole_prices(np.append(np.zeros(market.owned), market.prices))
        if whole is None or not (patterns := full_patterns(space, incumbent)):
            return None
        prices = np.full(len(space.machines), whole[0].max())
        np.minimum.at(prices, space.class_of, whole[0])
        chosen, bound = cheapest_cover(space, patterns, prices, incumbent)
        if not len(market.problem.movable):
            given = (0.0,) * market.problem.stage_count
            incumbent.prove(bound * whole[1] / market.problem.unit, given=given)
        return None if chosen is None else self._purchase(chosen, incumbent.clock.halted)

    def purchases(
        self, incumbent: Incumbent, seconds: float, rng: np.random.Generator
    ) -> Iterator[Purchase]:
        """Ever better ones, as a rule, for so long. The first may take all of the clock's time."""
        clock, parameters, halted = incumbent.clock, incumbent.parameters, incumbent.clock.halted
        items, classes = len(self._space.supply), len(self._space.machines)
        if not 0 < items <= parameters.most_items or classes > parameters.most_classes:
            return
        started, longest = clock.now(), clock.remaining()
        search = PatternSearch(incumbent, self._space, rng)
        choices = self._widening_choices()
        master = PatternMaster(self._space, parameters, rng, machines=choices[0])
        if self.known is not None:
            master.columns.add(self._translated(self.known))
        root_deadline = started + ROOT_SHARE * longest
        finished = False
        for machines in choices:
            if finished and clock.now() > (started + root_deadline) / 2:
                break
            master.machines[:] = machines
            finished = search.converge(master, MOST_ROUNDS, root_deadline, parameters.most_effort)
        if finished:
            search.duals, search.columns = master.simplex.duals, master.patterns
            self.known = self._with_examples(master.patterns)
            diving_until = max(started + 0.85 * seconds, clock.now() + 0.15 * longest)
            finished = search.dive(master, diving_until)
        if halted():
            return
        if not finished:
            master.fix(*master.whole_machines())
        yield self._purchase(master.fixed, halted)
        for patterns in search.round_again(master.fixed, started + seconds) if finished else ():
            yield self._purchase(patterns, halted)

    def _widening_choices(self) -> list[Ints]:
        """The machines of each class that the master gets, in turn."""
        market, space = self._market, self._space
        if np.count_nonzero(self._most) <= FEW_KINDS:
            return [space.machines]
        first = np.append(np.ones(market.owned, bool), promising_kinds(market))
        return [space.machines * (np.bincount(space.class_of, first) > 0), space.machines]

    def _with_examples(self, patterns: PatternList) -> KnownPatterns:
        jobs, machines = first_places(self._space.item_of), first_places(self._space.class_of)
        return KnownPatterns(patterns, self._jobs[jobs], machines)

    def _translated(self, known: KnownPatterns) -> PatternList:
        item_of = np.full(len(self._market.problem.shape), NONE)
        item_of[self._jobs] = self._space.item_of
        patterns = replace(
            known.patterns,
            machine_class=self._space.class_of[known.machines][known.patterns.machine_class],
            item=item_of[known.jobs][known.patterns.item],
        )
        unknown = np.bincount(patterns.owner, patterns.item == NONE, len(patterns))
        return patterns.take(np.flatnonzero(unknown == 0))

    def _purchase(self, patterns: PatternList, halted: Callable[[], bool]) -> Purchase:
        market, space = self._market, self._space
        used = np.bincount(patterns.machine_class, minlength=len(space.machines))
        stock = np.minimum(used[space.class_of[market.owned :]], self._most)
        # In this order, the members of a gang tend to get neighbouring machines of one kind.
        patterns = patterns.take(np.argsort(patterns.machine_class, kind="stable"))
        proposed = space.copied(market.originals(stock)).laid_out(patterns)
        state = legal_part(market.stocked(stock), self._jobs, proposed)
        return filled(market, market.purchase(stock, state), halted)


def _without_idle_groups(problem: Problem) -> Problem:
    """A group that never has fewer seats than a machine has room needs no items of its own."""
    state, group = State(problem), problem.group.copy()
    for each in np.setdiff1d(group, [NONE]).tolist():
        members = problem.members_of(each)
        shapes = np.unique(problem.shape[members]).tolist()
        room = sum(state.rooms.copies_by_machine(shape).astype(float) for shape in shapes)
        if (room <= state.groups.seats_by_machine(each)).all():
            group[members] = NONE
    return replace(problem, group=group)
