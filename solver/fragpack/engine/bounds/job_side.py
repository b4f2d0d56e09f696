"""The jobs' side of a bound: what leaving them out costs, and what limits that.

A relaxation of the machines puts a dual price on placing each job. Whatever those prices are, no
layout beats what the jobs would pay at best, plus what the machines would cost less their takings.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fragpack.engine.bounds.covering import Covering
from fragpack.engine.solvers.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack_heuristics.arrays import (
    NONE,
    Bools,
    Floats,
    Ints,
    group_rows,
    ints,
    looked_up,
    owners,
    rank_among_equals,
)
from fragpack_heuristics.core import State
from fragpack_heuristics.parameters import BoundSizes
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.rules import Measure

# No job costs more to leave out than this many times the best layout, which keeps solvers exact.
DEAREST = 1e3
# Above the share by which the incumbent lets a stage exceed what a proof takes as given.
_STAGE_SLACK = 1e-11


class SideRow(NamedTuple):
    """The amounts of those jobs that are left out sum to at most the limit."""

    jobs: Ints
    amounts: Floats
    limit: float
    of_needs: Floats
    """Per need, its amount if all of its demand is unmet."""


class Prices(NamedTuple):
    """Dual prices in terms that do not depend on how a relaxation has merged things."""

    jobs: Floats
    side_rows: Floats
    resources: Floats
    """[machine, resource], per unit, and never positive."""
    move: float = 0.0
    shares: Floats | None = None
    """Of the solution that they came with: see `JobsInProgram.shares`."""


class JobsInProgram(NamedTuple):
    """Where the jobs stand in a linear program."""

    items: Ints
    side: Ints
    needs: Ints
    """These three are rows."""
    column: Ints
    size: Ints
    """Per job, its column or NONE, and how many submissions share that."""

    def shares(self, program: LinearProgram) -> Floats:
        """Per job with an option, how much of it the last solution places."""
        shares: Floats = looked_up(program.values, self.column, 0.0) / self.size
        return shares


class JobSide:
    """The jobs at one level, for layouts whose first stages are at most `given`.

    A submission is a job, or a gang that is placed or evicted only as a whole.
    """

    def __init__(self, problem: Problem, level: int, given: Sequence[float], best: float) -> None:
        """`best` is the level's value in a known layout."""
        self.problem, self.is_total = problem, level == problem.stage_count
        earlier = (problem.jobs.stage != NONE) & (problem.jobs.stage < len(given))
        cost = (
            problem.jobs.penalty
            if self.is_total
            else problem.jobs.stage_cost * (problem.jobs.stage == level)
        )
        self.matters: Bools = self.is_total | earlier | (cost > 0) | (problem.jobs.home != NONE)
        """Per job. The others can only be in the way, and are taken to be left out."""
        self.expendable: Bools = (problem.jobs.home == NONE) & ~earlier
        """Per job, whether nothing but its cost speaks against leaving it out."""
        self.submission = _submissions(problem)
        allowed = np.append(np.multiply(given, 1 + _STAGE_SLACK), math.inf)
        at_stage = self._summed(problem.jobs.stage_cost)[self.submission]
        too_dear = at_stage > allowed[np.where(earlier, problem.jobs.stage, NONE)]
        needed = ~problem.jobs.optional | (too_dear & ~problem.is_alternative)
        self.needed: Bools = (self._summed(needed) > 0)[self.submission]
        """Per job, whether every layout in question has it on a machine."""
        positive = cost[cost > 0] if cost.any() else [best]
        # Prices can make opening a machine dwarf all else, and the programs need costs near 1.
        of_total = max(problem.cost_scale, 1e-3 * problem.machines.activation.max(initial=0))
        self.typical_cost = of_total if self.is_total else float(np.median(positive))
        self._dearest = dearest = DEAREST * max(best, self.typical_cost)
        own = np.where(needed, math.inf, cost * ~problem.is_alternative)
        self.cost = np.minimum(self._summed(own), dearest)
        """Per submission, when it is left out."""
        self._preference = self._summed(problem.jobs.preference * self.is_total)
        needs, self._covering = problem.choices.needs, Covering(problem, self.submission)
        unmet = needs.penalty if self.is_total else needs.stage_cost * (needs.stage == level)
        self._unmet_cost = np.minimum(unmet, dearest)
        self._no_needs = np.zeros(len(needs))
        rows = [*self._stage_rows(allowed[:-1], earlier & ~self.needed), *self._quota_rows()]
        self.side_rows = [_normalised(row) for row in rows]

    def _summed(self, per_job: Floats | Bools) -> Floats:
        return np.bincount(self.submission, per_job).astype(float)

    def _stage_rows(self, allowed: Floats, counted: Bools) -> list[SideRow]:
        """Where stages are many, neighbours share one row, which allows more."""
        problem, needs, rows = self.problem, self.problem.choices.needs, []
        stages = np.unique(problem.jobs.stage[counted & (problem.jobs.stage_cost > 0)])
        for part in np.array_split(stages, BoundSizes.STAGE_ROWS)[: len(stages)]:
            jobs = np.flatnonzero(
                counted & np.isin(problem.jobs.stage, part) & ~problem.is_alternative
            )
            of_needs = needs.stage_cost * np.isin(needs.stage, part)
            rows.append(
                SideRow(jobs, problem.jobs.stage_cost[jobs], float(allowed[part].sum()), of_needs)
            )
        return rows

    def _quota_rows(self) -> list[SideRow]:
        """The limits that are most overasked. One that is already exceeded cannot rise."""
        problem, limits, rows = self.problem, self.problem.limits, []
        if not len(limits):
            return []
        state = State(problem)
        available = ints(map(state.limits.available, range(len(limits))))
        # Jobs may also draw on the reserves that are idle.
        idle = ints(map(state.limits.taken, range(len(limits)))) - state.limits_used
        room = state.limits_used - limits.fixed + idle + available.clip(0)
        sets = owners(np.diff(limits.start))
        by_set = np.argsort(problem.jobs.limit_set, kind="stable")
        of_set = np.split(
            by_set, problem.jobs.limit_set[by_set].searchsorted(range(1, sets.max(initial=0) + 1))
        )
        holders: dict[int, list[Ints]] = {}
        for limit, limit_set in zip(limits.listed.tolist(), sets.tolist(), strict=True):
            holders.setdefault(limit, []).append(of_set[limit_set])
        kinds = _open_kinds(problem)
        for limit, parts in holders.items():
            jobs = np.concatenate(parts)
            jobs = jobs[self.matters[jobs]]
            if limits.measure[limit] == Measure.DISRUPTIONS:
                amounts = (problem.jobs.home[jobs] != NONE).astype(float)
                row = SideRow(jobs, amounts, float(room[limit]), self._no_needs)
            else:
                amounts = _least_held(problem, limit, jobs, kinds[jobs])
                least = amounts.sum() * (1 - ROUNDING_MARGIN)
                row = SideRow(jobs, -amounts, room[limit] - least, self._no_needs)
            if amounts.sum() > room[limit]:
                rows.append((room[limit] / amounts.sum(), limit, row))
            if limits.guarantee[limit] != NONE:
                held = int(state.limits_used[limit])
                row = self._protection_row(limit, np.concatenate(parts), held)
                if row.amounts.sum() > row.limit:
                    rows.append((row.limit / row.amounts.sum(), len(limits) + limit, row))
        return [row for *_, row in sorted(rows)[: BoundSizes.QUOTA_ROWS]]

    def _protection_row(self, limit: int, jobs: Ints, held: int) -> SideRow:
        """A guarantee loses less than it borrowed, one submission, and what new jobs justify."""
        problem, given = self.problem, self.problem.jobs.take(jobs)
        by_kind = problem.shapes.gpu_by_kind[given.shape] * problem.limits.covers[limit]
        runs = given.home != NONE
        at_home = by_kind[np.arange(len(jobs)), problem.machines.gpu_kind[given.home]] * runs
        most = by_kind.max(1, initial=0)
        gained = (most - at_home)[problem.may_justify[jobs] | given.may_move].sum(dtype=float)
        evictable = at_home * given.optional
        by_gang = np.bincount(given.group + 1, evictable)[1:]
        one = max(evictable.max(initial=0), by_gang.max(initial=0))
        borrowed = max(held - int(problem.limits.guarantee[limit]), 0)
        step = max(int(np.gcd.reduce(evictable)), 1)
        most_lost = max(borrowed + gained + one - 1, 0) // step * step
        return SideRow(jobs, evictable.astype(float), float(most_lost), self._no_needs)

    def least_payment(self, price: Floats, side_duals: Floats) -> float:
        """The least that the jobs pay, when each one that is placed pays its price."""
        earned = np.minimum(side_duals, 0.0) * [row.limit for row in self.side_rows]
        placed = self._summed(_lowered(price * self.matters)) + _lowered(self._preference)
        out, options = self.out_prices(side_duals), self._covering.submissions
        least = np.minimum(placed, out)
        least[options] = out[options]
        unmet = self._unmet_cost.copy()
        for row, dual in zip(self.side_rows, np.minimum(side_duals, 0.0).tolist(), strict=True):
            unmet -= dual * row.of_needs
        covers = self._covering.least_terms(_lowered(placed - out)[options], _lowered(unmet))
        return math.fsum(_lowered(np.concatenate([earned, least, covers])).tolist())

    def out_prices(self, side_duals: Floats) -> Floats:
        """Per submission, at most what leaving it out costs, with what that takes of side rows."""
        out = _lowered(self.cost)
        for row, dual in zip(self.side_rows, np.minimum(side_duals, 0.0).tolist(), strict=True):
            out += np.bincount(self.submission[row.jobs], _lowered(-dual * row.amounts), len(out))
        return out

    def add_to(self, program: LinearProgram, item: Ints) -> JobsInProgram:
        """Add a row for each item's jobs, the side rows, and columns for leaving jobs out.

        The program only has to find good prices, so like submissions share their mean column. At
        the mean, no layout may keep a side row, so each can be exceeded at the dearest price.
        A submission with an option has a column for being placed instead. `item` is per job, or
        NONE.
        """
        jobs, sign = np.flatnonzero(item != NONE), np.where(self.problem.is_alternative, -1.0, 1.0)
        counts = np.bincount(item[jobs], sign[jobs] > 0).tolist()
        item_rows = np.array([program.add_row(count, exact=True) for count in counts], np.int64)
        limits = [row.limit - row.amounts @ (sign[row.jobs] < 0) for row in self.side_rows]
        side_rows = np.array([program.add_row(float(limit)) for limit in limits], np.int64)
        parts = [(self.submission[jobs], item_rows[item[jobs]], sign[jobs])]
        for index, row in zip(side_rows, self.side_rows, strict=True):
            amounts = row.amounts * sign[row.jobs]
            parts.append((self.submission[row.jobs], np.full(len(row.jobs), index), amounts))
        first_row = program.row_count
        if len(self.problem.choices):
            parts.append(self._add_needs(program, item, side_rows))
        owner, rows, amounts = map(np.concatenate, zip(*parts, strict=True))
        column = self._columns(owner, rows, amounts, len(jobs))
        size = np.bincount(column)
        cells, cell = np.unique(column[owner] * program.row_count + rows, return_inverse=True)
        columns, rows = np.divmod(cells, max(program.row_count, 1))
        entries = list(
            zip(rows.tolist(), (np.bincount(cell, amounts) / size[columns]).tolist(), strict=True)
        )
        cost = np.bincount(column, self.cost + self._preference) / size
        used, starts = np.unique(columns, return_index=True)
        place = np.full(len(size), NONE)
        place[used] = program.column_count + np.arange(len(used))
        for each, start, end in zip(used, starts, [*starts[1:], len(entries)], strict=False):
            program.add_column(cost[each], float(size[each]), entries[start:end])
        for row in side_rows.tolist():
            program.add_column(self._dearest, float(len(item)), [(row, -1.0)])
        need_rows, of_job = np.arange(first_row, program.row_count), column[self.submission]
        return JobsInProgram(item_rows, side_rows, need_rows, place[of_job], size[of_job])

    def _add_needs(
        self, program: LinearProgram, item: Ints, side_rows: Ints
    ) -> tuple[Ints, Ints, Floats]:
        """Add a covering row for each kind of need. Return their submissions' entries."""
        covering, marks = self._covering, np.random.default_rng(0).random(item.max() + 2)[item]
        costs = [self._unmet_cost, *(row.of_needs for row in self.side_rows)]
        kind = covering.kinds((self._summed(marks) + self._preference)[covering.submissions], costs)
        first_row = program.row_count
        for needs in np.split(kind.argsort(), np.bincount(kind).cumsum()[:-1]):
            length = covering.length[needs]
            row = program.add_row(length.sum(), exact=True)
            for stretch in np.flatnonzero(length.sum(0)).tolist():
                unmet = (
                    covering.slope[needs, stretch] * length[:, stretch] / length[:, stretch].sum()
                )
                cost, *amounts = (float(each[needs] @ unmet) for each in costs)
                entries = [(at, x) for at, x in zip(side_rows.tolist(), amounts, strict=True) if x]
                program.add_column(cost, length[:, stretch].sum(), [(row, 1.0), *entries])
        return covering.submissions, first_row + kind[covering.need], covering.supply

    def _columns(self, owner: Ints, rows: Ints, amounts: Floats, item_entries: int) -> Ints:
        """Per submission, a number that it shares with others of its rows and of about its cost."""
        # A sum of random marks tells sets of entries apart. Where the sets are too many, amounts
        # are left out of it, and then the side rows too.
        marks = np.random.default_rng(0).random(rows.max(initial=0) + 1)[rows]
        has_option = self._summed(self.problem.is_alternative) > 0
        for weights in (marks * amounts, marks, marks * (np.arange(len(rows)) < item_entries)):
            kind, kinds = group_rows(np.bincount(owner, weights, len(self.cost)), has_option)
            if len(kinds) <= 2 * BoundSizes.LEFT_OUT_COLUMNS:
                break
        column, columns = group_rows(kind, self.cost + self._preference)
        if len(columns) > len(kinds) + BoundSizes.LEFT_OUT_COLUMNS:
            order = np.argsort(self.cost, kind="stable")
            place = rank_among_equals(kind[order])[order.argsort()]
            magnitude = np.frexp(self.cost)[1] // 4
            column, _ = group_rows(
                kind, magnitude, place * BoundSizes.LEFT_OUT_COLUMNS // len(kind)
            )
        return column


def _lowered(terms: Floats) -> Floats:
    """Terms whose sum is below that of the true ones, however it is rounded."""
    return terms - ROUNDING_MARGIN * np.abs(terms)


def _normalised(row: SideRow) -> SideRow:
    scale = 2.0 ** -math.frexp(np.abs(np.append(row.amounts, row.of_needs)).max())[1]
    counted = row.amounts != 0
    return SideRow(
        row.jobs[counted], row.amounts[counted] * scale, row.limit * scale, row.of_needs * scale
    )


def _submissions(problem: Problem) -> Ints:
    """Per job, its submission."""
    groups, grouped = problem.groups, problem.jobs.group != NONE
    size = np.bincount(problem.jobs.group[grouped], minlength=len(groups))
    running = np.bincount(
        problem.jobs.group[grouped & (problem.jobs.home != NONE)], minlength=len(groups)
    )
    whole = (groups.min_placed >= size + groups.fixed_count) & ((running == 0) | (running == size))
    members, start = problem.members
    first = members[start[problem.jobs.group[members]]]
    # A guarantee may entitle only some of a gang's members.
    is_odd = problem.jobs.stage[members] != problem.jobs.stage[first]
    whole[problem.jobs.group[members[is_odd & (problem.jobs.home[members] == NONE)]]] = False
    # Of jobs with options, only the members of one shape go together.
    in_shape = problem.party >= len(groups)
    whole[problem.jobs.group[grouped & problem.is_alternative & ~in_shape]] = False
    together = looked_up(whole, problem.jobs.group, False)
    own = np.where(together, problem.jobs.group, len(groups) + np.arange(len(grouped)))
    return np.unique(own, return_inverse=True)[1]


def _open_kinds(problem: Problem) -> Bools:
    """[job, GPU kind]: whether the job may end on a machine of that kind."""
    kinds = range(problem.limits.covers.shape[1])
    by_kind = [np.flatnonzero(problem.machines.gpu_kind == kind) for kind in kinds]
    return open_to_jobs(problem, by_kind)


def open_to_jobs(problem: Problem, sets: Sequence[Ints]) -> Bools:
    """[job, set of machines]: whether the job may end on one of them."""
    eligibility = problem.eligibility
    owner = owners(np.diff(eligibility.start) // 2)
    restriction = problem.shapes.restriction[problem.jobs.shape]
    enters = (problem.jobs.home == NONE) | problem.jobs.may_move
    found = np.zeros((len(problem.jobs), len(sets)), np.bool_)
    for at, machines in enumerate(sets):
        profiles = np.bincount(
            problem.machines.profile[machines] + 1, minlength=eligibility.profile_count + 1
        )
        below = profiles.cumsum()[eligibility.edges]
        allowed = np.bincount(owner[below[1::2] > below[::2]], minlength=len(eligibility.start))
        is_member = np.bincount(machines, minlength=problem.machine_count + 1) > 0
        found[:, at] = ((allowed[restriction] > 0) & enters) | is_member[problem.jobs.home]
    return found


def _least_held(problem: Problem, limit: int, jobs: Ints, kinds: Bools) -> Floats:
    """What each of these jobs adds to a limit, wherever it is placed."""
    shapes, measure = problem.jobs.shape[jobs], problem.limits.measure[limit]
    if measure == Measure.GPU:
        held = problem.shapes.gpu_by_kind[shapes].astype(float)
    else:
        held = problem.shapes.demand[shapes, measure, None].astype(float)
    least = np.where(kinds, held * problem.limits.covers[limit], math.inf).min(1)
    return np.where(kinds.any(1), least, 0.0)
