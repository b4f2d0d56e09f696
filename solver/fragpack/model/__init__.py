"""Instances and plans, as pydantic models."""

from fragpack.model.errors import InputError, InputWarning
from fragpack.model.instance import Instance, Weights
from fragpack.model.jobs import Demand, Group, Job, RunningJob, WorkloadType
from fragpack.model.machine import Machine
from fragpack.model.plan import COMPONENTS, Objective, Placement, Plan, Progress, Unplaced

__all__ = [
    "COMPONENTS",
    "Demand",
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
    "RunningJob",
    "Unplaced",
    "Weights",
    "WorkloadType",
]
