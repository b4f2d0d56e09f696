"""Taking back the moves that buy nothing."""

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
from fragpack_heuristics.greedy import NEAR_TIE
from fragpack_heuristics.groups import members_by_group
from fragpack_heuristics.problem import Layout, Problem, room_left


def without_idle_moves(problem: Problem, layout: Layout) -> Layout:
    """Drop each move, or set of linked moves, without which the layout is legal and no worse.

    The moves that stay keep their order.
    """
    while len(layout.moved(problem)):
        tidier = _Moves(problem, layout).take_back_some()
        if tidier is None:
            break
        layout = tidier
    return layout


class _Moves:
    """A layout's moves, numbered in their order.

    Room on a machine, and what a job takes of it, is one row: resources, slots, and last a count
    of jobs. A machine's count is negative, so that one subtraction takes all three.
    """

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem, self._layout, self._untouched = problem, layout, Layout.untouched(problem)
        self._jobs = layout.moved(problem)
        self._home, self._target = problem.home[self._jobs], layout.machine[self._jobs]
        self._freed, self._taken = self._footprints(self._untouched), self._footprints(layout)
        self._room_before, self._room_after = self._room(self._untouched), self._room(layout)

    def take_back_some(self) -> Layout | None:
        """The layout less some idle moves, or None if it has none.

        All are priced at once, so only those that share no machine can go together.
        """
        count = len(self._jobs)
        sets = [*self._linked_sets(), *np.arange(count)[::-1, None]]
        kept, repriced = np.ones(count, bool), set[int]()
        for at in np.flatnonzero(self._no_loss_without(sets)).tolist():
            moves = sets[at]
            machines = {*self._home[moves].tolist(), *self._target[moves].tolist()}
            if repriced.isdisjoint(machines):
                kept[moves] = False
                if self._order_works(kept, moves) and self._groups_allow(kept, moves):
                    repriced |= machines
                else:
                    kept[moves] = True
        if kept.all():
            return None
        layout, staying = self._layout.copy(), self._jobs[~kept]
        layout.machine[staying] = self._untouched.machine[staying]
        layout.slots[staying] = self._untouched.slots[staying]
        return layout

    def _linked_sets(self) -> list[Ints]:
        """Sets of two or more moves that are joined by the machines that they leave and enter."""
        leader = list(range(self._problem.machine_count))

        def root(machine: int) -> int:
            while leader[machine] != machine:
                leader[machine] = leader[leader[machine]]
                machine = leader[machine]
            return machine

        for home, target in zip(self._home.tolist(), self._target.tolist(), strict=True):
            leader[root(home)] = root(target)
        sets = defaultdict(list)
        for move, home in enumerate(self._home.tolist()):
            sets[root(home)].append(move)
        return [np.array(moves) for moves in sets.values() if len(moves) > 1]

    def _no_loss_without(self, sets: list[Ints]) -> Bools:
        """Per set, whether all fits in the end with its jobs at home, and costs no more."""
        problem, moves = self._problem, np.concatenate(sets)
        owner = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
        ends = np.append(self._home[moves], self._target[moves])
        pairs, row = np.unique(
            np.tile(owner, 2) * problem.machine_count + ends, return_inverse=True
        )
        pair_owner, machines = np.divmod(pairs, problem.machine_count)
        planned = self._room_after[machines]
        undone = planned.copy()
        np.add.at(undone, row, np.concatenate([-self._freed[moves], self._taken[moves]]))

        lost = self._fragmentation(machines, planned)
        opened = (undone[:, -1] < 0).astype(int) - (planned[:, -1] < 0)
        loss = self._fragmentation(machines, undone.clip(0)) - lost
        loss += problem.activation[machines] * opened - NEAR_TIE * lost
        loss[(undone[:, :-1] < 0).any(1)] = np.inf
        saved = np.bincount(owner, problem.move_cost[self._jobs[moves]])
        return np.bincount(pair_owner, loss) <= saved + NEAR_TIE

    def _order_works(self, kept: Bools, dropped: Ints) -> bool:
        """Whether each kept move finds room. Only the dropped moves' homes have less of it."""
        for machine in set(self._home[dropped].tolist()):
            leaves, enters = self._home == machine, self._target == machine
            moves = np.flatnonzero(kept & (leaves | enters))
            gains = self._freed[moves] * leaves[moves, None]
            gains -= self._taken[moves] * enters[moves, None]
            if (self._room_before[machine] + gains.cumsum(0))[:, :-1].min(initial=0) < 0:
                return False
        return True

    def _groups_allow(self, kept: Bools, dropped: Ints) -> bool:
        groups = set(self._problem.group[self._problem.shape[self._jobs[dropped]]].tolist())
        return all(self._group_allows(group, kept) for group in groups - {NONE})

    def _group_allows(self, group: int, kept: Bools) -> bool:
        """Moves leave a gang's size alone, so only where its members are can break a rule."""
        problem, rule, members = self._problem, self._problem.groups[group], self._members[group]
        members = members[self._layout.machine[members] != NONE]
        changed = (problem.home[members] == NONE) | np.isin(members, self._jobs[kept])
        if not changed.any():
            return True
        hosts = np.where(changed, self._layout.machine[members], problem.home[members])
        if rule.domain is not None and len(set(rule.domain[hosts].tolist())) > 1:
            return False
        counts = Counter(rule.fixed_on) + Counter(hosts.tolist())
        most = max(counts[machine] for machine in hosts[changed].tolist())
        return rule.max_per_machine is None or most <= rule.max_per_machine

    @cached_property
    def _members(self) -> list[Ints]:
        return members_by_group(self._problem)

    def _room(self, layout: Layout) -> Ints:
        free, slots, hosted = room_left(self._problem, layout)
        return np.column_stack([free, slots, -hosted])

    def _footprints(self, layout: Layout) -> Ints:
        """What each moved job takes of the machine where this layout has it."""
        problem, jobs = self._problem, self._jobs
        shapes, chosen = problem.shape[jobs], layout.slots[jobs]
        units = problem.units[shapes, problem.gpu_kind[layout.machine[jobs]]]
        slots = np.zeros((len(jobs), problem.slots.shape[1]), np.int64)
        row, column = np.nonzero(chosen != NONE)
        slots[row, chosen[row, column]] = units[row]
        return np.column_stack([problem.demand[shapes], slots, np.ones_like(jobs)])

    def _fragmentation(self, machines: Ints, room: Ints) -> Floats:
        resources = self._problem.free.shape[1]
        return self._problem.fragmentation(machines, room[:, :resources], room[:, resources:-1])
