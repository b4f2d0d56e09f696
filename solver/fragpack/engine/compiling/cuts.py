"""The cut cards of an instance as tables."""

from collections.abc import Hashable, Sequence

import numpy as np

from fragpack.model import Machine
from fragpack.model.room import Room
from fragpack_heuristics.arrays import Ints, matrix
from fragpack_heuristics.cuts import Cuts, slice_set


def profile_names(machines: Sequence[Machine]) -> list[str]:
    """Those of the machines' geometries, in the order of the columns of `Cuts`."""
    geometries = {machine.geometry: machine.cut_by for machine in machines if machine.geometry}
    return sorted({name for each in geometries.values() if each for name in each.profiles})


def compile_cuts(
    machines: Sequence[Machine], profiles: Sequence[str], most_slots: int
) -> tuple[Ints, Cuts]:
    """Each card's cut, and the cuts."""
    cut = np.zeros((len(machines), most_slots if profiles else 0), np.int64)
    sizes, starts = [[0] * len(profiles)], [[0] * len(profiles)]
    known: dict[Hashable, int] = {}
    for at, machine in enumerate(machines if profiles else ()):
        if (geometry := machine.cut_by) is None:
            continue
        for slot in np.flatnonzero(machine.gpu_slots).tolist():
            offers = machine.offers[slot] if machine.offers else None
            key = machine.geometry, None if offers is None else frozenset(offers)
            if key not in known:
                known[key] = len(sizes)
                own = map(geometry.profiles.get, profiles)
                sizes.append([profile.size if profile else 0 for profile in own])
                starts.append([slice_set(machine.starts_of(name, slot)) for name in profiles])
            cut[at, slot] = known[key]
    return cut, Cuts(matrix(sizes, len(profiles)), matrix(starts, len(profiles)))


def taken_slices(rooms: Sequence[Room], cut: Ints) -> Ints:
    taken = np.zeros_like(cut)
    for at, room in enumerate(rooms if cut.size else ()):
        for slot, card in enumerate(room.holders if room.jobs else ()):
            taken[at, slot] = slice_set(each for each, holders in enumerate(card) if holders)
    return taken
