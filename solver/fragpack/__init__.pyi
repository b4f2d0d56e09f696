from .checker import check, fragmentation
from .checker.schedule import check_schedule
from .engine.solving.solve import solve
from .formats.catalogue import read_catalogue
from .formats.kubernetes import export_kubernetes, export_mig_parted, import_kubernetes
from .formats.native import load, load_plan, save
from .formats.openb import import_openb
from .formats.plan_table import plan_frame, plan_records
from .formats.slurm import import_slurm
from .formats.tables import from_records, import_tables
from .model import (
    Closure,
    Eviction,
    Geometry,
    Group,
    InputError,
    InputWarning,
    Instance,
    Job,
    Machine,
    Placement,
    Plan,
    Profile,
    Progress,
    Quota,
    Reservation,
    RunningJob,
    Segment,
    Service,
    Shape,
    Stage,
    TopologySpread,
    Units,
    Weights,
    WorkloadType,
)
from .model.catalogue import Catalogue, MachineKind
from .operating.capacity import headroom
from .operating.chaining import apply
from .operating.compare import compare
from .operating.defrag import defrag
from .operating.explanation import explain
from .operating.forecast import forecast
from .operating.frames import running_frame, waiting_frame
from .operating.inspection import inspect
from .operating.marginal import ClusterState, marginal_score
from .operating.slurm_pins import export_slurm
from .report.page import plot, write_report
from .simulation.generate import generate
from .simulation.replay.run import replay
from .simulation.sweep.run import sweep
from .sizing.history.run import size_for_waits
from .sizing.run import size

__all__ = [
    "Catalogue",
    "Closure",
    "ClusterState",
    "Eviction",
    "Geometry",
    "Group",
    "InputError",
    "InputWarning",
    "Instance",
    "Job",
    "Machine",
    "MachineKind",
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
    "Stage",
    "TopologySpread",
    "Units",
    "Weights",
    "WorkloadType",
    "apply",
    "check",
    "check_schedule",
    "compare",
    "defrag",
    "explain",
    "export_kubernetes",
    "export_mig_parted",
    "export_slurm",
    "forecast",
    "fragmentation",
    "from_records",
    "generate",
    "headroom",
    "import_kubernetes",
    "import_openb",
    "import_slurm",
    "import_tables",
    "inspect",
    "load",
    "load_plan",
    "marginal_score",
    "plan_frame",
    "plan_records",
    "plot",
    "read_catalogue",
    "replay",
    "running_frame",
    "save",
    "size",
    "size_for_waits",
    "solve",
    "sweep",
    "waiting_frame",
    "write_report",
]
