"""Machines as layers: for each slot and each running job, the choices of what stays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import NamedTuple

from fragpack.engine.bounds.plain_units import PlainUnits
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.cuts import slots_at
from fragpack_heuristics.parameters import BoundSizes

_RunningRow = tuple[int, int, int, list[int]]
"""Its row, its shape, the units that it takes of each slot, and those slots."""
Residents = dict[int, list[_RunningRow]]


class Resident(NamedTuple):
    """A running job that may leave, or its part on one of its slots."""

    row: int
    """Of the linear program: it counts the job if it stays."""
    shape: int
    units: int
    """Of GPU, over all the slots of this part."""
    parts: int


class SlotLayer(NamedTuple):
    amount: int
    """What its slot has free once the residents have left, or NONE if it has no slot to share."""
    freed: int
    """The whole slots that are free if nothing stays."""
    residents: tuple[Resident, ...] = ()

    def bases(self) -> Iterator[list[tuple[Resident, int]]]:
        """Each choice of how many of each resident stay."""
        counts = Counter(self.residents)
        if prod(count + 1 for count in counts.values()) > BoundSizes.BASES_OF_A_LAYER:
            raise TooLargeError
        for staying in product(*(range(count + 1) for count in counts.values())):
            if any(staying) or self.amount != NONE or not self.freed:
                yield [pair for pair in zip(counts, staying, strict=True) if pair[1]]


def residents_by_machine(plain: PlainUnits, row_of_job: Ints) -> Residents:
    problem = plain.problem
    jobs, found = problem.running, defaultdict(list)
    shapes, homes = problem.jobs.shape[jobs], problem.jobs.home[jobs]
    units = plain.units[shapes, problem.machines.gpu_kind[homes]]
    counts = problem.shapes.slot_count[shapes] * (units > 0)
    columns = (
        homes,
        row_of_job[jobs],
        shapes,
        units,
        counts,
        slots_at(problem.jobs.home_slots[jobs]),
    )
    for home, row, shape, size, count, slots in zip(*(c.tolist() for c in columns), strict=True):
        found[home].append((row, shape, size, slots[:count]))
    return dict(found)


def layers_of(
    amounts: list[int], residents: Iterable[_RunningRow], whole: int, *, shared: bool
) -> tuple[SlotLayer, ...]:
    """For a machine whose slots have these amounts, of which `whole` is the largest there is.

    Where slots may be `shared`, each needs its own layer, and a resident on several is in parts.
    """
    layers, on_slot = [], defaultdict(list)
    for row, shape, units, slots in residents:
        if slots and (shared or units < whole):
            for slot in slots:
                on_slot[slot].append(Resident(row, shape, units, len(slots)))
        else:
            layers.append(
                SlotLayer(NONE, len(slots), (Resident(row, shape, units * len(slots), 1),))
            )
            for slot in slots:
                amounts[slot] = 0
    for slot, amount in enumerate(amounts):
        if amount:
            layers.append(SlotLayer(amount, int(amount == whole), tuple(sorted(on_slot[slot]))))
    return tuple(sorted(layers))
