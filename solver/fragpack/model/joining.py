"""An instance's side of it, when jobs or kinds of machine in other units join it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fragpack.model.conversion import Ruler, UnknownUnitError, card_bytes, converted
from fragpack.model.errors import InputWarning
from fragpack.model.instance import WITH_AMOUNTS, Instance
from fragpack.model.units import Units
from fragpack.model.variants import as_first_wanted


@contextmanager
def converting_for(instance: Instance) -> Iterator[None]:
    """Hold the unit of GPU against the instance's slots: one that it states, or one to suggest."""
    slot, size = instance.largest_slot, instance.units.size("gpu")
    if slot and size and not 0.5 < slot * size < 2:
        message = (
            f"with a unit of {instance.units.gpu}, the largest slot is {float(slot * size):g} "
            f"GPUs; if it is one GPU, the unit is {Units(gpu=f'1/{slot}').gpu}"
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    try:
        yield
    except UnknownUnitError as error:
        raise error.with_slot(slot or _likely_slot(instance)) from None


def _likely_slot(instance: Instance) -> int:
    """Without a machine to tell, the least power of ten that holds what any job takes of a card."""
    jobs = map(as_first_wanted, instance.jobs)
    shares = (job.gpu_size // job.gpu_count for job in jobs if job.gpu_count)
    most = max(shares, default=0) or 1000
    return next(slot for power in range(17) if (slot := int(10**power)) >= most)


def with_units(instance: Instance, units: Units) -> Instance:
    """`units` may say more than its own, and count card memory more finely."""
    changes: dict[str, Any] = {}
    if units.of("gpu_memory") != instance.units.of("gpu_memory"):
        ruler = Ruler(units, "the instance")
        for key in WITH_AMOUNTS:
            records = getattr(instance, key) or ()
            if any(card_bytes(record, instance.units) for record in records):
                changes[key] = [converted(record, instance.units, ruler) for record in records]
    if changes:
        message = (
            f"the instance now counts card memory in {units.of('gpu_memory')}, since what joins it "
            f"is no whole number of {instance.units.of('gpu_memory')}"
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    return instance.model_copy(update=changes | {"units": units})
