"""Headroom: how many more jobs of a shape the cluster can take."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.engine.explanations.stock import UNLIMITED, Stock
from fragpack.formats.validation import validate
from fragpack.model import Demand, InputWarning, Instance, Job, Plan, WorkloadType
from fragpack.model.errors import near_match, require_type
from fragpack.model.fields import Record
from fragpack.model.jobs import DemandKey, as_names, demand_fields, demand_key
from fragpack.model.workload import workload_types_of
from fragpack.operating.chaining import apply
from fragpack.operating.naming import job_named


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
    """The machines that have room for one or more."""
    excluded: int
    """The machines that GPU type, selector, taints or cordons close to it."""


def headroom(
    instance: Instance, shape: Demand | None = None, plan: Plan | None = None
) -> list[Headroom]:
    """Count exactly how many more fit, after the plan or as the cluster stands.

    Args:
        shape: A job, whose group is disregarded, or a workload type. By default there is one
            answer for each workload type. A type tolerates the taints that all of the
            instance's jobs with its demand tolerate.
    """
    require_type("instance", instance, Instance)
    require_type("shape", shape, Demand, optional=True)
    demands: Sequence[Demand] = workload_types_of(instance) if shape is None else [shape]
    tolerations = _shared_tolerations(instance)
    probes = [_probe(demand, tolerations) for demand in demands]
    running = instance.running if plan is None else apply(instance, plan).running
    changes = {
        "jobs": probes,
        "running": [job.model_copy(update={"preemptible": False}) for job in running],
        "workload_types": [],
        "max_moves": 0,
    }
    problem = compile_instance(instance.model_copy(update=changes))
    stock = Stock(problem, problem.free, problem.slots)
    return [
        _headroom(instance, stock, int(number), probe, demand)
        for number, probe, demand in zip(problem.shape, probes, demands, strict=True)
    ]


def shape_of(instance: Instance, like: str | None, fields: Mapping[str, Any]) -> Job:
    """A job's shape with some fields changed, or those fields alone. GPUs are whole by default."""
    data: dict[str, Any] = {"id": "shape"}
    if like is not None:
        data = _probe(job_named(instance, like), {}).model_dump(exclude_defaults=True)
        if not data.get("gpu_count", 1):
            del data["gpu_count"]
    data |= fields
    if data.get("gpu_count", "gpu_type" in data) and "gpu_units" not in data:
        data |= {"gpu_units": _whole_gpu_units(instance)}
    shape = validate(Job, data, "the shape")
    known = {machine.gpu_type for machine in instance.machines if machine.gpu_type}
    for name in sorted(set(as_names(shape.gpu_type)) - known):
        message = f"no machine has GPU type {name!r}{near_match(name, known)}"
        warnings.warn(message, InputWarning, stacklevel=2)
    labels = {label for machine in instance.machines for label in machine.labels}
    for label in sorted(shape.selector.keys() - labels):
        message = f"no machine has the label {label!r}{near_match(label, labels)}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return shape


def _whole_gpu_units(instance: Instance) -> int | dict[str, int]:
    """The `gpu_units` of a job that wants whole GPUs: by GPU type, where those differ in size."""
    sizes: dict[str | None, int] = {}
    for machine in instance.machines:
        if size := max(machine.gpu_slots, default=0):
            sizes[machine.gpu_type] = max(size, sizes.get(machine.gpu_type, 0))
    if len(set(sizes.values())) < 2 or None in sizes:
        return max(sizes.values(), default=1)
    return {str(name): size for name, size in sizes.items()}


def _shared_tolerations(instance: Instance) -> dict[DemandKey, set[str]]:
    shared: dict[DemandKey, set[str]] = {}
    if any(machine.taints for machine in instance.machines):
        for job in (*instance.jobs, *instance.running):
            shared.setdefault(demand_key(job), set(job.tolerations)).intersection_update(
                job.tolerations
            )
    return shared


def _probe(demand: Demand, tolerations: dict[DemandKey, set[str]]) -> Job:
    """A job that has only what decides where the demand fits."""
    if isinstance(demand, Job):
        rules = {name: getattr(demand, name) for name in ("resources", "selector", "tolerations")}
        return Job(id=demand.id, **demand_fields(demand), **rules)
    tolerated = sorted(tolerations.get(demand_key(demand), ()))
    return Job(id="workload type", **demand_fields(demand), tolerations=tolerated)


def _headroom(instance: Instance, stock: Stock, shape: int, job: Job, demand: Demand) -> Headroom:
    problem = stock.problem
    machines = np.flatnonzero(problem.eligible(shape, np.arange(problem.machine_count)))
    copies = stock.copies(shape, machines)
    unlimited = bool((copies == UNLIMITED).any())
    by_type: Counter[str] = Counter()
    if not unlimited:
        for at, count in zip(
            machines[copies > 0].tolist(), copies[copies > 0].tolist(), strict=True
        ):
            by_type[instance.machines[at].gpu_type or ""] += count
    gpu_alone = stock.copies(shape, machines, gpu_only=True)
    return Headroom(
        shape=job,
        probability=demand.probability if isinstance(demand, WorkloadType) else None,
        count=None if unlimited else by_type.total(),
        by_gpu_type=dict(by_type.most_common()),
        by_gpu_alone=sum(gpu_alone.tolist()) if job.gpu_count else None,
        machines=int((copies > 0).sum()),
        excluded=problem.machine_count - len(machines),
    )
