"""What the machines of a `LoadModel` share: the best ways to fill a slot, or some whole slots."""

import cython
import numpy as np

from fragpack_heuristics.load_model import LoadModel

if not cython.compiled:
    from fragpack_heuristics.core.frontiers import Frontiers
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        FloatArray,
        FloatTable,
        Int,
        IntArray,
        IntTable,
        Void,
    )

MOST_STORED_POINTS = cython.declare(Int, 2_000_000)


@cython.final
@cython.cclass
class LoadTables:
    """Stored frontiers: of shares by their total size, and of other items by their slots.

    Once they are asked for, there are also those of each room and each layer under each reserve.
    """

    shares: IntTable
    others: IntTable
    bases: IntTable
    layer_start: IntArray
    credit: FloatTable
    most_weight: Int
    frontiers: Frontiers
    part_cost: FloatArray
    of_size: IntArray
    of_slots: IntArray
    of_room: IntTable
    of_layer: IntTable
    tables_end: Int
    table_trails_end: Int

    def __init__(self, model: LoadModel, frontiers: Frontiers) -> None:
        self.shares, self.others, self.bases = model.shares, model.others, model.bases
        self.layer_start, self.credit, self.frontiers = model.layer_start, model.credit, frontiers
        self.most_weight = model.free[:, 0].max() // model.step
        (reserves, sizes), slots = model.credit.shape, model.whole_credit.shape[1]
        self.of_size, self.of_slots = np.zeros(sizes, np.int64), np.zeros(slots, np.int64)
        self.of_room = np.zeros((reserves, sizes + 1), np.int64)
        self.of_layer = np.zeros((reserves, len(model.freed)), np.int64)

    @cython.cfunc
    @cython.nogil
    def fill(self, last_work: Int) -> Void:
        """For the present `part_cost`. Whatever the frontiers held before is lost."""
        self.frontiers.stored_end = self.frontiers.first_stored
        self.frontiers.joined_end = self.frontiers.listed_end = 0
        self.frontiers.admit(self.most_weight, 0.0, INFINITY)
        self._tabulate(self.shares, self.of_size, last_work)
        self._tabulate(self.others, self.of_slots, last_work)
        self.tables_end = self.frontiers.stored_end
        self.table_trails_end = self.frontiers.joined_end
        self._forget_layers()

    @cython.cfunc
    @cython.nogil
    def limit_memory(self) -> Void:
        stored: Int = self.frontiers.stored_end - self.tables_end
        if stored + self.frontiers.joined_end - self.table_trails_end > MOST_STORED_POINTS:
            self._forget_layers()

    @cython.cfunc
    @cython.nogil
    def _tabulate(self, items: IntTable, table: IntArray, last_work: Int) -> Void:
        """A bounded knapsack, with a frontier for each total size."""
        largest: Int = table.shape[0] - 1
        total: Int
        copies: Int
        for total in range(largest + 1):
            self.frontiers.reset(total, total == 0)
        for row in range(items.shape[0]):
            item, size, weight, copies = items[row, 0], items[row, 1], items[row, 2], items[row, 3]
            # Upward, one pass takes any number of copies.
            unlimited: Bool = size > 0 and copies >= largest // size
            changed: Bool = self.part_cost[item] < 0
            while changed and copies and self.frontiers.work < last_work:
                changed, copies = False, 0 if unlimited else copies - 1
                for at in range(largest - size + 1):
                    total = size + at if unlimited else largest - at
                    source = self.frontiers.working[total - size]
                    if self.frontiers.weight[source]:
                        cost = self.part_cost[item]
                        changed |= self.frontiers.merge(total, source, weight, cost, -2 - item)
        for total in range(largest + 1):
            table[total] = self.frontiers.store(total)

    @cython.cfunc
    @cython.nogil
    def _forget_layers(self) -> Void:
        self.frontiers.stored_end = self.tables_end
        self.frontiers.joined_end = self.table_trails_end
        for reserve in range(self.of_room.shape[0]):
            for room in range(self.of_room.shape[1]):
                self.of_room[reserve, room] = NONE
            for layer in range(self.of_layer.shape[1]):
                self.of_layer[reserve, layer] = NONE

    @cython.cfunc
    @cython.nogil
    def _store_room(self, reserve: Int, room: Int) -> Void:
        """The ways to fill a slot with shares, less the credit for what they leave."""
        steps: Int = min(room, self.of_size.shape[0] - 1)
        self.frontiers.reset(1, False)
        for size in range(steps, -1, -1):
            source = self.of_size[size]
            only_origin: Bool = (
                size == 0 and self.frontiers.trail[source + self.frontiers.weight[source]] == NONE
            )
            if self.frontiers.weight[source] and not (room > steps and only_origin):
                self.frontiers.merge(1, source, 0, -self.credit[reserve, steps - size], NONE)
        self.of_room[reserve, room] = self.frontiers.store(1)

    @cython.cfunc
    @cython.nogil
    def store_layer(self, reserve: Int, layer: Int) -> Void:
        self.frontiers.admit(self.most_weight, 0.0, INFINITY)
        self.frontiers.reset(0, False)
        for base in range(self.layer_start[layer], self.layer_start[layer + 1]):
            part, room, weight = self.bases[base, 0], self.bases[base, 1], self.bases[base, 2]
            if room == NONE:
                self.frontiers.reset(1, True)
            elif self.of_room[reserve, room] == NONE:
                self._store_room(reserve, room)
            source = self.frontiers.working[1] if room == NONE else self.of_room[reserve, room]
            self.frontiers.merge(0, source, weight, self.part_cost[part], -2 - part)
        self.of_layer[reserve, layer] = self.frontiers.store(0)
