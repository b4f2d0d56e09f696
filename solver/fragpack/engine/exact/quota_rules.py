"""The rules of quotas: caps, reserves, disruptions, and the work that a guarantee protects."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.terms import Terms, each, grain, negated
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.rules import UNCAPPED, Measure


def add_quota_rules(rules: JobRules) -> Iterator[None]:
    limits, holders = rules.problem.limits, defaultdict(list)
    for at, cohort in enumerate(rules.cohorts.all):
        for limit in cohort.limits:
            holders[limit].append(at)
    caps = _Caps(rules, holders)
    for limit, cohorts in list(holders.items()):
        if limits.measure[limit] == Measure.DISRUPTIONS:
            _disruptions_are_limited(rules, limit, cohorts)
        elif limits.cap[limit] != UNCAPPED:
            caps.hold(limit)
        if limits.guarantee[limit] != NONE:
            _Protection(rules, limit, cohorts).hold()
        yield


def _disruptions_are_limited(rules: JobRules, limit: int, cohorts: list[int]) -> None:
    homes = rules.problem.jobs.home
    running = [rules.counts[at] for at in cohorts if homes[rules.cohorts.all[at].example] != NONE]
    fates = [count for counts in running for count in (counts.out, counts.entered)]
    rules.model.at_most(each(fates), int(rules.problem.limits.cap[limit]))


class _Entry(NamedTuple):
    """Submissions of one cohort that enter machines like this one."""

    submissions: IntVar
    machine: int
    amount: int
    """What one of them counts against a limit there."""


def _held_at_home(rules: JobRules, limit: int, job: int) -> int:
    jobs = rules.problem.jobs
    return rules.cohorts.amount(limit, jobs.shape[job], jobs.home[job])


def _entries(rules: JobRules, limit: int, at: int) -> Iterator[_Entry]:
    cohort = rules.cohorts.all[at]
    shape = rules.problem.jobs.shape[cohort.example]
    for count, machine in rules.entries(at):
        yield _Entry(count, machine, rules.cohorts.amount(limit, shape, machine) * cohort.gang_size)


class _Caps:
    def __init__(self, rules: JobRules, holders: dict[int, list[int]]) -> None:
        self._rules, self._model, self._limits = rules, rules.model, rules.problem.limits
        self._holders = holders
        self._kept: dict[int, Terms] = defaultdict(list)
        """Per limit, what those below it reserve and leave idle."""
        self._inside: dict[int, IntVar] = {}
        reserving = np.flatnonzero(self._limits.reserved).tolist()
        amounts = [amount for limit in reserving for _, amount in self._held(limit)]
        unit = math.gcd(*amounts, *map(self._open_reserve, reserving)) or 1
        for limit in range(len(self._limits) if reserving else 0):
            if (above := int(self._limits.above[limit])) != NONE:
                self._kept[above] += self._idle(limit, unit)

    def _open_reserve(self, limit: int) -> int:
        return max(int(self._limits.reserved[limit] - self._limits.fixed[limit]), 0)

    def _held(self, limit: int) -> Terms:
        rules, held = self._rules, Terms()
        for at in self._holders.get(limit, ()):
            before = _held_at_home(rules, limit, rules.cohorts.all[at].example)
            held.append((rules.counts[at].stays, before))
            held += [(count, amount) for count, _, amount in _entries(rules, limit, at)]
        return held

    def _idle(self, limit: int, unit: int) -> Terms:
        """At least what is kept below it, and what its own reserve has left."""
        model, below = self._model, self._kept[limit]
        if not (reserve := self._open_reserve(limit)):
            return below
        held = self._held(limit)
        start = max(model.at_start(below), reserve - model.at_start(held))
        idle = model.integer(max(model.peak(below), reserve) // unit, start // unit)
        model.at_most([*below, (idle, -unit)], 0)
        model.at_most([*negated(held), (idle, -unit)], -reserve)
        return [(idle, unit)]

    def hold(self, limit: int) -> None:
        """One that is already exceeded binds only once a job holds more than it did."""
        rules, model, limits = self._rules, self._model, self._limits
        taken, room = (
            self._held(limit) + self._kept[limit],
            int(limits.cap[limit] - limits.fixed[limit]),
        )
        excess = max(-rules.cohorts.available[limit], 0)
        if any(self._may_change_kind(at) for at in self._holders[limit]):
            excess += model.peak(self._kept[limit])  # A move can leave a reserve idle.
        if excess:
            holding_more = list(self._holding_more(limit))
            unsheltered = (n for n, shelters in holding_more if not model.at_start(each(shelters)))
            binds = model.integer(room > 0, model.at_start(each(unsheltered)) > 0)
            for count, shelters in holding_more:
                model.at_most([(count, 1), *each([binds, *shelters], -model.largest(count))], 0)
            taken.append((binds, excess))
        if room > 0 or not excess:
            model.at_most(taken, room + excess)

    def _may_change_kind(self, at: int) -> bool:
        cohort = self._rules.cohorts.all[at]
        return bool(self._rules.problem.jobs.may_move[cohort.example]) and cohort.item != NONE

    def _holding_more(self, limit: int) -> Iterator[tuple[IntVar, list[IntVar]]]:
        """Each such count, and for each reserve that could shelter it, whether that does."""
        rules, limits = self._rules, self._limits
        for at in self._holders[limit]:
            cohort = rules.cohorts.all[at]
            before = _held_at_home(rules, limit, cohort.example)
            lower = [
                n for n in cohort.limits if self._open_reserve(n) and limit in limits.line_above(n)
            ]
            for count, machine, amount in _entries(rules, limit, at):
                kind = rules.problem.machines.gpu_kind[machine]
                if amount > before:
                    yield count, [self._is_inside(n) for n in lower if limits.covers[n, kind]]

    def _is_inside(self, limit: int) -> IntVar:
        """1 only if all that is taken of the limit is within its reserve."""
        if limit not in self._inside:
            model, reserve = self._model, self._open_reserve(limit)
            taken = self._held(limit) + self._kept[limit]
            beyond = max(model.peak(taken) - reserve, 0)
            inside = self._inside[limit] = model.integer(1, model.at_start(taken) <= reserve)
            model.at_most([*taken, (inside, beyond)], reserve + beyond)
        return self._inside[limit]


class _Witness(NamedTuple):
    """A way to put an eviction back, which is there if the terms come to at least `least`."""

    rank: int
    amount: int
    terms: Terms
    least: int = 1


class _Protection:
    """If a guarantee's jobs are evicted, one witness shows that it lost no more than it may."""

    def __init__(self, rules: JobRules, limit: int, cohorts: list[int]) -> None:
        self._rules, self._model, self._limit = rules, rules.model, limit
        self._jobs, self._all = rules.problem.jobs, rules.cohorts.all
        self._waiting = [at for at in cohorts if self._jobs.home[self._all[at].example] == NONE]
        self._running = [at for at in cohorts if self._jobs.home[self._all[at].example] != NONE]
        covers = rules.problem.limits.covers[limit][rules.problem.machines.gpu_kind]
        examples = ((at, self._all[at].example) for at in self._running)
        self._victims = [
            at for at, j in examples if self._jobs.optional[j] and covers[self._jobs.home[j]]
        ]

    def _before(self, at: int) -> int:
        return _held_at_home(self._rules, self._limit, self._all[at].example)

    def hold(self) -> None:
        if not self._victims:
            return
        rules, model, limits = self._rules, self._model, self._rules.problem.limits
        held = (self._before(at) * len(self._all[at].submissions) for at in self._running)
        borrowed = max(
            int(limits.fixed[self._limit] - limits.guarantee[self._limit]) + sum(held), 0
        )
        evicted = [(rules.counts[at].out, self._before(at)) for at in self._victims]
        moved = [
            (count, self._before(at) - amount)
            for at in self._running
            for count, _, amount in _entries(rules, self._limit, at)
        ]
        witnesses = [*self._single_jobs(), *self._ended_gangs()]
        outranking = {rank: self._outranking(rank) for rank in {each.rank for each in witnesses}}
        step = grain([*evicted, *moved, *(term for own in outranking.values() for term in own)])
        allowances = [(borrowed + witness.amount - 1) // step * step for witness in witnesses]
        lost, chosen, by_rank = evicted + moved, Terms(), defaultdict(list)
        for witness, allowance in zip(witnesses, allowances, strict=True):
            shows = model.at_start(witness.terms) >= witness.least
            shows &= (
                model.at_start(evicted + moved + negated(outranking[witness.rank])) <= allowance
            )
            used = model.integer(1, shows and not model.at_start(chosen))
            lowest = -model.peak(negated(witness.terms))
            model.at_most([*negated(witness.terms), (used, witness.least - lowest)], -lowest)
            # Without a witness nothing is evicted, and moves may lose anything.
            lost.append((used, model.peak(moved) - allowance))
            chosen.append((used, 1))
            by_rank[witness.rank].append(used)
        model.at_most(chosen, 1)
        any_used = model.integer(1, model.at_start(chosen))
        model.equal([*chosen, (any_used, -1)])
        for count, _ in evicted:
            model.at_most([(count, 1), (any_used, -model.largest(count))], 0)
        for rank, new in outranking.items():
            if most := model.peak(new) // step:
                counts = model.at_start(each(by_rank[rank])) * model.at_start(new) // step
                counted = model.integer(most, counts)
                model.at_most([(counted, step), *negated(new)], 0)
                model.at_most([(counted, 1), *each(by_rank[rank], -most)], 0)
                lost.append((counted, -step))
        model.at_most(lost, model.peak(moved))

    def _single_jobs(self) -> Iterator[_Witness]:
        alike = defaultdict(list)
        for at in self._victims:
            rank = int(self._jobs.rank[self._all[at].example])
            alike[rank, self._before(at)].append(self._rules.counts[at].out)
        return (_Witness(rank, amount, each(outs)) for (rank, amount), outs in alike.items())

    def _ended_gangs(self) -> Iterator[_Witness]:
        """Each has all its running members evicted, and no other placed."""
        rules, groups = self._rules, self._rules.problem.groups
        of_gang: dict[int, list[int]] = defaultdict(list)
        for at in self._victims:
            group = self._all[at].group
            if group != NONE and groups.min_placed[group] > 1 and not groups.fixed_count[group]:
                of_gang[group] += [self._before(at)] * len(self._all[at].submissions)
        for group, amounts in of_gang.items():
            members = rules.problem.members_of(group)
            outs = [rules.counts[at].out for at in np.unique(rules.cohorts.index[members]).tolist()]
            amount = sum(sorted(amounts, reverse=True)[: groups.min_placed[group]])
            yield _Witness(int(self._jobs.rank[members[0]]), amount, each(outs), len(members))

    def _outranking(self, rank: int) -> Terms:
        jobs, depth = self._jobs, self._rules.problem.limits.depth[self._limit]
        examples = ((at, self._all[at].example) for at in self._waiting)
        counted = [
            at for at, job in examples if jobs.rank[job] > rank or jobs.claim_depth[job] > depth
        ]
        return [
            (count, amount)
            for at in counted
            for count, _, amount in _entries(self._rules, self._limit, at)
        ]
