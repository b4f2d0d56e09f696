"""Why each unplaced job is unplaced: a code and a sentence, both true of the final layout."""

from collections import Counter
from functools import cached_property

import numpy as np

from fragpack.engine.compiling import extra_resources
from fragpack.engine.explanations.stock import Stock
from fragpack.model import Instance, Job, Unplaced
from fragpack.model.room import excluding_rule
from fragpack_heuristics.arrays import NONE, Bools, Ints, group_rows
from fragpack_heuristics.core import Ranking, State
from fragpack_heuristics.gangs import room_for_members
from fragpack_heuristics.problem import Layout, Problem

Reason = tuple[str, str]
"""A code, and a sentence about the job that leaves out its name."""

_RULES = {"gpu_type": "GPU type", "selector": "selector", "taint": "taint", "cordon": "cordon"}


def unplaced_with_reasons(instance: Instance, problem: Problem, layout: Layout) -> list[Unplaced]:
    """The batch's unplaced jobs, in file order."""
    jobs = np.flatnonzero(layout.machine[: len(instance.jobs)] == NONE)
    if not len(jobs):
        return []
    diagnosis = Diagnosis(instance, problem, layout)
    reasons: dict[object, Reason] = {}
    rows = []
    columns = (problem.shape, problem.group, problem.limit_set, problem.penalty)
    for at, *key in zip(jobs.tolist(), *(each[jobs].tolist() for each in columns), strict=True):
        job = instance.jobs[at]
        if (reason := reasons.get(known := (*key, job.withheld))) is None:
            reason = reasons[known] = diagnosis.reason(job, at)
        rows.append(Unplaced(job=job.id, reason=reason[0], detail=reason[1]))
    return rows


class Diagnosis:
    """Finds the first thing that keeps an unplaced job out, from the lasting to the passing."""

    def __init__(self, instance: Instance, problem: Problem, layout: Layout) -> None:
        self.instance, self.problem = instance, problem
        self._state = State(problem, layout)
        self._extras = extra_resources(instance)
        self._free = Stock(problem, self._state.rooms.free, self._state.rooms.slots, self._extras)
        _, self._profile_examples, self._profile_sizes = np.unique(
            problem.profile, return_index=True, return_counts=True
        )
        self._gang_room: dict[int, int] = {}

    def reason(self, job: Job, at: int) -> Reason:
        if job.withheld:
            return "withheld", job.withheld
        shape = int(self.problem.shape[at])
        if self._state.rooms.first_host(shape) == NONE:
            if len(self._capacity.hosts(shape, self._eligible(shape))):
                return self._no_room(job, shape)
            return self._never_fits(job, shape)
        if job.group is not None and (reason := self._in_group(job, at)):
            return reason
        return self._by_score(at)

    def _eligible(self, shape: int) -> Bools:
        return self.problem.eligible(shape, self._profile_examples)

    def _no_room(self, job: Job, shape: int) -> Reason:
        eligible = self._eligible(shape)
        code, gap, in_all = self._free.shortage(job, shape, eligible)
        detail = f"{gap} free, {in_all}" if in_all else f"{gap} free"
        if not eligible.all():
            usable = self._profile_sizes @ eligible
            detail += f" (it may use {usable:,} of {self.problem.machine_count:,} machines)"
        return code, detail

    def _never_fits(self, job: Job, shape: int) -> Reason:
        problem, eligible = self.problem, self._eligible(shape)
        if not problem.machine_count:
            return "too_big", "the cluster has 0 machines"
        # A map of units by GPU type gives the job no size on the types that it leaves out.
        units = problem.units[shape, problem.gpu_kind[self._profile_examples]]
        sized = (units > 0) | (job.gpu_count == 0)
        if sized.any() and not len(self._capacity.hosts(shape, sized)):
            gap = self._capacity.shortage(job, shape, sized).gap
            return "too_big", f"fits no machine even when empty: {gap}"
        detail = self._exclusions(job, ~eligible)
        if eligible.any():
            gap = self._capacity.shortage(job, shape, eligible).gap
            detail += f"; it fits no other even when empty: {gap}"
        return "excluded", detail

    def _exclusions(self, job: Job, profiles: Bools) -> str:
        counts: Counter[str | None] = Counter()
        for profile in np.flatnonzero(profiles):
            machine = self.instance.machines[self._profile_examples[profile]]
            counts[excluding_rule(job, machine)] += self._profile_sizes[profile]
        rules = ", ".join(f"{counts[r]:,} by {name}" for r, name in _RULES.items() if counts[r])
        return f"is excluded from {counts.total():,} of {self._all_machines}: {rules}"

    def _in_group(self, job: Job, at: int) -> Reason | None:
        state, group = self._state, int(self.problem.group[at])
        rule = self.instance.groups[group]
        fitting = state.rooms.fitting(int(self.problem.shape[at]))
        if not state.groups.seats_by_machine(group)[fitting].any():
            detail = f"has room on {fitting.sum():,} of {self._all_machines}"
            return "group_rule", f"{detail}, but group {job.group!r} {self._limits(group)}"
        if (missing := state.groups.missing(group)) <= 1:
            return None
        detail = f"gang {job.group!r} needs {rule.min_placed:,} members"
        if present := rule.min_placed - missing:
            detail += f" and has {present:,}"
        if group not in self._gang_room:
            members = self.problem.members_of(group)
            waiting = members[state.machines[members] == NONE].tolist()
            self._gang_room[group] = int(room_for_members(state, waiting)[1].max())
        if (room := self._gang_room[group]) >= missing:
            return "gang_incomplete", f"{detail}; this one has room, but cannot start alone"
        detail += f", but there is room for at most {room:,}{' more' if present else ''}"
        if limits := self._limits(group):
            detail += f", as it {limits}"
        return "gang_incomplete", detail

    def _limits(self, group: int) -> str:
        rule, limits = self.instance.groups[group], []
        if rule.max_per_machine is not None:
            limits.append(f"allows {rule.max_per_machine:,} on a machine")
        if rule.same_label is not None:
            limits.append(f"stays within one {rule.same_label!r}")
        return " and ".join(limits)

    def _by_score(self, at: int) -> Reason:
        """Weigh the job's best spot against leaving it out."""
        problem, state = self.problem, self._state
        if not self._ranking.put_best(at, True):
            return "quota", "has room, but not within its quotas"
        name, change = self.instance.machines[state.machines[at]].id, state.delta()
        pays = state.stage_delta() < 0 or change < -problem.near_tie
        state.undo()
        penalty = _cost(problem.unit * problem.penalty[at])
        if pays:
            fits = f"fits on {name!r} for less than the {penalty} that leaving it out costs"
            return "passed_over", f"{fits}, but the method did not place it"
        added = _cost(problem.unit * (change + problem.penalty[at]))
        best = f"its best spot, on {name!r}, adds {added}"
        return "not_worth_it", f"fits, but {best} and leaving it out costs {penalty}"

    @property
    def _all_machines(self) -> str:
        count = self.problem.machine_count
        return f"{count:,} machine{'' if count == 1 else 's'}"

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self._state)

    @cached_property
    def _capacity(self) -> Stock:
        """The machines with nothing on them, not even the running jobs."""
        amounts, slots = np.zeros_like(self.problem.free), np.zeros_like(self.problem.slots)
        for at, machine in enumerate(self.instance.machines):
            extras = [machine.resources.get(name, 0) for name in self._extras]
            amounts[at] = [machine.cpu_units, machine.memory_units, *extras]
            slots[at, : len(machine.gpu_slots)] = machine.gpu_slots
        return Stock(self.problem, amounts, slots, self._extras)


def alike_machines(state: State) -> Ints:
    """A number per machine; those that share one offer every job the same spots and scores."""
    problem = state.problem
    opening = problem.activation * (state.job_counts == 0)
    return group_rows(problem.profile, state.rooms.free, np.sort(state.rooms.slots), opening)[0]


def _cost(value: float) -> str:
    """Six significant digits, with no exponent for large values."""
    return f"{float(f'{value:.6g}'):,.15g}"
