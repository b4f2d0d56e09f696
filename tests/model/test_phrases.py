"""Numbers in words, with units and without."""

import random
from fractions import Fraction

import pytest

from fragpack.model import Job
from fragpack.model.phrases import Phrases
from fragpack.model.units import STANDARD, UNKNOWN, Units
from fragpack.wording import scores

NEW_YEAR = 1_767_225_600
MINUTES = Units(time="minute")


@pytest.mark.parametrize(
    ("units", "dimension", "counts", "texts"),
    [
        (STANDARD, "cpu", [1000, 1, 64_500], ["1 core", "0.001 cores", "64.5 cores"]),
        (STANDARD, "gpu", [8000, 125, -500], ["8 GPUs", "0.125 GPUs", "-0.5 GPUs"]),
        (STANDARD, "memory", [0, 512, 1500], ["0 GiB", "512 MiB", "1.46 GiB"]),
        (STANDARD, "memory", [65_536, 65_535], ["64 GiB", "63.999 GiB"]),
        (STANDARD, "gpu_memory", [81_920], ["80 GiB"]),
        (Units(memory="byte", gpu_memory="GB"), "gpu_memory", [80], ["74.51 GiB"]),
        (Units(memory="byte"), "memory", [1], ["0.000001 MiB"]),
        (Units(memory="0.001 unnamed"), "memory", [64_500], ["64.5"]),
        (Units(gpu="1/3 GPU"), "gpu", [1, 3], ["0.333 GPUs", "1 GPU"]),
        (UNKNOWN, "cpu", [64_500], ["64,500"]),
    ],
)
def test_amounts(units, dimension, counts, texts):
    assert list(map(str, Phrases(units).amounts(dimension, *counts))) == texts


@pytest.mark.parametrize("unit", ["byte", "KiB", "MB", "MiB", "0.001 unnamed"])
def test_rounding_keeps_the_order_of_amounts_and_of_their_sum(unit):
    rng, phrases = random.Random(0), Phrases(Units(memory=unit))
    for _ in range(300):
        cap = rng.choice([2 ** rng.randint(2, 53), rng.randint(4, 10**7)]) - 1
        held = rng.randint(1, cap - 1)
        counts = [cap - held + 1, held, cap, cap + 1]
        wanted, shown_held, shown_cap, above = (
            Fraction(each.figure.replace(",", "")) * (1024 if each.unit == "GiB" else 1)
            for each in phrases.amounts("memory", *counts, margin=1)
        )
        assert 0 < shown_held < shown_cap < above
        assert wanted + shown_held > shown_cap


@pytest.mark.parametrize(
    ("fields", "known", "unknown"),
    [
        ({}, "no GPU", "no GPU"),
        ({"gpu_units": 1000, "gpu_count": 8}, "8 GPUs", "8 GPUs of 1,000 units"),
        ({"gpu_units": 500}, "0.5 of a GPU", "500 units of one GPU"),
        ({"gpu_units": 500, "gpu_count": 2}, "0.5 of each of 2 GPUs", "2 GPUs of 500 units"),
        ({"gpu_units": 2000}, "2 GPUs in one slot", "2,000 units of one GPU"),
        (
            {"gpu_units": {"A": 250, "B": 1000}},
            "0.25 (A) or 1 (B) of a GPU",
            "1 GPU of 250 (A) or 1,000 (B) units",
        ),
        (
            {"gpu_memory": 2048},
            "2 GiB of card memory on a GPU",
            "2,048 card memory units on a GPU",
        ),
        (
            {"gpu_units": 100, "gpu_memory": 512},
            "0.1 of a GPU with 512 MiB of card memory",
            "100 units of one GPU with 512 card memory units",
        ),
    ],
)
def test_demands_for_gpus(fields, known, unknown):
    job = Job(id="job", **fields)
    assert [Phrases(units).gpu_demand(job) for units in (STANDARD, UNKNOWN)] == [known, unknown]


@pytest.mark.parametrize(
    ("phrases", "length", "text"),
    [
        (Phrases(MINUTES), 125, "2 h 5 min"),
        (Phrases(MINUTES), 0, "0 min"),
        (Phrases(MINUTES), -1.5, "-1 min 30 s"),
        (Phrases(STANDARD), 7199, "2 h"),
        (Phrases(STANDARD), 0.25, "0.25 s"),
        (Phrases(STANDARD), 93_700, "1 d 2 h"),
        (Phrases(UNKNOWN, NEW_YEAR), 60, "1 min"),
        (Phrases(UNKNOWN), 3600, "3,600"),
    ],
)
def test_spans(phrases, length, text):
    assert phrases.span(length) == text


@pytest.mark.parametrize(
    ("units", "times", "texts"),
    [
        (MINUTES, [0, 1565], ["0 min", "1 d 2 h 5 min"]),
        (MINUTES, [NEW_YEAR / 60], ["2026-01-01 00:00 UTC"]),
        (STANDARD, [3600, 3601], ["1 h", "1 h 1 s"]),
        (
            STANDARD,
            [NEW_YEAR, NEW_YEAR + 5],
            ["2026-01-01 00:00:00 UTC", "2026-01-01 00:00:05 UTC"],
        ),
        (Units(time="millisecond"), [NEW_YEAR], ["20 d 10 h 54 min"]),
        (UNKNOWN, [1200, 1200.25], ["1,200", "1,200.25"]),
    ],
)
def test_moments_that_differ_read_differently(units, times, texts):
    assert Phrases(units, times[0]).stamps(*times) == texts


@pytest.mark.parametrize(
    ("units", "value", "bound", "text"),
    [
        (Units(currency="$", period="hour"), 8, 0, "$8.00 an hour"),
        (Units(currency="EUR"), 239_500, 0, "239,500 EUR"),
        (Units(currency="USD"), 0.526, 0, "$0.526"),
        (Units(period="month"), 100 / 3, 0, "33.33 a month"),
        (UNKNOWN, 100 / 3, 1, "33.34"),
        (UNKNOWN, 200 / 3, -1, "66.66"),
        (UNKNOWN, 0.1 + 0.2, 1, "0.30"),
    ],
)
def test_prices(units, value, bound, text):
    assert Phrases(units).price(value, bound=bound) == text


def test_huge_costs_are_short_unless_that_hides_a_difference():
    assert scores(1.23456e9, 999.99e9, 3e18, 12.5, None) == [
        *("1.235 billion", "1 trillion", "3e18", "12.5", "-")
    ]
    assert scores(2e9, 2e9) == ["2 billion"] * 2
    assert scores(2e9, 2e9 + 1) == ["2,000,000,000", "2,000,000,001"]
