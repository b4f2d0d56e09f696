"""The flow of machines through the graph of rooms, as variables, and read back."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.aggregated.graph import Graph, Layer, MachineClass, Node
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import ItemSpot, Occupation, Packing
from fragpack.engine.exact.terms import Terms, Values, each
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE

ONWARD = NONE
"""In place of an item: the arc into the shared layer."""


class FlowPacking(Packing):
    """Each variable counts the machines that take one start or one arc."""

    def __init__(self, rules: JobRules, most_size: int) -> None:
        super().__init__(rules)
        self._model, self._cohorts = rules.model, rules.cohorts
        if (choices := rules.cohorts.zone_choices()) > most_size:
            raise TooLargeError
        self._graph = Graph(rules.cohorts, most_size - choices)
        self._starts: list[dict[tuple[int, ...], IntVar]] = []
        """Per class of machines, and choice of the jobs that stay."""
        self._arcs: dict[Node, dict[int, IntVar]] = defaultdict(dict)
        self._inflow: dict[Node, list[IntVar]] = defaultdict(list)
        self._staying: dict[int, Terms] = defaultdict(list)
        """Per cohort."""

    def build(self) -> Iterator[None]:
        yield from self._graph.build()
        for alike in self._graph.classes:
            self._each_machine_starts_once(alike)
            yield
        for cohort, terms in self._staying.items():
            self._model.equal([*terms, (self.rules.counts[cohort].stays, -1)])
        for layer in self._graph.layers:
            yield from self._arcs_bring_jobs(layer)
        self._follow_the_start()
        for layer in self._graph.layers:
            yield from self._each_path_ends(layer)

    def _each_machine_starts_once(self, alike: MachineClass) -> None:
        counts = {kept: self._model.integer(len(alike.machines)) for kept in alike.starts}
        self._model.equal(each(counts.values()), len(alike.machines))
        self._starts.append(counts)
        opening = self.rules.problem.machines.activation[alike.machines[0]]
        for kept, count in counts.items():
            self._inflow[alike.starts[kept]].append(count)
            for cohort, jobs in zip(alike.residents, kept, strict=True):
                self._staying[cohort] += [(count, jobs)] if jobs else []
            if any(kept):
                self.costs.append((count, opening))

    def _arcs_bring_jobs(self, layer: Layer) -> Iterator[None]:
        for node in layer.nodes.values():
            for item, head in node.arcs.items():
                most = min(layer.machine_count, self._cohorts.job_counts[item])
                count = self._arcs[node][item] = self._model.integer(most)
                self._inflow[head].append(count)
                self.supply[item, layer.zones[item]].append((count, 1))
                self.costs.append((count, node.opening))
            if node.onward is not None:
                count = self._arcs[node][ONWARD] = self._model.integer(layer.machine_count)
                self._inflow[node.onward].append(count)
            yield

    def _each_path_ends(self, layer: Layer) -> Iterator[None]:
        """Only in the shared layer, where it pays for the room that is left."""
        model, nodes = self._model, list(layer.nodes.values())
        losses = [0.0] * len(nodes)
        if nodes and layer.onward is None:
            losses = layer.family.fragmentation([node.room for node in nodes]).tolist()
        for node, loss in zip(nodes, losses, strict=True):
            balance = each(self._inflow[node]) + each(self._arcs[node].values(), -1)
            if not self._arcs[node]:
                self.costs += [(count, loss) for count in self._inflow[node]]
            elif layer.onward is not None:
                model.equal(balance)
            else:
                ending = model.integer(layer.machine_count, model.at_start(balance))
                model.equal([*balance, (ending, -1)])
                self.costs.append((ending, loss))
            yield

    def _follow_the_start(self) -> None:
        """Give each count the value that it has in the starting layout."""
        rules, cohorts, start = self.rules, self._cohorts, self._model.start
        arrived: dict[int, Counter[int]] = defaultdict(Counter)
        for job in np.flatnonzero(rules.enters).tolist():
            arrived[rules.start.machine[job]][cohorts.of(job).item] += 1
        stays = ((rules.start.machine != NONE) & ~rules.enters).tolist()
        for alike, counts in zip(self._graph.classes, self._starts, strict=True):
            for machine in alike.machines:
                jobs = cohorts.residents.get(machine, ())
                staying = [cohorts.index[job] for job in jobs if stays[job]]
                kept = tuple(map(staying.count, alike.residents))
                start[counts[kept].index] += 1
                node, items = alike.starts[kept], arrived[machine]
                while items or node.onward is not None:
                    item = next((at for at in node.layer.zones if at in items), ONWARD)
                    start[self._arcs[node][item].index] += 1
                    node, items = _head(node, item), items - Counter([item])

    def read(self, value: Values) -> Occupation:
        """Machines that lose no job go first, so they take the arrivals where there is a choice."""
        spots, paths = Occupation(), []
        for machine, alike, kept, _ in self._chosen_starts(value):
            leaving = self._leaving(machine, dict(zip(alike.residents, kept, strict=True)))
            spots.leaving += leaving
            paths.append((len(leaving), machine, alike.starts[kept]))
        unused: dict[Node, list[int]] = {}
        for _, machine, node in sorted(paths):
            while True:
                if node not in unused:
                    arcs = self._arcs[node].items()
                    unused[node] = [item for item, count in arcs for _ in range(value(count))]
                if not unused[node]:
                    break
                if (item := unused[node].pop()) != ONWARD:
                    spots.by_zone[item, node.layer.zones[item]].append(ItemSpot(machine, None))
                node = _head(node, item)
        return spots

    def departures_of(self, jobs: list[int], value: Values) -> list[int]:
        homes = set(self.rules.problem.jobs.home[jobs].tolist())
        starts = self._chosen_starts(value) if jobs else ()
        return [count.index for machine, _, _, count in starts if machine in homes]

    def _chosen_starts(
        self, value: Values
    ) -> Iterator[tuple[int, MachineClass, tuple[int, ...], IntVar]]:
        for alike, counts in zip(self._graph.classes, self._starts, strict=True):
            choices = [kept for kept, count in counts.items() for _ in range(value(count))]
            for machine, kept in zip(alike.machines, choices, strict=True):
                yield machine, alike, kept, counts[kept]

    def _leaving(self, machine: int, kept: dict[int, int]) -> list[int]:
        leaving = []
        for job in self._cohorts.residents.get(machine, ()):
            cohort = int(self._cohorts.index[job])
            kept[cohort] -= 1
            if kept[cohort] < 0:
                leaving.append(job)
        return leaving


def _head(node: Node, item: int) -> Node:
    return node.onward if item == ONWARD and node.onward is not None else node.arcs[item]
