"""Jobs that a summary cannot tell apart, so that a large batch is gone through only once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Job
from fragpack.model.jobs import gpu_key


class Alike(NamedTuple):
    """Jobs with the same GPUs, costs of being left out, rank, group and quotas, and one fate."""

    job: Job
    """Any one of them."""
    copies: int
    on_cluster: bool


def alike_jobs(cluster: Cluster, jobs: Sequence[Job], *, by_cost: bool = True) -> list[Alike]:
    """Without `by_cost` their costs may differ, which makes far fewer kinds."""
    spots = cluster.spots
    keys = [
        (
            job.id in spots,
            gpu_key(job),
            by_cost and (job.priority, job.unserved_cost, job.evict_cost),
            by_cost and job.deadline is not None and (job.deadline, job.duration),
            job.rank,
            job.group,
            *job.quotas,
        )
        for job in jobs
    ]
    example = dict(zip(keys, jobs, strict=True))
    return [Alike(example[key], n, example[key].id in spots) for key, n in Counter(keys).items()]
