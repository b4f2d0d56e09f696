"""The nodes that a history is replayed on: all free, and open to the jobs of their partitions."""

from collections.abc import Iterable

from msgspec.structs import replace

from fragpack.formats.builder import SLOT, MachineFields
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.gres import cards_of
from fragpack.formats.slurm.machines import PARTITION_PREFIX, split_node
from fragpack.formats.slurm.occupancy import NodeOccupancy
from fragpack.formats.slurm.records import Number, SlurmNode, Words
from fragpack.model import Job
from fragpack.model.new_machines import NewMachines, Preset


class FreeNodes:
    def __init__(self, nodes: Iterable[SlurmNode], notes: Notes) -> None:
        self.machines: list[MachineFields] = []
        self._shares: dict[str, int] = {}
        self._kinds: dict[str, set[tuple[int, int, int, str | None]]] = {}
        """By partition; and under the empty name, those of all nodes."""
        for node in nodes:
            self._add(node, notes)

    def selector(self, partition: str) -> dict[str, str]:
        is_known = partition and partition in self._kinds
        return {PARTITION_PREFIX + partition: "true"} if is_known else {}

    def new_machines(self) -> NewMachines | None:
        """A machine that is bought joins every partition."""
        labels = {label: "true" for name in self._kinds for label in self.selector(name)}
        return NewMachines(presets=[Preset(labels=labels)]) if labels else None

    def shares_of_a_card(self, partition: str) -> int:
        """The fewest that a card has, or 0 if none is shared."""
        return self._shares.get(partition) or self._shares.get("", 0)

    def can_hold(self, job: Job, partition: str) -> bool:
        return any(
            job.cpu_units <= cpu
            and job.memory_units <= memory
            and job.gpu_count <= cards
            and job.accepts(gpu_type)
            for cpu, memory, cards, gpu_type in self._kinds.get(partition) or self._kinds[""]
        )

    def _add(self, node: SlurmNode, notes: Notes) -> None:
        unused = replace(
            node,
            state=Words(["IDLE"]),
            state_flags=Words(),
            alloc_cpus=Number(),
            alloc_memory=Number(),
            gres_used="",
            tres_used="",
        )
        cards = cards_of(node.gres, "")
        hosts, _ = split_node(NodeOccupancy(unused, cards, SLOT, [], {}))
        if len(hosts) > 1:
            notes.untidy("node", node.name, "with several types of card: one machine for each type")
        for name in ("", *node.partitions):
            for shares in filter(None, cards.shares):
                self._shares[name] = min(shares, self._shares.get(name, shares))
            for each in (host.machine for host in hosts):
                kind = (each.cpu_units, each.memory_units, len(each.gpu_slots), each.gpu_type)
                self._kinds.setdefault(name, set()).add(kind)
                each.labels |= self.selector(name)
        self.machines += (host.machine for host in hosts)
