"""What a catalogue leaves open about how its machines would be set up in a cluster."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fragpack.formats.catalogue_match import demands_of
from fragpack.formats.gpu_products import vendor_of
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
    yield from _new_gpu_types(kinds, new, instance)
    known = {taint for machine in instance.machines for taint in machine.taints}
    known.update(taint for job in instance.jobs for taint in job.tolerations)
    if taints := sorted({taint for kind in kinds for taint in kind.taints} - known):
        yield (
            f"no owned machine has the taint {listed(list(map(repr, taints)))}, so the instance "
            "does not say which jobs tolerate that; add it to their tolerations"
        )


def _new_gpu_types(
    kinds: Sequence[MachineKind], new: NewMachines, instance: Instance
) -> Iterator[str]:
    owned, demands = {machine.gpu_type for machine in instance.machines}, demands_of(instance)
    for name in sorted(
        {k.gpu_type or "" for k in kinds if k.gpu_slots and k.gpu_type not in owned}
    ):
        taking = {job.id for job in demands if job.accepts(name)}
        others = (job.id for job in demands if job.gpu_count and not job.withheld)
        if not (kept_off := [id for id in dict.fromkeys(others) if id not in taking]):
            continue
        cause = "no owned machine has that type, and they list theirs; add it where it would do"
        if new.gpu_vendor and (vendor := vendor_of(name)) != new.gpu_vendor:
            cause = f"it is taken to be {vendor}'s, and they ask for cards of {new.gpu_vendor}"
        yield f"no {name!r} is bought for {listed(kept_off)}: {cause}"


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
