"""A job in one of its shapes, and a replica of a service, as plain jobs."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import count
from typing import Any

from pydantic import SkipValidation

from fragpack.model.jobs import GpuSizes, Group, Job, RunningJob, Service, Shape
from fragpack.model.multi_machine import GANG_KEYS, group_of, member_ids

_OVERRIDES = [name for name in Shape.model_fields if name in Job.model_fields]
_OF_A_RUNNING_JOB = frozenset(RunningJob.model_fields)
_INHERITED = Job.model_fields.keys() - {"shapes", "count"}


class Variant(Job):
    """It stands in an instance only while that is solved or checked, and is never saved."""

    of: SkipValidation[Job | Service]
    shape: int
    members: int = 1
    """How many such variants make up the job."""

    @property
    def stated_shape(self) -> Shape:
        return (self.of.shapes or [])[self.shape]

    @property
    def service(self) -> str | None:
        return self.of.id if isinstance(self.of, Service) else None

    @property
    def throughput(self) -> float | None:
        return self.stated_shape.throughput


class ShapeGroup(Group):
    """The gang of one shape of a job, whose id it has."""

    shape: int


def in_shape(owner: Job | Service, shape: int) -> Variant:
    """The whole job, or one replica."""
    stated = (owner.shapes or [])[shape]
    fields: dict[str, Any] = {name: getattr(owner, name) for name in owner.model_fields_set}
    # A profile stands in place of an amount of GPU, and so each replaces the other.
    if stated.profile:
        fields = {name: fields[name] for name in fields.keys() - {"gpu_units", "gpu_memory"}}
    elif stated.gpu_units is not None or stated.gpu_memory or stated.gpu_count == 0:
        fields.pop("profile", None)
    fields |= {name: value for name in _OVERRIDES if (value := getattr(stated, name)) is not None}
    spans_machines = fields.get("machine_count", 1) > 1
    kept = _INHERITED if spans_machines else _INHERITED.difference(GANG_KEYS)
    return Variant(**{name: fields[name] for name in kept & fields.keys()}, of=owner, shape=shape)


def in_each_shape(owner: Job | Service) -> list[Variant]:
    return [in_shape(owner, shape) for shape in range(len(owner.shapes or ()))]


def as_first_wanted(job: Job) -> Job:
    """A job with shapes in its first, which stands for it wherever one size is needed."""
    return in_shape(job, 0) if job.shapes else job


def members_of(whole: Variant) -> tuple[list[Group], list[Variant]]:
    """Its group if it spans machines, and a job for each machine."""
    if whole.machine_count == 1:
        return [], [whole]
    plain = {
        name: Job.model_fields[name].get_default(call_default_factory=True) for name in GANG_KEYS
    }
    member = whole.model_copy(update=plain | {"group": whole.id, "members": whole.machine_count})
    member.model_fields_set.difference_update(GANG_KEYS)
    members = [member.model_copy(update={"id": id}) for id in member_ids(whole)]
    return [ShapeGroup(**dict(group_of(whole)), shape=whole.shape)], members


def stated_fields(job: Job) -> dict[str, Any]:
    """To build another record from. A variant has a plain job's, with its part of the costs."""
    names = job.model_fields_set & _OF_A_RUNNING_JOB
    stated = {name: getattr(job, name) for name in names}
    if isinstance(job, Variant) and job.service:
        stated.pop("unserved_cost", None)
    elif isinstance(job, Variant):
        whole = {name: stated.get(name) for name in ("unserved_cost", "evict_cost")}
        stated |= {name: cost / job.members for name, cost in whole.items() if cost}
    return stated


def plain_group(group: Group) -> Group:
    if not isinstance(group, ShapeGroup):
        return group
    return Group(**{name: value for name, value in group if name != "shape"})


def first_gpu_size(sizes: GpuSizes, job: Job) -> int:
    """The GPU units of the whole job, in its first shape if it has some."""
    first = as_first_wanted(job)
    return sizes(first) * first.machine_count


def widest(job: Job) -> int:
    """The most machines that it may span."""
    return max(machine_counts(job))


def machine_counts(job: Job) -> list[int]:
    """Per shape."""
    counts = [shape.machine_count or job.machine_count for shape in job.shapes or ()]
    return counts or [job.machine_count]


def possible_ids(job: Job) -> list[str]:
    """Those that a plan may give to the job or to its members."""
    count = widest(job)
    return [job.id, *(f"{job.id}-{number}" for number in range(count if count > 1 else 0))]


def owners_by_id(jobs: Iterable[Job]) -> dict[str, Job]:
    """The jobs with shapes, by each of their `possible_ids`."""
    return {id: job for job in jobs if job.shapes for id in possible_ids(job)}


def submitted_ids(jobs: Iterable[Job], ids: Iterable[str]) -> set[str]:
    """The ids that a plan gives, with each member's replaced by that of its job with shapes."""
    owners = owners_by_id(jobs)
    return {owners[id].id if id in owners else id for id in ids}


def ids_in_use(jobs: Iterable[Job]) -> set[str]:
    return {id for job in jobs for id in (possible_ids(job) if job.shapes else (job.id,))}


def replica_ids(service: str, taken: Set[str]) -> Iterator[str]:
    return (id for number in count() if (id := f"{service}-{number}") not in taken)


def group_key(record: Job | Group) -> tuple[str | None, int | None]:
    """Equal for a group and its members. The gangs of one job's shapes share an id."""
    if isinstance(record, Group):
        return record.id, record.shape if isinstance(record, ShapeGroup) else None
    return record.group, record.shape if isinstance(
        record, Variant
    ) and record.members > 1 else None


def submitted_id(job: Job) -> str:
    """Of the job or the service that it is a variant of; or its own."""
    return job.of.id if isinstance(job, Variant) else job.id


def shape_of(job: Job) -> int:
    return job.shape if isinstance(job, Variant) else 0


def part_of_job(job: Job) -> float:
    """How much of its job's waiting, lateness and preference falls to it."""
    return 1 / job.members if isinstance(job, Variant) else 1.0


def service_of(job: Job) -> str | None:
    return job.service if isinstance(job, RunningJob | Variant) else None


def throughput_of(job: Job) -> float:
    return (job.throughput if isinstance(job, RunningJob | Variant) else None) or 0.0


def has_variants(jobs: Sequence[Job]) -> bool:
    return Variant in map(type, jobs)


def as_given(jobs: list[Job]) -> list[Job]:
    """The batch with each job in place of its variants, and without replicas."""
    if not has_variants(jobs):
        return jobs
    owners = {submitted_id(job): job.of if isinstance(job, Variant) else job for job in jobs}
    return [owner for owner in owners.values() if isinstance(owner, Job)]
