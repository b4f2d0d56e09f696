"""A waiting job's request as members, one for each node, and the rules that bind them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from fragpack.formats.builder import CORE, GroupFields, JobFields, ShapeFields
from fragpack.formats.slurm.demands import CPU, MEMORY, NodeDemand, Tres
from fragpack.formats.slurm.dump import SlurmDump
from fragpack.formats.slurm.eligibility import (
    EligibilityLabels,
    Selector,
    bracketed_choices,
    is_modelled_constraint,
)
from fragpack.formats.slurm.gres import CARDS, GPU, MPS, SHARD
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.machines import NODE_LABEL, NodeHardware, job_taking
from fragpack.formats.slurm.partitions import PartitionRules, cpu_resource, rank_of
from fragpack.formats.slurm.pins import NO_PIN, NODE_COUNTS, segment_obstacle
from fragpack.formats.slurm.records import Partition, Request
from fragpack.formats.slurm.reservations import AdvanceReservations, label_of
from fragpack.formats.slurm.topology import BLOCK, SWITCH
from fragpack.formats.slurm.unmodelled import unmodelled_option
from fragpack.model import InputError
from fragpack.model.fields import MAX_AMOUNT, MAX_MACHINES, MAX_SHAPES, MAX_SLOTS

# Where nodes differ in size, no one amount of CPU says "the whole node". Every machine then has
# seats: a job takes one, or all of them if it wants the node to itself.
SEATS, SEATS_PER_NODE = "seats", 100_000

_AMOUNTS = ("cpu_units", "memory_units", "gpu_units", "gpu_count", "resources")


@dataclass
class ResolvedRequest:
    members: list[JobFields]
    group: GroupFields | None
    unmodelled: str | None
    """The first of its options that is not modelled."""
    is_narrowed: bool
    """Whether it could run on numbers of nodes that no plan gives it."""
    is_scattered: bool
    """Whether it has shapes only because its tasks may go anywhere."""

    @cached_property
    def size(self) -> int:
        """As it counts towards the limit on jobs."""
        shapes = self.members[0].shapes
        return sum(shape.machine_count or 1 for shape in shapes) if shapes else len(self.members)


@dataclass
class Site:
    """What is known of the cluster when the waiting jobs are read."""

    dump: SlurmDump
    eligibility: EligibilityLabels
    partitions: PartitionRules
    reservations: AdvanceReservations
    slot: int
    counts_memory: bool

    @cached_property
    def never_used_up(self) -> set[str]:
        """The generic resources with `no_consume`."""
        kinds = self.eligibility.hardware({}, ())
        return {gres.name for kind in kinds for gres in kind.other_gres if not gres.is_consumed}

    @cached_property
    def release(self) -> tuple[int, ...]:
        """The latest on any node, which the controller's is at least. Empty if none says."""
        return max(node.release for node in self.dump.nodes.values())


class RequestResolver:
    def __init__(self, request: Request, partitions: Sequence[Partition], site: Site) -> None:
        self.request, self.partitions, self.site = request, partitions, site
        self.demand = NodeDemand(request, partitions)
        self.required = hosts(request.required_nodes)
        self.capping = next((p for p in partitions if p.name in site.partitions.capped), None)

    def resolve(self, *, scatters: bool) -> ResolvedRequest:
        """Without `scatters`, tasks that could go anywhere stay on the fewest nodes."""
        request, demand, topology = self.request, self.demand, self.site.dump.topology
        counts = demand.node_counts(len(self.site.eligibility.hosts))
        if counts[0] > MAX_MACHINES:
            raise InputError(f"asks for {counts[0]:,} nodes; the limit is {MAX_MACHINES:,}")
        if len(self.required) > counts[0] and not request.max_nodes:
            counts = range(len(self.required), len(self.required) + 1)
        elif demand.stated_range:
            counts = self._allowed(counts) or counts
        selector = self._selector(counts[0])
        named = self._sufficient_nodes(counts[0])
        pool = self.site.eligibility.hardware(selector, named)
        if narrower := self._with_memory_for_all(pool):
            selector |= narrower
            pool = self.site.eligibility.hardware(selector, named)
        counts = self._large_enough(counts, pool)
        if narrower := self._on_fewer_threads(pool, counts[0]):
            selector |= narrower
            pool = self.site.eligibility.hardware(selector, named)
        may_scatter = len(counts) > 1 and demand.may_scatter(counts[0]) and not self.required
        if demand.is_elastic:
            choices = self._choices(counts, pool)
        elif may_scatter and scatters:
            available = self.site.eligibility.count(selector)
            allowed = self._allowed(counts[: bisect_right(counts, available)]) or counts[:1]
            choices = self._choices(_some_larger(allowed), pool)
        else:
            choices = counts[:1]
        count = choices[0]
        if len(choices) > 1:
            members, group = [self._with_shapes(choices, pool)], None
        else:
            fitting = self._fitting(pool, count)
            members = [self._member(index, count, pool, fitting) for index in range(count)]
            group = self._group(count, fitting) if count > 1 else None
        origin = {NODE_COUNTS: demand.stated_range} if demand.stated_range or choices[1:] else {}
        if obstacle := segment_obstacle(request, choices[-1], topology, self.site.release):
            origin[NO_PIN] = obstacle
        for index, member in enumerate(members):
            member.tolerations = self.site.reservations.tolerated(request.resv_name) or None
            member.selector = selector | self._named_nodes(index, count)
            member.origin = origin or None
        is_narrowed = demand.is_elastic and len(choices) < len(counts)
        is_narrowed |= may_scatter and not scatters
        unmodelled = unmodelled_option(demand, count, topology)
        if not unmodelled and self._spans_card_types(pool, count):
            unmodelled = "more of a node than goes with one of its types of card"
        is_scattered = may_scatter and len(choices) > 1
        return ResolvedRequest(members, group, unmodelled, is_narrowed, is_scattered)

    def least_rank(self) -> int:
        """A job stands in the queue once for each partition. This is its worst on any node."""
        eligibility = self.site.eligibility
        count = self.demand.node_counts(len(eligibility.hosts))[0]
        left = eligibility.meeting_all(self._selector(count), self._sufficient_nodes(count))
        for partition in sorted(self.partitions, key=lambda each: -rank_of([each])):
            left -= eligibility.meeting_all(eligibility.in_partitions([partition.name]), ())
            if not left:
                return rank_of([partition])
        return rank_of(self.partitions)

    def _sufficient_nodes(self, count: int) -> Sequence[str]:
        """Those that the job names, if they are enough for it to need no other."""
        return self.required if len(self.required) >= count else ()

    def _allowed(self, counts: Sequence[int]) -> Sequence[int]:
        """Those that every partition allows, and that take in all the nodes that the job names."""
        partitions = self.partitions
        least = max((len(self.required), *(each.minimums.nodes for each in partitions)))
        most = min(
            (each.maximums.nodes or MAX_MACHINES for each in partitions), default=MAX_MACHINES
        )
        return counts[bisect_left(counts, least) : bisect_right(counts, most)]

    def _large_enough(self, counts: Sequence[int], pool: list[NodeHardware]) -> Sequence[int]:
        """Those on which the job fits. If it never does, the fewest that it asks for."""
        if len(counts) == 1:
            return counts
        first_fit = bisect_left(counts, True, key=lambda count: bool(self._fitting(pool, count)))
        return counts[first_fit:] or counts[:1]

    def _with_memory_for_all(self, pool: list[NodeHardware]) -> Selector:
        """A job that takes whole nodes needs its memory for each of their CPUs or cards."""
        if not self.request.takes_whole_nodes:
            return {}
        short = [k for k in pool if self.demand.memory(k.cpus, k.cards, k.threads) > k.memory]
        if len(short) in (0, len(pool)):
            return {}
        sizes = set(map(_size, short))
        label = f"size-not={','.join(sorted(sizes))}"
        return self.site.eligibility.with_hardware(label, lambda kind: _size(kind) not in sizes)

    def _spans_card_types(self, pool: list[NodeHardware], count: int) -> bool:
        """Slurm queues no job that fits no node, so one that fits no machine needs two of them."""
        eligibility, names = self.site.eligibility, [each.name for each in self.partitions]
        if self._fitting(pool, count):
            return False
        within = eligibility.in_partitions(names) if names else {}
        return not all(kind.is_whole_node for kind in eligibility.hardware(within, self.required))

    def _on_fewer_threads(self, pool: list[NodeHardware], count: int) -> Selector:
        """Keep the job off nodes that seem to hold it, but not with the threads that it idles."""
        if len({kind.threads for kind in pool}) < 2:
            return {}
        most = max((kind.threads for kind in self._fitting(pool, count)), default=0)
        needed = most and self.demand.on_node(0, count, most)[CPU]
        if not most or all(kind.threads <= most or kind.cpus < needed for kind in pool):
            return {}
        label = f"threads<={most}"
        return self.site.eligibility.with_hardware(label, lambda kind: kind.threads <= most)

    def _choices(self, counts: Sequence[int], pool: list[NodeHardware]) -> Sequence[int]:
        """The counts that one job's shapes can state: with like members, and one set of rules."""
        topology = self.site.dump.topology
        counts = [
            count for count in counts if not unmodelled_option(self.demand, count, topology)
        ] or counts[:1]
        if self.required:
            return counts[:1]
        within = {count: self._group(count, pool).same_label for count in counts if count > 1}
        narrowest = next(iter(within.values()), None)
        counts = [count for count in counts if within.get(count, narrowest) == narrowest]
        if len(counts) <= MAX_SHAPES:
            return counts
        return [counts[(len(counts) - 1) * step // (MAX_SHAPES - 1)] for step in range(MAX_SHAPES)]

    def _with_shapes(self, counts: Sequence[int], pool: list[NodeHardware]) -> JobFields:
        """The members of a shape are alike, so each takes what the job's first node does."""
        shapes = []
        for place, count in enumerate(counts if self.demand.prefers_few_nodes else counts[::-1]):
            member = self._member(0, count, pool, self._fitting(pool, count))
            amounts = {name: getattr(member, name) for name in _AMOUNTS}
            shapes.append(ShapeFields(**amounts, machine_count=count, cost=place or None))
        rules = self._group(counts[-1], pool)
        return JobFields(
            gpu_type=self._gpu_type or None,
            shapes=shapes,
            same_label=rules.same_label,
            near_labels=rules.near_labels,
            segment=rules.segment,
        )

    def _selector(self, node_count: int) -> Selector:
        request, eligibility = self.request, self.site.eligibility
        partitions = [partition.name for partition in self.partitions]
        asked = self.demand.on_node(0, node_count, 1)
        selector = eligibility.in_partitions(partitions) if partitions else {}
        if reserved := self.site.reservations.nodes_of(request.resv_name):
            selector |= eligibility.on_nodes(label_of(request.resv_name), reserved)
        if request.features and is_modelled_constraint(request.features, node_count):
            selector |= eligibility.meeting(request.features)
        least = {
            "sockets": request.sockets_per_node,
            "cores": request.cores_per_socket,
            "threads": request.threads_per_core if request.threads_per_core > 1 else 0,
            "temporary_disk": request.minimum_tmp_disk_per_node,
            "shards": asked[SHARD],
            "is_whole_node": int(request.takes_whole_nodes or self._takes_all_memory),
        }
        for name, amount in least.items():
            if amount:
                label = "whole-node" if name == "is_whole_node" else f"{name}>={amount}"
                selector |= eligibility.with_hardware(label, partial(_has_at_least, name, amount))
        for name in self.demand.asks:
            if name not in CARDS:
                kind = self.demand.type_of(name)
                label = f"{name}:{kind}" if kind else name
                # What is never used up is not counted, but a node must have as much.
                amount = asked[name] if name in self.site.never_used_up else 0
                label += f">={amount}" if amount > 1 else ""
                selector |= eligibility.with_hardware(label, partial(_has_gres, name, kind, amount))
        if self.capping and request.takes_whole_nodes:
            selector |= eligibility.with_hardware(
                f"all-cpus/{self.capping.name}", lambda kind: self._usable_cpus(kind) == kind.cpus
            )
        return selector

    def _usable_cpus(self, kind: NodeHardware) -> int:
        return self.capping.usable_cpus(kind.cpus, kind.sockets) if self.capping else kind.cpus

    @property
    def _takes_all_memory(self) -> bool:
        return self.site.counts_memory and not self.demand.states_memory

    @property
    def _gpu_type(self) -> str:
        return self.demand.type_of(GPU) or self.demand.type_of(SHARD)

    def _fitting(self, pool: list[NodeHardware], node_count: int) -> list[NodeHardware]:
        thread_counts = {kind.threads for kind in pool}
        needs = {threads: self.demand.on_node(0, node_count, threads) for threads in thread_counts}
        gpu_type = self._gpu_type
        return [
            kind
            for kind in pool
            if (not gpu_type or gpu_type == kind.gpu_type)
            and (need := needs[kind.threads])[CPU] <= self._usable_cpus(kind)
            and need[MEMORY] <= kind.memory
            and need[GPU] <= kind.cards
        ]

    def _named_nodes(self, index: int, count: int) -> Selector:
        """A job runs on every node that it names or, if it names more than it needs, on some."""
        if len(self.required) > count:
            return {NODE_LABEL: list(self.required)}
        return {NODE_LABEL: self.required[index]} if index < len(self.required) else {}

    def _member(
        self, index: int, count: int, pool: list[NodeHardware], fitting: list[NodeHardware]
    ) -> JobFields:
        threads = max((kind.threads for kind in fitting or pool), default=1)
        amounts = self.demand.on_node(index, count, threads)
        if fitting:
            self._widen_to_nodes(amounts, fitting, threads)
        for name in self.site.never_used_up:
            del amounts[name]
        if self.capping:
            amounts[cpu_resource(self.capping.name)] = amounts[CPU]
        if max(amounts[CPU] * CORE, *amounts.values()) > MAX_AMOUNT or amounts[GPU] > MAX_SLOTS:
            raise InputError("asks for more on one node than an instance can state")
        member = job_taking(amounts)
        member.gpu_type = self._gpu_type or None
        if amounts[GPU]:
            member.gpu_units, member.gpu_count = self.site.slot, amounts[GPU]
        elif amounts[SHARD] or amounts[MPS]:
            member.gpu_units = self._share_units(amounts, fitting)
        return member

    def _widen_to_nodes(self, amounts: Tres, pool: list[NodeHardware], threads: int) -> None:
        """Count what Slurm adds to the request, as it would be on the smallest node that fits."""
        memory = {kind.memory for kind in pool}
        if self.request.takes_whole_nodes:
            cpus = {kind.cpus for kind in pool}
            amounts[CPU], amounts[GPU] = min(cpus), min(kind.cards for kind in pool)
            amounts[MEMORY] = min(self.demand.memory(amounts[CPU], amounts[GPU], threads), *memory)
            if len(cpus) > 1:
                amounts[SEATS] = SEATS_PER_NODE
        if self._takes_all_memory:
            amounts[MEMORY] = min(memory)
            if len(memory) > 1:
                amounts[SEATS] = SEATS_PER_NODE

    def _share_units(self, amounts: Tres, pool: list[NodeHardware]) -> int | dict[str, int]:
        slot, units = self.site.slot, dict[str, int]()
        for kind in pool:
            if kind.gpu_type and kind.shards and amounts[SHARD]:
                own = slot // kind.shards * amounts[SHARD]
                units[kind.gpu_type] = max(own, units.get(kind.gpu_type, 0))
        if not units:
            return min(slot, slot // 100 * amounts[MPS]) or slot
        return units if len(set(units.values())) > 1 else max(units.values())

    def _group(self, count: int, pool: list[NodeHardware]) -> GroupFields:
        request, topology = self.request, self.site.dump.topology
        group = GroupFields(min_placed=count, max_per_machine=1)
        if len(self.required) != count:
            # A node's machines differ in GPU type, so one type also keeps two members off a node.
            is_split = not all(kind.is_whole_node for kind in pool)
            group.same_gpu_type = is_split or any(name in self.demand.asks for name in CARDS)
            group.near_labels = topology.near_labels
        group.same_label = topology.enclosing_label(count)
        if request.switches == 1 and topology.has(SWITCH):
            group.same_label = SWITCH
        if (size := request.segment_size) and topology.has(BLOCK) and count % size == 0:
            group.segment, group.same_label = {"label": BLOCK, "size": int(size)}, None
        if choices := bracketed_choices(request.features):
            group.same_label = self.site.eligibility.one_of(choices, group.same_label)
        names = [partition.name for partition in self.partitions]
        group.same_label = self.site.eligibility.one_partition(names, group.same_label)
        return group


def _some_larger(counts: Sequence[int]) -> list[int]:
    """Each is a shape that every search must weigh, so only a few, and ever further apart."""
    fewest = counts[0]
    wanted = (fewest, fewest + 1, fewest + 2, 2 * fewest, 4 * fewest, 8 * fewest)
    return sorted({min(count, counts[-1]) for count in wanted})


def _size(kind: NodeHardware) -> str:
    return f"{kind.cpus}c{kind.threads}t{kind.cards}g{kind.memory}M"


def _has_at_least(name: str, amount: int, hardware: NodeHardware) -> bool:
    return bool(getattr(hardware, name) >= amount)


def _has_gres(name: str, kind: str, amount: int, hardware: NodeHardware) -> bool:
    """With a type, all of the resource must be of it, since only the sum is counted."""
    own = [gres for gres in hardware.other_gres if gres.name == name]
    types = {gres.type for gres in own}
    return (types == {kind} if kind else bool(types)) and sum(g.amount for g in own) >= amount
