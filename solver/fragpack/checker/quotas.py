"""The rules of quotas: their caps, their reserves, and the work that a guarantee protects."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from fragpack.model import Job, Machine, Quota
from fragpack.model.phrases import Phrases
from fragpack.model.quotas import GPU_UNITS, QuotaTree
from fragpack.model.variants import submitted_id


class Holder(NamedTuple):
    """A job of a quota, and its machine before and after a plan."""

    job: Job
    before: Machine | None
    after: Machine | None


class Holdings:
    """What each quota's jobs hold before and after a plan."""

    def __init__(self, tree: QuotaTree, holders: Iterable[Holder]) -> None:
        self.tree, self.holders = tree, defaultdict[str, list[Holder]](list)
        for holder in holders:
            for quota in tree.of(holder.job):
                self.holders[quota.id].append(holder)
        counting = (quota for quota in tree.by_id.values() if quota.counts_gpus)
        self.gpus = Counter({quota.id: self.after(quota, GPU_UNITS) for quota in counting})
        self.kept = tree.kept_below(self.gpus)

    def before(self, quota: Quota, key: str) -> int:
        return sum(quota.held(key, job, machine) for job, machine, _ in self.holders[quota.id])

    def after(self, quota: Quota, key: str) -> int:
        return sum(quota.held(key, job, machine) for job, _, machine in self.holders[quota.id])

    def cap_faults(self, quota: Quota, disrupted: Set[str], phrases: Phrases) -> Iterator[str]:
        """A cap binds once any job holds more of it than before: who is over keeps what it has."""
        holders = self.holders[quota.id]
        if quota.disruptions is not None:
            count = sum(holder.job.id in disrupted for holder in holders)
            if count > quota.disruptions:
                yield f"has {count} jobs moved or evicted, but disruptions is {quota.disruptions}"
        for key, most in quota.caps.items():
            held = self.gpus[quota.id] if key == GPU_UNITS else self.after(quota, key)
            kept = self.kept[quota.id] if key == GPU_UNITS else 0
            if held + kept > most and any(self._binds(quota, key, each) for each in holders):
                (holds, allows, idle), noun = phrases.of_cap(key, held + kept, most, kept)
                reserves = f", with {idle} reserved below it and idle" if kept else ""
                yield f"holds {holds}{noun}{reserves}, but allows {allows}"

    def _binds(self, quota: Quota, key: str, holder: Holder) -> bool:
        job, before, after = holder
        if quota.held(key, job, after) <= quota.held(key, job, before):
            return False
        return key != GPU_UNITS or not any(
            lower.held(key, job, after)
            and self.gpus[lower.id] + self.kept[lower.id] <= lower.reserved
            and any(upper is quota for upper in self.tree.above(lower))
            for lower in self.tree.of(job)
            if lower.reserved > 0
        )

    def protection_faults(
        self,
        quota: Quota,
        claim_depth: Mapping[str, int],
        ended_gangs: Mapping[str | None, int],
        phrases: Phrases,
    ) -> Iterator[str]:
        """It may lose jobs only if putting one back would take it over what is protected.

        Of a gang that has no member left, `ended_gangs` has how many would be put back.
        """
        holders = self.holders[quota.id] if quota.guarantee is not None else []
        victims = defaultdict(list)
        for job, before, after in holders:
            if before and not after and quota.covers(before.gpu_type):
                gang = job.group if job.group in ended_gangs else None
                victims[job.rank, gang].append(quota.held(GPU_UNITS, job, before))
        if not victims:
            return
        staying, new_by_rank, depth = 0, Counter[int](), self.tree.depth[quota.id]
        for job, before, after in holders:
            # A team's claim on its sibling takes nothing from their department.
            if before or claim_depth.get(submitted_id(job), 0) > depth:
                staying += quota.held(GPU_UNITS, job, after)
            else:
                new_by_rank[job.rank] += quota.held(GPU_UNITS, job, after)
        with_one_back = staying + max(
            sum(sorted(amounts, reverse=True)[: ended_gangs.get(gang, 1)])
            + sum(amount for higher, amount in new_by_rank.items() if higher > rank)
            for (rank, gang), amounts in victims.items()
        )
        if with_one_back <= (protected := min(quota.guarantee or 0, self.before(quota, GPU_UNITS))):
            (holds, owed), noun = phrases.of_cap(GPU_UNITS, with_one_back, protected)
            yield (
                f"loses guaranteed work: with any one eviction undone it holds at most "
                f"{holds}{noun}, and {owed} {owed.verb} protected"
            )
