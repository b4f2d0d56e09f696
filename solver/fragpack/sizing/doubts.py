"""What a catalogue leaves open about how its machines would be set up in a cluster."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fragpack.formats.catalogue_match import demands_of
from fragpack.model import Instance
from fragpack.model.catalogue import MachineKind
from fragpack.model.new_machines import NewMachines
from fragpack.wording import listed


def doubts_about(kinds: Sequence[MachineKind], instance: Instance) -> Iterator[str]:
    """A warning for each. The kinds are already set up."""
    if (new := instance.new_machines) is None:
        return
    yield from _labels_of_overheads(kinds, new)
    yield from _labels_of_jobs(kinds, new, instance)
    known = {taint for machine in instance.machines for taint in machine.taints}
    known.update(taint for job in instance.jobs for taint in job.tolerations)
    if taints := sorted({taint for kind in kinds for taint in kind.taints} - known):
        yield (
            f"no owned machine has the taint {listed(list(map(repr, taints)))}, so the instance "
            "does not say which jobs tolerate that; add it to their tolerations"
        )


def _labels_of_overheads(kinds: Sequence[MachineKind], new: NewMachines) -> Iterator[str]:
    stated = {label for kind in kinds for label in kind.labels}.union(new.unique_labels)
    carried = {each.id for each in new.overheads if any(map(each.covers, kinds))}
    absent: dict[str, set[str]] = defaultdict(set)
    for overhead in new.overheads:
        for label in () if overhead.id in carried else overhead.having.keys() - stated:
            absent[label].add(overhead.id)
    for label, ids in sorted(absent.items()):
        yield (
            f"no kind has the label {label!r}, so none is taken to run {listed(sorted(ids))}; "
            "state it on the kinds that would have it"
        )


def _labels_of_jobs(
    kinds: Sequence[MachineKind], new: NewMachines, instance: Instance
) -> Iterator[str]:
    by_type = {label for preset in new.presets if preset.gpu_type for label in preset.labels}
    selecting: dict[str, dict[str, None]] = defaultdict(dict)
    for job in demands_of(instance):
        for label in () if job.withheld else job.selector:
            selecting[label][job.id] = None
    for label in sorted(selecting.keys() - new.unique_labels):
        lacking = [kind for kind in kinds if label not in kind.labels]
        if len(lacking) < len(kinds):
            # Other kinds were not meant to have it, unless it goes with a type of GPU.
            lacking = [kind for kind in lacking if kind.gpu_slots and label in by_type]
        if lacking:
            yield (
                f"the label {label!r} is not known of {listed([repr(k.id) for k in lacking])}, "
                f"which keeps {listed(list(selecting[label]))} off; state it where it holds"
            )
