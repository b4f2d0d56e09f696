"""Groups as spreads over scopes, and quotas as limits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragpack.checker.quotas import held
from fragpack.model import Group, Instance, Job, Machine, RunningJob
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.variants import group_key
from fragpack_heuristics.arrays import NONE, Ints, ints, matrix, numbered, starts
from fragpack_heuristics.rules import Groups, Limits, Measure, Spread

_MEASURES = {"gpu_units": Measure.GPU, "cpu_units": Measure.CPU, "memory_units": Measure.MEMORY}


class _Scope(NamedTuple):
    kind: str
    label: str = ""
    values: tuple[str, ...] = ()
    """Those that a skew counts."""


_EACH_MACHINE, _GPU_TYPE = _Scope("machine"), _Scope("gpu_type")


def compile_groups(
    instance: Instance,
    jobs: Sequence[Job],
    fixed: Sequence[tuple[RunningJob, int]],
    scatter_cost: float,
) -> tuple[Ints, Groups]:
    """Each job's group, and the groups in the instance's order. `fixed` has jobs and machines."""
    index = {group_key(group): at for at, group in enumerate(instance.groups)}
    spreads = [list(_spreads(group, instance.machines)) for group in instance.groups]
    rows = list(chain.from_iterable(spreads))
    scope, scopes = numbered([_EACH_MACHINE, *(scope for _, scope, _ in rows)])
    members = [(index[group_key(job)], machine) for job, machine in fixed if job.group]
    fixed_group, fixed_machine = matrix(members, 2).T
    groups = Groups(
        min_placed=ints(group.min_placed for group in instance.groups),
        fixed_count=np.bincount(fixed_group, minlength=len(index)),
        start=starts(spreads),
        kind=ints(kind for kind, _, _ in rows),
        scope=scope[1:],
        size=ints(size for _, _, size in rows),
        domain=np.array([_domains(instance.machines, each) for each in scopes], np.int64),
        domain_count=ints(len(each.values) for each in scopes),
        fixed=np.zeros((0, 2), np.int64),
        scatter_cost=scatter_cost,
    )
    group_of = ints([index[group_key(job)] if job.group else NONE for job in jobs])
    return group_of, groups.replace(fixed=groups.rows_of(fixed_group, fixed_machine))


def _spreads(group: Group, machines: Sequence[Machine]) -> Iterator[tuple[Spread, _Scope, int]]:
    if group.max_per_machine is not None:
        yield Spread.MAX_PER_MACHINE, _EACH_MACHINE, group.max_per_machine
    if group.same_label is not None:
        yield Spread.SAME_LABEL, _Scope("label", group.same_label), 0
    if group.same_gpu_type:
        yield Spread.SAME_GPU_TYPE, _GPU_TYPE, 0
    if group.segment is not None:
        yield Spread.SEGMENT, _Scope("label", group.segment.label), group.segment.size
    for label in group.near_labels:
        yield Spread.NEAR, _Scope("scatter", label), 0
    for label in group.apart_labels:
        yield Spread.APART, _Scope("scatter", label), 0
    if (spread := group.spread) is not None:
        values = tuple(spread.values_among(machines))
        yield Spread.SKEW, _Scope("skew", spread.label, values), spread.max_skew


def _domains(machines: Sequence[Machine], scope: _Scope) -> Ints:
    kind, label, counted = scope
    if scope == _EACH_MACHINE:
        return np.arange(len(machines))
    if scope == _GPU_TYPE:
        return numbered(machine.gpu_type for machine in machines)[0]
    values = [machine.labels.get(label) for machine in machines]
    if kind == "skew":
        number: dict[str | None, int] = {value: at for at, value in enumerate(counted)}
        return ints(number.get(value, ~at) for at, value in enumerate(values))
    # For scatter, an empty value is no value.
    lacking = [value is None or (kind == "scatter" and not value) for value in values]
    return np.where(lacking, ~np.arange(len(machines)), numbered(values)[0])


def compile_limits(
    instance: Instance,
    jobs: Sequence[Job],
    fixed: Sequence[tuple[RunningJob, int]],
    gpu_types: Sequence[str | None],
) -> tuple[Ints, Limits]:
    """Each job's set of limits, and a limit for each cap that a quota states."""
    holders = defaultdict(list)
    for job, machine in fixed if instance.quotas else ():
        for name in job.quotas:
            holders[name].append((job, instance.machines[machine]))
    rows: list[tuple[int, ...]] = []
    of_quota = defaultdict(list)
    for at, quota in enumerate(instance.quotas):
        for key, measure in (_MEASURES | {"disruptions": Measure.DISRUPTIONS}).items():
            if (cap := getattr(quota, key)) is not None:
                counted = holders[quota.id] if key in _MEASURES else []
                used = sum(held(quota, key, job, machine) for job, machine in counted)
                of_quota[quota.id].append(len(rows))
                rows.append((measure, cap, min(used, 2 * MAX_AMOUNT), at))
    measure, cap, used, quota_of = np.ascontiguousarray(matrix(rows, 4).T)
    names, distinct = numbered([(), *(tuple(job.quotas) for job in jobs)])
    limit_set, sets = numbered(
        tuple(sorted(chain(*(of_quota[name] for name in each)))) for each in distinct
    )
    covers = [[instance.quotas[at].covers(name) for name in gpu_types] for at in quota_of]
    return limit_set[names[1:]], Limits(
        measure=measure,
        cap=cap,
        fixed=used,
        covers=np.array(covers, bool).reshape(len(rows), len(gpu_types)),
        quota=quota_of,
        start=starts(sets),
        listed=ints(chain.from_iterable(sets)),
    )
