"""A catalogue's kinds, as they would be in an instance's cluster."""

from typing import Any, TypeVar

from fragpack.engine.run import Run
from fragpack.formats.catalogue import read_catalogue
from fragpack.formats.gpu_products import vendor_of
from fragpack.model import Instance, Job
from fragpack.model.catalogue import Catalogue, MachineKind, kinds_beside
from fragpack.model.joining import with_units
from fragpack.model.variants import in_each_shape
from fragpack.sizing.doubts import doubts_about

_Job = TypeVar("_Job", bound=Job)


def on_offer(instance: Instance, catalogue: Any, run: Run) -> tuple[Instance, list[MachineKind]]:
    """The instance comes back in units that suit both."""
    if not isinstance(catalogue, Catalogue) or catalogue.units != instance.units:
        catalogue = read_catalogue(catalogue, instance)
    instance = with_units(instance, catalogue.units)
    kinds = kinds_beside(instance, catalogue)
    instance = _within_vendor(instance, kinds)
    for doubt in doubts_about(kinds, instance):
        run.warn(doubt)
    return instance, kinds


def _within_vendor(instance: Instance, kinds: list[MachineKind]) -> Instance:
    """If another vendor's cards are on sale, jobs that take any type list those that they can."""
    if not (vendor := instance.new_machines and instance.new_machines.gpu_vendor):
        return instance
    owned = {machine.gpu_type or "" for machine in instance.machines if machine.gpu_slots}
    new = {kind.gpu_type or "" for kind in kinds if kind.gpu_slots} - owned
    if not (foreign := {name for name in new if vendor_of(name) != vendor}):
        return instance
    types = {"gpu_type": sorted(owned | (new - foreign))}

    def narrowed(job: _Job) -> _Job:
        if job.named_gpu_types is not None:
            return job
        if not job.shapes:
            return job.model_copy(update=types) if job.gpu_count else job
        shapes = [
            shape.model_copy(update=types) if own.gpu_count and not own.named_gpu_types else shape
            for shape, own in zip(job.shapes, in_each_shape(job), strict=True)
        ]
        return job.model_copy(update={"shapes": shapes})

    jobs, running = list(map(narrowed, instance.jobs)), list(map(narrowed, instance.running))
    return instance.model_copy(update={"jobs": jobs, "running": running})
