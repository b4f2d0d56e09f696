"""Card memory never sums to more than the card has, and the usual exact fits stay."""

import numpy as np
import pytest

import fragpack
from fragpack.model.card_shares import memory_in_units
from fragpack.model.machine import Card


@pytest.mark.parametrize("slot", [1, 2, 8, 10, 100, 128, 999, 1000, 2000])
@pytest.mark.parametrize("memory", [24, 80, 100, 141, 15258, 24576, 76293, 81920])
def test_no_sizes_that_fit_the_slot_overfill_the_card(memory, slot):
    card = Card(None, memory, slot)
    largest = np.zeros(slot + 1, int)  # By units, the most memory that one job gets for them.
    for units in range(1, slot + 1):
        low, high = 0, memory
        while low < high:
            size = (low + high + 1) // 2
            low, high = (size, high) if memory_in_units(size, card) <= units else (low, size - 1)
        largest[units] = low
    most = np.zeros(slot + 1, int)
    for units in range(1, slot + 1):
        most[units] = (largest[1 : units + 1] + most[units - 1 :: -1]).max()
    assert most[slot] == memory


@pytest.mark.parametrize(
    ("card", "sizes", "fit"),
    [
        ("80Gi", "60.07Gi 20Gi", False),
        ("80Gi", "40961Mi 40Gi", False),
        ("24Gi", "8Gi 8Gi 8193Mi", False),
        ("80Gi", "20Gi " * 4, True),
        ("80Gi", "8Gi " * 10, True),
        ("80Gi", "50Gi 30Gi", True),
        ("24Gi", "8Gi " * 3, True),
        ("24Gi", "16Gi 8Gi", True),
        ("24Gi", "14Gi 10Gi", True),
        ("48GB", "16GB " * 3, True),
        ("80GB", "60GB 20GB", True),
        ("80GB", "10GB " * 8, True),
    ],
)
def test_what_fits_one_card(card, sizes, fit):
    machines = [{"cpus": 1, "gpus": 1, "vram": card}]
    instance = fragpack.from_records(machines, [{"vram": size} for size in sizes.split()])
    assert (not fragpack.solve(instance, "greedy").unplaced) == fit


def test_a_coarse_slot_is_not_overfilled():
    jobs = [{"id": "x", "gpu_memory": 101}, {"id": "y", "gpu_memory": 42}]
    units = {"cpu": "core", "memory": "GiB", "gpu": "0.01 GPU"}
    kinds = [{"name": "h200", "cpus": 1, "gpus": 1, "vram": "141Gi", "price": 1}]
    instance = fragpack.Instance(units=units, machines=[], jobs=jobs)
    assert fragpack.size(instance, kinds, work_limit=0.2).buy == {"h200": 2}


def test_a_failed_card_holds_no_memory():
    instance = fragpack.from_records([{"cpus": 1, "gpus": 1, "vram": "24Gi"}], [{"vram": "10Gi"}])
    plan = fragpack.solve(instance, "greedy")
    failed = fragpack.apply(instance, None, failed=[("machine-1", 0)])
    assert not fragpack.check(failed, plan)
    [row] = fragpack.solve(failed, "greedy").unplaced
    assert row.reason == "too_big" and "no GPU has that much; cards are closed" in row.detail
