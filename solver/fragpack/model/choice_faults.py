"""What can be wrong with a job's shapes, a service or a running replica."""

from collections.abc import Set

from pydantic import ValidationError

from fragpack.model.errors import near_match
from fragpack.model.fields import Location
from fragpack.model.jobs import Job, RunningJob, Service
from fragpack.model.multi_machine import group_of, segment_fault
from fragpack.model.variants import in_shape, possible_ids, widest

Fault = tuple[Location, str]
"""The field within the record, and the cause."""


def shapes_fault(owner: Job | Service) -> Fault | None:
    is_service = isinstance(owner, Service)
    for at, shape in enumerate(owner.shapes or ()):
        try:
            whole = in_shape(owner, at)
        except ValidationError as error:
            return (
                "shapes",
                at,
            ), f"in this shape: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
        cause = None
        if is_service and shape.throughput is None:
            cause = "needs a throughput: what one replica of this shape serves"
        elif not is_service and shape.throughput is not None:
            cause = "has a throughput, which only the shapes of a service have"
        elif is_service and whole.machine_count > 1:
            cause = "spans machines, but a replica runs on one"
        elif whole.machine_count > 1 and whole.group is not None:
            cause = f"is a gang of its own, and cannot also be in group {whole.group!r}"
        elif whole.segment:
            cause = segment_fault(group_of(whole), whole.machine_count)
        if cause:
            return ("shapes", at), cause
    return None


def id_fault(job: Job, jobs: Set[str], groups: Set[str]) -> Fault | None:
    """For a job with shapes, among the ids of all jobs and groups."""
    if widest(job) > 1 and job.id in groups:
        return ("id",), "may stand for a group of that id, and there is one already"
    if clash := next((id for id in possible_ids(job)[1:] if id in jobs), None):
        return ("id",), f"may stand for a member {clash!r}, and another job has that id"
    return None


def replica_fault(job: RunningJob, services: Set[str]) -> Fault | None:
    if job.shapes:
        return ("shapes",), "runs in one shape; state that as its demand"
    if job.service is None:
        return (("throughput",), "has a throughput, but no service") if job.throughput else None
    if job.service not in services:
        return (
            "service",
        ), f"has unknown service {job.service!r}{near_match(job.service, services)}"
    return None if job.throughput else (("throughput",), "needs a throughput: what it serves")
