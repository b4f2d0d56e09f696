"""How far each machine is overfull, weighted by how hard that has been to mend."""

import cython
import numpy as np

from fragpack_heuristics.parameters import TighteningParameters

if not cython.compiled:
    from fragpack_heuristics.core.containers import Bag
    from fragpack_heuristics.core.native import (
        BoolArray,
        Float,
        FloatArray,
        FloatTable,
        Int,
        Void,
    )
    from fragpack_heuristics.core.rooms import Rooms


@cython.final
@cython.cclass
class Overflow:
    """A row for each machine, and a column for each resource and then for the GPUs.

    The jobs that are left out count as one more machine, `outside`. Its only resource, in column 0,
    is the loss that may be left out.
    """

    rooms: Rooms
    outside: Int
    gpu: Int
    """The last column."""
    excess: FloatTable
    """Load less capacity. For the GPUs it is over all slots, so single ones may be over by more."""
    weight: FloatTable
    first_weight: FloatTable
    surcharge: FloatTable
    """Any overflow counts as so much more, which favours few overfull machines."""
    cost: FloatArray
    overfull: Bag
    _listed: BoolArray

    def __init__(self, rooms: Rooms, unloaded: Rooms, parameters: TighteningParameters) -> None:
        self.rooms, self.outside, self.gpu = rooms, rooms.machine_count, rooms.resource_count
        capacity = np.column_stack([unloaded.free, unloaded.gpu_by_machine()]).astype(float)
        typical = (capacity.sum(0) / np.count_nonzero(capacity, axis=0).clip(1)).clip(1)
        scale = np.tile(typical, (self.outside + 1, 1))
        self.weight, self.first_weight = 1 / scale, 1 / scale
        self.surcharge = parameters.surcharge * scale
        self.excess = np.full(scale.shape, -1e100)
        self.cost, self.overfull = np.zeros(len(scale)), Bag(len(scale))
        self._listed = np.zeros(len(scale), np.bool_)

    def allow_outside(self, excess: Float, like_a_machine: Float, surcharge: Float) -> None:
        """So much too much is left out now. The loss `like_a_machine` counts as a full machine."""
        self.excess[self.outside, 0] = excess
        self.weight[self.outside, 0] = self.first_weight[self.outside, 0] = 1 / like_a_machine
        self.surcharge[self.outside, 0] = surcharge * like_a_machine
        self.measure(self.outside)

    @cython.cfunc
    @cython.nogil
    def price(self, machine: Int, column: Int, excess: Float) -> Float:
        # A product, since a branch here is hard to predict.
        is_over: Float = excess > 0
        return is_over * self.weight[machine, column] * (excess + self.surcharge[machine, column])

    @cython.cfunc
    @cython.nogil
    def measure(self, machine: Int) -> Void:
        """After the machine's jobs have changed."""
        cost: Float = 0.0
        if machine != self.outside:
            for resource in range(self.gpu):
                self.excess[machine, resource] = -self.rooms.free_resource(machine, resource)
            self.excess[machine, self.gpu] = -self.rooms.free_gpu(machine)
            cost = self.price(machine, self.gpu, self.rooms.slot_overflow(machine))
        for resource in range(self.gpu):
            cost += self.price(machine, resource, self.excess[machine, resource])
        self.cost[machine] = cost
        if cost > 0 and not self._listed[machine]:
            self.overfull.add(machine)
        elif cost == 0 and self._listed[machine]:
            self.overfull.remove(machine)
        self._listed[machine] = cost > 0

    @cython.cfunc
    @cython.nogil
    def raise_weights(self, machine: Int, factor: Float) -> Void:
        """Those of what the machine has too little of."""
        for resource in range(self.gpu):
            if self.excess[machine, resource] > 0:
                self._raise(machine, resource, factor)
        if machine != self.outside and self.rooms.slot_overflow(machine):
            self._raise(machine, self.gpu, factor)
        self.measure(machine)

    @cython.cfunc
    @cython.nogil
    def _raise(self, machine: Int, column: Int, factor: Float) -> Void:
        most: Float = 1e9 * self.first_weight[machine, column]
        self.weight[machine, column] = min(factor * self.weight[machine, column], most)

    @cython.cfunc
    @cython.nogil
    def decay(self, kept: Float) -> Void:
        """Keep only that share of what each weight has gained."""
        for machine in range(self.outside + 1):
            for column in range(self.gpu + 1):
                first = self.first_weight[machine, column]
                self.weight[machine, column] = first + kept * (self.weight[machine, column] - first)
        for at in range(self.overfull.size):
            self.measure(self.overfull.jobs[at])
