"""Cut cards, counted by their state, with a variable for each way to fill one.

Resources are summed over a pool, a job's cards need not differ, and a workload type minds only the
card. Each of these only relaxes the problem, so a solution may not all find room when it is read.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import compress, islice
from typing import TypeVar

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.aggregated.fills import CardState
from fragpack.engine.exact.aggregated.pools import (
    CardClass,
    CardPool,
    FillsByPool,
    PooledCard,
    card_pools,
)
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import ItemSpot, Occupation, Packing
from fragpack.engine.exact.terms import Terms, Values, each, negated
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE, Bools, Ints
from fragpack_heuristics.core import Rooms
from fragpack_heuristics.cuts import START_STEP

_Key = TypeVar("_Key")
_Places = dict[int, dict[int, list[int]]]
"""Per profile and machine, the positions of the instances that a solution makes."""


class CardPacking(Packing):
    """The cut machines, beside another model of all the rest."""

    def __init__(
        self, rules: JobRules, uncut: Callable[[JobRules], Packing], apart: Bools, most_size: int
    ) -> None:
        """The machines that are `apart` are not pooled."""
        super().__init__(rules)
        self._uncut, self._apart, self._most_size = uncut(rules), apart, most_size
        self.supply, self.costs = self._uncut.supply, self._uncut.costs
        self.fills = FillsByPool(rules.problem)
        self.idle_loss = Rooms(rules.problem).fragmentation_by_machine()
        self.staying: dict[int, Terms] = defaultdict(list)
        """Per cohort, its instances that stay; or its jobs, if they have none."""
        self.arrived: dict[int, list[int]] = defaultdict(list)
        """Per machine, the jobs that the start brings there."""
        for job in np.flatnonzero(rules.enters).tolist():
            self.arrived[rules.start.machine[job]].append(job)
        self._pools: list[_PoolCounts] = []

    def build(self) -> Iterator[None]:
        rules = self.rules
        yield from self._uncut.build()
        for pool in card_pools(rules.cohorts, self._apart):
            self._pools.append(_PoolCounts(self, pool))
            yield
        for cohort, terms in self.staying.items():
            parts = max(int(rules.problem.slot_count[rules.cohorts.all[cohort].example]), 1)
            rules.model.equal([*terms, (rules.counts[cohort].stays, -parts)])

    def require_room_for(self, variables: int) -> None:
        if len(self.rules.model.most) + variables > self._most_size:
            raise TooLargeError

    def read(self, value: Values) -> Occupation:
        spots = self._uncut.read(value)
        for pool in self._pools:
            pool.read(value, spots)
        return spots

    def departures_of(self, jobs: list[int], value: Values) -> list[int]:
        stuck = set(jobs)
        own = (index for pool in self._pools if stuck for index in pool.departures_of(stuck, value))
        return [*self._uncut.departures_of(jobs, value), *own]


class _PoolCounts:
    """Each card first keeps some of its residents, and is then filled from that state."""

    def __init__(self, packing: CardPacking, pool: CardPool) -> None:
        self._packing, self._pool, rules = packing, pool, packing.rules
        self._model, self._problem, self._cohorts = rules.model, rules.problem, rules.cohorts
        self._stays = (rules.start.machine != NONE) & ~rules.enters
        self._active = self._machines_in_use()
        self._load: list[tuple[IntVar, int, int]] = []
        """Each count, with its shape and how many of it make one job."""
        self._arrivals = dict(self._items_arrive())
        self._fills = packing.fills.of(
            pool, [rules.cohorts.items[at].shape for at in self._arrivals]
        )
        self._kept = {alike: self._residents_stay(alike) for alike in pool.cards}
        self._kept_without_gpu = dict(map(self._jobs_stay, pool.without_gpu))
        self._filled = self._cards_are_filled()
        self._instances_hold_the_arrivals()
        self._resources_suffice()
        self._follow_the_start()

    def _machines_in_use(self) -> IntVar | None:
        """None if that costs nothing."""
        machines, packing, model = self._pool.machines, self._packing, self._model
        if not (cost := self._problem.machines.activation[machines[0]]):
            return None
        used, count = sum(map(self._is_used_at_start, machines)), len(machines)
        active, idle = model.integer(count, used), model.integer(count, count - used)
        model.equal(each([active, idle]), count)
        packing.costs += [(active, cost), (idle, packing.idle_loss[machines[0]])]
        return active

    def _is_used_at_start(self, machine: int) -> bool:
        residents = self._cohorts.residents.get(machine, [])
        return bool(self._packing.arrived.get(machine) or self._stays[residents].any())

    def _on_active_machines(self, terms: Terms, in_all: int, *, exact: bool = False) -> None:
        """The sum is at most, or exactly, the active machines' part of `in_all`."""
        if self._active is not None:
            terms, in_all = [*terms, (self._active, -in_all // len(self._pool.machines))], 0
        (self._model.equal if exact else self._model.at_most)(terms, in_all)

    def _items_arrive(self) -> Iterator[tuple[int, IntVar]]:
        cohorts, machines, arrived = (
            self._cohorts,
            np.array(self._pool.machines),
            self._packing.arrived,
        )
        at_start = Counter(cohorts.of(job).item for at in machines for job in arrived.get(at, ()))
        for at, item in enumerate(cohorts.items):
            if room := int((copies := cohorts.copies[at][machines]).sum()):
                count = self._model.integer(min(room, cohorts.job_counts[at]), at_start[at])
                self._on_active_machines([(count, 1)], room)
                zone = cohorts.zone(at, machines[copies.argmax()])
                self._packing.supply[at, zone].append((count, 1))
                self._load.append((count, item.shape, 1))
                yield at, count

    def _residents_stay(self, alike: CardClass) -> dict[tuple[bool, ...], IntVar]:
        cards = len(self._pool.cards[alike])
        self._packing.require_room_for(2 ** sum(each.may_leave for each in alike.residents))
        counts = {staying: self._model.integer(cards) for staying in alike.choices()}
        self._on_active_machines(each(counts.values()), cards, exact=True)
        for staying, count in counts.items():
            for resident in compress(alike.residents, staying):
                self._count_as_staying(resident.cohort, count)
        return counts

    def _jobs_stay(self, cohort: int) -> tuple[int, IntVar]:
        jobs = self._pool.without_gpu[cohort]
        count = self._model.integer(len(jobs), self._stays[jobs].sum())
        self._on_active_machines([(count, 1)], len(jobs))
        self._count_as_staying(cohort, count)
        return cohort, count

    def _count_as_staying(self, cohort: int, count: IntVar) -> None:
        job = self._cohorts.all[cohort].example
        self._packing.staying[cohort].append((count, 1))
        self._load.append(
            (count, self._problem.jobs.shape[job], max(self._problem.slot_count[job], 1))
        )

    def _cards_are_filled(self) -> dict[CardState, dict[tuple[int, ...], IntVar]]:
        model, inflow, filled = self._model, defaultdict(list), {}
        for alike, counts in self._kept.items():
            for staying, count in counts.items():
                inflow[alike.state(staying)].append((count, 1))
        for state, cards in inflow.items():
            fills, most = self._fills.of(state), model.peak(cards)
            self._packing.require_room_for(len(fills))
            filled[state] = {counts: model.integer(most) for counts in fills}
            model.equal(each(filled[state].values()) + negated(cards))
            self._packing.costs += [(n, fills[counts].loss) for counts, n in filled[state].items()]
        return filled

    def _instances_hold_the_arrivals(self) -> None:
        shapes, items = self._problem.shapes, self._cohorts.items
        for at, profile in enumerate(self._fills.profiles):
            terms = [
                (count, int(shapes.slot_count[items[item].shape]))
                for item, count in self._arrivals.items()
                if shapes.mig_profile[items[item].shape] == profile
            ]
            terms += [
                (n, -counts[at]) for own in self._filled.values() for counts, n in own.items()
            ]
            (self._model.equal if self._fills.are_priced else self._model.at_most)(terms, 0)

    def _resources_suffice(self) -> None:
        demand, free = self._problem.shapes.demand, self._problem.machines.free[self._pool.machines]
        for resource, amounts in enumerate(free.T.tolist()):
            load = [(n, int(demand[shape, resource] // parts)) for n, shape, parts in self._load]
            if any(amount for _, amount in load):
                self._on_active_machines(load, sum(amounts))

    def _follow_the_start(self) -> None:
        problem, start, arriving = self._problem, self._model.start, defaultdict(list)
        for machine in self._pool.machines:
            for job in self._packing.arrived.get(machine, ()):
                profile = problem.shapes.mig_profile[problem.jobs.shape[job]]
                for position in self._packing.rules.start.slots[job, : problem.slot_count[job]]:
                    arriving[machine, position % START_STEP].append(profile)
        for alike, cards in self._pool.cards.items():
            for machine, slot, jobs in cards:
                if self._active is None or self._is_used_at_start(machine):
                    state = alike.state(staying := tuple(self._stays[jobs].tolist()))
                    counts = self._fills.holding(state, self._fills.counts(arriving[machine, slot]))
                    start[self._kept[alike][staying].index] += 1
                    start[self._filled[state][counts].index] += 1

    # Reading a solution. The active machines are the first ones.

    def read(self, value: Values, spots: Occupation) -> None:
        problem, leaving = self._problem, dict[int, None]()
        places: _Places = defaultdict(lambda: defaultdict(list))
        unused = {state: _each_once(counts, value) for state, counts in self._filled.items()}
        for alike, card, staying in self._chosen(value):
            kept = set(compress(card.jobs, staying or ()))
            leaving |= dict.fromkeys(job for job in card.jobs if job not in kept)
            if staying is not None:
                state = alike.state(staying)
                for profile, start in self._fills.of(state)[next(unused[state])].instances:
                    places[profile][card.machine].append(card.slot + START_STEP * start)
        for cohort, count in self._kept_without_gpu.items():
            leaving |= dict.fromkeys(self._pool.without_gpu[cohort][value(count) :])
        spots.leaving += leaving
        free = {}
        for machine in islice(
            self._pool.machines, self._active if self._active is None else value(self._active)
        ):
            jobs = [job for job in self._cohorts.residents.get(machine, ()) if job not in leaving]
            free[machine] = problem.machines.free[machine] - problem.shapes.demand[
                problem.jobs.shape[jobs]
            ].sum(0)
        for item in sorted(self._arrivals, key=self._size, reverse=True):
            for spot in islice(self._spots_for(item, places, free), value(self._arrivals[item])):
                spots.by_zone[item, self._cohorts.zone(item, spot.machine)].append(spot)

    def _size(self, item: int) -> tuple[int, ...]:
        shapes, shape = self._problem.shapes, self._cohorts.items[item].shape
        return shapes.slot_count[shape], *shapes.demand[shape]

    def _spots_for(self, item: int, places: _Places, free: dict[int, Ints]) -> Iterator[ItemSpot]:
        """Each is taken out of the places and of what is free."""
        shapes, shape = self._problem.shapes, self._cohorts.items[item].shape
        wanted, demand = shapes.slot_count[shape], shapes.demand[shape]
        for machine, left in free.items():
            own = places[shapes.mig_profile[shape]][machine]
            for _ in range(self._cohorts.copies[item][machine]):
                positions = list({each % START_STEP: each for each in own}.values())[:wanted]
                if len(positions) < wanted or (left < demand).any():
                    break
                left[:] -= demand
                own[:] = [each for each in own if each not in positions]
                yield ItemSpot(machine, sorted(positions))

    def _chosen(
        self, value: Values
    ) -> Iterator[tuple[CardClass, PooledCard, tuple[bool, ...] | None]]:
        """Each card, with which of its residents stay; or None on a machine that is not in use."""
        for alike, cards in self._pool.cards.items():
            choices = _each_once(self._kept[alike], value)
            yield from ((alike, card, next(choices, None)) for card in cards)

    def departures_of(self, jobs: set[int], value: Values) -> Iterator[int]:
        for alike, card, staying in self._chosen(value):
            if staying is not None and not jobs.isdisjoint(card.jobs):
                yield self._kept[alike][staying].index


def _each_once(counts: dict[_Key, IntVar], value: Values) -> Iterator[_Key]:
    """Each key, as often as its count says."""
    return (key for key, count in counts.items() for _ in range(value(count)))
