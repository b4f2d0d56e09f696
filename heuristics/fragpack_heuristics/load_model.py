"""The loads of some machines of one GPU kind, as a multiple-choice knapsack over one resource.

A load is made of parts: items, then bases, then reserves. An item is a job that may arrive. A
machine has a layer for each slot and each running job that may leave, and takes one base from each:
which running jobs stay. A reserve is an amount of the resources that stays free, and decides what
the free GPU is worth. A part's weight is what it takes of the resource, in steps.
"""

from typing import NamedTuple

from fragpack_heuristics.arrays import Floats, Ints


class LoadModel(NamedTuple):
    shares: Ints
    """[n, (item, size, weight, most copies)]: items that take `size` steps of one slot."""
    others: Ints
    """The same for items that take `size` whole slots, or none."""
    bases: Ints
    """[base, (part, room, weight)]. Shares can fill `room` steps, or with NONE there is no slot.
    The largest room is one past the largest size: a whole slot, of which shares must take some."""
    layer_start: Ints
    """Where each layer's bases start, and then their number."""
    freed: Ints
    """Per layer, the whole slots that it can leave for other items instead of taking a base."""
    layers: Ints
    machine_start: Ints
    """Where each machine's `layers` start, and then their number."""
    free: Ints
    """[machine, resource], with the resource that is weighed first."""
    step: int
    reserves: Ints
    """[reserve, resource]"""
    first_reserve: int
    """Its index as a part."""
    credit: Floats
    """[reserve, steps left in a slot]: never less for more."""
    whole_credit: Floats
    """[reserve, whole slots left]: for all of them."""
