"""An instance with more of each kind of job."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fragpack.model import Group, InputError, Instance, Job, Machine
from fragpack.model.fields import MAX_JOBS
from fragpack.model.jobs import as_names, demand_key
from fragpack.model.multi_machine import GANG_KEYS
from fragpack.model.new_machines import PART_OF_MACHINE
from fragpack.model.schedule import arrival_of
from fragpack.model.variants import as_first_wanted, ids_in_use, service_of
from fragpack.operating.gpus import GpuScale

STEPS = 5
_FEW_COPIES = 4
_NO_GPU = ""
_GOLDEN = (math.sqrt(5) - 1) / 2


def growth_steps(instance: Instance, growth: float) -> list[float]:
    """The shares to size for, after 0."""
    if not 0 <= growth < math.inf:
        raise InputError(f"growth: should be 0 or more, such as 0.5 for 50%, but is {growth!r}")
    if (jobs := (len(instance.jobs) + len(instance.running)) * (1 + growth)) > MAX_JOBS:
        raise InputError(f"growth: {growth:g} makes {jobs:,.0f} jobs; the limit is {MAX_JOBS:,}")
    return [float(f"{growth * step / STEPS:.12g}") for step in range(1, STEPS + 1) if growth]


class Growth:
    """Copies of waiting and running jobs, which join the end of the batch.

    A gang is copied whole. A group that only caps its members per machine gets more members.
    A service gets more demand. The demand for each GPU type grows by the share, or by more.
    """

    def __init__(
        self,
        instance: Instance,
        on_sale: Sequence[Machine],
        *,
        over_time: bool = False,
        seed: int = 0,
    ) -> None:
        """`over_time`, demand is size times duration, and copies come when other jobs did."""
        self._instance, self._over_time, self._seed = instance, over_time, seed
        self._gangs = {group.id: group for group in instance.groups if _is_gang(group)}
        units: dict[Hashable, list[Job]] = defaultdict(list)
        for at, job in enumerate(
            instance.jobs if over_time else (*instance.jobs, *instance.running)
        ):
            never_runs = job.withheld and not (over_time and job.withheld_until)
            if not (never_runs or service_of(job) or PART_OF_MACHINE in (job.origin or ())):
                units[job.group if job.group in self._gangs else at].append(job)
        self._arrivals = [arrival_of(unit[0], instance) for unit in units.values()]
        self._span = max(self._arrivals, default=0) - min(self._arrivals, default=0)
        alike: dict[Hashable, list[list[Job]]] = defaultdict(list)
        for at, unit in enumerate(units.values()):
            alike[at if over_time else self._kind_of(unit)].append(unit)
        machines = [*instance.machines, *on_sale]
        self._scale = GpuScale(instance.model_copy(update={"machines": machines}))
        kinds = (_JobKind(each[0], len(each), self._sizes(each[0])) for each in alike.values())
        self._kinds = sorted(kinds, key=lambda kind: sum(kind.sizes.values()), reverse=True)
        self._counts = np.array([kind.alike for kind in self._kinds], float)
        markets = sorted({market for kind in self._kinds for market in kind.sizes})
        self._size_in = {m: np.array([k.sizes.get(m, 0) for k in self._kinds]) for m in markets}
        self._copies = cache(self._count_copies)

    def _kind_of(self, unit: list[Job]) -> Hashable:
        if (gang := self._gangs.get(unit[0].group or "")) is None:
            return unit[0].group, _job_key(unit[0])
        rules = gang.model_dump_json(exclude={"id"})
        return rules, frozenset(Counter(map(_job_key, unit)).items())

    def _sizes(self, unit: list[Job]) -> dict[str, float]:
        """By the GPU types that its jobs name, their GPUs. Those without any count their CPU."""
        sizes: dict[str, float] = defaultdict(float)
        for job in map(as_first_wanted, unit):
            market = " or ".join(sorted(job.named_gpu_types or ())) or "any GPU"
            size = self._scale.of(job) if job.gpu_count else job.cpu_units or 1
            if self._over_time and self._span:
                size *= (job.duration or self._span) / self._span
            sizes[market if job.gpu_count else _NO_GPU] += size * job.machine_count
        return sizes

    def _count_copies(self, share: float) -> NDArray[np.float64]:
        # The largest kind rounds to the nearest. The others round up or down in turn, so that
        # many rare kinds together grow by about the share.
        rounding = 0.005 + 0.99 * ((0.5 + np.arange(len(self._kinds)) * _GOLDEN) % 1)
        copies = np.floor(share * self._counts + rounding) if share else 0 * self._counts
        for sizes in self._size_in.values():
            while (missing := sizes @ (share * (1 - 1e-9) * self._counts - copies)) > 0:
                suits = (sizes > 0) & (sizes <= missing) & (copies < share * self._counts)
                if not suits.any():
                    suits = _overshooting_least(sizes, missing)
                # The one that is furthest behind.
                copies[np.where(suits, copies / self._counts, np.inf).argmin()] += 1
        return copies

    def demand(self, share: float) -> dict[str, float]:
        """The jobs' GPUs at that share, by the types that they name."""
        counts = self._counts + self._copies(share)
        asked = {name: float(sizes @ counts) for name, sizes in self._size_in.items()}
        return {name: round(gpus, 9) for name, gpus in asked.items() if name != _NO_GPU}

    def includes(self, larger: float, smaller: float) -> bool:
        """Whether one share has all the copies of another."""
        return larger >= smaller and bool((self._copies(larger) >= self._copies(smaller)).all())

    def grown(self, share: float) -> Instance:
        """It is for sizing only: unless it is `over_time`, ids repeat."""
        instance, jobs, groups, rng = self._instance, [], [], random.Random(self._seed)
        taken = {group.id for group in instance.groups} | {each.id for each in instance.services}
        taken |= ids_in_use([*instance.jobs, *instance.running])
        names = (name for number in count() if (name := f"copy-{number}") not in taken)
        for kind, copies in zip(self._kinds, self._copies(share).tolist(), strict=True):
            for unit in [kind.example] * int(copies):
                if gang := self._gangs.get(unit[0].group or ""):
                    changes = {"id": next(names), "min_placed": min(gang.min_placed, len(unit))}
                    groups.append(gang.model_copy(update=changes))
                    unit = [job.model_copy(update={"group": changes["id"]}) for job in unit]
                if self._over_time:
                    times = {"arrival": rng.choice(self._arrivals), "reported_start": None}
                    unit = [job.model_copy(update=times | {"deadline": None}) for job in unit]
                needs_id = self._over_time or any(job.shapes for job in unit)
                jobs += [
                    job.model_copy(update={"id": next(names)}) if needs_id else job for job in unit
                ]
        services = [
            s.model_copy(update={"demand": s.demand * (1 + share)}) for s in instance.services
        ]
        more: dict[str, object] = {
            "jobs": [*instance.jobs, *jobs],
            "groups": [*instance.groups, *groups],
        }
        return instance.model_copy(update=more | {"services": services})


class _JobKind(NamedTuple):
    example: list[Job]
    alike: int
    sizes: dict[str, float]


def _overshooting_least(sizes: NDArray[np.float64], missing: float) -> NDArray[np.bool_]:
    """Among kinds of which a few copies will do, since many of a tiny one would change the mix."""
    few = sizes * _FEW_COPIES >= missing
    added = np.full(len(sizes), np.inf)
    added[few] = np.ceil(missing / sizes[few]) * sizes[few]
    return added == added.min()


def _is_gang(group: Group) -> bool:
    return bool(group.min_placed > 1 or group.same_label or group.same_gpu_type or group.segment)


def _job_key(job: Job) -> Hashable:
    """What decides where a job may go."""
    return (
        demand_key(job),
        frozenset(job.resources.items()),
        frozenset((label, as_names(allowed)) for label, allowed in job.selector.items()),
        frozenset(job.tolerations),
        frozenset(job.quotas),
        job.rank,
        job.model_dump_json(include={"shapes", *GANG_KEYS}) if job.shapes else None,
    )
