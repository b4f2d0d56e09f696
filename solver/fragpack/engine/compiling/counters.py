"""Groups as spreads over scopes, and quotas as limits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragpack.model import Group, Instance, Job, Machine, Quota, RunningJob
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.quotas import GPU_UNITS, OF_RESOURCE, QuotaTree
from fragpack.model.variants import group_key
from fragpack_heuristics.arrays import NONE, Ints, ints, matrix, numbered, starts
from fragpack_heuristics.rules import UNCAPPED, Groups, Limits, Measure, Spread
from fragpack_heuristics.tables import CPU, MEMORY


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


def measures_by_key(extra_resources: Sequence[str]) -> dict[str, int]:
    """For each key of a quota that the problem's jobs could count against."""
    extras = {OF_RESOURCE + name: at for at, name in enumerate(extra_resources, MEMORY + 1)}
    main = {GPU_UNITS: Measure.GPU, "cpu_units": CPU, "memory_units": MEMORY}
    return main | extras | {"disruptions": Measure.DISRUPTIONS}


def compile_limits(
    instance: Instance,
    jobs: Sequence[Job],
    fixed: Sequence[tuple[RunningJob, int]],
    gpu_types: Sequence[str | None],
    extra_resources: Sequence[str],
) -> tuple[Ints, Limits]:
    """Each job's set of limits, and a limit for each thing that a quota counts."""
    tree, holders = QuotaTree(instance.quotas), defaultdict(list)
    for job, machine in fixed if instance.quotas else ():
        for quota in tree.of(job):
            holders[quota.id].append((job, instance.machines[machine]))
    measures = measures_by_key(extra_resources)
    rows = [(q, key, cap) for q in tree.bottom_up for key, cap in _caps(q) if key in measures]
    of_quota, of_gpus = defaultdict(list), dict[str, int]()
    for at, (quota, key, _) in enumerate(rows):
        of_quota[quota.id].append(at)
        of_gpus |= {quota.id: at} if key == GPU_UNITS else {}

    def used(quota: Quota, key: str) -> int:
        counted = [] if key == "disruptions" else holders[quota.id]
        return min(sum(quota.held(key, *holder) for holder in counted), 2 * MAX_AMOUNT)

    def in_its_tree(quota: Quota, key: str) -> tuple[int, int, int]:
        if key != GPU_UNITS:
            return NONE, 0, NONE
        above = next((of_gpus[q.id] for q in tree.above(quota) if q.id in of_gpus), NONE)
        return above, quota.reserved, NONE if quota.guarantee is None else quota.guarantee

    names, distinct = numbered([(), *(tuple(job.quotas) for job in jobs)])
    limit_set, sets = numbered(
        tuple(sorted(at for quota in tree.with_those_above(each) for at in of_quota[quota.id]))
        for each in distinct
    )
    above, reserved, guarantee = np.ascontiguousarray(
        matrix([in_its_tree(quota, key) for quota, key, _ in rows], 3).T
    )
    index = {quota.id: at for at, quota in enumerate(instance.quotas)}
    covers = [[quota.covers(name) for name in gpu_types] for quota, _, _ in rows]
    return limit_set[names[1:]], Limits(
        measure=ints(measures[key] for _, key, _ in rows),
        cap=ints(cap for _, _, cap in rows),
        above=above,
        reserved=reserved,
        guarantee=guarantee,
        depth=ints(tree.depth[quota.id] for quota, _, _ in rows),
        fixed=ints(used(quota, key) for quota, key, _ in rows),
        covers=np.array(covers, bool).reshape(len(rows), len(gpu_types)),
        quota=ints(index[quota.id] for quota, _, _ in rows),
        start=starts(sets),
        listed=ints(chain.from_iterable(sets)),
    )


def _caps(quota: Quota) -> Iterator[tuple[str, int]]:
    """A reserve or a guarantee needs GPUs counted, even without a cap on them."""
    yield from (({GPU_UNITS: UNCAPPED} if quota.counts_gpus else {}) | quota.caps).items()
    if quota.disruptions is not None:
        yield "disruptions", quota.disruptions
