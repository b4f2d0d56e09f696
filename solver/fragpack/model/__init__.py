"""Instances and plans, as pydantic models."""

from fragpack.model.errors import InputError, InputWarning
from fragpack.model.geometry import Geometry, Profile
from fragpack.model.instance import Instance, Weights
from fragpack.model.jobs import (
    Demand,
    Group,
    Job,
    RunningJob,
    Segment,
    Service,
    Shape,
    TopologySpread,
    WorkloadType,
)
from fragpack.model.machine import Closure, Machine
from fragpack.model.plan import (
    COMPONENTS,
    Eviction,
    Fallback,
    Objective,
    Placement,
    Plan,
    Progress,
    Reservation,
    Shortfall,
    Stage,
    Unplaced,
)
from fragpack.model.quotas import Quota
from fragpack.model.units import Units

__all__ = [
    "COMPONENTS",
    "Closure",
    "Demand",
    "Eviction",
    "Fallback",
    "Geometry",
    "Group",
    "InputError",
    "InputWarning",
    "Instance",
    "Job",
    "Machine",
    "Objective",
    "Placement",
    "Plan",
    "Profile",
    "Progress",
    "Quota",
    "Reservation",
    "RunningJob",
    "Segment",
    "Service",
    "Shape",
    "Shortfall",
    "Stage",
    "TopologySpread",
    "Units",
    "Unplaced",
    "Weights",
    "WorkloadType",
]
