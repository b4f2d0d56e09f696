"""The rules of a quota."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from fragpack.model import Job, Machine, Quota
from fragpack.model.phrases import QUOTA_DIMENSIONS, Phrases

CAPS = ("gpu_units", "cpu_units", "memory_units")


class Holder(NamedTuple):
    """A job of a quota, and its machine before and after a plan."""

    job: Job
    before: Machine | None
    after: Machine | None


def held(quota: Quota, cap: str, job: Job, machine: Machine | None) -> int:
    """What a job on that machine counts against one of the quota's `CAPS`."""
    if machine is None or not quota.covers(machine.gpu_type):
        return 0
    return (
        job.units_on_card(machine.card) * job.gpu_count if cap == "gpu_units" else getattr(job, cap)
    )


def quota_faults(
    quota: Quota, holders: Sequence[Holder], disrupted: Set[str], phrases: Phrases
) -> Iterator[str]:
    """A cap binds once any job holds more of it than before, so who is over keeps what it has."""
    if quota.disruptions is not None:
        count = sum(holder.job.id in disrupted for holder in holders)
        if count > quota.disruptions:
            yield f"has {count} jobs moved or evicted, but disruptions is {quota.disruptions}"
    for cap in CAPS:
        if (most := getattr(quota, cap)) is None:
            continue
        before = (held(quota, cap, holder.job, holder.before) for holder in holders)
        after = [held(quota, cap, holder.job, holder.after) for holder in holders]
        if sum(after) > most and any(new > old for old, new in zip(before, after, strict=True)):
            dimension = QUOTA_DIMENSIONS[cap]
            holds, allows = phrases.amounts(dimension, sum(after), most)
            yield f"holds {holds}{phrases.noun(dimension, cap)}, but allows {allows}"
