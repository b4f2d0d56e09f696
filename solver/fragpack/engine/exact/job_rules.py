"""What becomes of each cohort, and how many may move."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.cohorts import Cohort, Cohorts
from fragpack.engine.exact.terms import Costs, Model, Terms, each, negated
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.problem import Layout


@dataclass
class Counts:
    """How many of a cohort's submissions meet each fate."""

    out: IntVar
    """Left out, or evicted."""
    entered: IntVar
    """Placed, or moved."""
    stays: IntVar


@dataclass
class Pool:
    """Cohorts of one item and gang size, and how many of their submissions enter each zone."""

    item: int
    gang_size: int
    cohorts: list[int] = field(default_factory=list)
    by_zone: dict[int, IntVar] = field(default_factory=dict)


class JobRules:
    """Both models of the machines stand on these variables. `start` gives each its first value."""

    def __init__(self, model: Model, cohorts: Cohorts, start: Layout) -> None:
        self.model, self.cohorts, self.start = model, cohorts, start
        self.problem = problem = cohorts.problem
        self.enters = (start.machine != NONE) & (problem.jobs.home == NONE)
        """Per job, whether the start places or moves it."""
        self.enters[start.moved(problem)] = True
        self.counts: list[Counts] = []
        self.pools: list[Pool] = []
        self.pool_of: dict[int, Pool] = {}
        self.moves: Terms = []

    def build(self) -> Iterator[None]:
        for cohort in self.cohorts.all:
            self.counts.append(self._each_submission_has_one_fate(cohort))
            yield
        for pool in self._pools():
            self._submissions_enter_zones(pool)
            yield
        self.model.at_most(self.moves, self.problem.max_moves)

    def machines_take_what_enters(self, supply: Mapping[tuple[int, int], Terms]) -> None:
        balance = defaultdict(list, {key: negated(terms) for key, terms in supply.items()})
        for pool in self.pools:
            for zone, count in pool.by_zone.items():
                balance[pool.item, zone].append((count, pool.gang_size))
        for terms in balance.values():
            self.model.equal(terms)

    def counts_of(self, job: int) -> Counts:
        return self.counts[int(self.cohorts.index[job])]

    def costs(self) -> dict[int, Costs]:
        """Per level, what the jobs that are left out, evicted or moved cost; and shapes."""
        problem, costs = self.problem, defaultdict(list)
        for cohort, counts in zip(self.cohorts.all, self.counts, strict=True):
            jobs = cohort.submissions[0]
            costs[problem.stage_count].append((counts.entered, problem.jobs.preference[jobs].sum()))
            if problem.is_alternative[jobs[0]]:
                continue
            costs[int(problem.jobs.stage[jobs[0]])].append(
                (counts.out, problem.jobs.stage_cost[jobs].sum())
            )
            costs[problem.stage_count] += [
                (counts.out, problem.jobs.penalty[jobs].sum()),
                (counts.entered, problem.jobs.move_cost[jobs[0]]),
            ]
        return costs

    def _each_submission_has_one_fate(self, cohort: Cohort) -> Counts:
        firsts, job = [jobs[0] for jobs in cohort.submissions], cohort.example
        size, runs = len(firsts), self.problem.jobs.home[job] != NONE
        out = sum(self.start.machine[first] == NONE for first in firsts)
        entered = sum(self.enters[first] for first in firsts)
        integer, zero = self.model.integer, self.model.zero
        counts = Counts(
            out=integer(size, out) if self.problem.jobs.optional[job] else zero,
            entered=integer(size, entered) if cohort.item != NONE else zero,
            stays=integer(size, size - out - entered) if runs else zero,
        )
        self.model.equal(each([counts.out, counts.entered, counts.stays]), size)
        if runs and cohort.item != NONE:
            self.moves.append((counts.entered, 1))
        return counts

    def _pools(self) -> list[Pool]:
        pools: dict[tuple[int, int, int], Pool] = {}
        for at, cohort in enumerate(self.cohorts.all):
            if cohort.item != NONE:
                key = (cohort.item, cohort.gang_size, NONE if cohort.pooled else at)
                self.pool_of[at] = pools.setdefault(key, Pool(cohort.item, cohort.gang_size))
                pools[key].cohorts.append(at)
        self.pools = list(pools.values())
        return self.pools

    def _submissions_enter_zones(self, pool: Pool) -> None:
        cohorts = self.cohorts
        firsts = [jobs[0] for at in pool.cohorts for jobs in cohorts.all[at].submissions]
        at_start = Counter(
            cohorts.zone(pool.item, self.start.machine[job]) for job in firsts if self.enters[job]
        )
        for zone, room in cohorts.room_by_zone(pool.item).items():
            if most := min(room // pool.gang_size, len(firsts)):
                pool.by_zone[zone] = self.model.integer(most, at_start[zone])
        entered = each((self.counts[at].entered for at in pool.cohorts), -1)
        self.model.equal(each(pool.by_zone.values()) + entered)

    def entries(self, at: int) -> list[tuple[IntVar, int]]:
        """A cohort's entering submissions, each count with a machine that stands for its hosts."""
        cohort, cohorts = self.cohorts.all[at], self.cohorts
        if cohort.item == NONE:
            return []
        if cohort.pooled:
            hosts = cohorts.hosts(cohorts.items[cohort.item].shape)
            return [(self.counts[at].entered, host) for host in hosts[:1]]
        by_zone = self.pool_of[at].by_zone.items()
        return [(count, cohorts.host_in_zone(cohort.item, zone)) for zone, count in by_zone]
