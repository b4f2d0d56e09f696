"""What the GPUs that stood idle in a timed replay amount to."""

import numpy as np

from fragpack.engine.scheduling.meters import IdleMeter
from fragpack.model import Instance
from fragpack.model.units import HOUR, SECONDS_IN_PERIOD
from fragpack.operating.gpus import GpuScale
from fragpack.simulation.replay.results import IdleGpus


def idle_gpus(meter: IdleMeter, instance: Instance, length: float) -> list[IdleGpus]:
    """By cause, over a period of that length. A machine's price is shared among its GPUs."""
    machines, units, wholes = instance.machines, instance.units, GpuScale(instance).units
    capacity = np.array([sum(each.gpu_slots) for each in machines], float)
    if not (length and capacity.any()):
        return []
    whole = np.array([wholes.get(each.gpu_type, 1) for each in machines], float)
    prices = np.array([each.price or 0.0 for each in machines])
    seconds = None if (size := units.size("time")) is None else length * float(size)
    rows = []
    for cause, lost in meter.by_cause().items():
        gpus = float((lost / whole).sum()) / length
        price = float(prices @ (lost / capacity.clip(1))) / length if prices.any() else None
        money = None
        if price is not None and seconds and units.period:
            money = price * seconds / SECONDS_IN_PERIOD[units.period]
        row = IdleGpus(
            cause=cause,
            gpus=gpus,
            share=gpus / float((capacity / whole).sum()),
            gpu_hours=gpus * seconds / HOUR if seconds else None,
            price=price,
            money=money,
        )
        rows += [row] if gpus else []
    return rows
