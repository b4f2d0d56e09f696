"""What the job dump says that each job holds on each of its nodes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fragpack.formats.slurm.demands import CPU, MEMORY, Amounts, Demand
from fragpack.formats.slurm.gres import CARDS, GPU, Gres, parse_gres
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.records import Allocations, Job, Node


class Holding(NamedTuple):
    job: Job
    node: str
    amounts: Amounts
    cards: list[Gres]
    is_estimate: bool
    """Whether it comes from the job's request, for want of details."""


def holdings_of(job: Job, nodes: Mapping[str, Node]) -> Iterator[Holding]:
    details = _details(job, nodes)
    names = list(details or hosts(job.nodes))
    # Slurm leaves the list empty for a job without generic resources.
    lists_gres = len(job.gres_detail) == len(names)
    demand = None if details and lists_gres else Demand(job)
    for index, name in enumerate(names):
        cpus, memory = details.get(name) or (max(job.cpus // len(names), 1), 0)
        node = nodes.get(name)
        if node and job.takes_whole_nodes:
            cpus = node.usable_cpus
        held = parse_gres(job.gres_detail[index]) if lists_gres else ()
        if demand and not lists_gres:
            held = _asked(demand, len(names), node)
        if demand and not details:
            memory = demand.memory(cpus, sum(gres.amount for gres in held if gres.name == GPU))
        amounts = Amounts({CPU: cpus, MEMORY: memory})
        for gres in held:
            if gres.name not in CARDS:
                amounts[gres.name] += gres.amount
        cards = [gres for gres in held if gres.name in CARDS and gres.amount]
        yield Holding(job, name, amounts, cards, not details)


def _details(job: Job, nodes: Mapping[str, Node]) -> dict[str, tuple[int, int]]:
    """By node, in the order of `gres_detail`: its CPUs and its memory."""
    if (resources := job.job_resources) is None:
        return {}
    if isinstance(resources.nodes, Allocations):
        return {a.name: (a.cpus.count, a.memory.allocated) for a in resources.nodes.allocation}
    old = resources.allocated_nodes
    cpus = [a.cores * (nodes[a.nodename].threads or 1) if a.nodename in nodes else 0 for a in old]
    if sum(cpus) != job.cpus:  # The job has parts of cores, or the dump does not list them.
        cpus = [max(job.cpus // len(old), 1) for _ in old]
    return {a.nodename: (own, a.memory_allocated) for a, own in zip(old, cpus, strict=True)}


def _asked(demand: Demand, node_count: int, node: Node | None) -> tuple[Gres, ...]:
    if node and demand.request.takes_whole_nodes:
        return tuple(gres for gres in parse_gres(node.gres) if gres.name == GPU)
    most = demand.on_node(0, node_count, 1)
    return tuple(Gres(name, demand.type_of(name), most[name]) for name in demand.asks)
