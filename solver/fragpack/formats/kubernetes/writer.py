"""Pods as jobs, and nodes as machines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache, partial

from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Fields, PodDraft
from fragpack.formats.kubernetes.dump import KubernetesDump
from fragpack.formats.kubernetes.eligibility import Selector, Selectors, Taints, excluding_taints
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.gpus.holdings import GpuOccupancy
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.gpus.shares import GpuRequest
from fragpack.formats.kubernetes.quantity import NANO, capacity_units
from fragpack.formats.notes import Notes

# These keep accounts of their own, so the script binds no pod behind their back.
_QUEUEING_SCHEDULERS = (
    "volcano",
    "kai-",
    "runai-",
    "koord-",
    "yunikorn",
    "hami-",
    "scheduler-plugins",
)

# The kubelet's default, for a hand-written node that states no limit.
_PODS_A_NODE = 110


class JobWriter:
    """Writes the fields of jobs, in the terms of one cluster's labels, taints and GPU types."""

    def __init__(
        self,
        dump: KubernetesDump,
        inventory: Inventory,
        selectors: Selectors,
        counted: Collection[str],
        notes: Notes,
        *,
        evict: bool,
        plan_withheld: bool,
    ) -> None:
        self._selectors, self._taints = selectors, Taints(dump.nodes.values())
        self._gpu_types = inventory.gpu_types
        self._counted, self._notes = counted, notes
        self._evict, self._plan_withheld = evict, plan_withheld
        self._kinds = {name: kind for kind, name in inventory.type_names.items()}
        self._types_labelled: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for node, gpu_type in self._gpu_types.items():
            for label in schemes.PRODUCT_LABELS:
                value = dump.nodes[node].metadata.labels.get(label)
                self._types_labelled[label, value].add(gpu_type)
        self._units_by_type = cache(partial(_units_by_type, self._kinds))

    def pending(self, draft: PodDraft) -> Fields:
        job = self._basics(draft, "pending pod") | self._eligibility(draft)
        if draft.waits_for:
            job.setdefault("withheld", draft.waits_for)
        if (request := draft.gpus) is None:
            return job
        if not (units := self._units_by_type(request)):
            if not draft.unmodelled:
                self._notes.untidy(
                    "pending pod", draft.id, "asking for GPUs in a way that no node offers"
                )
            wanted = f"{request.resource} ({request.scheme})"
            return job | _gpu_fields(request.cards, {wanted: schemes.WHOLE_CARD})
        units, count = self._of_selected_types(units, job["selector"]), request.cards
        if count > 1 and all(request.is_sliced_on(self._kinds[name]) for name in units):
            # Kubernetes only counts replicas, so it may take several of one card.
            replicas = min(self._kinds[name].replicas for name in units)
            count = -(-request.cards // replicas)
            units = {name: one * -(-request.cards // count) for name, one in units.items()}
        return job | self._gpu_demand(count, units)

    def running(self, draft: PodDraft, occupancy: GpuOccupancy) -> Fields:
        job = self._basics(draft, "running pod")
        job["machine"] = draft.host
        is_free = draft.id not in occupancy.pinned and "withheld" not in job
        job |= self._eligibility(draft) if is_free and draft.can_move else {"movable": False}
        if is_free and self._evict and draft.can_be_evicted:
            job["preemptible"] = True
        if draft.gpus is None or not (holding := occupancy.holdings.get(draft.id)):
            return job
        own_type, held = self._gpu_types[draft.host], max(holding.values())
        units = self._units_by_type(draft.gpus)
        if units.get(own_type) != held or len(holding) != draft.gpus.cards:
            # It got something else than it seems to ask for, so other types cannot be worked out.
            units = {own_type: held}
        exact = {key: [value] for key, value in draft.pod.spec.node_selector.items()}
        units = self._of_selected_types(units, job.get("selector", exact), own_type)
        return job | self._gpu_demand(len(holding), units) | {"slots": sorted(holding)}

    def _basics(self, draft: PodDraft, noun: str) -> Fields:
        pod, counted = draft.pod, self._counted
        resources = {name: amount for name, amount in draft.request.items() if name in counted}
        job: Fields = {
            "id": draft.id,
            "cpu_units": resources.pop("cpu", 0),
            "memory_units": resources.pop("memory", 0),
        }
        job["resources"] = dict(sorted((resources | {"pods": 1}).items()))
        origin = {origins.STATE: origins.pod_state(pod)} if pod.submitted else {}
        if draft.unmodelled:
            rules = list(dict.fromkeys(draft.unmodelled))
            outcome = "planned without it" if self._plan_withheld else "withheld"
            for rule in rules:
                self._notes.unmodelled(noun, draft.id, f"with {rule}: {outcome}")
            if self._plan_withheld:
                origin[origins.UNMODELLED] = rules[0]
            else:
                job["withheld"] = f"not modelled: {'; '.join(rules)}"
        if draft.needs_scheduler:
            origin[origins.NEEDS_SCHEDULER] = "true"
        if pod.spec.scheduler_name.startswith(_QUEUEING_SCHEDULERS):
            origin[origins.QUEUED] = "true"
        if draft.segment and pod.submitted:
            origin[origins.SEGMENT] = draft.segment
        optional = (
            ("group", draft.group),
            ("rank", draft.rank),
            ("quotas", draft.quotas),
            ("origin", origin),
        )
        job.update(pair for pair in optional if pair[1])
        return job

    def _eligibility(self, draft: PodDraft) -> Fields:
        pod = draft.pod
        exact = pod.spec.node_selector
        if draft.is_placed_by_plan:
            exact = {key: value for key, value in exact.items() if key != api.HOSTNAME}
        rules = filter(None, (pod.spec.node_affinity, *draft.node_rules))
        tolerated = self._taints.tolerated(pod.spec.tolerations + draft.tolerations)
        if not pod.submitted:
            tolerated = self._with_admitted_tolerations(draft, tolerated)
        return {"selector": self._selectors.restate(exact, rules), "tolerations": tolerated}

    def _with_admitted_tolerations(self, draft: PodDraft, tolerated: list[str]) -> list[str]:
        """Managed clusters add these when the pod is made, so manifests leave them out."""
        added = [
            api.Toleration(r, "Exists", effect="NoSchedule") for r in draft.request if "/" in r
        ]
        if assumed := set(self._taints.tolerated(added)).difference(tolerated):
            reading = "assumed to get a toleration for its resource's taint when it is made"
            self._notes.untidy("pending pod", draft.id, reading)
        return sorted(assumed.union(tolerated))

    def _of_selected_types(
        self, units: dict[str, int], selector: Selector, own_type: str | None = None
    ) -> dict[str, int]:
        # The fragmentation estimate knows GPU types but not selectors, so it must be told.
        for label in filter(selector.__contains__, schemes.PRODUCT_LABELS):
            names = {own_type}.union(*(self._types_labelled[label, v] for v in selector[label]))
            units = {name: amount for name, amount in units.items() if name in names} or units
        return units

    def _gpu_demand(self, count: int, units: dict[str, int]) -> Fields:
        fields = _gpu_fields(count, units)
        if len(units) == len(self._kinds):
            fields.pop("gpu_type", None)
        return fields


def _units_by_type(kinds: dict[str, CardType], request: GpuRequest) -> dict[str, int]:
    return {name: units for name, kind in kinds.items() if (units := request.units_on(kind))}


def _gpu_fields(count: int, units: dict[str, int]) -> Fields:
    if len(amounts := set(units.values())) > 1:
        return {"gpu_count": count, "gpu_units": units}
    return {"gpu_count": count, "gpu_units": amounts.pop(), "gpu_type": list(units)}


def machine_fields(
    node: api.V1Node,
    hosted: Sequence[PodDraft],
    overhead: Collection[PodDraft],
    occupancy: GpuOccupancy,
    requested: Collection[str],
    notes: Notes,
) -> Fields:
    """The machine, without its labels and GPU type. Only `requested` resources are listed."""
    name = node.metadata.name
    allocatable = {"pods": _PODS_A_NODE * NANO} | node.allocatable
    capacity = Counter({r: capacity_units(r, n) for r, n in allocatable.items() if r in requested})
    capacity.subtract(_total(overhead, requested))
    used = _total(hosted, requested)
    short = sorted(r for r in {*capacity, *used} if used[r] > capacity[r])
    short += ["GPUs"] * occupancy.overcommitted
    for resource in short:
        notes.untidy("node", name, f"overcommitted in {resource}: closed to new pods")
    if not node.allocatable:
        notes.untidy("node", name, "without status.allocatable: no room is assumed")
    is_ready = all(c.status.lower() == "true" for c in node.status.conditions if c.type == "Ready")
    if not is_ready:
        notes.untidy("node", name, "not ready: closed to new pods")
    resources = dict(sorted((capacity | used).items()))
    return {
        "id": name,
        "cpu_units": resources.pop("cpu", 0),
        "memory_units": resources.pop("memory", 0),
        "gpu_slots": occupancy.slots,
        "schedulable": is_ready and not (short or node.unschedulable),
        "taints": sorted(excluding_taints(node).values()),
        "resources": resources,
        "origin": origins.of_node(node, [draft.pod for draft in overhead]),
    }


def _total(pods: Collection[PodDraft], requested: Collection[str]) -> Counter[str]:
    total = Counter(pods=len(pods))
    for draft in pods:
        for name, amount in draft.request.items():
            if name in requested and name != "pods":
                total[name] += amount
    return total
