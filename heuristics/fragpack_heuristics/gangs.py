"""Placing a group's members together: choosing its domain, its segments, and few racks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fragpack_heuristics.arrays import NONE, Floats, Ints
from fragpack_heuristics.core import Preemption, Ranking, State
from fragpack_heuristics.parameters import DOMAINS_COMPARED
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import IN_ONE_DOMAIN, Spread

# Under these, members are dealt to domains within the one that they all share.
_DEALT = (Spread.SEGMENT, Spread.NEAR)
# Under these alone, each member takes the best spot that they leave it.
_ANYWHERE = {Spread.MAX_PER_MACHINE, Spread.APART, Spread.SKEW}


def shared_domains(problem: Problem, group: int, spreads: Sequence[int] | None = None) -> Ints:
    """A number per machine: all the group's members must be on machines with the same one."""
    groups = problem.groups
    chosen = groups.spreads(group) if spreads is None else spreads
    return groups.common_domains(
        tuple(groups.scope[s] for s in chosen if groups.kind[s] in IN_ONE_DOMAIN)
    )


def room_for_members(
    state: State, jobs: Sequence[int], spreads: Sequence[int] | None = None
) -> tuple[Ints, Ints]:
    """No more of these unplaced members of a group fit: on each machine, and in each domain.

    The domains are `shared_domains`. Both are exact for alike members, but for quotas and segments.
    With `spreads`, only those of the group's rules count.
    """
    problem = state.problem
    group = int(problem.jobs.group[jobs[0]])
    domains = shared_domains(problem, group, spreads)
    seats = np.full(problem.machine_count, len(jobs))
    for spread in problem.groups.spreads(group) if spreads is None else spreads:
        seats = np.minimum(seats, state.groups.seats_by_spread(spread))
    by_machine, by_domain = np.zeros_like(domains), np.zeros(domains.max(initial=0) + 1)
    for shape, count in Counter(problem.jobs.shape[jobs].tolist()).items():
        copies = np.minimum(state.rooms.copies_by_machine(shape), seats).clip(max=count)
        by_machine += copies
        by_domain += np.bincount(domains, copies, len(by_domain)).clip(max=count)
    by_machine = np.minimum(by_machine, seats)
    by_domain = np.minimum(by_domain, np.bincount(domains, by_machine, len(by_domain)))
    return by_machine, by_domain.astype(np.int64)


def in_whole_segments(room: Floats | Ints | int, present: Ints | int, size: int) -> Ints:
    """Of room for so many more members, the most that makes whole segments with those present."""
    return (np.asarray(room, np.int64) + present) // size * size - present


def one_of_each_shape(problem: Problem, jobs: Sequence[int] | Ints) -> list[int]:
    return list(dict(zip(problem.jobs.shape[jobs].tolist(), jobs, strict=True)).values())


class GangPlacer:
    """A group goes to the first domain that takes all its members, or else to the fullest."""

    def __init__(
        self, state: State, ranking: Ranking, preemption: Preemption, weighs_costs: bool
    ) -> None:
        self._state, self._ranking, self._preemption = state, ranking, preemption
        self._problem = state.problem
        self._weighs_costs = weighs_costs
        self._group, self._segmented, self._evicting = NONE, False, False
        self._skewed, self._room = False, np.zeros(0, np.int64)

    def place(self, jobs: list[int], *, may_evict: bool) -> None:
        """Place and commit as many of a group's unplaced members as pay, or none."""
        for evicting in (False, True) if may_evict else (False,):
            if jobs := [job for job in jobs if self._is_wanted(job)]:
                if self.propose(jobs, evicting=evicting):
                    self._state.commit()
                else:
                    self._state.undo()

    def _is_wanted(self, job: int) -> bool:
        return bool(self._state.machines[job] == NONE) and not self._state.is_passed_over(job)

    def propose(self, jobs: list[int], *, evicting: bool) -> bool:
        """Leave the best trial open. Return whether it places any, is legal, and pays."""
        self._group, self._evicting = int(self._problem.jobs.group[jobs[0]]), evicting
        kinds = self._problem.groups.kind[self._problem.groups.spreads(self._group)].tolist()
        self._segmented, self._skewed = Spread.SEGMENT in kinds, Spread.SKEW in kinds
        state, best_machines = self._state, None
        most_placed, least_loss, filled_domains = 0, 0.0, 0
        for machines, room in self._candidates(jobs):
            if room < most_placed or (room == most_placed and not self._evicting):
                continue
            placed = self._attempt(jobs, machines)
            if placed and not self._evicting and not any(map(self._is_wanted, jobs)):
                return True
            over_limits = not placed and self._limits_end_the_search(jobs)
            loss = self._preemption.trial_loss() if self._evicting else 0.0
            state.undo()
            if placed > most_placed or (placed and placed == most_placed and loss < least_loss):
                best_machines, most_placed, least_loss = machines, placed, loss
            if placed and placed >= min(room, len(jobs)):
                filled_domains += 1
            if over_limits or (self._evicting and filled_domains >= DOMAINS_COMPARED):
                break
        return bool(most_placed and self._attempt(jobs, best_machines))

    def _limits_end_the_search(self, jobs: list[int]) -> bool:
        """After an attempt: whether its limits stopped the gang short, as they would anywhere."""
        state, waiting = self._state, [job for job in jobs if self._state.machines[job] == NONE]
        if not (self._is_alike_everywhere(jobs) and state.groups.missing(self._group)):
            return False
        if self._evicting:
            return all(map(self._preemption.is_out_of_reach, waiting))
        return all(map(state.is_over_limits_everywhere, waiting))

    def _is_alike_everywhere(self, jobs: list[int]) -> bool:
        """Whether the members all count the same against their limits, on any kind of GPU."""
        problem, counters = self._problem, self._state.limits
        kinds = set(
            zip(
                problem.jobs.shape[jobs].tolist(),
                problem.jobs.limit_set[jobs].tolist(),
                strict=True,
            )
        )
        shape, limit_set = kinds.pop()
        machines = problem.machines.one_of_each_kind
        return not kinds and all(
            len({counters.amount(limit, shape, machine, False) for machine in machines}) == 1
            for limit in problem.limits.of_set(limit_set).tolist()
        )

    def _candidates(self, jobs: list[int]) -> Iterator[tuple[Ints | None, int]]:
        """Sets of machines, each with the most members that it could take; the likeliest first."""
        state, groups = self._state, self._problem.groups
        if _ANYWHERE.issuperset(groups.kind[groups.spreads(self._group)].tolist()):
            yield None, len(jobs)
            return
        domains = shared_domains(self._problem, self._group)
        if self._evicting:
            room, order = self._survey_evictions(jobs, domains)
        else:
            self._room, room = room_for_members(state, jobs)
        possible = np.flatnonzero(room >= max(state.groups.missing(self._group), 1))
        if len(possible) > 1:
            if not self._evicting:
                order = self._best_spot_order(jobs, domains, len(room))
            possible = possible[np.lexsort((order[possible], room[possible] < len(jobs)))]
        for domain in possible.tolist():
            yield np.flatnonzero((domains == domain) & (self._room > 0)), int(room[domain])

    def _best_spot_order(self, jobs: list[int], domains: Ints, count: int) -> Floats:
        """Per domain, the place of its best spot among all."""
        examples = one_of_each_shape(self._problem, jobs)
        scores = np.min([self._ranking.scores_by_machine(job) for job in examples], axis=0)
        machines = np.flatnonzero(scores < np.inf)
        ordered = domains[machines[scores[machines].argsort(kind="stable")]]
        order = np.full(count, np.inf)
        np.minimum.at(order, ordered, np.arange(len(ordered), dtype=float))
        return order

    def _survey_evictions(self, jobs: list[int], domains: Ints) -> tuple[Ints, Floats]:
        """Per domain: the members that evictions could make room for, and about what that costs."""
        examples = one_of_each_shape(self._problem, jobs)
        surveys = [self._preemption.survey(job) for job in examples]
        copies = sum((each.clip(max=len(jobs)) for each, _ in surveys), np.zeros_like(domains))
        self._room = np.minimum(copies, self._state.groups.seats_by_machine(self._group))
        machines = np.flatnonzero(self._room)
        prices = np.max([prices[machines] for _, prices in surveys], axis=0)
        order = np.lexsort((prices, domains[machines]))
        inside, count = domains[machines[order]], domains.max(initial=0) + 1
        needed = np.arange(len(inside)) - inside.searchsorted(inside) < len(jobs)
        room = np.bincount(domains, self._room, count).clip(max=len(jobs)).astype(np.int64)
        return room, np.bincount(inside, prices[order] * needed, count).astype(float)

    def _attempt(self, jobs: list[int], machines: Ints | None) -> int:
        """Fill an open trial. Return how many it places, or 0 if it is illegal or does not pay."""
        state, groups = self._state, self._problem.groups
        spreads = [s for s in groups.spreads(self._group) if groups.kind[s] in _DEALT]
        if machines is None:
            placed = self._fill_plainly(jobs, None, len(jobs))
        else:
            # From the widest domains to the narrowest.
            spreads.sort(
                key=lambda spread: len(np.unique(groups.domain[groups.scope[spread], machines]))
            )
            placed = self._fill(jobs, machines, spreads, len(jobs))
        must_pay = self._weighs_costs or self._evicting
        pays = not must_pay or state.no_worse(len(jobs) * self._problem.near_tie)
        return len(placed) if pays and state.legal() else 0

    def _fill(self, jobs: list[int], machines: Ints, spreads: list[int], most: int) -> list[int]:
        """Deal so many jobs to few domains of the first spread, in whole segments if it asks so."""
        if not spreads:
            return self._fill_plainly(jobs, machines, most)
        state, groups, spread = self._state, self._problem.groups, spreads[0]
        size = int(groups.size[spread]) if groups.kind[spread] == Spread.SEGMENT else 1
        domains = groups.domain[groups.scope[spread], machines]
        _, first, number = np.unique(domains, return_index=True, return_inverse=True)
        present = np.array([state.groups.members_in(spread, m) for m in machines[first].tolist()])
        room = in_whole_segments(np.bincount(number, self._room[machines]), present, size)
        placed: list[int] = []
        while (wanted := most - len(placed)) > 0 and (room > 0).any():
            # A split segment first, then where members are, then the tightest that takes the rest.
            fit = np.where(room >= wanted, room, 2 * room.max() + 1 - room)
            pick = np.lexsort((fit, present == 0, present % size == 0, room <= 0))[0]
            count = min(room[pick], int(in_whole_segments(wanted, present[pick], size)))
            done = self._fill(jobs, machines[number == pick], spreads[1:], count)
            while done and (len(done) + present[pick]) % size:
                state.lift(done.pop())
            room[pick], taken = 0, set(done)
            placed, jobs = placed + done, [job for job in jobs if job not in taken]
        return placed

    def _fill_plainly(self, jobs: list[int], machines: Ints | None, most: int) -> list[int]:
        self._ranking.restrict(machines)
        placed = self._put_each(jobs, most)
        # Members that fill the emptiest domain make room in the others.
        while self._skewed and placed and (more := self._put_each(jobs, most - len(placed))):
            placed += more
        return placed

    def _put_each(self, jobs: list[int], most: int) -> list[int]:
        state, given = self._state, self._problem.jobs
        placed: list[int] = []
        failed = set()  # The machines only fill, so what fails once would fail again.
        for first in jobs:
            if len(placed) >= most:
                break
            kind = (given.shape[first], given.limit_set[first], given.penalty[first])
            if kind in failed or not self._is_wanted(first):
                continue
            job = self._in_its_best_shape(first)
            needed = self._segmented or state.groups.missing(self._group) > 0
            if self._ranking.put_best(job, needed) or (
                self._evicting and self._preemption.put_by_evicting(job)
            ):
                placed.append(job)
            else:
                failed.add(kind)
        return placed

    def _in_its_best_shape(self, job: int) -> int:
        """A member with shapes is several jobs of the group. This is the one that costs least."""
        problem, ranking = self._problem, self._ranking
        if not self._weighs_costs or (need := problem.need[job]) == NONE:
            return job
        if len(problem.jobs_of_option(problem.jobs.option[job])) > 1:
            return job  # The group is one shape of a job over several machines.
        rivals = problem.jobs_of_need(need)
        rivals = rivals[(rivals >= job) & (problem.jobs.group[rivals] == self._group)].tolist()
        costs = [
            ranking.added_cost(each) if ranking.find(each) != NONE else np.inf for each in rivals
        ]
        return int(rivals[np.argmin(costs)])
