"""Learning the workload types from the jobs that an instance shows."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

from fragpack.model.instance import Instance, without_variants
from fragpack.model.jobs import Demand, DemandKey, Job, WorkloadType, demand_fields, demand_key
from fragpack.model.variants import as_first_wanted, in_each_shape

COVERAGE = 0.95
MAX_LEARNED_TYPES = 256
# Bucket widths, as ratios, to try in turn when few jobs are alike.
_BUCKET_RATIOS = (1.1, 1.25, 1.5, 2.0, 4.0)


def workload_types_of(instance: Instance) -> list[WorkloadType]:
    """The instance's own workload types, or else those learned from its jobs."""
    if instance.workload_types is not None:
        return instance.workload_types
    return learn_workload_types([*typical_jobs(instance), *instance.running])


def typical_jobs(instance: Instance) -> list[Job]:
    """The batch with each job in its first shape, and a replica in each shape of each service."""
    instance = without_variants(instance)
    if not instance.has_choices:
        return instance.jobs
    jobs = [job for job in map(as_first_wanted, instance.jobs) for _ in range(job.machine_count)]
    return [*jobs, *(each for service in instance.services for each in in_each_shape(service))]


def with_workload_types(instance: Instance) -> Instance:
    """With the types stated, so that they are learned only once."""
    return instance.model_copy(update={"workload_types": workload_types_of(instance)})


def learn_workload_types(jobs: Sequence[Demand]) -> list[WorkloadType]:
    """The most common demands, up to 95% of the jobs, with probabilities that sum to 1.

    Where that takes more than 256 types, similar demands are pooled under their most common one.
    """
    # Most demands are plain numbers, whose own fields are a quicker key.
    keys = [
        (job.cpu_units, job.memory_units, job.gpu_units, job.gpu_count, (), 0, 0, None)
        if job.gpu_type is None
        and isinstance(job.gpu_units, int)
        and not (job.card_memory_needed or job.profile)
        else demand_key(job)
        for job in jobs
    ]
    example = dict(zip(keys, jobs, strict=True))
    counts = Counter({demand_key(example[key]): count for key, count in Counter(keys).items()})
    kept = _most_common(counts)
    for ratio in _BUCKET_RATIOS:
        if len(kept) <= MAX_LEARNED_TYPES:
            break
        kept = _most_common(_pooled(counts, ratio))
    kept = kept[:MAX_LEARNED_TYPES]
    covered = sum(count for _, count in kept)
    return [
        WorkloadType(**demand_fields(example[key]), probability=count / covered)
        for key, count in kept
    ]


def _most_common(counts: Counter[DemandKey]) -> list[tuple[DemandKey, int]]:
    kept, missing = [], COVERAGE * counts.total()
    for key, count in counts.most_common():
        if missing <= 0:
            break
        kept.append((key, count))
        missing -= count
    return kept


def _pooled(counts: Counter[DemandKey], ratio: float) -> Counter[DemandKey]:
    def bucket(amount: int) -> int:
        return round(math.log(amount, ratio)) if amount else -1

    leaders: dict[Hashable, DemandKey] = {}
    pooled: Counter[DemandKey] = Counter()
    for key, count in counts.most_common():
        units = bucket(key.gpu_units) if isinstance(key.gpu_units, int) else key.gpu_units
        cell = (bucket(key.cpu_units), bucket(key.memory_units), units, *key[3:])
        pooled[leaders.setdefault(cell, key)] += count
    return pooled
