"""From an instance to arrays, so that no search method knows about any rule singly."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from fragpack.model import Demand, Instance, Job, Machine, RunningJob, costs
from fragpack.model.jobs import as_names, demand_key
from fragpack.model.room import Room, excluding_rule
from fragpack.model.workload import workload_types_of
from fragpack_heuristics.arrays import NONE, Bools, Ints, SlotIndices
from fragpack_heuristics.estimate import Estimator, Workload
from fragpack_heuristics.problem import GroupRule, Problem

_Item = TypeVar("_Item")


def movable_jobs(instance: Instance) -> list[RunningJob]:
    """The running jobs that are jobs of the compiled problem, after those of the batch."""
    return [job for job in instance.running if job.movable and instance.max_moves != 0]


def extra_resources(instance: Instance) -> list[str]:
    """The names of the columns that follow CPU and memory in the compiled resource vectors."""
    jobs = (*instance.jobs, *movable_jobs(instance))
    return sorted({name for job in jobs if job.resources for name in job.resources})


def compile_instance(instance: Instance, weights: dict[str, float] | None = None) -> Problem:
    """Machines keep their order; jobs are the batch, then `movable_jobs`."""
    weights = weights or costs.resolve_weights(instance)
    machines, movable = instance.machines, movable_jobs(instance)
    index = {machine.id: at for at, machine in enumerate(machines)}
    moving = {job.id for job in movable}
    fixed = [job for job in instance.running if job.id not in moving]
    rooms = [Room.of(machine) for machine in machines]
    for job in fixed:
        rooms[index[job.machine]].take(job, job.slots)

    penalties, time_if_placed = _batch_costs(instance, weights)
    jobs = [*zip(instance.jobs, penalties, strict=True), *((job, 0.0) for job in movable)]
    shape, examples = _numbered(jobs, _shape_key)
    shapes = [job for job, _ in examples]
    gpu_kind, gpu_types = _numbered([m.gpu_type for m in machines], lambda name: name)
    profile, eligible = _eligibility(shapes, machines)
    extras = extra_resources(instance)
    group_index = {group.id: at for at, group in enumerate(instance.groups)}
    width = max([1, *(len(machine.gpu_slots) for machine in machines)])
    # A job that wants more slots than any machine has needs no wider arrays to stay unplaced.
    slot_count = _ints(min(job.gpu_count, width + 1) for job in shapes)
    activation = weights["activation"] * np.array([m.activation_cost for m in machines], float)
    held_on = np.array([room.jobs > 0 for room in rooms], bool)
    batch_size = len(instance.jobs)

    return Problem(
        free=_resource_vectors(rooms, extras),
        slots=_matrix([room.gpu_slots for room in rooms], width),
        gpu_kind=gpu_kind,
        profile=profile,
        activation=np.where(held_on, 0.0, activation),
        demand=_resource_vectors(shapes, extras),
        units=_units(shapes, gpu_types),
        slot_count=slot_count,
        eligible=eligible,
        penalty=np.array([penalty for _, penalty in examples], float),
        group=_ints(NONE if job.group is None else group_index[job.group] for job in shapes),
        shape=shape,
        urgency=_urgency([job for job, _ in jobs]),
        home=_ints([NONE] * batch_size + [index[job.machine] for job in movable]),
        home_slots=_home_slots(batch_size, movable, int(slot_count.max(initial=1))),
        move_cost=weights["migration"]
        * np.array([0] * batch_size + [job.move_cost for job in movable], float),
        groups=_group_rules(instance, fixed, index),
        max_moves=len(movable)
        if instance.max_moves is None
        else min(instance.max_moves, len(movable)),
        estimator=_estimator(instance, gpu_types, weights["fragmentation"]),
        constant=time_if_placed + float(activation[held_on].sum()),
    )


def _batch_costs(instance: Instance, weights: dict[str, float]) -> tuple[list[float], float]:
    """Per job, what leaving it out adds; and the waiting and lateness with all of them placed."""
    slot, now, later = instance.largest_slot, instance.now, costs.start_time(instance, placed=False)
    penalties, if_placed = [], []
    for job in instance.jobs:
        late = costs.lateness(job, now)
        if_placed.append(
            weights["waiting"] * costs.waiting(job, now, now) + weights["lateness"] * late
        )
        # Arrival cancels out, and leaving it out keeps jobs that differ only in it one shape.
        penalties.append(
            weights["unserved"] * costs.unserved_cost(job, slot)
            + weights["waiting"] * job.priority * (later - now)
            + weights["lateness"] * (costs.lateness(job, later) - late)
        )
    return penalties, math.fsum(if_placed)


def _shape_key(entry: tuple[Job, float]) -> Hashable:
    job, penalty = entry
    resources = frozenset(job.resources.items()) if job.resources else None
    running = isinstance(job, RunningJob)
    return demand_key(job), _restrictions(job), resources, job.group, penalty, running


def _restrictions(job: Job) -> Hashable:
    if not job.selector and not job.tolerations:
        return None
    selector = frozenset((label, as_names(allowed)) for label, allowed in job.selector.items())
    return selector, frozenset(job.tolerations)


def _eligibility(shapes: Sequence[Job], machines: Sequence[Machine]) -> tuple[Ints, Bools]:
    """Each machine's profile, and the table of shapes by profiles."""
    asked: dict[str, set[str]] = defaultdict(set)
    for job in shapes:
        for label, allowed in job.selector.items():
            asked[label].update(as_names(allowed))

    def profile_key(machine: Machine) -> Hashable:
        labels = frozenset(
            pair for pair in machine.labels.items() if pair[1] in asked.get(pair[0], ())
        )
        return machine.gpu_type, labels, frozenset(machine.taints), machine.schedulable

    def rule_key(job: Job) -> Hashable:
        mapped = frozenset(job.gpu_units) if isinstance(job.gpu_units, dict) else None
        return as_names(job.gpu_type or None), mapped, _restrictions(job)

    profile, profiles = _numbered(machines, profile_key)
    rule, rules = _numbered(shapes, rule_key)
    table = [[excluding_rule(job, machine) is None for machine in profiles] for job in rules]
    return profile, np.array(table, bool).reshape(len(rules), len(profiles))[rule]


def _urgency(jobs: Sequence[Job]) -> Ints:
    """Rank by the latest start that meets the deadline, then priority, then file order."""
    latest = [math.inf if job.deadline is None else job.deadline - job.duration for job in jobs]
    return np.lexsort(([-job.priority for job in jobs], latest)).argsort()


def _home_slots(batch_size: int, movable: Sequence[RunningJob], width: int) -> SlotIndices:
    slots = np.full((batch_size + len(movable), width), NONE, np.int8)
    for row, job in zip(slots[batch_size:], movable, strict=True):
        row[: len(job.slots)] = sorted(job.slots)
    return slots


def _group_rules(
    instance: Instance, fixed: Sequence[RunningJob], index: dict[str, int]
) -> tuple[GroupRule, ...]:
    hosts = defaultdict(list)
    for job in fixed:
        hosts[job.group].append(index[job.machine])
    labels = {group.same_label for group in instance.groups}
    domains = {label: _domains(instance.machines, label) for label in labels if label is not None}
    rules = []
    for group in instance.groups:
        members = hosts[group.id]
        domain = None if group.same_label is None else domains[group.same_label]
        rules.append(
            GroupRule(
                min_placed=group.min_placed,
                max_per_machine=group.max_per_machine,
                domain=domain,
                fixed_count=len(members),
                fixed_on=Counter(members),
                fixed_domains=frozenset(() if domain is None else domain[members].tolist()),
            )
        )
    return tuple(rules)


def _domains(machines: Sequence[Machine], label: str) -> Ints:
    values = [machine.labels.get(label) for machine in machines]
    number, _ = _numbered(values, lambda value: value)
    return np.where([value is None for value in values], NONE, number)


def _estimator(instance: Instance, gpu_types: Sequence[str | None], weight: float) -> Estimator:
    types = [kind for kind in workload_types_of(instance) if kind.probability * weight]
    accepts = [[kind.accepts(gpu_type) for gpu_type in gpu_types] for kind in types]
    return Estimator(
        Workload(
            cpu=_ints(kind.cpu_units for kind in types),
            memory=_ints(kind.memory_units for kind in types),
            units=_units(types, gpu_types),
            slot_count=_ints(kind.gpu_count for kind in types),
            accepts=np.array(accepts, bool).reshape(len(types), len(gpu_types)),
            weight=weight * np.array([kind.probability for kind in types], float),
            stranded=instance.incompatible_types == "stranded",
        )
    )


def _units(demands: Sequence[Demand], gpu_types: Sequence[str | None]) -> Ints:
    return _matrix([[d.units_on(name) for name in gpu_types] for d in demands], len(gpu_types))


def _resource_vectors(holders: Sequence[Room | Job], extras: Sequence[str]) -> Ints:
    rows = [
        [holder.cpu_units, holder.memory_units, *(holder.resources.get(n, 0) for n in extras)]
        for holder in holders
    ]
    return _matrix(rows, 2 + len(extras))


def _matrix(rows: Sequence[list[int]], width: int) -> Ints:
    padded = [row + [0] * (width - len(row)) for row in rows]
    return np.array(padded, np.int64).reshape(len(rows), width)


def _ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def _numbered(items: Sequence[_Item], key: Callable[[_Item], Any]) -> tuple[Ints, list[_Item]]:
    """Number the distinct keys as they come. Return each item's number, and an item for each."""
    seen: dict[Hashable, tuple[int, _Item]] = {}
    numbers = _ints(seen.setdefault(key(item), (len(seen), item))[0] for item in items)
    return numbers, [item for _, item in seen.values()]
