"""Pods as jobs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from fragpack.formats.builder import JobFields, ShapeFields, WithheldFor, divide_up
from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selector, Selectors, Taints
from fragpack.formats.kubernetes.gpus import hami_mig, plugin_mig, schemes
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT
from fragpack.formats.kubernetes.gpus.holdings import GpuOccupancy
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.gpus.layout_needs import selects_layout
from fragpack.formats.kubernetes.gpus.shares import GpuRequest, Way
from fragpack.formats.kubernetes.gpus.ways import NO_WAY
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_SHAPES
from fragpack.model.jobs import as_names
from fragpack.model.moving import TYPES_INFERRED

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


class _Reach(NamedTuple):
    """The nodes of a way, in the terms of a job."""

    types: list[str]
    has_whole_types: bool
    """Whether it has every node of those types."""
    part: float
    """Of a card."""


class JobWriter:
    """Writes the fields of jobs, in the terms of one cluster's labels, taints and GPU types."""

    def __init__(
        self,
        dump: Dump,
        inventory: Inventory,
        selectors: Selectors,
        occupancies: Mapping[str, GpuOccupancy],
        counted: Collection[str],
        notes: Notes,
        *,
        evict: bool,
        plan_withheld: bool,
        counts_slices: bool,
    ) -> None:
        """`counts_slices`: whether nodes that offer instances as GPUs must also count them."""
        self._selectors, self._taints = selectors, Taints(dump.nodes.values())
        self._gpu_types, self._occupancies = inventory.gpu_types, occupancies
        self._counted, self._notes = counted, notes
        self._evict, self._plan_withheld = evict, plan_withheld
        self._kinds = {name: kind for kind, name in inventory.type_names.items()}
        self._types_labelled: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for node, gpu_type in self._gpu_types.items():
            for label in schemes.PRODUCT_LABELS:
                value = dump.nodes[node].metadata.labels.get(label)
                self._types_labelled[label, value].add(gpu_type)
        self._units_by_type = cache(partial(_units_by_type, self._kinds))
        self._is_by_type = cache(partial(_is_by_type, self._kinds.values()))
        self._cards, self._nodes = inventory.cards, frozenset(dump.nodes)
        cut = {name: cards for name, cards in inventory.cards.items() if cards.cut}
        self.slice_counts = {
            name: len(cards.cut.open)
            for name, cards in cut.items()
            if counts_slices and cards.cut and cards.type.only_profile
        }
        self._recut = tuple(sorted(n for n, cards in cut.items() if plugin_mig.is_recut(cards)))
        self._misfit = cache(partial(_misfit, {c.type: c for c in cut.values()}.values()))
        self._reach = cache(self._find_reach)
        self._without_room = cache(self._nodes_without_room_for)
        self._units_for_moves = cache(self._find_units_for_moves)

    def pending(self, draft: Draft, priority: float) -> JobFields:
        job = self._job(draft, "pending pod")
        job.priority = priority
        job.selector, job.tolerations = self._selector(draft), self._tolerations(draft)
        if not draft.reclaims:
            job.reclaims = False
        if draft.waits_for:
            job.withhold(WithheldFor.WAITING, draft.waits_for)
        if draft.tries_in_order:
            job.shapes = list(self._first_available(draft))
            return job
        if (ways := draft.ways) and ways[0].is_counted:
            job.priority = priority * draft.instance_count  # Its job's size is that of one.
        if len(ways) > 1:
            job.shapes = list(self._shapes_of_ways(draft, job.resources))
            job.origin = (job.origin or {}) | {origins.SHAPES_OF_CARDS: "true"}
            return job
        if ways:
            self._add_way(job, ways[0], draft)
        elif draft.gpus:
            self._add_request(job, draft.gpus, draft)
        if draft.flavors:
            job.shapes = _shapes_of_flavors(job, draft.flavors)
        return job

    def _shapes_of_ways(
        self, draft: Draft, resources: dict[str, int] | None
    ) -> Iterator[ShapeFields]:
        """A smaller part of a card is preferred, and else the plan is free to choose."""
        parts = {way: self._reach(way).part if draft.claim_request else 1 for way in draft.ways}
        ranked = sorted(set(parts.values()))
        for way in sorted(parts, key=parts.__getitem__)[:MAX_SHAPES]:
            self._add_way(one := JobFields(resources=resources), way, draft)
            yield ShapeFields(
                gpu_units=one.gpu_units,
                gpu_count=one.gpu_count or 0,
                gpu_type=one.gpu_type,
                profile=one.profile,
                resources=None if one.resources == resources else one.resources,
                selector=one.selector,
                cost=ranked.index(parts[way]) or None,
            )

    def _add_way(self, job: JobFields, way: Way, draft: Draft) -> None:
        job.selector = self._selector(draft) | self._limit_to(way, draft)
        if way.profile != UNCUT:
            job.profile, job.gpu_type = way.profile, self._reach(way).types
            job.gpu_count = 1 if way.is_counted else draft.instance_count
            self._count_slices(job, next(iter(way.nodes)), draft.instance_count)
        elif request := way.request or draft.gpus:
            self._add_request(job, request, draft)

    def _count_slices(self, job: JobFields, node: str, count: int) -> None:
        if node in self.slice_counts:
            job.resources = (job.resources or {}) | {schemes.MIG_INSTANCES: count}

    def _limit_to(self, way: Way, draft: Draft) -> Selector:
        """Empty where the types of GPU keep the job to the way's nodes anyway."""
        reach = self._reach(way)
        if way.profile == UNCUT:
            request = way.request or draft.gpus
            types = set(self._units_by_type(request)) if request else None
            is_implied = types is not None and types <= set(reach.types) and reach.has_whole_types
        else:
            is_implied = reach.has_whole_types
        return {} if is_implied else self._selectors.only_cards_of(way.nodes)

    def _find_reach(self, way: Way) -> _Reach:
        types = {self._gpu_types[node] for node in way.nodes if node in self._gpu_types}
        cut = (self._cards[node].cut for node in way.nodes if way.profile != UNCUT)
        parts = (c.geometry.profiles[way.profile].size / c.geometry.slices for c in cut if c)
        others = self._nodes - way.nodes
        return _Reach(
            sorted(types),
            types.isdisjoint(map(self._gpu_types.get, others)),
            max(parts, default=1),
        )

    def _first_available(self, draft: Draft) -> Iterator[ShapeFields]:
        """The scheduler grants the first request that fits the node, whatever is planned."""
        for place, way in enumerate(draft.ways):
            self._add_way(one := JobFields(), way, draft)
            if place:
                rule = self._without_room(draft.ways[:place])
                one.selector = {**(one.selector or {}), **self._selector(draft, rule)}
            yield ShapeFields(
                gpu_units=one.gpu_units,
                gpu_count=one.gpu_count,
                gpu_type=self._reach(way).types or one.gpu_type,
                selector=one.selector or None,
                cost=place or None,
            )

    def _nodes_without_room_for(self, ways: tuple[Way, ...]) -> api.NodeSelector:
        roomy = {
            node
            for _, nodes, request, _ in ways
            for node in nodes
            if request and request.cards <= self._occupancies[node].idle_cards
        }
        return api.NodeSelector.any_of([api.Requirement(api.NODE_NAME, "NotIn", (*sorted(roomy),))])

    def _add_request(self, job: JobFields, request: GpuRequest, draft: Draft) -> None:
        units = self._units_by_type(request)
        cause = self._misfit(request) if draft.ways == NO_WAY or not units else ""
        if (cause or not units) and not draft.unmodelled:
            reading = f"asking for {cause or 'GPUs in a way that no node offers'}"
            self._notes.untidy("pending pod", draft.id, reading)
        if not units:
            # No machine has this type, and its name tells the user what is missing.
            job.gpu_type = [f"{request.resource} ({request.scheme})"]
            job.gpu_count, job.gpu_units = request.cards, schemes.WHOLE_CARD
            return
        units, count = self._of_selected_types(units, job.selector or {}), request.cards
        if count > 1 and all(request.is_sliced_on(self._kinds[name]) for name in units):
            # Kubernetes only counts replicas, so it may take several of one card.
            count = divide_up(request.cards, min(self._kinds[name].replicas for name in units))
            units = {name: one * divide_up(request.cards, count) for name, one in units.items()}
        self._ask_for_gpus(job, count, units, draft.picks_cards or self._is_by_type(request))

    def running(self, draft: Draft) -> JobFields:
        job, occupancy = self._job(draft, "running pod"), self._occupancies[draft.host]
        job.machine = draft.host
        if draft.is_yet_to_bind:
            job.withhold(WithheldFor.WAITING, "its room on this node is kept, and it is not bound")
        is_free = draft.id not in occupancy.pinned and not job.withheld
        if is_free and draft.can_move:
            limit = self._limit_to(draft.ways[0], draft) if draft.ways else {}
            job.selector, job.tolerations = self._selector(draft) | limit, self._tolerations(draft)
        else:
            job.movable = False
        if is_free and self._evict and draft.can_be_evicted:
            job.preemptible = True
            if draft.is_victim_by_policy:
                job.origin = (job.origin or {}) | {origins.VICTIM_BY_POLICY: "true"}
        if draft.instances and all(piece.profile for piece in draft.instances):
            self._count_slices(job, draft.host, len(draft.instances))
        if draft.instances and not draft.holds_unlisted:
            pieces = sorted(draft.instances)
            job.profile, job.gpu_count = pieces[0].profile, len(pieces)
            job.slots, job.starts = [p.card for p in pieces], [p.start for p in pieces]
            types = self._reach(draft.ways[0]).types if draft.ways else []
            job.gpu_type = sorted({self._gpu_types[draft.host], *types})
            _mark_inferred_types(job)
        if draft.gpus is None or not (holding := occupancy.holdings.get(draft.id)):
            return job
        own_type, held = self._gpu_types[draft.host], max(holding.values())
        units = self._units_for_moves(draft.gpus, own_type)
        if units.get(own_type) != held or len(holding) != draft.gpus.cards:
            if not units or len(draft.gpus.shares) > 1:
                job.movable = False  # A replacement would not get the same.
            # It holds something other than it asks for, so other types cannot be worked out.
            units = {own_type: held}
        selector = draft.pod.spec.node_selector if job.selector is None else job.selector
        selected = self._of_selected_types(units, selector, own_type)
        is_by_type = draft.picks_cards or self._is_by_type(draft.gpus)
        self._ask_for_gpus(job, len(holding), selected, is_by_type)
        job.slots = sorted(holding)
        if len(units) > 1:
            _mark_inferred_types(job)
        return job

    def stand_ins(self) -> Iterator[JobFields]:
        """A running job for each instance that its pod's own job cannot state."""
        for node, occupancy in self._occupancies.items():
            for pod, pieces in occupancy.stand_ins.items():
                for number, piece in enumerate(pieces):
                    job = JobFields(
                        id=f"{pod}/instance-{number}",
                        machine=node,
                        profile=piece.profile,
                        slots=[piece.card],
                        starts=[piece.start],
                        movable=False,
                        origin={origins.INSTANCE_OF: pod},
                    )
                    job.withhold(WithheldFor.UNLISTED_USE, f"It is a MIG instance of {pod}.")
                    yield job

    def _find_units_for_moves(self, request: GpuRequest, own_type: str) -> dict[str, int]:
        """A whole card and a time slice are asked for alike, but a move must not swap them."""
        units, own = self._units_by_type(request), self._kinds[own_type]
        if own_type not in units:
            return {}
        return {
            name: amount
            for name, amount in units.items()
            if request.is_shared_on(self._kinds[name]) == request.is_shared_on(own)
        }

    def _job(self, draft: Draft, noun: str) -> JobFields:
        """What pending and running pods have in common."""
        pod, counted = draft.pod, self._counted
        resources = {name: amount for name, amount in draft.request.items() if name in counted}
        if draft.devices:
            resources |= draft.devices
        job = JobFields(
            id=draft.id,
            cpu_units=resources.pop("cpu", 0),
            memory_units=resources.pop("memory", 0),
            resources=dict(sorted((resources | {"pods": 1} | (draft.charges or {})).items())),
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
        if draft.tries_in_order:
            origin[origins.FIRST_AVAILABLE] = "true"
        if draft.awaits_flavor:
            origin[origins.AWAITS_FLAVOR] = "true"
        if draft.gated_by_kueue and pod.submitted:
            origin[origins.GATED_BY_KUEUE] = "true"
        if draft.claim_request:
            origin[origins.CLAIM_REQUEST] = draft.claim_request
            if draft.claim_has_config:
                origin[origins.CLAIM_HAS_CONFIG] = "true"
            if pod.spec.scheduling_gates:
                origin[origins.GATED] = "true"
        if draft.is_yet_to_bind:
            origin[origins.NOT_YET_BOUND] = "true"
        if draft.pin_keeps_spread:
            origin[origins.PIN_KEEPS_SPREAD] = "true"
        job.origin = origin or None
        return job

    def _selector(self, draft: Draft, *more: api.NodeSelector) -> Selector:
        if self._recut and selects_layout(draft):
            elsewhere = api.Requirement(api.NODE_NAME, "NotIn", self._recut)
            more += (api.NodeSelector.any_of([elsewhere]),)
        rules = filter(None, (draft.pod.spec.node_affinity, *draft.node_rules, *more))
        selector = self._selectors.restate(draft.node_selector, rules)
        return selector | self._selectors.platform_of(draft)

    def _tolerations(self, draft: Draft) -> list[str]:
        tolerated = self._taints.tolerated(draft.pod.spec.tolerations + draft.tolerations)
        if draft.pod.submitted:
            return tolerated
        if assumed := set(self._taints.tolerated(draft.assumed_tolerations)).difference(tolerated):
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

    def _ask_for_gpus(
        self, job: JobFields, count: int, units_by_type: dict[str, int], is_by_type: bool
    ) -> None:
        """In the shortest form that says the same, also of a type that is yet to be bought."""
        job.gpu_count = count
        if len(amounts := set(units_by_type.values())) > 1:
            job.gpu_units = units_by_type
            return
        job.gpu_units = amounts.pop()
        if is_by_type or len(units_by_type) != len(self._kinds):
            job.gpu_type = list(units_by_type)


def _mark_inferred_types(job: JobFields) -> None:
    """So that a move keeps its type of card, unless the pod itself lists several products."""
    if job.selector is None or not (isinstance(job.gpu_units, dict) or as_names(job.gpu_type)[1:]):
        return
    listed = (own for label, own in job.selector.items() if label in schemes.PRODUCT_LABELS)
    if all(len(products) < 2 for products in listed):
        job.origin = (job.origin or {}) | {TYPES_INFERRED: "true"}


def _shapes_of_flavors(
    job: JobFields, flavors: Sequence[frozenset[str]]
) -> list[ShapeFields] | None:
    """One for each flavor with a type of GPU that the job accepts, if that leaves a choice."""
    accepted = job.gpu_units if isinstance(job.gpu_units, dict) else as_names(job.gpu_type)
    usable = [types for each in flavors if (types := sorted(each.intersection(accepted or each)))]
    shapes = [ShapeFields(gpu_type=types, cost=place or None) for place, types in enumerate(usable)]
    return shapes if 1 < len(shapes) <= MAX_SHAPES else None


def _misfit(cut: Iterable[NodeCards], request: GpuRequest) -> str:
    return next(filter(None, (hami_mig.misfit(request, cards) for cards in cut)), "")


def _is_by_type(kinds: Iterable[CardType], request: GpuRequest) -> bool:
    """Whether nothing tells what it would get of another type of card."""
    has_memory = any(share and share.memory for share in (*request.shares, request.starting))
    has_models = bool(request.models or request.not_models)
    return has_memory or has_models or any(map(request.is_shared_on, kinds))


def _units_by_type(kinds: dict[str, CardType], request: GpuRequest) -> dict[str, int]:
    return {name: units for name, kind in kinds.items() if (units := request.units_on(kind))}
