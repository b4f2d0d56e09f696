"""Each machine as a path through rooms, with one arc for each job that arrives.

A path starts at the room that the staying jobs leave. It takes first the items that mind which zone
the machine is in, and then the others, on arcs that all machines of its family share. Where it ends
tells its fragmentation exactly. The graph's size depends on the shapes, and hardly on the machines.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from fragpack.engine.exact.aggregated.rooms import (
    Family,
    Room,
    least_shares,
    less,
    need_of,
    room_of,
    slivers_of,
)
from fragpack.engine.exact.cohorts import Cohorts
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE


class Layer:
    """Rooms, and the items that lead from one to the next. Each path takes items in one order."""

    def __init__(self, family: Family, zones: dict[int, int], onward: "Layer | None") -> None:
        self.family, self.onward = family, onward
        self.zones = zones
        """Per item, in that order, the zone that it arrives in."""
        self.machine_count = 0
        self.nodes: dict[tuple[Room, float], Node] = {}


class Node:
    """A room. `opening` is the activation cost that the next job would have to pay."""

    __slots__ = ("arcs", "layer", "onward", "opening", "room")

    def __init__(self, layer: Layer, room: Room, opening: float) -> None:
        self.layer, self.room, self.opening = layer, room, opening
        self.arcs: dict[int, Node] = {}
        """Per item."""
        self.onward: Node | None = None
        """The same room in the shared layer."""


class MachineClass(NamedTuple):
    """Machines with the same room, zones and running jobs."""

    machines: list[int]
    residents: dict[int, int]
    """Per cohort, its jobs on each machine."""
    starts: dict[tuple[int, ...], Node]
    """Per choice of how many of each cohort stay."""


class Graph:
    def __init__(self, cohorts: Cohorts, most_arcs: int) -> None:
        self._cohorts, self._problem, self._arcs_left = cohorts, cohorts.problem, most_arcs
        self._shared: dict[Hashable, Layer] = {}
        self._local: dict[Hashable, Layer] = {}
        self.classes: list[MachineClass] = []
        problem = cohorts.problem
        needs = [need_of(problem, item.shape) for item in cohorts.items]
        self._needs = needs
        order = sorted(range(len(needs)), key=needs.__getitem__, reverse=True)
        first = np.zeros(problem.eligibility.profile_count, np.int64)
        first[problem.machines.profile] = np.arange(problem.machine_count)
        coarse = [
            (zones == zones[first[problem.machines.profile]]).all() for zones in cohorts.zonings
        ]
        self._shared_items = [at for at in order if coarse[cohorts.items[at].zoning]]
        self._local_items = [at for at in order if not coarse[cohorts.items[at].zoning]]

    @property
    def layers(self) -> list[Layer]:
        return [*self._local.values(), *self._shared.values()]

    def build(self) -> Iterator[None]:
        least = least_shares(self._problem).tolist()
        for machines in self._alike_machines():
            self.classes.append(self._machine_class(machines, least[machines[0]]))
            yield
        for layer in self.layers:
            for item in layer.zones:
                self._add_arcs(layer, item)
                yield
            if layer.onward is not None:
                for node in layer.nodes.values():
                    node.onward = self._node(layer.onward, node.room, node.opening)

    def _alike_machines(self) -> list[list[int]]:
        problem, cohorts = self._problem, self._cohorts
        minded = np.zeros((len(cohorts.zonings), problem.machine_count), bool)
        for item in self._local_items:
            minded[cohorts.items[item].zoning] |= cohorts.copies[item] > 0
        zones = np.where(minded, np.reshape(cohorts.zonings, minded.shape), NONE)
        rows, index = (
            np.vstack([problem.machines.classes[0], zones]).T.tolist(),
            cohorts.index.tolist(),
        )
        alike = defaultdict(list)
        for machine, row in enumerate(rows):
            residents = sorted(index[job] for job in cohorts.residents.get(machine, ()))
            if not problem.machines.is_cut[machine]:
                alike[(*row, *residents)].append(machine)
        return list(alike.values())

    def _machine_class(self, machines: list[int], least_share: int) -> MachineClass:
        problem, cohorts, machine = self._problem, self._cohorts, machines[0]
        layer = self._first_layer(machine, least_share, slivers_of(problem, machine, least_share))
        layer.machine_count += len(machines)
        if layer.onward is not None:
            layer.onward.machine_count += len(machines)
        residents = Counter(int(cohorts.index[job]) for job in cohorts.residents.get(machine, ()))
        choices, rooms = [], [room_of(problem, machine, least_share)]
        for at, count in residents.items():
            job = cohorts.all[at].example
            may_leave = problem.jobs.optional[job] or problem.jobs.may_move[job]
            choices.append(range(0 if may_leave else count, count + 1))
            self._spend(0, prod(map(len, choices)))
            need = need_of(problem, problem.jobs.shape[job])
            rooms = [
                tuple(free - kept * amount for free, amount in zip(room, need, strict=True))
                for room in rooms
                for kept in choices[-1]
            ]
        self._spend(len(rooms))
        opening = float(problem.machines.activation[machine])
        starts = {
            kept: self._node(layer, room, 0.0 if any(kept) else opening)
            for kept, room in zip(product(*choices), rooms, strict=True)
        }
        return MachineClass(machines, residents, starts)

    def _first_layer(self, machine: int, slot: int, slivers: tuple[int, ...]) -> Layer:
        problem, cohorts = self._problem, self._cohorts
        key: Hashable = (problem.machines.profile[machine], slot, slivers)
        if key not in self._shared:
            shapes = {item.shape for item in cohorts.items}
            family = Family(problem, machine, slot, slivers, shapes)
            items = [at for at in self._shared_items if cohorts.items[at].shape in family.needs]
            zones = {at: zone for at in items if (zone := cohorts.zone(at, machine)) != NONE}
            self._shared[key] = Layer(family, zones, None)
        shared = self._shared[key]
        zones = {
            at: cohorts.zone(at, machine) for at in self._local_items if cohorts.copies[at][machine]
        }
        if not zones:
            return shared
        return self._local.setdefault((key, *zones.items()), Layer(shared.family, zones, shared))

    def _node(self, layer: Layer, room: Room, opening: float) -> Node:
        """In the shared layer at once, if none of this layer's items has room."""
        key = (layer.family.useful(room), opening)
        if key not in layer.nodes:
            if layer.onward and not any(less(key[0], self._needs[at]) for at in layer.zones):
                return self._node(layer.onward, room, opening)
            layer.nodes[key] = Node(layer, *key)
        return layer.nodes[key]

    def _add_arcs(self, layer: Layer, item: int) -> None:
        frontier, need = list(layer.nodes.values()), self._needs[item]
        for _ in range(self._cohorts.job_counts[item]):
            tails, frontier = frontier, []
            for node in tails:
                if (
                    node.layer is layer
                    and item not in node.arcs
                    and (left := less(node.room, need))
                ):
                    self._spend(1)
                    node.arcs[item] = self._node(layer, left, 0.0)
                    frontier.append(node.arcs[item])
            if not frontier:
                break

    def _spend(self, arcs: int, foreseen: int = 0) -> None:
        self._arcs_left -= arcs
        if self._arcs_left < foreseen:
            raise TooLargeError
