"""An instance with more of each kind of job."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import count

from fragpack.model import Group, InputError, Instance, Job
from fragpack.model.fields import MAX_JOBS
from fragpack.model.jobs import as_names, demand_key
from fragpack.model.multi_machine import GANG_KEYS
from fragpack.model.new_machines import PART_OF_MACHINE
from fragpack.model.variants import as_first_wanted, ids_in_use, service_of

STEPS = 5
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
    A service gets more demand.
    """

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._gangs = {group.id: group for group in instance.groups if _is_gang(group)}
        units: dict[Hashable, list[Job]] = defaultdict(list)
        for at, job in enumerate((*instance.jobs, *instance.running)):
            if not (job.withheld or service_of(job) or PART_OF_MACHINE in (job.origin or ())):
                units[job.group if job.group in self._gangs else at].append(job)
        kinds: dict[Hashable, list[list[Job]]] = defaultdict(list)
        for unit in units.values():
            kinds[self._kind_of(unit)].append(unit)
        self._kinds = sorted(kinds.values(), key=lambda kind: _size(kind[0]), reverse=True)

    def _kind_of(self, unit: list[Job]) -> Hashable:
        if (gang := self._gangs.get(unit[0].group or "")) is None:
            return unit[0].group, _job_key(unit[0])
        rules = gang.model_dump_json(exclude={"id"})
        return rules, frozenset(Counter(map(_job_key, unit)).items())

    def grown(self, share: float) -> Instance:
        """Each share has all the copies of a smaller one. It is for sizing only: ids repeat."""
        instance, jobs, groups = self._instance, [], []
        taken = {group.id for group in instance.groups} | {each.id for each in instance.services}
        taken |= ids_in_use(instance.jobs)
        names = (name for number in count() if (name := f"copy-{number}") not in taken)
        for unit in self._copied(share):
            if gang := self._gangs.get(unit[0].group or ""):
                changes = {"id": next(names), "min_placed": min(gang.min_placed, len(unit))}
                groups.append(gang.model_copy(update=changes))
                unit = [job.model_copy(update={"group": changes["id"]}) for job in unit]
            jobs += [
                job.model_copy(update={"id": next(names)}) if job.shapes else job for job in unit
            ]
        services = [
            s.model_copy(update={"demand": s.demand * (1 + share)}) for s in instance.services
        ]
        more: dict[str, object] = {
            "jobs": [*instance.jobs, *jobs],
            "groups": [*instance.groups, *groups],
        }
        return instance.model_copy(update=more | {"services": services})

    def _copied(self, share: float) -> Iterator[list[Job]]:
        for at, kind in enumerate(self._kinds):
            # The largest kind rounds to the nearest. The others round up or down in turn, so that
            # many rare kinds together grow by the share.
            rounding = 0.005 + 0.99 * ((0.5 + at * _GOLDEN) % 1)
            yield from [kind[0]] * math.floor(share * len(kind) + rounding)


def _is_gang(group: Group) -> bool:
    return bool(group.min_placed > 1 or group.same_label or group.same_gpu_type or group.segment)


def _size(unit: list[Job]) -> tuple[int, int]:
    jobs = [job for job in map(as_first_wanted, unit) for _ in range(job.machine_count)]
    return sum(job.gpu_size for job in jobs), sum(job.cpu_units for job in jobs)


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
