"""The network, as labels: the switches above each node, or the blocks that hold it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from fragpack.formats.slurm.hostlists import hosts, numbers
from fragpack.model import InputError

SWITCH, FABRIC, BLOCK = "switch", "fabric", "block"
_MAX_LEVELS = 16


class SlurmTopology:
    def __init__(self) -> None:
        self._leaves: dict[str, tuple[str, ...]] = {}
        self._parents: dict[str, str] = {}
        self._blocks: dict[str, tuple[str, ...]] = {}
        self._block_sizes: list[int] = []
        self._strays: list[str] = []

    def add(self, line: dict[str, str]) -> None:
        """Take in a line of topology.conf or of `scontrol show topology`, with lower-case keys."""
        if "blocksizes" in line:
            self._block_sizes = sorted(filter(None, numbers(line["blocksizes"], _MAX_LEVELS)))
        if "blocksize" in line:  # `scontrol` shows it for each block, and for each run of them.
            sizes = {*self._block_sizes, *numbers(line["blocksize"], 1)}
            self._block_sizes = sorted(filter(None, sizes))
        if "blockname" in line:
            self._blocks[line["blockname"]] = hosts(line.get("nodes", ""))
        elif (name := line.get("switchname")) is not None:
            if not name:
                raise InputError("a switch has no name")
            if "switches" not in line and "nodes" not in line:
                raise InputError(f"switch {name!r} has neither Nodes nor Switches")
            for child in hosts(line.get("switches", "")):
                self._parents.setdefault(child, name)
            if not line.get("switches"):
                self._leaves[name] = hosts(line.get("nodes", ""))

    def find_strays(self, nodes: Iterable[str]) -> list[str]:
        """The nodes that the topology leaves out. Slurm never mixes them with others in a job."""
        self._strays = [node for node in nodes if self.labels and node not in self.labels]
        return self._strays

    @cached_property
    def labels(self) -> dict[str, dict[str, str]]:
        """By node. A node under several switches counts as under the first."""
        labels: dict[str, dict[str, str]] = defaultdict(dict)
        for leaf, nodes in reversed(self._leaves.items()):
            path = self._path_up(leaf)
            own = {_switch_label(level): name for level, name in enumerate(path[:-1] or path)}
            for node in nodes:
                labels[node] = own | {FABRIC: path[-1]}
        names = list(self._blocks)
        for index, nodes in enumerate(self._blocks.values()):
            # A larger block is a run of adjacent ones, and takes the name of its first.
            own = {label: names[index - index % run] for label, run in self._block_runs.items()}
            for node in nodes:
                labels[node] = labels[node] | own
        return dict(labels)

    @cached_property
    def near_labels(self) -> list[str]:
        """The labels over which a job should spread little."""
        values = defaultdict(set)
        for own in self.labels.values():
            for label, value in own.items():
                values[label].add(value)
        return [label for label in values if label != FABRIC and len(values[label]) > 1]

    def has(self, label: str) -> bool:
        return bool(self._blocks if label == BLOCK else self._leaves)

    def enclosing_label(self, node_count: int) -> str | None:
        """The label within one value of which Slurm keeps a job of that many nodes."""
        if self._blocks:
            runs = self._block_runs.items()
            return next((name for name, run in runs if node_count <= run * self._base_size), None)
        return FABRIC if self._fabric_count > 1 or self._strays else None

    @cached_property
    def _fabric_count(self) -> int:
        return len({self._path_up(leaf)[-1] for leaf in self._leaves})

    @cached_property
    def _base_size(self) -> int:
        """Without stated sizes, Slurm goes by the first block that has nodes."""
        return next(filter(None, self._block_sizes or map(len, self._blocks.values())), 1)

    @cached_property
    def _block_runs(self) -> dict[str, int]:
        """By label, from the smallest size up: how many base blocks make one of that size."""
        base = self._base_size
        doublings = range(len(self._blocks).bit_length())
        sizes = self._block_sizes or [base * 2**power for power in doublings]
        return {BLOCK if size == base else f"{BLOCK}-{size}": size // base for size in sizes}

    def _path_up(self, leaf: str) -> list[str]:
        path = [leaf]
        while parent := self._parents.get(path[-1]):
            if len(path) == _MAX_LEVELS:
                raise InputError(f"the switches above {leaf!r} form a loop")
            path.append(parent)
        return path


def _switch_label(level: int) -> str:
    return f"{SWITCH}-{level}" if level else SWITCH
