"""An instance's numbers as people read them: in cores, GiB, GPUs, hours and money."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Context, Decimal
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from fragpack.model.jobs import Demand
from fragpack.model.units import DIMENSIONS, GIB, HOUR, MIB, UNKNOWN, Dimension, Units, is_date
from fragpack.wording import amount, counted, gpus, number

QUOTA_DIMENSIONS: dict[str, Dimension] = {
    "gpu_units": "gpu",
    "cpu_units": "cpu",
    "memory_units": "memory",
}
HOST_PORT = "fragpack/host-port-"
"""Before `80-tcp` or `80-tcp@ADDRESS`: a resource of which each machine has one."""
_NOUNS = {"cpu": "CPU", "gpu": "GPU", "memory": "memory", "gpu_memory": "card memory"}
_SPANS = ((24 * HOUR, "d"), (HOUR, "h"), (60, "min"), (1, "s"))
_PERIODS = {"hour": "an hour", "day": "a day", "month": "a month", "year": "a year"}
_MOST_DECIMALS = 18
_PRECISE = Context(prec=60)


class Quantity(NamedTuple):
    """Such as "8 cores". It has no unit where that is unknown or unnamed."""

    figure: str
    unit: str = ""

    def __str__(self) -> str:
        figure, unit = self
        if unit in ("core", "GPU") and figure != "1":
            return f"{figure} {unit}s"
        return f"{figure} {unit}" if unit else figure

    def beside(self, other: "Quantity") -> str:
        """Without its unit, if the other one says that."""
        return self.figure if self.unit == other.unit else str(self)

    @property
    def verb(self) -> str:
        return "is" if self.figure == "1" else "are"


class Scale(NamedTuple):
    """A unit for people, of which one of the instance's units is `numerator / denominator`."""

    unit: str
    numerator: int
    denominator: int
    decimals: int

    def quantity(self, count: float, gap: float) -> Quantity:
        """With decimals enough to show a difference of `gap`."""
        unit, numerator, denominator, decimals = self
        while gap * numerator * 10**decimals < 2 * denominator and decimals < _MOST_DECIMALS:
            decimals += 1
        value: float | Decimal = count * numerator / denominator
        if abs(value) * 10**decimals > 1e14:  # More digits than a float has.
            value = _PRECISE.divide(Decimal(count * numerator), denominator)
        return Quantity(f"{value:,.{decimals}f}".rstrip("0").removesuffix("."), unit)


@cache
def _scales(units: Units, dimension: Dimension) -> tuple[Scale, ...]:
    if (size := units.size(dimension)) is None:
        return (Scale("", 1, 1, 2),)
    if units.is_unnamed(dimension):
        return (Scale("", *size.as_integer_ratio(), 3),)
    if dimension in ("cpu", "gpu"):
        # Three decimals keep millicores and an eighth of a GPU exact.
        unit, decimals = "core" if dimension == "cpu" else "GPU", 3 if size < 1 else 2
        return (Scale(unit, *size.as_integer_ratio(), decimals),)
    named = {"GiB": GIB, "MiB": MIB}
    return tuple(Scale(name, *(size / each).as_integer_ratio(), 2) for name, each in named.items())


class Phrases:
    """Words numbers in these units. Where one is unknown, its numbers stay as they are.

    Numbers that a sentence sets against each other go into one call, which keeps them apart.
    `now` is where the clock starts.
    """

    def __init__(self, units: Units = UNKNOWN, now: float = 0.0) -> None:
        self.units, self.now = units, now
        self._scales: dict[Dimension, tuple[Scale, ...]] = {}

    def knows(self, dimension: Dimension) -> bool:
        return dimension in self._known

    @cached_property
    def _known(self) -> set[Dimension]:
        stated = {dimension for dimension in DIMENSIONS if self.units.of(dimension)}
        return stated if self._seconds is None else stated | {"time"}

    # CPU, memory and GPU.

    def scales(self, dimension: Dimension) -> tuple[Scale, ...]:
        """The usual one, and perhaps another for amounts of less than one of that."""
        if dimension not in self._scales:
            self._scales[dimension] = _scales(self.units, dimension)
        return self._scales[dimension]

    def amounts(self, dimension: Dimension, *counts: float, margin: float = 0) -> list[Quantity]:
        """None reads as 0 or as another unless it is. Nor is a `margin` in their sum lost."""
        gap = abs(margin) or math.inf
        # A loop over few pairs is quicker than sorting, and each unplaced job may have a sentence.
        for count in counts:
            for other in (0, *counts):
                if 0 < count - other < gap:
                    gap = count - other
            if 0 < -count < gap:
                gap = -count
        scales = self._scales.get(dimension) or self.scales(dimension)
        one = scales[0].denominator / scales[0].numerator
        return [scales[-1 if 0 < abs(n) < one else 0].quantity(n, gap) for n in counts]

    def amount(self, dimension: Dimension, count: float) -> Quantity:
        return self.amounts(dimension, count)[0]

    def noun(self, dimension: Dimension, if_unknown: str = "") -> str:
        """What must follow an amount to say what it is of: nothing, " of memory", " CPU units"."""
        if not self.knows(dimension):
            return f" {if_unknown or f'{_NOUNS[dimension]} units'}"
        return "" if dimension in ("cpu", "gpu") else f" of {_NOUNS[dimension]}"

    def of_cap(self, key: str, *counts: float, margin: float = 0) -> tuple[list[Quantity], str]:
        """Amounts under a quota's cap, and the noun that must follow them."""
        if dimension := QUOTA_DIMENSIONS.get(key):
            return self.amounts(dimension, *counts, margin=margin), self.noun(dimension, key)
        return IN_UNITS.amounts("cpu", *counts), f" of {key.partition('.')[2]!r}"

    def part_of(self, dimension: Dimension, part: float, whole: float) -> str:
        """Such as "6 of 8 GPUs", "512 MiB of 2 GiB of memory" or "6 of 8 CPU units"."""
        first, second = self.amounts(dimension, part, whole)
        return f"{first.beside(second)} of {second}{self.noun(dimension)}"

    @property
    def gpu_unit(self) -> str:
        """For the title of a column or an axis."""
        return "GPUs" if self.knows("gpu") else "GPU units"

    def in_gpu_unit(self, count: float) -> float:
        (scale,) = self.scales("gpu")
        return count * scale.numerator / scale.denominator

    def gpu_estimate(self, count: float, *, bare: bool = False) -> str:
        """Such as "2.44 GPUs" for a fragmentation."""
        if not self.knows("gpu"):
            return number(count)
        return (amount if bare else gpus)(self.in_gpu_unit(count))

    def is_whole_gpu(self, count: object) -> bool:
        return self.knows("gpu") and count == self.scales("gpu")[0].denominator

    def card_memory(self, count: int) -> str:
        return f"{self.amount('gpu_memory', count)}{self.noun('gpu_memory')}"

    def card_sizes(self, *counts: int) -> list[str]:
        """To follow "cards of"."""
        unknown = "" if self.knows("gpu_memory") else " memory units"
        return [f"{size}{unknown}" for size in self.amounts("gpu_memory", *counts)]

    def least_card(self, count: int) -> str:
        return f"cards of {self.card_sizes(count)[0]} or more"

    def gpu_demand(self, demand: Demand, *against: float) -> str:
        """Such as "8 GPUs", "0.5 of a GPU" or "20 GiB of card memory on each of 2 GPUs".

        `against` are the GPU units that the sentence sets it against.
        """
        count, units = demand.gpu_count, demand.gpu_units
        if not count:
            return "no GPU"
        cards = counted(count, "GPU")
        each = "a GPU" if count == 1 else f"each of {cards}"
        if demand.profile:
            return f"a {demand.profile} instance" + f" on {each}" * (count > 1)
        if demand.gpu_memory and not units:
            return f"{self.card_memory(demand.gpu_memory)} on {each}"
        shares = self.gpu_shares(demand, *against)
        if not self.knows("gpu"):
            alone = count == 1 and isinstance(units, int)
            text = f"{shares} units of one GPU" if alone else f"{cards} of {shares} units"
        elif isinstance(units, int) and self.in_gpu_unit(units) > 1:
            text = f"{shares} GPUs in {'one slot' if count == 1 else f'each of {count:,} slots'}"
        else:
            text = cards if self.is_whole_gpu(units) else f"{shares} of {each}"
        return f"{text} with {self.card_memory(demand.gpu_memory)}" if demand.gpu_memory else text

    def gpu_shares(self, demand: Demand, *against: float) -> str:
        """Of each of its slots: such as "0.5", or "0.25 (A100) or 0.5 (L4)"."""
        units, whole = demand.gpu_units, self.scales("gpu")[0].denominator
        if isinstance(units, int):
            return self.amounts("gpu", units, whole, *against)[0].figure
        pairs = zip(self.amounts("gpu", *units.values(), whole), units, strict=False)
        return " or ".join(f"{share.figure} ({name})" for share, name in pairs)

    # Time.

    @cached_property
    def _seconds(self) -> float | None:
        """In one unit. A clock that reads like seconds since 1970 is taken to count them."""
        if (size := self.units.size("time")) is not None:
            return float(size)
        return 1.0 if is_date(self.now) else None

    def span(self, length: float) -> str:
        """Such as "2 h 5 min", or a bare figure: `titled` then gives the unit."""
        if self._seconds is None:
            return number(length)
        seconds = abs(length) * self._seconds
        if 0 < seconds < 1:
            return f"{number(length * self._seconds)} s"
        # To the nearest of the second largest part.
        step = next((fine for (size, _), (fine, _) in pairwise(_SPANS) if seconds >= size), 1)
        return self._in_parts(math.copysign(round(seconds / step) * step, length))

    def _in_parts(self, seconds: float) -> str:
        parts, left = [], abs(seconds)
        for size, unit in _SPANS[:-1]:
            count, left = divmod(left, size)
            parts += [f"{int(count):,} {unit}"] if count else []
        if left := round(left, 6):
            parts.append(f"{left:f}".rstrip("0").removesuffix(".") + " s")
        zero = "0 min" if (self._seconds or 0) >= 60 else "0 s"
        return ("-" if seconds < 0 else "") + " ".join(parts) if parts else zero

    def titled(self, title: str) -> str:
        """The title of a row or column of spans."""
        return title if self.knows("time") else f"{title} (time units)"

    def time_axis(self, length: float) -> tuple[str, float]:
        """The unit in which a plot shows so much time, and the instance's units in one."""
        if self._seconds is None:
            return "time units", 1.0
        named = (("hours", HOUR), ("minutes", 60))
        fitting = ((name, size) for name, size in named if length * self._seconds >= 2 * size)
        name, size = next(fitting, ("seconds", 1))
        return name, size / self._seconds

    def stamps(self, *times: float) -> list[str]:
        """Such as "2026-03-01 14:05 UTC"; "2 h 5 min", which counts from 0; or "12"."""
        for step in (60, 1, 1e-6) if self.knows("time") else ():
            if len(set(texts := [self._stamp(time, step) for time in times])) == len(set(times)):
                return texts
        if len(set(texts := list(map(number, times)))) == len(set(times)):
            return texts
        return [f"{time:,}".removesuffix(".0") for time in times]

    def _stamp(self, time: float, step: float) -> str:
        if not math.isfinite(seconds := time * (self._seconds or 1)):
            return str(time)
        if not is_date(seconds):
            step = min(step, 1e-6 if abs(seconds) < 1 else 1 if abs(seconds) < HOUR else step)
            return self._in_parts(round(seconds / step) * step)
        clock = "%H:%M" if step >= 60 else "%H:%M:%S" if step >= 1 else "%H:%M:%S.%f"
        return f"{datetime.fromtimestamp(round(seconds, 6), UTC):%Y-%m-%d {clock}} UTC"

    def stamp(self, time: float) -> str:
        """A time that is not now does not read as now."""
        return self.stamps(time, self.now)[0]

    def moment(self, time: float) -> str:
        """For a sentence, in which a bare figure needs a word: "time 12"."""
        return self.stamp(time) if self.knows("time") else f"time {self.stamp(time)}"

    def when(self, time: float, *, at: bool = False) -> str:
        """Such as "now", "never" or "12". With `at`, "at time 12"."""
        if time == math.inf:
            return "never"
        if time <= self.now:
            return "now"
        return f"at {self.moment(time)}" if at else self.stamp(time)

    # Money.

    def money(self, value: float, like: Iterable[float] = (), *, bound: int = 0) -> str:
        """Such as "$8.00" or "239,500 EUR", with the decimals of the prices that it is `like`.

        A `bound` of -1 rounds down and one of 1 up, so that what is said of a bound stays true.
        """
        prices = [*like, *(() if bound else (value,))] or [value]
        exact = (n for n in (0, 2, 3, 4, 5) if all(math.isclose(p, round(p, n)) for p in prices))
        decimals = next(exact, 6 if any(0 < abs(price) < 1 for price in prices) else 2)
        if self.units.currency and max(map(abs, (value, *prices))) < 1000:
            decimals = max(decimals, 2)
        if bound:
            steps = value * 10**decimals * (1 - bound * 1e-12)
            value = (math.floor(steps) if bound < 0 else math.ceil(steps)) / 10**decimals
        return self.in_currency(f"{value:,.{decimals}f}")

    def in_currency(self, figure: str) -> str:
        if self.units.currency == "USD":
            return f"-${figure[1:]}" if figure.startswith("-") else f"${figure}"
        return f"{figure} {self.units.currency}" if self.units.currency else figure

    def per_period(self, text: str) -> str:
        """Such as "$8.00 an hour" or "Price a month"; unchanged for what is paid once."""
        return f"{text} {_PERIODS[self.units.period]}" if self.units.period else text

    def price(self, value: float, like: Iterable[float] = (), *, bound: int = 0) -> str:
        """Money with its period, for a sentence."""
        return self.per_period(self.money(value, like, bound=bound))


IN_UNITS = Phrases()
"""For numbers of which nothing is known."""
IN_GPUS = Phrases(Units.model_construct(gpu="GPU"))
"""For figures that are counted in GPUs already."""
