"""Quotas: caps, reserves and guarantees, in trees."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from pydantic import Field

from fragpack.model.fields import Amount, Name, Record
from fragpack.model.jobs import Job, Names, Service, as_names
from fragpack.model.machine import Machine

GPU_UNITS = "gpu_units"
OF_RESOURCE = "resources."
"""Before a resource's name, this makes the key of its cap."""
_MAIN_CAPS = (GPU_UNITS, "cpu_units", "memory_units")


class Quota(Record):
    """Caps on what its jobs hold and on how many a plan disrupts; and what it is owed."""

    id: Name
    gpu_units: Amount | None = None
    cpu_units: Amount | None = None
    memory_units: Amount | None = None
    resources: dict[str, Amount] = Field(default_factory=dict)
    gpu_type: Names | None = None
    disruptions: Amount | None = None
    parent: Name | None = Field(default=None, description="Its jobs count against that one too.")
    reserved: Amount = Field(default=0, description="GPU units that it does not lend.")
    guarantee: Amount | None = Field(default=None, description="GPU units that it may reclaim.")

    @property
    def caps(self) -> dict[str, int]:
        """Those that it states on what its jobs hold, by the keys that `held` takes."""
        main = {key: most for key in _MAIN_CAPS if (most := getattr(self, key)) is not None}
        return main | {OF_RESOURCE + name: most for name, most in self.resources.items()}

    def with_caps(self, caps: Mapping[str, int], **changes: Any) -> Self:
        """`caps` has a new amount for each of its own."""
        main = {key: caps[key] for key in _MAIN_CAPS if key in caps}
        resources = {name: caps[OF_RESOURCE + name] for name in self.resources}
        return self.model_copy(update=main | {"resources": resources} | changes)

    @property
    def counts_gpus(self) -> bool:
        return self.gpu_units is not None or self.guarantee is not None or bool(self.reserved)

    def after_disruptions(self, count: int) -> Self:
        """The quota once so many of its jobs have been moved or evicted."""
        if self.disruptions is None:
            return self
        return self.model_copy(update={"disruptions": self.disruptions - count})

    def covers(self, gpu_type: str | None) -> bool:
        """Whether what a job holds on a machine with that type of GPU counts."""
        return not self.gpu_type or gpu_type in as_names(self.gpu_type)

    def covers_all_of(self, other: "Quota") -> bool:
        return all(map(self.covers, as_names(other.gpu_type) or [None]))

    def held(self, key: str, job: Job, machine: Machine | None) -> int:
        """What a job on that machine counts against one of its caps."""
        if machine is None or not self.covers(machine.gpu_type):
            return 0
        if key == GPU_UNITS:
            return job.units_on_card(machine.card) * job.gpu_count
        if key in _MAIN_CAPS:
            return int(getattr(job, key))
        return job.resources.get(key.removeprefix(OF_RESOURCE), 0)


def without_guarantees(quotas: Iterable[Quota]) -> list[Quota]:
    """For a question in which nothing is evicted, and no job goes before another by its team."""
    return [quota.model_copy(update={"guarantee": None}) for quota in quotas]


class QuotaTree:
    """Quotas without a cycle of parents. A job counts against those above the ones it names."""

    def __init__(self, quotas: Sequence[Quota]) -> None:
        self.by_id = {quota.id: quota for quota in quotas}
        self._of_names: dict[tuple[str, ...], list[Quota]] = {}

    def above(self, quota: Quota) -> Iterator[Quota]:
        """From its parent up."""
        while quota.parent in self.by_id:
            yield (quota := self.by_id[quota.parent])

    def of(self, job: Job | Service) -> list[Quota]:
        """All that the job counts against."""
        return self.with_those_above(tuple(job.quotas))

    def with_those_above(self, names: tuple[str, ...]) -> list[Quota]:
        if names not in self._of_names:
            named = [self.by_id[name] for name in names if name in self.by_id]
            found = (*named, *(upper for quota in named for upper in self.above(quota)))
            self._of_names[names] = list({quota.id: quota for quota in found}.values())
        return self._of_names[names]

    def ids_of(self, job: Job | Service) -> list[str]:
        return [quota.id for quota in self.of(job)]

    @cached_property
    def depth(self) -> dict[str, int]:
        """0 at a root."""
        return {name: len(list(self.above(quota))) for name, quota in self.by_id.items()}

    @cached_property
    def bottom_up(self) -> list[Quota]:
        return sorted(self.by_id.values(), key=lambda quota: -self.depth[quota.id])

    @cached_property
    def has_guarantees(self) -> bool:
        return any(quota.guarantee is not None for quota in self.by_id.values())

    @cached_property
    def departments(self) -> set[str]:
        """The quotas with a guarantee that have another below them."""
        guaranteed = (quota for quota in self.by_id.values() if quota.guarantee is not None)
        uppers = (upper for quota in guaranteed for upper in self.above(quota))
        return {upper.id for upper in uppers if upper.guarantee is not None}

    @cached_property
    def teams(self) -> dict[str, list[Quota]]:
        """Per quota, the lowest ones with a guarantee below it."""
        below: dict[str, list[Quota]] = {}
        for quota in self.by_id.values():
            if quota.guarantee is not None and quota.id not in self.departments:
                for upper in self.above(quota):
                    below.setdefault(upper.id, []).append(quota)
        return below

    @cached_property
    def claimable(self) -> dict[str, int]:
        """Each guarantee, up to those of the departments above it that have rivals."""
        guaranteed = [quota for quota in self.by_id.values() if quota.guarantee is not None]
        team_count = len(guaranteed) - len(self.departments)

        def bounds(upper: Quota, quota: Quota) -> bool:
            has_rivals = upper.id in self.departments and len(self.teams[upper.id]) < team_count
            return has_rivals and upper.covers_all_of(quota)

        return {
            quota.id: min(
                each.guarantee or 0
                for each in (quota, *self.above(quota))
                if each is quota or bounds(each, quota)
            )
            for quota in guaranteed
        }

    def gpus_held(self, jobs: Iterable[tuple[Job, Machine | None]]) -> Counter[str]:
        """Per quota, the GPU units of its jobs among these, each on its machine."""
        held = Counter[str]()
        for job, machine in jobs:
            for quota in self.of(job):
                held[quota.id] += quota.held(GPU_UNITS, job, machine)
        return held

    def kept_below(self, held: Mapping[str, int]) -> Counter[str]:
        """Per quota, the GPU units that those below it reserve and leave idle."""
        kept = Counter[str]()
        for quota in self.bottom_up:
            if quota.parent is not None:
                kept[quota.parent] += max(kept[quota.id], quota.reserved - held.get(quota.id, 0))
        return kept
