"""Services and jobs with shapes as needs, which the jobs of their options supply."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np

from fragpack.engine.compiling.job_costs import JobCosts
from fragpack.model import Instance, Job, RunningJob, Service
from fragpack.model.costs import Losses, as_fraction, exact_step
from fragpack.model.jobs import only_on
from fragpack.model.machine import label_values
from fragpack.model.variants import Variant, has_variants, part_of_job, service_of, throughput_of
from fragpack_heuristics.arrays import NONE, Floats, Ints, floats, ints, matrix, numbered
from fragpack_heuristics.rules import Choices, Groups, Needs

# Where throughputs have no common step, a demand has this many units, and supplies are rounded up.
FINEST_DEMAND = 2**40


class CompiledChoices(NamedTuple):
    choices: Choices
    groups: Groups
    """With a scope for each label that a service is to survive."""
    option: Ints
    preference: Floats
    """These two are per job."""


def compile_choices(
    instance: Instance,
    jobs: Sequence[Job],
    fixed: Sequence[tuple[RunningJob, int]],
    groups: Groups,
    priced: JobCosts,
    scaled: dict[str, float],
) -> CompiledChoices:
    """The needs are in the order of the batch. `fixed` has jobs and machines."""
    option, preference = np.full(len(jobs), NONE), np.zeros(len(jobs))
    if not has_variants(instance.jobs):
        return CompiledChoices(Choices.none(), groups, option, preference)
    owners: dict[str, Job | Service] = {}
    options: dict[str | None, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, job in enumerate(jobs):
        if isinstance(job, Variant):
            owners[job.of.id] = job.of
            options[job.of.id][job.shape].append(at)
            preference[at] = scaled["preference"] * part_of_job(job) * job.stated_shape.cost
        elif service := service_of(job):
            options[service]["running", throughput_of(job)].append(at)
    rows = [list(options[id].values()) for id in owners]
    for number, members in enumerate(chain.from_iterable(rows)):
        option[members] = number
    rulers = _rulers(instance, owners)
    groups, scope = _with_scopes(instance, groups, list(owners.values()))
    losses, index = Losses(instance), {id: at for at, id in enumerate(owners)}

    def whole(costs: Floats, weight: float) -> Floats:
        """Per need. A job's is spread over the members of any one shape."""
        return floats(
            weight * losses.of_service(owner) if isinstance(owner, Service) else costs[own[0]].sum()
            for owner, own in zip(owners.values(), rows, strict=True)
        )

    stage = priced.stage[[own[0][0] for own in rows]]
    needs = Needs(
        demand=ints(rulers[id].demand for id in owners),
        is_service=np.array([isinstance(owner, Service) for owner in owners.values()], bool),
        scope=scope,
        penalty=whole(priced.penalty, scaled["unserved"]),
        stage=stage,
        stage_cost=whole(priced.stage_cost, 1.0) * (stage != NONE),
    )
    supply = [rulers[id].of(jobs[each[0]]) for id in owners for each in options[id].values()]
    staying = [
        (index[id], groups.domain[scope[index[id]], machine], rulers[id].of(job))
        for job, machine in fixed
        if (id := job.service or "") in index
    ]
    need = np.arange(len(rows)).repeat([len(own) for own in rows])
    return CompiledChoices(
        Choices(needs, need, ints(supply), matrix(staying, 3)), groups, option, preference
    )


class _Supply(NamedTuple):
    """Counts one need's throughputs in whole units."""

    demand: int
    unit: Fraction

    def of(self, job: Job) -> int:
        """More than the demand is of no more use, not even to survive."""
        return min(math.ceil(as_fraction(throughput_of(job) or 1) / self.unit), self.demand)


def _rulers(instance: Instance, owners: dict[str, Job | Service]) -> dict[str, _Supply]:
    running = defaultdict(set)
    for job in instance.running:
        running[job.service].add(throughput_of(job))
    rulers = dict.fromkeys(owners, _Supply(1, Fraction(1)))
    for service in instance.services:
        stated = [shape.throughput or 0.0 for shape in service.shapes]
        demand = as_fraction(service.demand)
        unit = exact_step([service.demand, *stated, *running[service.id]])
        unit = max(unit, demand / FINEST_DEMAND)
        rulers[service.id] = _Supply(int(demand / unit), unit)
    return rulers


def _with_scopes(
    instance: Instance, groups: Groups, owners: list[Job | Service]
) -> tuple[Groups, Ints]:
    """Machines without the label are one domain."""
    wanted = [owner.survive if isinstance(owner, Service) else None for owner in owners]
    scope = {
        label: len(groups.domain) + at for at, label in enumerate(sorted(filter(None, set(wanted))))
    }
    found = [numbered(m.labels.get(label) for m in instance.machines) for label in scope]
    groups = groups.replace(
        domain=np.vstack([groups.domain, *(domains for domains, _ in found)]),
        domain_count=np.append(groups.domain_count, ints(len(values) for _, values in found)),
    )
    return groups, ints(scope.get(label or "", NONE) for label in wanted)


def with_survive_labels(instance: Instance, jobs: list[Job]) -> list[Job]:
    """A replica may enter only machines with the label that its service is to survive."""
    labels = {service.id: service.survive for service in instance.services if service.survive}
    if not labels:
        return jobs
    values = {label: label_values(instance.machines, label) for label in set(labels.values())}

    def narrowed(job: Job) -> Job:
        label = labels.get(service_of(job) or "")
        return job if label is None else only_on(job, label, values[label])

    distinct = {id(job): job for job in jobs}  # Alike replicas are one object.
    copies = {key: narrowed(job) for key, job in distinct.items()}
    return [copies[id(job)] for job in jobs]
