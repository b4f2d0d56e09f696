"""What can be wrong with a tree of quotas."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

from fragpack.model.choice_faults import Fault
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_QUOTA_DEPTH
from fragpack.model.jobs import Job, Service, as_names
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import Quota, QuotaTree


def tree_faults(quotas: Sequence[Quota], phrases: Phrases) -> Iterator[Fault]:
    """Each is located within the list of quotas."""
    tree = QuotaTree(quotas)
    for index, quota in enumerate(quotas):
        for key, cause in _faults_of(quota, tree, phrases):
            yield (index, key), f"quota {quota.id!r} {cause}"


def _faults_of(quota: Quota, tree: QuotaTree, phrases: Phrases) -> Iterator[tuple[str, str]]:
    if quota.parent is not None and quota.parent not in tree.by_id:
        yield "parent", f"has unknown parent {quota.parent!r}{near_match(quota.parent, tree.by_id)}"
    uppers = list(islice(tree.above(quota), MAX_QUOTA_DEPTH))
    names = [quota.id, *(upper.id for upper in uppers)]
    if (end := next((at for at, name in enumerate(names) if name in names[:at]), None)) is not None:
        yield "parent", f"has a cycle of parents: {' -> '.join(map(repr, names[: end + 1]))}"
    if len(uppers) == MAX_QUOTA_DEPTH:
        yield "parent", f"is below too many others; a tree may have {MAX_QUOTA_DEPTH} levels"
    for key, noun in (("guarantee", "a guarantee"), ("reserved", "a reserve")):
        if quota.gpu_units is not None and (getattr(quota, key) or 0) > quota.gpu_units:
            owed, cap = phrases.amounts("gpu", getattr(quota, key), quota.gpu_units)
            yield key, f"has {noun} of {owed}{phrases.noun('gpu')}, above its cap of {cap}"
    for upper in uppers if quota.reserved else ():
        if upper.counts_gpus and not upper.covers_all_of(quota):
            cause = f"reserves GPUs of a type that {upper.id!r}, above it, does not count"
            yield "gpu_type", f"{cause}; give it only types of that one"


def reserve_fault(quotas: Sequence[Quota], jobs: Iterable[Job | Service]) -> str | None:
    """One GPU cannot come out of two reserves that are side by side in a tree."""
    if not any(quota.reserved and quota.parent for quota in quotas):
        return None
    tree = QuotaTree(quotas)
    for job in {tuple(job.quotas): job for job in jobs}.values():
        for one, other in combinations([quota for quota in tree.of(job) if quota.reserved], 2):
            line, others = ([q.id, *(upper.id for upper in tree.above(q))] for q in (one, other))
            are_siblings = line[-1] == others[-1] and one.id not in others and other.id not in line
            types = as_names(one.gpu_type)
            if are_siblings and (not types or any(map(other.covers, types))):
                return (
                    f"{job.id!r} would take the same GPUs from the reserves of both {one.id!r} "
                    f"and {other.id!r}; let it name one of them"
                )
    return None
