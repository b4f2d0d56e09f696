"""What an instance's numbers mean."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ValidationInfo, field_validator

from fragpack.model.errors import near_match
from fragpack.model.fields import Name, Record

Dimension = Literal["cpu", "memory", "gpu", "gpu_memory", "time"]
DIMENSIONS: tuple[Dimension, ...] = ("cpu", "memory", "gpu", "gpu_memory", "time")
MIB, GIB, HOUR = 2**20, 2**30, 3600
SECONDS_IN_PERIOD = {"hour": HOUR, "day": 24 * HOUR, "month": 730 * HOUR, "year": 8760 * HOUR}
FIRST_DATE = 1e9
UNNAMED = "unnamed"
"""The unit of memory of tables that all leave it out. It converts only to itself."""

# In cores, bytes, GPUs and seconds. The first of each stands for a number without a name.
_NAMED: dict[str, dict[str, Fraction | int]] = {
    "cpu": {"core": 1, "millicore": Fraction(1, 1000)},
    "memory": {
        "byte": 1,
        **{f"{prefix}iB": 1024**power for power, prefix in enumerate("KMGT", 1)},
        **{f"{prefix}B": 1000**power for power, prefix in enumerate("KMGT", 1)},
    },
    "gpu": {"GPU": 1},
    "time": {
        "second": 1,
        "millisecond": Fraction(1, 1000),
        "minute": 60,
        "hour": HOUR,
        "day": 86400,
    },
}
_OTHER_NAMES = {
    "cpu": {"cpu": "core", "vcpu": "core", "m": "millicore", "milli": "millicore"},
    "memory": {"b": "byte", **{f"{prefix}i": f"{prefix.upper()}iB" for prefix in "kmgt"}},
    "gpu": {"card": "GPU"},
    "time": {"s": "second", "ms": "millisecond", "min": "minute", "h": "hour", "d": "day"},
}
_UNIT = re.compile(
    r"(?P<count>\d{1,20}(\.\d{1,20}|/[1-9]\d{0,19})?(e-?\d\d?)?)?\s*(?P<name>[A-Za-z]*)"
)
_CURRENCY_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}


def is_date(seconds: float | Fraction) -> bool:
    """Whether a time is taken for seconds since 1970, as the importers write dates."""
    return FIRST_DATE <= seconds <= 4e9


def currency_code(text: Any) -> Any:
    return _CURRENCY_SIGNS.get(text.upper(), text.upper()) if isinstance(text, str) else text


class Units(Record):
    """What one unit of each kind is, such as "millicore", "MiB", "0.001 GPU" and "second".

    One that is left out is not known, and is never guessed.
    """

    cpu: str | None = None
    memory: str | None = None
    gpu: str | None = None
    gpu_memory: str | None = None
    """Of cards, where it is not that of `memory`."""
    time: str | None = None
    currency: Annotated[Name, BeforeValidator(currency_code)] | None = None
    period: Literal["hour", "day", "month", "year"] | None = None
    """What a price pays for; None for a price that is paid once, or is not known to be a rent."""

    @field_validator(*DIMENSIONS)
    @classmethod
    def _spell_one_way(cls, text: str | None, info: ValidationInfo) -> str | None:
        dimension = _measured_as(str(info.field_name))
        return text if text is None else _spelt(dimension, *_parsed(dimension, text))

    def of(self, dimension: Dimension) -> str | None:
        return getattr(self, dimension) or getattr(self, _measured_as(dimension))

    def size(self, dimension: Dimension) -> Fraction | None:
        """One unit in cores, bytes, GPUs or seconds; for an unnamed one, in that."""
        text = self.of(dimension)
        return None if text is None else _parsed(_measured_as(dimension), text)[0]

    def is_unnamed(self, dimension: Dimension) -> bool:
        return (self.of(dimension) or "").endswith(UNNAMED)

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(dict(self) | changes)

    def filled_from(self, other: "Units") -> Self:
        """With the other's units wherever these are not known."""
        return self.model_validate(dict(other) | self.model_dump(exclude_none=True))


def _measured_as(dimension: str) -> str:
    return "memory" if dimension == "gpu_memory" else dimension


@cache
def _parsed(dimension: str, text: str) -> tuple[Fraction, bool]:
    """The unit's size, and whether it has a name."""
    sizes = _NAMED[dimension] | ({UNNAMED: 1} if dimension == "memory" else {})
    names = {name.lower(): name for name in sizes} | _OTHER_NAMES[dimension]
    parts = _UNIT.fullmatch(text.strip())
    word = parts["name"].lower() if parts else text
    name = names.get(word) or names.get(word.removesuffix("s"))
    if parts and parts["count"] and not word and dimension in ("cpu", "gpu"):
        name = next(iter(sizes))
    if not parts or name is None:
        example = f"0.001 {next(iter(sizes))}"
        hint = near_match(word, sizes)
        raise ValueError(f"{text!r} is not {', '.join(sizes)} or such as {example!r}{hint}")
    size = Fraction(parts["count"] or 1) * sizes[name]
    if not size or (dimension == "gpu" and size.numerator != 1):
        example = ", and a GPU a whole number of them: such as 0.01 GPU" * (dimension == "gpu")
        raise ValueError(f"{text!r}: a unit must be more than 0{example}")
    return size, name != UNNAMED


def _spelt(dimension: str, size: Fraction, is_named: bool) -> str:
    sizes: Mapping[str, Fraction | int] = _NAMED[dimension] if is_named else {UNNAMED: 1}
    if name := next((name for name, each in sizes.items() if each == size), None):
        return name
    decimal = f"{float(size):.12f}".rstrip("0").removesuffix(".")
    return f"{decimal if Fraction(decimal) == size else size} {next(iter(sizes))}"


# Built without validation, which would cost every import of the model its schema.
UNKNOWN = Units.model_construct()
STANDARD = Units.model_construct(cpu="millicore", memory="MiB", gpu="0.001 GPU", time="second")
"""Those of an import, unless it is told others."""
