"""A pod on its way to becoming a job. Each part of the import adds what it knows."""

from dataclasses import dataclass

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.gangs.gang import PodGang
from fragpack.formats.kubernetes.gpus.shares import Assignment, GpuRequest
from fragpack.formats.kubernetes.requests import Amounts


@dataclass(slots=True, eq=False)
class Draft:
    id: str
    pod: api.Pod
    host: str
    """Its node; empty while it waits."""
    request: Amounts
    """All that it asks for, by the names that Kubernetes uses."""
    gpus: GpuRequest | None = None
    assignment: Assignment | None = None
    """What its scheduler says that it holds of each card."""
    unmodelled: tuple[str, ...] = ()
    """Its rules that the instance does not state."""
    waits_for: str = ""
    """Why it cannot start, wherever there is room."""
    node_rules: tuple[api.NodeSelector, ...] = ()
    """Beside its own node affinity: those of its volumes, queue and neighbours."""
    tolerations: tuple[api.Toleration, ...] = ()
    """Beside its own: those that it gets when it is admitted."""
    can_move: bool = True
    can_be_evicted: bool = True
    needs_scheduler: bool = False
    """Whether a Binding would skip something that its scheduler must do."""
    gang: PodGang | None = None
    group: str = ""
    segment: str = ""
    """Names the members of its group that must share a domain with it."""
    rank: int = 0
    quotas: tuple[str, ...] = ()

    @property
    def pod_group(self) -> api.PodGroup | None:
        return self.gang.pod_group if self.gang else None

    @property
    def is_placed_by_plan(self) -> bool:
        """Whether an export pinned it to its node and cards. A replacement has no such pin."""
        return bool(self.host) and marks.PINNED_BY_PLAN in self.pod.metadata.annotations

    def keep_in_place(self) -> None:
        self.can_move = self.can_be_evicted = False
