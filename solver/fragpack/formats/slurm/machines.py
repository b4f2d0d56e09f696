"""A node as machines, and what runs on it as running jobs.

A machine has one type of card, so a node with several becomes a machine for each type.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fragpack.formats.builder import CORE, JobFields, MachineFields
from fragpack.formats.slurm.demands import CPU, MEMORY, Tres
from fragpack.formats.slurm.gres import CARDS, SHARD, Gres, parse_gres
from fragpack.formats.slurm.occupancy import NodeOccupancy, Occupant
from fragpack.formats.slurm.records import SlurmNode

_CardsByType = dict[str, tuple[int, ...]]

NODE_LABEL = "node"
PARTITION_PREFIX = "partition/"
# A node in any other state takes no job, so an unknown state is safe.
_OPEN = {
    *("IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_NORM"),
    *("DYNAMIC_FUTURE", "POWERED_DOWN", "POWER_UP", "POWERING_UP"),
}


class NodeHardware(NamedTuple):
    """What decides whether a job can ever fit a machine, and how much of it the job takes."""

    cpus: int
    memory: int
    threads: int
    """CPUs a core."""
    gpu_type: str | None
    cards: int
    shards: int
    """On each card."""
    is_whole_node: bool
    sockets: int
    cores: int
    temporary_disk: int
    other_gres: tuple[Gres, ...]


class Host(NamedTuple):
    node: SlurmNode
    hardware: NodeHardware
    machine: MachineFields


def job_taking(amounts: Tres) -> JobFields:
    """A job that takes these amounts, so far without GPUs."""
    return JobFields(
        cpu_units=amounts[CPU] * CORE,
        memory_units=int(amounts[MEMORY]),
        resources=_other_resources(amounts),
    )


def _other_resources(amounts: Tres) -> dict[str, int] | None:
    others = {name: n for name, n in amounts.items() if n and name not in (CPU, MEMORY, *CARDS)}
    return others or None


def split_node(occupancy: NodeOccupancy) -> tuple[list[Host], list[tuple[Occupant, JobFields]]]:
    """The node's machines, and the parts of its occupants as running jobs, still without ids."""
    node, cards = occupancy.node, occupancy.cards
    by_type = {name: cards.of_type(name) for name in dict.fromkeys(cards.types)} or {"": ()}
    ids = {name: f"{node.name}/{name}" if len(by_type) > 1 else node.name for name in by_type}
    # A machine's capacity is its share of the free room, and all that runs on it.
    capacities = _share_out(occupancy, by_type)
    running = []
    for occupant in occupancy.occupants:
        for gpu_type, amounts, part in _parts(occupant, cards.types, by_type):
            capacities[gpu_type].add(amounts)
            part.machine, part.movable = ids[gpu_type], False  # Slurm cannot move a job that runs.
            running.append((occupant, part))
    hosts = []
    for gpu_type, own_cards in by_type.items():
        capacity = capacities[gpu_type]
        machine = MachineFields(
            id=ids[gpu_type],
            cpu_units=capacity[CPU] * CORE,
            memory_units=int(capacity[MEMORY]),
            gpu_slots=[occupancy.slot] * len(own_cards),
            gpu_type=gpu_type or None,
            labels={NODE_LABEL: node.name},
            resources=_other_resources(capacity),
        )
        hosts.append(Host(node, _hardware(occupancy, capacity, own_cards), machine))
    return hosts, running


def _share_out(occupancy: NodeOccupancy, by_type: _CardsByType) -> dict[str, Tres]:
    """The node's free CPUs, memory and other resources, in proportion to each type's free GPU."""
    if len(by_type) == 1:
        return dict.fromkeys(by_type, occupancy.free.copy())
    weights = {name: sum(occupancy.free_units[c] for c in own) for name, own in by_type.items()}
    if not any(weights.values()):
        weights = dict.fromkeys(weights, 1)
    left, portions = occupancy.free.copy(), {}
    for gpu_type in by_type:
        total = sum(weights.values()) or 1  # Of the types still to come, so nothing is left over.
        weight = weights.pop(gpu_type)
        portions[gpu_type] = Tres({name: n * weight // total for name, n in left.items()})
        left.subtract(portions[gpu_type])
    return portions


def _parts(
    occupant: Occupant, types: tuple[str, ...], by_type: _CardsByType
) -> Iterator[tuple[str, Tres, JobFields]]:
    """A running job has one machine and one amount on all its slots, so it may take several."""
    slots = defaultdict(list)
    for card, units in sorted(occupant.cards.items()):
        slots[types[card], units].append(by_type[types[card]].index(card))
    amounts = occupant.amounts
    if not slots:
        yield next(iter(by_type)), amounts, job_taking(amounts)
    for (gpu_type, units), own in slots.items():
        part = job_taking(amounts)
        part.gpu_units, part.gpu_count, part.slots = units, len(own), own
        yield gpu_type, amounts, part
        amounts = Tres()  # The first part holds all the CPUs and memory.


def _hardware(occupancy: NodeOccupancy, capacity: Tres, own: tuple[int, ...]) -> NodeHardware:
    node, cards, gres = occupancy.node, occupancy.cards, parse_gres(occupancy.node.gres)
    has_shards = own and any(each.name == SHARD for each in gres)
    return NodeHardware(
        cpus=capacity[CPU],
        memory=capacity[MEMORY],
        threads=node.cpus_per_core,
        gpu_type=cards.types[own[0]] if own else None,
        cards=len(own),
        shards=min(cards.shares[card] for card in own) if has_shards else 0,
        is_whole_node=len(own) == len(cards.types),
        sockets=node.sockets,
        cores=node.cores,
        temporary_disk=node.temporary_disk,
        other_gres=tuple(each for each in gres if each.name not in CARDS),
    )


def closing_cause(node: SlurmNode, passing_states: set[str]) -> str | None:
    """Why the node takes no new job, if it takes none."""
    if closed := sorted(node.states - _OPEN - passing_states):
        return f"in state {'+'.join(closed)}"
    return "kept for one user or security class" if node.owner or node.mcs_label else None
