"""Machines with cut cards, merged into pools whose cards are counted together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from fragpack.engine.exact.aggregated.fills import CardState, Fills
from fragpack.engine.exact.cohorts import Cohorts
from fragpack_heuristics.arrays import NONE, Bools
from fragpack_heuristics.cuts import START_STEP
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.tables import CPU, MEMORY


class CardHolder(NamedTuple):
    """A running job's instance on one card."""

    covered: int
    units: int
    cohort: int
    may_leave: bool


class CardClass(NamedTuple):
    unloaded: CardState
    residents: tuple[CardHolder, ...]

    def choices(self) -> Iterator[tuple[bool, ...]]:
        """Of which residents stay."""
        return product(*((True, False) if each.may_leave else (True,) for each in self.residents))

    def state(self, staying: tuple[bool, ...]) -> CardState:
        kept, (cut, taken, units) = list(compress(self.residents, staying)), self.unloaded
        return CardState(
            cut, taken + sum(r.covered for r in kept), units - sum(r.units for r in kept)
        )


class PooledCard(NamedTuple):
    machine: int
    slot: int
    jobs: list[int]
    """In the order of its class's residents."""


@dataclass
class CardPool:
    """No rule tells its machines apart. If they cost something to use, they are wholly alike."""

    machines: list[int] = field(default_factory=list)
    cards: dict[CardClass, list[PooledCard]] = field(default_factory=lambda: defaultdict(list))
    without_gpu: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Per cohort, its running jobs here. These and the cards come machine by machine."""


def needs_own_pool(problem: Problem) -> Bools:
    """Per machine, whether it is cut and something but its cards may keep a job off it."""
    machines, shapes, found = (
        problem.machines,
        problem.shapes,
        np.zeros(problem.machine_count, bool),
    )
    counts = np.bincount(problem.jobs.shape, minlength=len(shapes))
    for profile in np.unique(machines.profile[machines.is_cut]).tolist():
        own = np.flatnonzero((machines.profile == profile) & machines.is_cut)
        is_there = problem.eligible(np.arange(len(shapes)), int(own[0])) & (counts > 0)
        is_there[problem.jobs.shape[np.isin(problem.jobs.home, own)]] = True
        units = shapes.gpu_by_kind[:, machines.gpu_kind[own[0]]]
        with_gpu, without = is_there & (units > 0), is_there & (units == 0)
        per_unit = (shapes.demand[with_gpu] / units[with_gpu, None]).max(0, initial=0)
        most = (
            machines.gpu[own, None] * per_unit
            + counts[without].astype(float) @ shapes.demand[without]
        )
        spans_cards = (shapes.slot_count[is_there] > 1).any()
        found[own] = spans_cards | (most * (1 - 1e-12) > machines.free[own]).any(1)
    return found


def card_pools(cohorts: Cohorts, apart: Bools) -> list[CardPool]:
    """The machines that are `apart` get a pool each."""
    problem, pools = cohorts.problem, defaultdict[Hashable, CardPool](CardPool)
    minded = np.zeros((len(cohorts.zonings), problem.machine_count), bool)
    for item, copies in zip(cohorts.items, cohorts.copies, strict=True):
        minded[item.zoning] |= copies > 0
    zones = np.where(minded, np.reshape(cohorts.zonings, minded.shape), NONE).T.tolist()
    for machine in np.flatnonzero(problem.machines.is_cut).tolist():
        cards = list(_cards_of(cohorts, machine))
        others = [job for job in cohorts.residents.get(machine, ()) if not problem.slot_count[job]]
        key: Hashable = (problem.machines.profile[machine], *zones[machine])
        if apart[machine]:
            key = machine
        elif problem.machines.activation[machine]:
            held = sorted(alike for alike, _ in cards), sorted(cohorts.index[others].tolist())
            key = (key, problem.machines.classes[0][machine], *map(tuple, held))
        pool = pools[key]
        pool.machines.append(machine)
        for alike, card in cards:
            pool.cards[alike].append(card)
        for job in others:
            pool.without_gpu[int(cohorts.index[job])].append(job)
    return list(pools.values())


def _cards_of(cohorts: Cohorts, machine: int) -> Iterator[tuple[CardClass, PooledCard]]:
    problem, machines, jobs = cohorts.problem, cohorts.problem.machines, cohorts.problem.jobs
    on_slot, cuts = defaultdict(list), machines.cut[machine].tolist()
    for job in cohorts.residents.get(machine, ()):
        shape, may_leave = jobs.shape[job], bool(jobs.optional[job] or jobs.may_move[job])
        units = int(problem.shapes.slot_units[shape, machines.gpu_kind[machine]])
        for position in jobs.home_slots[job, : problem.slot_count[job]].tolist():
            start, slot = divmod(position, START_STEP)
            covered = problem.cuts.covered(cuts[slot], problem.shapes.mig_profile[shape], start)
            on_slot[slot].append(
                (CardHolder(covered, units, int(cohorts.index[job]), may_leave), job)
            )
    states = zip(
        cuts, machines.taken[machine].tolist(), machines.slot_units[machine].tolist(), strict=True
    )
    for slot, state in enumerate(map(CardState._make, states)):
        if state.units:
            own = sorted(on_slot[slot])
            alike = CardClass(state, tuple(resident for resident, _ in own))
            yield alike, PooledCard(machine, slot, [job for _, job in own])


class FillsByPool:
    """Pools that see the same profiles and types share their fills."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._known = problem, dict[Hashable, Fills]()

    def of(self, pool: CardPool, shapes: list[int]) -> Fills:
        """Types that fit some machine of the pool now are taken to go on fitting."""
        problem, types = self._problem, self._problem.estimator.workload
        kind, free = (
            problem.machines.gpu_kind[pool.machines[0]],
            problem.machines.free[pool.machines].max(0),
        )
        fitting = types.accepts[:, kind] & (types.cpu <= free[CPU]) & (types.memory <= free[MEMORY])
        profiles = problem.shapes.mig_profile[shapes].tolist()
        units = dict(
            sorted(zip(profiles, problem.shapes.slot_units[shapes, kind].tolist(), strict=True))
        )
        units.pop(NONE, None)
        if (key := (kind, fitting.tobytes(), *units)) not in self._known:
            credits = defaultdict[int, float](float)
            for profile, weight in zip(
                types.mig_profile[fitting].tolist(), types.weight[fitting].tolist(), strict=True
            ):
                credits[profile] += weight
            # A type without GPU loses nothing.
            stranded = float(problem.estimator.stranded_cost[kind]) - credits.pop(NONE, 0.0)
            self._known[key] = Fills(problem.cuts, units, stranded, credits)
        return self._known[key]
