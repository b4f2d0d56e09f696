"""How bought machines get the labels, such as a rack, that gangs go by."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from numbers import Integral

from fragpack.model import Group, InputError, Instance, Machine
from fragpack.model.catalogue import MachineKind
from fragpack.model.errors import near_match, require_type
from fragpack.model.fields import MAX_MACHINES
from fragpack.model.jobs import as_names, with_spread_values
from fragpack.model.machine import label_values
from fragpack.wording import listed


class Racks:
    """A kind that states such a label keeps it. All other bought machines share one new value or,
    if the label has a size, come in new racks of that many machines of one kind.
    """

    def __init__(
        self,
        instance: Instance,
        kinds: Sequence[MachineKind],
        rack_size: int | Mapping[str, int] | None,
    ) -> None:
        self._kinds, self._owned = kinds, instance.machines
        ruling = {group.same_label for group in instance.groups if group.same_label}
        ruling.update(group.segment.label for group in instance.groups if group.segment)
        labels = sorted(ruling.union(*(group.near_labels for group in instance.groups)))
        stated = _checked_sizes(rack_size, labels)
        unique = instance.new_machines.unique_labels if instance.new_machines else ()
        self.sizes = {
            label: 1 if label in unique else stated.get(label)
            for label in labels
            if any(label not in kind.labels for kind in kinds)
        }
        """Per label that some kind lacks, the machines that share a value; None for all."""
        self.warnings = []
        if rack_size and not any(self.sizes.values()):
            cause = "each kind states its own" if stated else "no gang goes by a label"
            self.warnings.append(f"rack_size has no effect: {cause}")
        self.limits = {
            label: size for label, size in self.sizes.items() if size and label in ruling
        }
        """The sizes that can keep a gang from being placed."""
        zones = {group.spread.label for group in instance.groups if group.spread}
        zones.update(filter(None, (service.survive for service in instance.services)))
        if label := next((label for label in sorted(zones) if self.sizes.get(label)), None):
            cause = "a spread or a service goes by it too; state it on each kind"
            raise InputError(f"rack_size: cannot give values to the label {label!r}, as {cause}")
        for service in {each.survive: each for each in instance.services[::-1]}.values():
            label = service.survive
            if label and len(label_values([*instance.machines, *kinds], label)) < 2:
                raise InputError(
                    f"services: {service.id!r} is to survive the loss of a {label!r}, so there "
                    f"must be two to choose from; list a kind for each value, with that label"
                )
        for group in instance.groups:
            if (
                group.spread
                and not group.spread.values
                and self._zones_for(group) is not self._owned
            ):
                values = listed(list(map(repr, group.spread.values_among(self._zones_for(group)))))
                cause = f"group {group.id!r} is spread over each {group.spread.label!r} on offer"
                self.warnings += [f"{cause}: {values}; for fewer, state its values"] * bool(values)
        self.period = min(math.lcm(*self.limits.values()), MAX_MACHINES)
        """After so many machines of a kind, each of those labels starts a new value."""
        self._prefix = _unused_prefix(instance, kinds, labels)

    def with_its_zones(self, group: Group) -> Group:
        """With the values of its spread stated, so that they do not depend on what is bought."""
        return with_spread_values(group, self._zones_for(group))

    def _zones_for(self, group: Group) -> Sequence[Machine]:
        """Where several zones are owned, an offer in another must not make a spread dearer."""
        is_spread = group.spread and len(label_values(self._owned, group.spread.label)) > 1
        return self._owned if is_spread or not group.spread else [*self._owned, *self._kinds]

    def with_bought(self, instance: Instance, places: Sequence[Iterable[int]]) -> Instance:
        """With, for each kind, the machines of these numbers in its racks.

        Names skip those that owned machines have, as after an earlier purchase.
        """
        machines, taken = list(instance.machines), {machine.id for machine in instance.machines}
        for at, kind in enumerate(self._kinds):
            example = kind.machine(kind.id)
            names = (name for n in count() if (name := f"{kind.id}-{n}") not in taken)
            for place in places[at]:
                labels = self.labels_of(at, place)
                changes = {"id": next(names)} | ({"labels": labels} if labels else {})
                machines.append(example.model_copy(update=changes))
        groups = list(map(self.with_its_zones, instance.groups))
        return instance.model_copy(update={"machines": machines, "groups": groups})

    def labels_of(self, kind: int, number: int | None = None) -> dict[str, str]:
        """For a kind's machine of this number. Without one, sizes are ignored."""
        name, prefix = self._kinds[kind].id, self._prefix
        new = {
            label: prefix if size is None or number is None else f"{prefix}-{name}-{number // size}"
            for label, size in self.sizes.items()
        }
        return new | self._kinds[kind].labels


def _checked_sizes(rack_size: int | Mapping[str, int] | None, labels: list[str]) -> dict[str, int]:
    require_type("rack_size", rack_size, Integral, Mapping, optional=True)
    if rack_size is None:
        return {}
    named = isinstance(rack_size, Mapping)
    sizes = dict(rack_size) if isinstance(rack_size, Mapping) else {"": rack_size}
    for label, size in sizes.items():
        require_type("rack_size", size, Integral)
        if not 1 <= size <= MAX_MACHINES:
            raise InputError(f"rack_size: should be from 1 to {MAX_MACHINES:,}, but is {size}")
        if named and labels and label not in labels:
            hint = near_match(str(label), labels) or f"; they go by {', '.join(map(repr, labels))}"
            raise InputError(f"rack_size: no gang goes by the label {label!r}{hint}")
    return {label: int(sizes[key]) for label in labels if (key := label * named) in sizes}


def _unused_prefix(instance: Instance, kinds: Sequence[MachineKind], labels: list[str]) -> str:
    """So that no new rack is taken for one that exists, or that a selector asks for."""
    taken: set[str] = set()
    for label in labels:
        taken.update(each.labels.get(label, "") for each in (*instance.machines, *kinds))
        for job in (*instance.jobs, *instance.running):
            taken.update(as_names(job.selector.get(label)))
    first_words = {value.split("-")[0] for value in taken}
    return next(word for n in count(1) if (word := f"new{n if n > 1 else ''}") not in first_words)
