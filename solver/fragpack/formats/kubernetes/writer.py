"""Pods as jobs, and nodes as machines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial

from fragpack.formats.builder import JobFields, MachineFields, WithheldFor, divide_up
from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selector, Selectors, Taints, excluding_taints
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.gpus.holdings import GpuOccupancy
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.gpus.shares import GpuRequest
from fragpack.formats.kubernetes.quantity import NANO, capacity_units
from fragpack.formats.notes import Notes
from fragpack.model.jobs import as_names

# These count what their queues hold, so the script leaves the binding of pods to them.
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
_PODS_PER_NODE = 110


class JobWriter:
    """Writes the fields of jobs, in the terms of one cluster's labels, taints and GPU types."""

    def __init__(
        self,
        dump: Dump,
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

    def pending(self, draft: Draft, priority: float) -> JobFields:
        job = self._job(draft, "pending pod")
        job.priority = priority
        job.selector, job.tolerations = self._selector(draft), self._tolerations(draft)
        if draft.waits_for:
            job.withhold(WithheldFor.WAITING, draft.waits_for)
        if (request := draft.gpus) is None:
            return job
        if not (units := self._units_by_type(request)):
            if not draft.unmodelled:
                reading = "asking for GPUs in a way that no node offers"
                self._notes.untidy("pending pod", draft.id, reading)
            # No machine has this type, and its name tells the user what is missing.
            job.gpu_type = [f"{request.resource} ({request.scheme})"]
            job.gpu_count, job.gpu_units = request.cards, schemes.WHOLE_CARD
            return job
        units, count = self._of_selected_types(units, job.selector), request.cards
        if count > 1 and all(request.is_sliced_on(self._kinds[name]) for name in units):
            # Kubernetes only counts replicas, so it may take several of one card.
            count = divide_up(request.cards, min(self._kinds[name].replicas for name in units))
            units = {name: one * divide_up(request.cards, count) for name, one in units.items()}
        self._ask_for_gpus(job, count, units)
        return job

    def running(self, draft: Draft, occupancy: GpuOccupancy) -> JobFields:
        job = self._job(draft, "running pod")
        job.machine = draft.host
        is_free = draft.id not in occupancy.pinned and not job.withheld
        if is_free and draft.can_move:
            job.selector, job.tolerations = self._selector(draft), self._tolerations(draft)
        else:
            job.movable = False
        if is_free and self._evict and draft.can_be_evicted:
            job.preemptible = True
        if draft.gpus is None or not (holding := occupancy.holdings.get(draft.id)):
            return job
        own_type, held = self._gpu_types[draft.host], max(holding.values())
        units = self._units_by_type(draft.gpus)
        if units.get(own_type) != held or len(holding) != draft.gpus.cards:
            # It holds something other than it asks for, so other types cannot be worked out.
            units = {own_type: held}
        selector = draft.pod.spec.node_selector if job.selector is None else job.selector
        self._ask_for_gpus(job, len(holding), self._of_selected_types(units, selector, own_type))
        job.slots = sorted(holding)
        return job

    def _job(self, draft: Draft, noun: str) -> JobFields:
        """What pending and running pods have in common."""
        pod, counted = draft.pod, self._counted
        resources = {name: amount for name, amount in draft.request.items() if name in counted}
        job = JobFields(
            id=draft.id,
            cpu_units=resources.pop("cpu", 0),
            memory_units=resources.pop("memory", 0),
            resources=dict(sorted((resources | {"pods": 1}).items())),
            group=draft.group or None,
            rank=draft.rank or None,
            quotas=draft.quotas or None,
        )
        origin = {origins.STATE: origins.pod_state(pod)} if pod.submitted else {}
        if draft.unmodelled:
            rules = list(dict.fromkeys(draft.unmodelled))
            outcome = "planned without it" if self._plan_withheld else "withheld"
            for rule in rules:
                self._notes.unmodelled(noun, draft.id, f"with {rule}: {outcome}")
            if self._plan_withheld:
                origin[origins.UNMODELLED] = rules[0]
            else:
                job.withhold(WithheldFor.UNMODELLED_RULE, f"not modelled: {'; '.join(rules)}")
        if draft.needs_scheduler:
            origin[origins.NEEDS_SCHEDULER] = "true"
        if pod.spec.scheduler_name.startswith(_QUEUEING_SCHEDULERS):
            origin[origins.QUEUED] = "true"
        if draft.segment and pod.submitted:
            origin[origins.SEGMENT] = draft.segment
        job.origin = origin or None
        return job

    def _selector(self, draft: Draft) -> Selector:
        exact = draft.pod.spec.node_selector
        if draft.is_placed_by_plan:
            exact = {key: value for key, value in exact.items() if key != api.HOSTNAME}
        rules = filter(None, (draft.pod.spec.node_affinity, *draft.node_rules))
        return self._selectors.restate(exact, rules)

    def _tolerations(self, draft: Draft) -> list[str]:
        tolerated = self._taints.tolerated(draft.pod.spec.tolerations + draft.tolerations)
        if draft.pod.submitted:
            return tolerated
        return self._with_admitted_tolerations(draft, tolerated)

    def _with_admitted_tolerations(self, draft: Draft, tolerated: list[str]) -> list[str]:
        """Managed clusters add these when the pod is made, so manifests leave them out."""
        added = [
            api.Toleration(r, "Exists", effect="NoSchedule") for r in draft.request if "/" in r
        ]
        if assumed := set(self._taints.tolerated(added)).difference(tolerated):
            reading = "assumed to get a toleration for its resource's taint when it is made"
            self._notes.untidy("pending pod", draft.id, reading)
        return sorted(assumed.union(tolerated))

    def _of_selected_types(
        self,
        units: dict[str, int],
        selector: Mapping[str, str | list[str]],
        own_type: str | None = None,
    ) -> dict[str, int]:
        """The fragmentation estimate knows GPU types but not selectors, so it must be told."""
        for label in schemes.PRODUCT_LABELS:
            if label in selector:
                products = as_names(selector[label])
                names = {own_type}.union(*(self._types_labelled[label, p] for p in products))
                units = {name: amount for name, amount in units.items() if name in names} or units
        return units

    def _ask_for_gpus(self, job: JobFields, count: int, units_by_type: dict[str, int]) -> None:
        """In the shortest form that says the same."""
        job.gpu_count = count
        if len(amounts := set(units_by_type.values())) > 1:
            job.gpu_units = units_by_type
            return
        job.gpu_units = amounts.pop()
        if len(units_by_type) != len(self._kinds):
            job.gpu_type = list(units_by_type)


def _units_by_type(kinds: dict[str, CardType], request: GpuRequest) -> dict[str, int]:
    return {name: units for name, kind in kinds.items() if (units := request.units_on(kind))}


def machine_fields(
    node: api.V1Node,
    hosted: Sequence[Draft],
    overhead: Collection[Draft],
    occupancy: GpuOccupancy,
    requested: Collection[str],
    notes: Notes,
) -> MachineFields:
    """The machine, without its labels and GPU type. Only `requested` resources are listed.

    It always has room for what already runs on it.
    """
    name = node.metadata.name
    allocatable = {"pods": _PODS_PER_NODE * NANO} | node.allocatable
    capacity = Counter({r: capacity_units(r, n) for r, n in allocatable.items() if r in requested})
    capacity.subtract(_total(overhead, requested))
    used = _total(hosted, requested)
    short = sorted(r for r in {*capacity, *used} if used[r] > capacity[r])
    if occupancy.overcommitted:
        short.append("GPUs")
    for resource in short:
        notes.untidy("node", name, f"overcommitted in {resource}: closed to new pods")
    if not node.allocatable:
        notes.untidy("node", name, "without status.allocatable: no room is assumed")
    is_ready = all(c.status.lower() == "true" for c in node.status.conditions if c.type == "Ready")
    if not is_ready:
        notes.untidy("node", name, "not ready: closed to new pods")
    resources = dict(sorted((capacity | used).items()))
    return MachineFields(
        id=name,
        cpu_units=resources.pop("cpu", 0),
        memory_units=resources.pop("memory", 0),
        gpu_slots=occupancy.slots,
        schedulable=is_ready and not (short or node.unschedulable),
        taints=sorted(excluding_taints(node).values()),
        resources=resources,
        origin=origins.of_node(node, [draft.pod for draft in overhead]),
    )


def _total(pods: Collection[Draft], requested: Collection[str]) -> Counter[str]:
    total = Counter(pods=len(pods))
    for draft in pods:
        for name, amount in draft.request.items():
            if name in requested and name != "pods":
                total[name] += amount
    return total
