"""Headroom: how many more jobs of a shape the cluster can take."""

import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from pydantic import Field

from fragpack.checker import Cluster
from fragpack.engine.explanations.copies import Copies, count_copies
from fragpack.engine.explanations.slices import SliceSurvey, cut_mismatch, survey_slices
from fragpack.formats.arrivals import read_arrivals
from fragpack.formats.validation import validate
from fragpack.model import (
    Demand,
    InputError,
    InputWarning,
    Instance,
    Job,
    Plan,
    Service,
    Shape,
    WorkloadType,
)
from fragpack.model.choice_faults import shapes_fault
from fragpack.model.conversion import CARD_MEMORY, Ruler, converted, marked_units
from fragpack.model.errors import near_match, require_type
from fragpack.model.fields import Record, path_text
from fragpack.model.geometry_faults import ProfileNames
from fragpack.model.jobs import DemandKey, as_names, demand_fields, demand_key, only_on
from fragpack.model.joining import converting_for
from fragpack.model.machine import label_values
from fragpack.model.multi_machine import GANG_KEYS, gang_of, stands_for_gang
from fragpack.model.room import Room, excluding_rule
from fragpack.model.variants import Variant, in_each_shape
from fragpack.model.workload import typical_jobs, workload_types_of
from fragpack.operating.chaining import apply
from fragpack.operating.gpus import GpuScale
from fragpack.operating.naming import job_named, members_named

_Demand = TypeVar("_Demand", bound=Demand)
_SHAPE = "the shape"
_RULES = ("resources", "selector", "tolerations", "quotas", *GANG_KEYS)
_FIELDS = {
    "cpus": ["cpu_units"],
    "memory": ["memory_units"],
    "gpus": ["gpu_units", "gpu_count"],
    "gpu_memory": ["gpu_memory"],
    "min_gpu_memory": ["min_gpu_memory"],
}


class Headroom(Record):
    """How many more jobs of one shape fit at once, if no other job comes and none moves."""

    shape: Job
    probability: float | None
    """Of a workload type."""
    count: int | None
    """None if there is no limit, as for a shape that asks for nothing."""
    by_gpu_type: dict[str, int]
    """`count` by the machines' GPU type, with "" for machines without one."""
    by_gpu_alone: int | None
    """The count if GPU were all that it asked for; None for a shape without GPU."""
    machines: int
    """The machines that have room for one or more, or for a member of one."""
    excluded: int
    """The machines that GPU type, cuts, selector, taints or cordons close to it."""
    without_quotas: int | None = None
    """The count if it named no quota; None for a shape that names none, or with no limit."""
    reserved_for: list[str] = Field(default_factory=list)
    """The old jobs for which the plan keeps room. The counts include that room."""
    shape_number: int | None = None
    """Which of a job's or a service's shapes this is."""
    excluded_by_cuts: int = 0
    """Those of `excluded` that do not offer its profile; or, if it has none, that are cut."""
    slices: SliceSurvey | None = None
    """For a shape with a profile, the cards of the machines that are open to it."""


def headroom(
    instance: Instance, shape: Demand | Mapping[str, Any] | None = None, plan: Plan | None = None
) -> list[Headroom]:
    """Count exactly how many more fit, after the plan or as the cluster stands.

    Args:
        shape: A job, a workload type, or a record such as `{"gpus": 8, "memory": "512Gi"}`. A job
            may span machines and name quotas; its `group` is disregarded. A job with shapes, or a
            service, gets an answer for each shape, and by default each workload type gets one.
            A type tolerates the taints that all of the instance's jobs with its demand tolerate.
    """
    require_type("instance", instance, Instance)
    require_type("shape", shape, Demand, Mapping, optional=True)
    demands: Sequence[Demand] = workload_types_of(instance)
    if isinstance(shape, Mapping):
        demands = [_one_submission(instance, shape)]
    elif shape is not None:
        with converting_for(instance) if marked_units(shape) else nullcontext():
            demands = [_in_its_units(shape, instance)]
    demands = [each for demand in demands for each in _each_shape(instance, demand)]
    tolerations = _shared_tolerations(instance)
    probes = [_probe(demand, tolerations) for demand in demands]
    probed = _with_batch_of(instance if plan is None else apply(instance, plan), probes)
    counts = count_copies(probed, [probe.machine_count for probe in probes])
    reserved = list(dict.fromkeys(row.job for row in plan.reservations)) if plan else []
    answers = [_headroom(*each, reserved) for each in zip(probes, demands, counts, strict=True)]
    if not any(each.geometry for each in instance.machines) and not any(j.profile for j in probes):
        return answers
    rooms = list(Cluster(probed.model_copy(update={"jobs": []})).rooms.values())
    return [_with_slices(answer, rooms) for answer in answers]


def _with_slices(answer: Headroom, rooms: Sequence[Room]) -> Headroom:
    job = answer.shape
    rules = [excluding_rule(job, room.machine) for room in rooms]
    open_rooms = (room for room, rule in zip(rooms, rules, strict=True) if rule is None)
    changes = {
        "excluded_by_cuts": rules.count("profile") + rules.count("geometry"),
        "slices": survey_slices(open_rooms, job.profile) if job.profile else None,
    }
    return answer.model_copy(update=changes)


def _each_shape(instance: Instance, demand: Demand) -> Sequence[Demand]:
    if isinstance(demand, Service):
        demand = _replica_of(instance, demand)
    if not (isinstance(demand, Job) and demand.shapes):
        return [demand]
    if fault := shapes_fault(demand.model_copy(update={"group": None})):
        raise InputError(f"{_SHAPE}: {path_text(fault[0])}: {fault[1]}")
    return in_each_shape(demand)


def _replica_of(instance: Instance, service: Service) -> Job:
    """A job with the service's shapes."""
    stated = {
        name: getattr(service, name) for name in service.model_fields_set & Job.model_fields.keys()
    }
    shapes = [shape.model_copy(update={"throughput": None}) for shape in service.shapes]
    job = Job(**stated | {"shapes": shapes})
    if (label := service.survive) is None:
        return job
    values = label_values(instance.machines, label)
    selectors = [only_on(each, label, values).selector for each in in_each_shape(job)]
    shapes = [
        s.model_copy(update={"selector": own}) for s, own in zip(shapes, selectors, strict=True)
    ]
    return job.model_copy(update={"shapes": shapes})


def _one_submission(
    instance: Instance, record: Mapping[str, Any], columns: Mapping[str, str] | None = None
) -> Job:
    try:
        new = read_arrivals([{"id": "shape"} | dict(record)], instance, _SHAPE, columns=columns)
    except InputError as error:
        raise _without_talk_of_tables(error) from None
    batch = instance.model_copy(update={"jobs": new.jobs, "running": [], "groups": new.groups})
    first = new.jobs[0]
    job = _submitted_as(batch, first.group) if first.group and len(new.jobs) > 1 else first
    return _in_its_units(job, instance)


def _without_talk_of_tables(error: InputError) -> InputError:
    """A shape is read as a table's row is, but has no header to give another meaning."""
    text = str(error).replace(": record 0, column", ":").replace(": record 0", "")
    plain = "; ".join(clause for clause in text.split("; ") if "--column" not in clause)
    return error if plain == str(error) else InputError(plain)


def _in_its_units(demand: _Demand, instance: Instance) -> _Demand:
    """No card joins the instance here, so card memory may be rounded up to a coarse unit."""
    ruler = Ruler(instance.units, _SHAPE, rounds_cards=True)
    return converted(demand, marked_units(demand) or instance.units, ruler)


def _with_batch_of(instance: Instance, probes: Sequence[Job]) -> Instance:
    """The cluster as it stands, with a batch of one member of each probe."""
    jobs, groups = [], list(instance.groups)
    quotas = {quota.id for quota in instance.quotas}
    profiles = ProfileNames(instance.machines, instance.geometries)
    for probe in probes:
        # One that states no duration is kept off only the machines that are closed now.
        probe = probe.model_copy(update={"duration": probe.duration or math.ulp(instance.now)})
        if fault := profiles.fault(probe.profile):
            raise InputError(f"{_SHAPE} {fault}")
        if name := next((name for name in probe.quotas if name not in quotas), None):
            raise InputError(f"the shape has unknown quota {name!r}{near_match(name, quotas)}")
        if probe.segment and probe.machine_count % probe.segment.size:
            cause = (
                f"{probe.segment.size}, which does not divide its {probe.machine_count} machines"
            )
            raise InputError(f"the shape has a segment of {cause}")
        if stands_for_gang(probe):
            unused = max((group.id for group in groups), key=len, default="") + "+"
            group, members = gang_of(probe.model_copy(update={"id": unused, "machine_count": 1}))
            groups.append(group)
            jobs += members
        else:
            jobs.append(probe)
    changes = {"jobs": jobs, "groups": groups, "workload_types": [], "max_moves": 0}
    return instance.model_copy(update=changes)


def shape_of(
    instance: Instance,
    like: str | None,
    fields: Mapping[str, Any],
    amounts: Mapping[str, str] | None = None,
) -> Job:
    """A job's shape with some fields changed, or those fields alone. GPUs are whole by default.

    `amounts` are further changes, as the cells of a table.
    """
    liked = None if like is None else _submitted_as(instance, like)
    if liked is None or not liked.shapes:
        return _changed(instance, liked, fields, amounts)
    changed = [_changed(instance, each, fields, amounts) for each in in_each_shape(liked)]
    own = Shape.model_fields.keys() & Job.model_fields.keys()
    shapes = [Shape(**{name: getattr(job, name) for name in own}) for job in changed]
    widest = max(changed, key=lambda job: job.machine_count)
    shared = {name: getattr(widest, name) for name in set(_RULES) - own}
    return Job(id=liked.id, shapes=shapes, **shared)


def _changed(
    instance: Instance,
    liked: Job | None,
    fields: Mapping[str, Any],
    amounts: Mapping[str, str] | None,
) -> Job:
    data: dict[str, Any] = {"id": "shape"}
    if liked is not None:
        data = _probe(liked, {}).model_dump(exclude_defaults=True)
        if not data.get("gpu_count", 1):
            del data["gpu_count"]
    _drop_replaced_share(data, {*fields, *(amounts or ())})
    if amounts:
        cells: dict[str, Any] = dict(amounts)
        cells.setdefault("gpus", int(not cells.keys().isdisjoint(CARD_MEMORY)))
        # With this meaning, a count of GPUs is never spread over machines.
        read = _one_submission(instance, cells, {"gpus": "gpus_per_node"})
        data |= {name: getattr(read, name) for key in amounts for name in _FIELDS[key]}
    data |= fields
    wants_gpus = data.get("gpu_count", data.keys() & {"gpu_type", "min_gpu_memory"})
    if wants_gpus and data.keys().isdisjoint({"gpu_units", "gpu_memory", "profile"}):
        data |= {"gpu_units": _whole_gpu_units(instance)}
    shape = validate(Job, data, _SHAPE)
    if fault := ProfileNames(instance.machines, instance.geometries).fault(shape.profile):
        raise InputError(f"{_SHAPE} {fault}")
    if mismatch := cut_mismatch(shape, instance.machines):
        warnings.warn(f"{_SHAPE} {mismatch}", InputWarning, stacklevel=2)
    known = {machine.gpu_type for machine in instance.machines if machine.gpu_type}
    for name in sorted(set(as_names(shape.gpu_type)) - known):
        message = f"no machine has GPU type {name!r}{near_match(name, known)}"
        warnings.warn(message, InputWarning, stacklevel=2)
    labels = {label for machine in instance.machines for label in machine.labels}
    asked = {*shape.selector, shape.same_label, shape.segment and shape.segment.label}
    for label in sorted(name for name in asked - labels if name):
        message = f"no machine has the label {label!r}{near_match(label, labels)}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return shape


def _drop_replaced_share(data: dict[str, Any], given: set[str]) -> None:
    """A profile takes the place of a share of a card, and the other way round."""
    shares = sorted(given & {"gpus", "gpu_units", "gpu_memory"})
    if "profile" in given and shares:
        cause = f"a profile says how much of a card it takes, so give no {shares[0]}"
        raise InputError(f"{_SHAPE}: {cause}; gpu_count says how many cards")
    if shares:
        data.pop("profile", None)
    elif "profile" in given:
        data.pop("gpu_units", None)
        data.pop("gpu_memory", None)


def _submitted_as(instance: Instance, name: str) -> Job:
    """The job with that id, or the job over several machines that a group stands for."""
    if service := next((each for each in instance.services if each.id == name), None):
        return _replica_of(instance, service)
    if not (members := members_named(instance, name)):
        return job_named(instance, name)
    group = next(group for group in instance.groups if group.id == name)
    shapes = {_probe(job, {}).model_dump_json(exclude={"id"}) for job in members}
    if len(shapes) > 1 or group.max_per_machine != 1 or not group.same_gpu_type:
        cause = f"is not one job over several machines; name a member, such as {members[0].id!r}"
        raise InputError(f"group {name!r} {cause}")
    rules = {"same_label": group.same_label, "segment": group.segment}
    count = max(group.min_placed, len(members))
    return members[0].model_copy(update={"id": name, "machine_count": count} | rules)


def _whole_gpu_units(instance: Instance) -> int | dict[str, int]:
    """The `gpu_units` of a job that wants whole GPUs: by GPU type, where those differ in size."""
    if size := instance.units.size("gpu"):
        return int(1 / size)
    sizes = GpuScale(instance).units
    if len(set(sizes.values())) < 2 or None in sizes:
        return max(sizes.values(), default=1)
    return {str(name): size for name, size in sizes.items()}


def _shared_tolerations(instance: Instance) -> dict[DemandKey, set[str]]:
    shared: dict[DemandKey, set[str]] = {}
    if any(machine.taints for machine in instance.machines):
        for job in (*typical_jobs(instance), *instance.running):
            shared.setdefault(demand_key(job), set(job.tolerations)).intersection_update(
                job.tolerations
            )
    return shared


def _probe(demand: Demand, tolerations: dict[DemandKey, set[str]]) -> Job:
    """A job that has only what decides where the demand fits."""
    if isinstance(demand, Job):
        rules = {name: getattr(demand, name) for name in _RULES}
        return Job(id=demand.id, **demand_fields(demand), **rules)
    tolerated = sorted(tolerations.get(demand_key(demand), ()))
    return Job(id="workload type", **demand_fields(demand), tolerations=tolerated)


def _headroom(job: Job, demand: Demand, copies: Copies, reserved: list[str]) -> Headroom:
    by_type: Counter[str] = Counter()
    for gpu_type, count in copies.by_gpu_type.items():
        by_type[gpu_type or ""] += count
    return Headroom(
        shape=job,
        probability=demand.probability if isinstance(demand, WorkloadType) else None,
        count=copies.in_all,
        by_gpu_type=dict(by_type.most_common()),
        by_gpu_alone=copies.by_gpu_alone if job.gpu_count else None,
        machines=copies.machines,
        excluded=copies.excluded,
        without_quotas=copies.without_quotas if job.quotas else None,
        reserved_for=reserved,
        shape_number=demand.shape if isinstance(demand, Variant) else None,
    )
