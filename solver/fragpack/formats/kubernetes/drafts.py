"""A pod on its way to becoming a job. Each part of the import adds what it knows."""

from dataclasses import dataclass

from fragpack.formats.kubernetes import api, marks
from fragpack.formats.kubernetes.gangs.gang import PodGang
from fragpack.formats.kubernetes.gpus.cuts import Piece
from fragpack.formats.kubernetes.gpus.schemes import MIG_PREFIX
from fragpack.formats.kubernetes.gpus.shares import Assignment, GpuRequest, Way
from fragpack.formats.kubernetes.policy.accounts import Seat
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
    ways: tuple[Way, ...] = ()
    """If not on every node, or not always as uncut cards: where and how it gets its GPUs."""
    tries_in_order: bool = False
    """Whether it gets the first of its ways that its node has room for."""
    picks_cards: bool = False
    """Whether its claim might refuse a card of its driver."""
    devices: Amounts | None = None
    """What its claims take of devices other than GPUs, which nodes count."""
    compute_domain: str = ""
    shared_claim: str = ""
    """A claim that it shares with other waiting pods, one of which asks for its devices."""
    instances: tuple[Piece, ...] = ()
    """What it holds of cards that are cut."""
    holds_unlisted: bool = False
    """Whether its job cannot state those, so that stand-ins hold them instead."""
    claim_request: str = ""
    """The request of its claim, if that may get an instance, which an export must then name."""
    claim_has_config: bool = False
    flavors: tuple[frozenset[str], ...] = ()
    """The types of GPU of each flavor that Kueue may give it, if several, from the first."""
    awaits_flavor: bool = False
    """Whether Kueue has yet to choose among flavors for it."""
    gated_by_kueue: bool = False
    awaits_admission: bool = False
    """Whether Kueue holds it back, and has yet to give it a flavor's labels and tolerations."""
    wants_quota: bool = False
    """Whether it waits in a queue of Kueue that has reserved nothing for it."""
    is_yet_to_bind: bool = False
    """Whether its `host` is only the node that Kueue has assigned to it."""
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
    is_victim_by_policy: bool = False
    """Whether it may be evicted only for the pods that wait for its node or its quotas."""
    needs_scheduler: bool = False
    """Whether a Binding would skip something that its scheduler must do."""
    pin_keeps_spread: bool = False
    """Whether its scheduler checks its topology spread even once it is pinned."""
    gang: PodGang | None = None
    group: str = ""
    segment: str = ""
    """Names the members of its group that must share a domain with it."""
    priority: int = 0
    """As its queue sees it."""
    rank: int = 0
    reclaims: bool = True
    seats: tuple[Seat, ...] = ()
    quotas: tuple[str, ...] = ()
    charges: Amounts | None = None
    """What its quotas count of resources that no node counts."""

    @property
    def pod_group(self) -> api.PodGroup | None:
        return self.gang.pod_group if self.gang else None

    @property
    def instance_count(self) -> int:
        """How many it takes, where cards are cut."""
        if self.gpus:
            return self.gpus.cards
        return sum(n for name, n in self.request.items() if name.startswith(MIG_PREFIX))

    @property
    def takes_more_than_its_job(self) -> bool:
        """Of cards that are cut."""
        return self.holds_unlisted or any(way.is_counted for way in self.ways)

    @property
    def is_placed_by_plan(self) -> bool:
        """Whether an export pinned it to its node and cards. A replacement has no such pin."""
        return bool(self.host) and marks.PINNED_BY_PLAN in self.pod.metadata.annotations

    @property
    def node_selector(self) -> dict[str, str]:
        """Its own, without a plan's pin."""
        exact = self.pod.spec.node_selector
        if self.is_placed_by_plan:
            return {key: value for key, value in exact.items() if key != api.HOSTNAME}
        return exact

    @property
    def assumed_tolerations(self) -> tuple[api.Toleration, ...]:
        """Managed clusters add these when the pod is made, so manifests leave them out."""
        resources = () if self.pod.submitted else (name for name in self.request if "/" in name)
        return tuple(api.Toleration(name, "Exists", effect="NoSchedule") for name in resources)

    @property
    def turn_in_queue(self) -> tuple[bool, str]:
        """The oldest pod first, as in the scheduler's queue, and manifests last."""
        made = self.pod.metadata.creation_timestamp
        return not (made or self.pod.submitted), made

    def require(self, *needs: api.Requirement) -> None:
        """Keep it to the nodes that meet all of these."""
        self.node_rules += (api.NodeSelector.any_of(needs),)

    def keep_in_place(self) -> None:
        self.can_move = self.can_be_evicted = False
