"""What can be wrong with the way an instance's cards are cut, and with the profiles it asks for."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence

from fragpack.model.errors import near_match
from fragpack.model.fields import Location
from fragpack.model.geometry import BUILT_IN_GEOMETRIES, Geometry
from fragpack.model.jobs import Demand
from fragpack.model.machine import Machine
from fragpack.wording import counted, joined

Fault = tuple[Location, str]
"""The index of a record and its field, and the cause."""


def machine_faults(
    machines: Sequence[Machine], geometries: Mapping[str, Geometry]
) -> Iterator[Fault]:
    """For machines that have been given the instance's geometries."""
    of_type: dict[str, Machine] = {}
    for index, machine in enumerate(machines):
        for key, cause in _faults_of(machine, geometries):
            yield (index, key), f"machine {machine.id!r} {cause}"
        if machine.gpu_type and machine.gpu_slots:
            first = of_type.setdefault(machine.gpu_type, machine)
            if first.geometry != machine.geometry:
                both = " and ".join(
                    f"{each.id!r} has {each.geometry or 'none'}" for each in (first, machine)
                )
                cause = (
                    f"machines of the GPU type {machine.gpu_type!r} need one geometry, but {both}; "
                    f"give those that are cut a type of their own, such as '{machine.gpu_type}/mig'"
                )
                yield (index, "geometry"), cause


def _faults_of(machine: Machine, geometries: Mapping[str, Geometry]) -> Iterator[tuple[str, str]]:
    if machine.geometry is None:
        if machine.offers is not None:
            yield "offers", "has offers, but no geometry"
    elif (geometry := machine.cut_by) is None:
        known = [*geometries, *BUILT_IN_GEOMETRIES]
        built_in = f"; those built in are {joined([*BUILT_IN_GEOMETRIES], 'and')}"
        hint = near_match(machine.geometry, known) or built_in
        yield "geometry", f"has unknown geometry {machine.geometry!r}{hint}"
    else:
        sizes = set(machine.gpu_slots) - {0}
        if len(sizes) > 1 or min(sizes, default=geometry.slices) < geometry.slices:
            least = f"at least one unit for each of its {geometry.slices} slices"
            yield "gpu_slots", f"is cut, so its slots need one size, of {least}"
        if machine.offers is not None:
            yield from (("offers", cause) for cause in _offer_faults(machine, geometry))


def _offer_faults(machine: Machine, geometry: Geometry) -> Iterator[str]:
    offers = machine.offers or []
    if len(offers) != len(machine.gpu_slots):
        cards = counted(len(machine.gpu_slots), "card")
        yield f"has {cards}, but offers for {len(offers)}; give null for one that is cut freely"
    for slot, pairs in enumerate(offers):
        for name, start in pairs or ():
            if name not in geometry.profiles:
                hint = nearest_names(name, geometry.profiles)
                yield f"offers {name!r} on slot {slot}, which its geometry lacks{hint}"
            elif start not in (starts := geometry.profiles[name].starts):
                allowed = joined(list(map(str, starts)), "or")
                yield f"offers a {name} at {start} on slot {slot}, but it starts only at {allowed}"


class ProfileNames:
    """A profile must be of some geometry. If no machine has that one, its jobs are excluded."""

    def __init__(self, machines: Sequence[Machine], geometries: Mapping[str, Geometry]) -> None:
        in_use = {machine.geometry: machine.cut_by for machine in machines if machine.geometry}
        known = [*geometries.values(), *BUILT_IN_GEOMETRIES.values()]
        self._offered = {name for each in in_use.values() if each for name in each.profiles}
        self._known = self._offered | {name for each in known for name in each.profiles}

    def fault(self, profile: str | None) -> str | None:
        if profile is None or profile in self._known:
            return None
        return (
            f"has unknown profile {profile!r}{nearest_names(profile, self._offered or self._known)}"
        )

    def faults(self, demands: Sequence[Demand]) -> Iterator[Fault]:
        for index, demand in enumerate(demands):
            name = repr(demand.__dict__["id"]) if "id" in demand.__dict__ else "the workload type"
            if cause := self.fault(demand.profile):
                yield (index, "profile"), f"{name} {cause}"
            for at, shape in enumerate(demand.__dict__.get("shapes") or ()):
                if cause := self.fault(shape.profile):
                    yield (index, "shapes", at, "profile"), f"{name} {cause}"


def nearest_names(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.casefold(), sorted(known), n=3, cutoff=0)
    return f"; the nearest {'are' if close[1:] else 'is'} {joined(close, 'and')}"
