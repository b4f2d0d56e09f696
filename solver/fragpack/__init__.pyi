from .analysis.capacity import headroom
from .analysis.chaining import apply
from .analysis.compare import compare
from .analysis.defrag import defrag
from .analysis.explanation import explain
from .analysis.generate import generate
from .analysis.inspection import inspect
from .analysis.marginal import ClusterState, marginal_score
from .analysis.replay.run import replay
from .analysis.sweep.run import sweep
from .checker import check, fragmentation
from .engine.solve import solve
from .formats.kubernetes import export_kubernetes, import_kubernetes
from .formats.native import load, load_plan, save
from .formats.openb import import_openb
from .formats.plan_table import plan_frame, plan_records
from .formats.tables import from_records, import_tables
from .model import (
    Group,
    InputError,
    InputWarning,
    Instance,
    Job,
    Machine,
    Placement,
    Plan,
    Progress,
    RunningJob,
    Weights,
    WorkloadType,
)
from .report.page import plot, write_report

__all__ = [
    "ClusterState",
    "Group",
    "InputError",
    "InputWarning",
    "Instance",
    "Job",
    "Machine",
    "Placement",
    "Plan",
    "Progress",
    "RunningJob",
    "Weights",
    "WorkloadType",
    "apply",
    "check",
    "compare",
    "defrag",
    "explain",
    "export_kubernetes",
    "fragmentation",
    "from_records",
    "generate",
    "headroom",
    "import_kubernetes",
    "import_openb",
    "import_tables",
    "inspect",
    "load",
    "load_plan",
    "marginal_score",
    "plan_frame",
    "plan_records",
    "plot",
    "replay",
    "save",
    "solve",
    "sweep",
    "write_report",
]
