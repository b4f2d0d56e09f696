"""Why each unplaced job is unplaced: a code and a sentence, both true of the final layout."""

from collections import Counter
from functools import cached_property

import numpy as np
from fragpack_heuristics.groups import members_by_group, missing_members, open_machines
from fragpack_heuristics.spots import Occupancy, marginal_score

from fragpack.engine.compiling import extra_resources
from fragpack.engine.explanations.stock import Stock
from fragpack.model import Instance, Job, Unplaced
from fragpack.model.room import excluding_rule
from fragpack_heuristics.arrays import NONE, Bools, Ints, group_rows
from fragpack_heuristics.greedy import NEAR_TIE
from fragpack_heuristics.problem import Layout, Problem

Reason = tuple[str, str]
"""A code, and a sentence about the job that leaves out its name."""

_RULES = {"gpu_type": "GPU type", "selector": "selector", "taint": "taint", "cordon": "cordon"}


def unplaced_with_reasons(instance: Instance, problem: Problem, layout: Layout) -> list[Unplaced]:
    """The batch's unplaced jobs, in file order."""
    jobs = np.flatnonzero(layout.machine == NONE)
    if not len(jobs):
        return []
    diagnosis = Diagnosis(instance, problem, layout)
    reasons: dict[int, Reason] = {}
    rows = []
    for at, shape in zip(jobs.tolist(), problem.shape[jobs].tolist(), strict=True):
        job = instance.jobs[at]
        if shape not in reasons:
            reasons[shape] = diagnosis.reason(job, shape)
        rows.append(Unplaced(job=job.id, reason=reasons[shape][0], detail=reasons[shape][1]))
    return rows


class Diagnosis:
    """Finds the first thing that keeps an unplaced job out, from the lasting to the passing."""

    def __init__(self, instance: Instance, problem: Problem, layout: Layout) -> None:
        self.instance, self.problem = instance, problem
        self._occupancy = Occupancy(problem, layout)
        self._extras = extra_resources(instance)
        self._free = Stock(problem, self._occupancy.free, self._occupancy.slots, self._extras)
        _, self._profile_examples, self._profile_sizes = np.unique(
            problem.profile, return_index=True, return_counts=True
        )
        self._gang_room: dict[int, int] = {}

    def reason(self, job: Job, shape: int) -> Reason:
        eligible = self.problem.eligible[shape]
        hosts = self._free.hosts(shape, eligible)
        if not len(hosts):
            if len(self._capacity.hosts(shape, eligible)):
                return self._no_room(job, shape)
            return self._never_fits(job, shape)
        if job.group is not None:
            return self._in_group(job, shape)
        # One spot that pays settles it, so the whole cluster is scored only if these do not.
        reason = self._by_score(shape, hosts)
        return reason if reason[0] == "passed_over" else self._by_score(shape, self._fitting(shape))

    def _no_room(self, job: Job, shape: int) -> Reason:
        eligible = self.problem.eligible[shape]
        code, gap, in_all = self._free.shortage(job, shape, eligible)
        detail = f"{gap} free, {in_all}" if in_all else f"{gap} free"
        if not eligible.all():
            usable = self._profile_sizes @ eligible
            detail += f" (it may use {usable:,} of {self.problem.machine_count:,} machines)"
        return code, detail

    def _never_fits(self, job: Job, shape: int) -> Reason:
        problem, eligible = self.problem, self.problem.eligible[shape]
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

    def _in_group(self, job: Job, shape: int) -> Reason:
        group = int(self.problem.group[shape])
        rule, hosts = self.problem.groups[group], self._hosts_of(group)
        fitting = self._fitting(shape)
        allowed = fitting[open_machines(rule, hosts, self.problem.machine_count)[fitting]]
        if not len(allowed):
            detail = f"has room on {len(fitting):,} of {self._all_machines}"
            return "group_rule", f"{detail}, but group {job.group!r} {self._limits(group)}"
        missing = missing_members(rule, hosts)
        if missing <= 1:
            return self._by_score(shape, allowed)
        detail = f"gang {job.group!r} needs {rule.min_placed:,} members"
        if present := rule.min_placed - missing:
            detail += f" and has {present:,}"
        if group not in self._gang_room:
            self._gang_room[group] = self._room_for_members(group)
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

    def _room_for_members(self, group: int) -> int:
        """No more of a group's unplaced members fit at once; exact if they are all alike."""
        problem, rule = self.problem, self.problem.groups[group]
        hosts = self._hosts_of(group)
        is_open = open_machines(rule, hosts, problem.machine_count)
        domain = np.zeros_like(problem.profile) if rule.domain is None else rule.domain.clip(0)
        by_machine, by_domain = np.zeros_like(domain), np.zeros(domain.max() + 1)
        waiting = self._members[group][hosts == NONE]
        for shape, count in Counter(problem.shape[waiting].tolist()).items():
            machines = np.flatnonzero(is_open & problem.eligible[shape, problem.profile])
            copies = self._free.copies(shape, machines).clip(max=count)
            by_machine[machines] += copies
            by_domain += np.bincount(domain[machines], copies, len(by_domain)).clip(max=count)
        if rule.max_per_machine is not None:
            seats = np.full_like(domain, rule.max_per_machine)
            present = [*Counter(rule.fixed_on).elements(), *hosts[hosts != NONE]]
            seats -= np.bincount(np.array(present, np.int64), minlength=len(seats))
            by_machine = np.minimum(by_machine, seats.clip(0))
        return int(np.minimum(by_domain, np.bincount(domain, by_machine)).max())

    def _by_score(self, shape: int, machines: Ints) -> Reason:
        """Weigh the best spot on these machines, which all fit, against leaving the job out."""
        problem, occupancy = self.problem, self._occupancy
        penalty = problem.penalty[shape]
        # Most jobs would pay even if they spoilt all of a machine's GPU, and need no scoring.
        at_stake = problem.estimator.at_stake[problem.gpu_kind[machines]]
        worst = at_stake * occupancy.slots[machines].sum(1) + problem.activation[machines]
        if worst.min() < penalty * (1 - NEAR_TIE):
            return self._passed_over(shape, machines[worst.argmin()])
        _, distinct = group_rows(self._states[machines])
        spots = occupancy.spots(shape, machines[np.sort(distinct)])
        scores = marginal_score(occupancy, spots)
        score, machine = scores.min(), spots.machine[scores.argmin()]
        if score < penalty - NEAR_TIE * max(penalty, worst.max()):
            return self._passed_over(shape, machine)
        best = f"its best spot, on {self.instance.machines[machine].id!r}, adds {_cost(score)}"
        return "not_worth_it", f"fits, but {best} and leaving it out costs {_cost(penalty)}"

    def _passed_over(self, shape: int, machine: int) -> Reason:
        name, penalty = self.instance.machines[machine].id, _cost(self.problem.penalty[shape])
        fits = f"fits on {name!r} for less than the {penalty} that leaving it out costs"
        return "passed_over", f"{fits}, but the method did not place it"

    def _fitting(self, shape: int) -> Ints:
        occupancy, machines = self._occupancy, np.arange(self.problem.machine_count)
        return machines[self.problem.fits(shape, machines, occupancy.free, occupancy.slots)]

    def _hosts_of(self, group: int) -> Ints:
        return self._occupancy.layout.machine[self._members[group]]

    @property
    def _all_machines(self) -> str:
        count = self.problem.machine_count
        return f"{count:,} machine{'' if count == 1 else 's'}"

    @cached_property
    def _members(self) -> list[Ints]:
        return members_by_group(self.problem)

    @cached_property
    def _states(self) -> Ints:
        return alike_machines(self._occupancy)

    @cached_property
    def _capacity(self) -> Stock:
        """The machines with nothing on them, not even the running jobs."""
        amounts, slots = np.zeros_like(self.problem.free), np.zeros_like(self.problem.slots)
        for at, machine in enumerate(self.instance.machines):
            extras = [machine.resources.get(name, 0) for name in self._extras]
            amounts[at] = [machine.cpu_units, machine.memory_units, *extras]
            slots[at, : len(machine.gpu_slots)] = machine.gpu_slots
        return Stock(self.problem, amounts, slots, self._extras)


def alike_machines(occupancy: Occupancy) -> Ints:
    """A number per machine; those that share one offer every job the same spots and scores."""
    problem = occupancy.problem
    opening = problem.activation * (occupancy.hosted == 0)
    return group_rows(problem.profile, occupancy.free, np.sort(occupancy.slots), opening)[0]


def _cost(value: float) -> str:
    """Six significant digits, with no exponent for large values."""
    return f"{float(f'{value:.6g}'):,.15g}"
