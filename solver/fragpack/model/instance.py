"""An instance: a cluster, a batch, and what a plan is judged by."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_serializer,
    model_validator,
)

from fragpack.model.choice_faults import Fault, id_fault, replica_fault, shapes_fault
from fragpack.model.conversion import in_own_units, mark_units, marked_units, units_among, unmarked
from fragpack.model.errors import near_match
from fragpack.model.fields import (
    MAX_JOBS,
    MAX_MACHINES,
    MAX_SERVICES,
    MAX_WORKLOAD_TYPES,
    Amount,
    Cost,
    FieldError,
    Location,
    Name,
    Patience,
    Record,
    Time,
    with_unstated_as_none,
    without_none,
)
from fragpack.model.geometry import BUILT_IN_GEOMETRIES, Geometry
from fragpack.model.geometry_faults import ProfileNames, machine_faults
from fragpack.model.jobs import Group, Job, RunningJob, Service, WorkloadType
from fragpack.model.machine import FREE_GPU, Machine
from fragpack.model.multi_machine import gang_of, segment_fault, stands_for_gang
from fragpack.model.new_machines import NewMachines
from fragpack.model.phrases import Phrases
from fragpack.model.quota_faults import reserve_fault, tree_faults
from fragpack.model.quotas import Quota
from fragpack.model.room import Room, spot_fault
from fragpack.model.units import UNKNOWN, Units
from fragpack.model.variants import (
    ShapeGroup,
    as_given,
    has_variants,
    ids_in_use,
    machine_counts,
)

_Counted = TypeVar("_Counted", bound=Machine | Job)
_LIMITS = {"machines": MAX_MACHINES, "jobs": MAX_JOBS, "running": MAX_JOBS}
WITH_AMOUNTS = ("machines", "jobs", "running", "services", "workload_types", "quotas")
# Probabilities written to three decimals can sum to this much over 1.
_ROUNDING = 0.005


class Weights(Record):
    """One weight for each objective component. One that is left out gets a default."""

    fragmentation: Cost | None = None
    unserved: Cost | None = None
    activation: Cost | None = None
    waiting: Cost | None = None
    lateness: Cost | None = None
    migration: Cost | None = None
    scatter: Cost | None = None
    price: Cost | None = None
    preference: Cost | None = None


class Instance(Record):
    """A cluster and a batch of jobs to place on it."""

    format: Literal[1] = 1
    units: Units = UNKNOWN
    geometries: dict[Name, Geometry] = Field(default_factory=dict)
    machines: list[Machine]
    jobs: list[Job]
    running: list[RunningJob] = Field(default_factory=list)
    services: list[Service] = Field(default_factory=list, max_length=MAX_SERVICES)
    workload_types: list[WorkloadType] | None = Field(default=None, max_length=MAX_WORKLOAD_TYPES)
    incompatible_types: Literal["skip", "stranded"] = "skip"
    groups: list[Group] = Field(default_factory=list)
    quotas: list[Quota] = Field(default_factory=list)
    weights: Weights = Field(default_factory=Weights)
    now: Annotated[Time, WithJsonSchema({"type": ["number", "null"]})] = 0
    next_batch: Time | None = None
    max_moves: Amount | None = None
    patience: Patience | None = None
    new_machines: NewMachines | None = None

    @property
    def largest_slot(self) -> int:
        """The units of the cluster's largest GPU; 0 without any."""
        return max(chain.from_iterable([machine.gpu_slots for machine in self.machines]), default=0)

    @property
    def states_now(self) -> bool:
        """Where `now` is not stated, every job is taken to have arrived."""
        return "now" in self.model_fields_set

    @property
    def has_choices(self) -> bool:
        """Whether it has services, or jobs with shapes."""
        return bool(self.services) or any(map(attrgetter("shapes"), self.jobs))

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Unlike `model_copy`, this validates the result.

        What comes from an instance with other units is converted. New `units` convert nothing of
        this one: they say what its numbers mean.
        """
        data = dict(self) | changes
        for key in WITH_AMOUNTS if "units" in changes else ():
            if _is_list(data[key]):
                own = set(map(id, getattr(self, key) or ()))
                data[key] = [
                    unmarked(each) if id(each) in own or marked_units(each) == self.units else each
                    for each in data[key]
                ]
        return self.model_validate(data)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        # Counts, so that a notebook or a debugger does not print a whole cluster.
        for name in ("machines", "jobs", "running"):
            yield name, len(getattr(self, name))

    # As data, a `now` that is not stated is None, so that it does not come back as a stated 0.

    @model_validator(mode="before")
    @classmethod
    def _read_none_as_unstated(cls, data: Any) -> Any:
        return without_none(data, "now")

    @model_serializer(mode="wrap")
    def _dump_unstated_as_none(  # type: ignore[no-untyped-def]  # A type would replace the schema.
        self, dump: SerializerFunctionWrapHandler, info: SerializationInfo
    ):
        return with_unstated_as_none(self, "now", dump(self), info)

    def __iter__(self) -> Generator[tuple[str, Any], None, None]:
        for name, value in super().__iter__():
            yield name, None if name == "now" and not self.states_now else value

    @model_validator(mode="before")
    @classmethod
    def _keep_the_units_of_its_parts(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "units" in data:
            return data
        units = units_among(data.get("machines"), data.get("jobs"))
        return data if units is UNKNOWN else data | {"units": units}

    @field_validator(*WITH_AMOUNTS, mode="before")
    @classmethod
    def _bring_to_its_units(cls, records: Any, info: ValidationInfo) -> Any:
        if (units := info.data.get("units")) is None or not _is_list(records):
            return records
        # The caller's own records stay unmarked, and so can serve an instance with other units.
        is_marking = units != UNKNOWN

        def joined(record: Any) -> Any:
            if marked_units(record) is not None:
                return in_own_units(record, units, info.data.get("machines", ()))
            return record.model_copy() if is_marking and isinstance(record, Record) else record

        return [record if type(record) is dict else joined(record) for record in records]

    @field_validator("machines", "jobs", "running", mode="before")
    @classmethod
    def _refuse_long_lists_early(cls, records: Any, info: ValidationInfo) -> Any:
        if isinstance(records, list):
            _require_within_limit(len(records), info)
        return records

    @field_validator("machines", "jobs", "running")
    @classmethod
    def _expand_counts(cls, records: list[_Counted], info: ValidationInfo) -> list[_Counted]:
        _require_within_limit(sum(record.count for record in records), info)
        if all(record.count == 1 for record in records):
            return records
        return [copy for record in records for copy in _copies(record)]

    @field_validator("workload_types")
    @classmethod
    def _sum_to_at_most_one(cls, types: list[WorkloadType] | None) -> list[WorkloadType] | None:
        total = math.fsum(kind.probability for kind in types or ())
        if total > 1 + _ROUNDING:
            raise ValueError(f"probabilities sum to {total:.6g}, which is more than 1")
        return types

    @model_validator(mode="after")
    def _hold_together(self) -> Self:
        if self.next_batch is not None and self.next_batch < self.now:
            cause = f"{self.next_batch:.15g} is before now ({self.now:.15g})"
            raise FieldError(("next_batch",), cause)
        sizes = (sum(machine_counts(j)) if j.shapes else j.machine_count for j in self.jobs)
        if (total := sum(sizes) + len(self.running)) > MAX_JOBS:
            cause = f"{total:,} with the running ones; the limit is {MAX_JOBS:,}"
            if any(job.shapes for job in self.jobs):
                cause += ", in which a job counts once for each machine of each shape"
            raise FieldError(("jobs",), cause)
        _require_unique(machines=self.machines)
        _require_unique(jobs=self.jobs, running=self.running)
        _require_unique(groups=self.groups)
        _require_unique(quotas=self.quotas)
        self._require_known_names()
        self._settle_geometries()
        self._require_known_profiles()
        self._expand_multi_machine_jobs()
        self._require_sound_choices()
        self._charge_replicas_to_their_services()
        self._require_sound_quotas()
        self._require_sound_groups()
        self._forget_harmless_free_spellings()
        self._require_running_jobs_fit()
        for key in WITH_AMOUNTS:
            mark_units(getattr(self, key) or (), self.units)
        return self

    def _require_known_names(self) -> None:
        groups, quotas = {group.id for group in self.groups}, {quota.id for quota in self.quotas}
        for key, jobs in (("jobs", self.jobs), ("running", self.running)):
            for index, job in enumerate(jobs):
                if job.group is not None and job.group not in groups:
                    hint = near_match(job.group, groups)
                    cause = f"job {job.id!r} has unknown group {job.group!r}{hint}"
                    raise FieldError(_locate(key, jobs, index, "group"), cause)
                if not quotas.issuperset(job.quotas):
                    name = next(name for name in job.quotas if name not in quotas)
                    cause = f"job {job.id!r} has unknown quota {name!r}{near_match(name, quotas)}"
                    raise FieldError(_locate(key, jobs, index, "quotas"), cause)

    def _settle_geometries(self) -> None:
        """A machine that comes from another instance brings its geometry along."""
        if not any(machine.geometry or machine.offers is not None for machine in self.machines):
            return
        brought = {
            name: geometry
            for machine in self.machines
            if (name := machine.geometry) and (geometry := machine.cut_by)
            if geometry is not BUILT_IN_GEOMETRIES.get(name)
        }
        geometries = brought | self.geometries
        machines = [
            each.with_geometry(geometries[each.geometry]) if each.geometry in geometries else each
            for each in self.machines
        ]
        self.__dict__.update(geometries=geometries, machines=machines)
        for (index, *field), cause in machine_faults(machines, geometries):
            raise FieldError(_locate("machines", machines, int(index), *field), cause)

    def _require_known_profiles(self) -> None:
        names = ProfileNames(self.machines, self.geometries)
        for key in ("jobs", "running", "services", "workload_types"):
            demands = getattr(self, key) or ()
            if any(each.profile or each.__dict__.get("shapes") for each in demands):
                for (index, *field), cause in names.faults(demands):
                    raise FieldError(_locate(key, demands, int(index), *field), cause)

    def _require_sound_quotas(self) -> None:
        for place, cause in tree_faults(self.quotas, Phrases(self.units)):
            raise FieldError(("quotas", *place), cause)
        if fault := reserve_fault(self.quotas, chain(self.jobs, self.running, self.services)):
            raise FieldError(("quotas",), fault)

    def _expand_multi_machine_jobs(self) -> None:
        if not any(map(stands_for_gang, self.jobs)):
            return
        taken = {job.id for job in self.running}
        taken.update(job.id for job in self.jobs if job.machine_count == 1)
        jobs, groups = [], {group.id: group for group in self.groups}
        for index, job in enumerate(self.jobs):
            if not stands_for_gang(job):
                jobs.append(job)
                continue
            group, members = gang_of(job)
            clash = next((m.id for m in members if m.id in taken and m.id != job.id), None)
            fault: str | None
            if job.group is not None:
                fault = f"is a gang of its own, and cannot also be in group {job.group!r}"
            elif job.id in groups:
                fault = "stands for a group of that id, and there is one already"
            elif clash:
                fault = f"stands for a member {clash!r}, and another job has that id"
            else:
                fault = segment_fault(group, len(members))
            if fault:
                cause = f"job {job.id!r} with machine_count {job.machine_count} {fault}"
                raise FieldError(_locate("jobs", self.jobs, index), cause)
            groups[job.id] = group
            jobs += members
        self.__dict__.update(jobs=jobs, groups=list(groups.values()))
        self.model_fields_set.add("groups")

    def _require_sound_choices(self) -> None:
        def require(fault: Fault | None, key: str, index: int) -> None:
            if fault:
                records, noun = getattr(self, key), "service" if key == "services" else "job"
                cause = f"{noun} {records[index].id!r} {fault[1]}"
                raise FieldError(_locate(key, records, index, *fault[0]), cause)

        services = {service.id for service in self.services}
        for index, running in enumerate(self.running):
            if running.service or running.throughput or running.shapes:
                require(replica_fault(running, services), "running", index)
        if not self.has_choices:
            return
        _require_unique(services=self.services)
        ids, groups = {j.id for j in (*self.jobs, *self.running)}, {g.id for g in self.groups}
        for index, job in enumerate(self.jobs):
            if job.shapes:
                require(shapes_fault(job) or id_fault(job, ids, groups), "jobs", index)
        taken, quotas = ids | ids_in_use(self.jobs), {quota.id for quota in self.quotas}
        for index, service in enumerate(self.services):
            require(shapes_fault(service), "services", index)
            if service.id in taken:
                require((("id",), "has the id of a job"), "services", index)
            for name in set(service.quotas) - quotas:
                cause = f"has unknown quota {name!r}{near_match(name, quotas)}"
                require((("quotas",), cause), "services", index)

    def _charge_replicas_to_their_services(self) -> None:
        quotas = {service.id: service.quotas for service in self.services if service.quotas}

        def charged(job: RunningJob) -> RunningJob:
            more = [name for name in quotas.get(job.service or "", ()) if name not in job.quotas]
            return job.model_copy(update={"quotas": [*job.quotas, *more]}) if more else job

        if quotas:
            self.__dict__["running"] = list(map(charged, self.running))

    def _require_sound_groups(self) -> None:
        members: dict[str | None, list[Job]] = defaultdict(list)
        for job in (*self.running, *self.jobs) if self.groups else ():
            members[job.group].append(job)
        for index, group in enumerate(self.groups):
            if not (jobs := members[group.id]):
                continue
            if other := next((job for job in jobs if job.rank != jobs[0].rank), None):
                ranks = " and ".join(f"{j.id!r} has rank {j.rank}" for j in (jobs[0], other))
                cause = f"the members of group {group.id!r} must share one rank, but {ranks}"
                raise FieldError(("groups", index), cause)
            if isinstance(jobs[0], RunningJob):
                continue  # Members of a gang that runs may have finished.
            if group.min_placed > len(jobs):
                cause = (
                    f"{group.min_placed} is more than the {len(jobs)} jobs of group {group.id!r}"
                )
                raise FieldError(("groups", index, "min_placed"), cause)
            if fault := segment_fault(group, len(jobs)):
                raise FieldError(("groups", index, "segment"), f"group {group.id!r} {fault}")

    def _forget_harmless_free_spellings(self) -> None:
        """Jobs that start later are not yet out of what a machine gave as free."""
        if any(machine.free_spellings for machine in self.machines) and not counted_twice(self):
            self.__dict__["machines"] = list(map(_as_capacities, self.machines))

    def _require_running_jobs_fit(self) -> None:
        rooms = {machine.id: Room.of(machine) for machine in self.machines} if self.running else {}
        phrases = Phrases(self.units)
        for index, job in enumerate(self.running):
            if fault := _running_fault(job, rooms, phrases):
                raise FieldError(_locate("running", self.running, index), f"job {job.id!r} {fault}")
            if job.started is not None and job.started > self.now:
                times = f"started at {job.started:.15g}, which is after now ({self.now:.15g})"
                cause = f"job {job.id!r} {times}; correct it, or set now"
                raise FieldError(_locate("running", self.running, index, "started"), cause)
            rooms[job.machine].take(job, job.slots, job.starts)


def without_variants(instance: Instance) -> Instance:
    """The instance as it was given, from one in which variants stand for its choices."""
    if not has_variants(instance.jobs):
        return instance
    groups = [group for group in instance.groups if not isinstance(group, ShapeGroup)]
    return instance.model_copy(update={"jobs": as_given(instance.jobs), "groups": groups})


def counted_twice(instance: Instance) -> str | None:
    """Running jobs are taken out of a machine. Say so if one may mean that they are out already."""
    spelt = {m.id: m.free_spellings for m in instance.machines if m.free_spellings}
    for job in instance.running if spelt else ():
        taken = {"cpu_free": job.cpu_units, "memory_free": job.memory_units, FREE_GPU: job.slots}
        if keys := sorted(key for key in spelt.get(job.machine, ()) if taken[key]):
            return (
                f"running: job {job.id!r} would be taken out of what machine {job.machine!r} gives "
                f"as free ({', '.join(keys)}) once more. Give the machine's whole cpu_units, "
                "memory_units and gpu_slots, or leave its jobs out of running"
            )
    return None


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Record)


def _as_capacities(machine: Machine) -> Machine:
    copy = machine.model_copy()
    copy.model_fields_set.difference_update(machine.free_spellings)
    return copy


def _running_fault(job: RunningJob, rooms: dict[str, Room], phrases: Phrases) -> str | None:
    if stands_for_gang(job):
        return "runs on one machine; list each member of a gang, and put its rules in a group"
    if (room := rooms.get(job.machine)) is None:
        return f"is on unknown machine {job.machine!r}{near_match(job.machine, rooms)}"
    if job.gpu_memory and not room.card.memory:
        return f"takes gpu_memory, but machine {job.machine!r} does not state its own"
    if room.card.geometry and job.gpu_count and not job.profile:
        return f"needs a profile, since the cards of machine {job.machine!r} are cut"
    if job.gpu_count and not (job.profile or job.units_on_card(room.card)):
        return f"has no gpu_units for its machine's type, {room.card.gpu_type!r}"
    if fault := spot_fault(job, room.machine, job.slots, job.starts):
        return f"on machine {job.machine!r} {fault}"
    if fault := room.shortfall(job, job.slots, job.starts, phrases):
        return f"overfills machine {job.machine!r}: it {fault}"
    return None


def _locate(key: str, records: Sequence[Record], index: int, *field: str | int) -> Location:
    """The path of a record; only its list, where copies have shifted it from its place."""
    shifted = any("count" in record.model_fields_set for record in records[: index + 1])
    return (key,) if shifted else (key, index, *field)


def _require_within_limit(count: int, info: ValidationInfo) -> None:
    if count > (limit := _LIMITS[str(info.field_name)]):
        raise ValueError(f"{count:,} in all, copies included; the limit is {limit:,}")


def _copies(record: _Counted) -> Iterable[Any]:
    if record.count == 1:
        return (record,)
    return (
        record.model_copy(update={"id": f"{record.id}-{number}", "count": 1})
        for number in range(record.count)
    )


def _require_unique(**lists: Sequence[Machine | Job | Service | Group | Quota]) -> None:
    seen: set[str] = set()
    for key, records in lists.items():
        for index, record in enumerate(records):
            if record.id in seen:
                raise FieldError(_locate(key, records, index, "id"), f"duplicate id {record.id!r}")
            seen.add(record.id)
