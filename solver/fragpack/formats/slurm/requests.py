"""A waiting job's request as members, one for each node, and the rules that bind them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fragpack.formats.builder import GroupFields, JobFields, ShapeFields
from fragpack.formats.slurm.demands import CPU, MEMORY, NodeDemand, Tres
from fragpack.formats.slurm.dump import SlurmDump
from fragpack.formats.slurm.eligibility import (
    EligibilityLabels,
    Selector,
    bracketed_choices,
    caps_cpus,
    is_modelled_constraint,
    rank_of,
)
from fragpack.formats.slurm.gres import CARDS, GPU, MPS, SHARD
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.machines import NODE_LABEL, NodeHardware, job_taking
from fragpack.formats.slurm.records import Partition, Request
from fragpack.formats.slurm.topology import BLOCK, SWITCH, SlurmTopology
from fragpack.model import InputError
from fragpack.model.fields import MAX_MACHINES, MAX_SHAPES

# Where nodes differ in size, no one amount of CPU says "the whole node". Every machine then has
# seats: a job takes one, or all of them if it wants the node to itself.
SEATS, SEATS_PER_NODE = "seats", 100_000

NODE_COUNTS = "node_counts"
"""In the `origin` of a job whose number of nodes Slurm would choose: what it may choose from."""

_AMOUNTS = ("cpu_units", "memory_units", "gpu_units", "gpu_count", "resources")
_MODELLED_SHARING = {"none", "true", "node", "no", "false", "ok", "yes", "oversubscribe"}


@dataclass
class ResolvedRequest:
    members: list[JobFields]
    group: GroupFields | None
    unmodelled: str | None
    """The first of its options that is not modelled."""
    is_narrowed: bool
    """Whether it could run on numbers of nodes that no plan gives it."""

    @property
    def size(self) -> int:
        """As it counts towards the limit on jobs."""
        shapes = self.members[0].shapes
        return sum(shape.machine_count or 1 for shape in shapes) if shapes else len(self.members)


@dataclass
class Site:
    """What is known of the cluster when the waiting jobs are read."""

    dump: SlurmDump
    eligibility: EligibilityLabels
    slot: int
    counts_memory: bool


class RequestResolver:
    def __init__(self, request: Request, site: Site) -> None:
        self.request, self.site, self.demand = request, site, NodeDemand(request)
        self.required = hosts(request.required_nodes)

    def resolve(self, partitions: Sequence[Partition]) -> ResolvedRequest:
        request, demand = self.request, self.demand
        counts = demand.node_counts(len(self.site.eligibility.hosts))
        if counts[0] > MAX_MACHINES:
            raise InputError(f"asks for {counts[0]:,} nodes; the limit is {MAX_MACHINES:,}")
        if len(self.required) > counts[0] and not request.max_nodes:
            counts = range(len(self.required), len(self.required) + 1)
        elif demand.stated_range:
            counts = self._allowed(counts, partitions) or counts
        selector = self._selector([partition.name for partition in partitions], counts[0])
        named = self.required if len(self.required) >= counts[0] else ()
        pool = self.site.eligibility.hardware(selector, named)
        counts = self._large_enough(counts, pool)
        choices = self._choices(counts, pool, partitions) if demand.is_elastic else counts[:1]
        count = choices[0]
        if len(choices) > 1:
            members, group = [self._with_shapes(choices, pool)], None
        else:
            pool = self._fitting(pool, count)
            members = [self._member(index, count, pool) for index in range(count)]
            group = self._group(count, pool) if count > 1 else None
        for index, member in enumerate(members):
            member.rank = rank_of(partitions)
            member.selector = selector | self._named_nodes(index, count)
            member.origin = {NODE_COUNTS: demand.stated_range} if demand.stated_range else None
        unmodelled = _unmodelled_option(demand, count, partitions, self.site.dump.topology)
        is_narrowed = demand.is_elastic and len(choices) < len(counts)
        return ResolvedRequest(members, group, unmodelled, is_narrowed)

    def _allowed(self, counts: Sequence[int], partitions: Sequence[Partition]) -> list[int]:
        """Those that every partition allows, and that take in all the nodes that the job names."""
        least = max((len(self.required), *(each.minimums.nodes for each in partitions)))
        most = min(
            (each.maximums.nodes or MAX_MACHINES for each in partitions), default=MAX_MACHINES
        )
        return list(counts[bisect_left(counts, least) : bisect_right(counts, most)])

    def _large_enough(self, counts: Sequence[int], pool: list[NodeHardware]) -> Sequence[int]:
        """Those on which the job fits. If it never does, the fewest that it asks for."""
        first_fit = bisect_left(counts, True, key=lambda count: bool(self._fitting(pool, count)))
        return counts[first_fit:] or counts[:1]

    def _choices(
        self, counts: Sequence[int], pool: list[NodeHardware], partitions: Sequence[Partition]
    ) -> Sequence[int]:
        """The counts that one job's shapes can state: with like members, and one set of rules."""
        topology = self.site.dump.topology
        counts = [
            count
            for count in counts
            if not _unmodelled_option(self.demand, count, partitions, topology)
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
            member = self._member(0, count, self._fitting(pool, count))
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

    def _selector(self, partitions: Sequence[str], node_count: int) -> Selector:
        request, eligibility = self.request, self.site.eligibility
        selector = eligibility.in_partitions(partitions) if partitions else {}
        if request.features and is_modelled_constraint(request.features, node_count):
            selector |= eligibility.meeting(request.features)
        least = {
            "sockets": request.sockets_per_node,
            "cores": request.cores_per_socket,
            "threads": request.threads_per_core if request.threads_per_core > 1 else 0,
            "temporary_disk": request.minimum_tmp_disk_per_node,
            "shards": self.demand.on_node(0, node_count, 1)[SHARD],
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
                selector |= eligibility.with_hardware(label, partial(_has_gres, name, kind))
        return selector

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
            and (need := needs[kind.threads])[CPU] <= kind.cpus
            and need[MEMORY] <= kind.memory
            and need[GPU] <= kind.cards
        ]

    def _named_nodes(self, index: int, count: int) -> Selector:
        """A job runs on every node that it names or, if it names more than it needs, on some."""
        if len(self.required) > count:
            return {NODE_LABEL: list(self.required)}
        return {NODE_LABEL: self.required[index]} if index < len(self.required) else {}

    def _member(self, index: int, count: int, pool: list[NodeHardware]) -> JobFields:
        threads = max((kind.threads for kind in pool), default=1)
        amounts = self.demand.on_node(index, count, threads)
        if pool:
            self._widen_to_nodes(amounts, pool)
        never_used_up = {g.name for kind in pool for g in kind.other_gres if not g.is_consumed}
        for name in never_used_up:
            del amounts[name]
        member = job_taking(amounts)
        member.gpu_type = self._gpu_type or None
        if amounts[GPU]:
            member.gpu_units, member.gpu_count = self.site.slot, amounts[GPU]
        elif amounts[SHARD] or amounts[MPS]:
            member.gpu_units = self._share_units(amounts, pool)
        return member

    def _widen_to_nodes(self, amounts: Tres, pool: list[NodeHardware]) -> None:
        """Count what Slurm adds to the request, as it would be on the smallest node that fits."""
        memory = {kind.memory for kind in pool}
        if self.request.takes_whole_nodes:
            cpus = {kind.cpus for kind in pool}
            amounts[CPU], amounts[GPU] = min(cpus), min(kind.cards for kind in pool)
            amounts[MEMORY] = min(self.demand.memory(amounts[CPU], amounts[GPU]), *memory)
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
        return group


def _has_at_least(name: str, amount: int, hardware: NodeHardware) -> bool:
    return bool(getattr(hardware, name) >= amount)


def _has_gres(name: str, kind: str, hardware: NodeHardware) -> bool:
    """With a type, all of the resource must be of it, since only the sum is counted."""
    types = {gres.type for gres in hardware.other_gres if gres.name == name}
    return types == {kind} if kind else bool(types)


def _unmodelled_option(
    demand: NodeDemand, node_count: int, partitions: Sequence[Partition], topology: SlurmTopology
) -> str | None:
    """The first option that bears on where or whether the job starts, and that no rule covers."""
    request, asks = demand.request, demand.asks
    limits_switches = 0 < (request.switches or 0) < node_count
    segment = request.segment_size if node_count > 1 else 0
    is_used = {
        "a heterogeneous allocation": request.het_job_id,
        "--reservation": request.resv_name,
        "--licenses": request.licenses,
        "a burst buffer": request.burst_buffer,
        "--batch": request.batch_features,
        "--contiguous": request.contiguous and node_count > 1,
        "--core-spec": request.core_spec or request.thread_spec,
        "--gres-flags=enforce-binding": "GRES_BINDING_ENFORCED" in request.flags,
        "--spread-job": "SPREAD_JOB" in request.flags,
        **{f"--exclusive={word}": True for word in sorted(request.sharing - _MODELLED_SHARING)},
        "a --constraint with counts or nested choices": request.features
        and not is_modelled_constraint(request.features, node_count),
        "--switches without a dump of the switches": limits_switches and not topology.has(SWITCH),
        "--switches above 1": limits_switches and request.switches != 1,
        "--segment without blocks that it divides into": segment
        and (node_count % segment or not topology.has(BLOCK)),
        "MPS": MPS in asks,
        "several types of one resource": (GPU in asks and SHARD in asks)
        or any(len(ask.types) > 1 for ask in asks.values()),
        "a partition with MaxCPUsPerNode": any(map(caps_cpus, partitions)),
    }
    return next((option for option, used in is_used.items() if used), None)
