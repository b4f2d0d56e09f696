"""Instances and plans, as pydantic models."""

from fragpack.model.errors import InputError, InputWarning
from fragpack.model.instance import Instance, Weights
from fragpack.model.jobs import Demand, Group, Job, Quota, RunningJob, Segment, WorkloadType
from fragpack.model.machine import Machine
from fragpack.model.plan import (
    COMPONENTS,
    Eviction,
    Objective,
    Placement,
    Plan,
    Progress,
    Reservation,
    Stage,
    Unplaced,
)
from fragpack.model.units import Units

__all__ = [
    "COMPONENTS",
    "Demand",
    "Eviction",
    "Group",
    "InputError",
    "InputWarning",
    "Instance",
    "Job",
    "Machine",
    "Objective",
    "Placement",
    "Plan",
    "Progress",
    "Quota",
    "Reservation",
    "RunningJob",
    "Segment",
    "Stage",
    "Units",
    "Unplaced",
    "Weights",
    "WorkloadType",
]
