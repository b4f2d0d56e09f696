"""Counts, plain figures and lists of names, for sentences. Any layer may use these."""

from collections.abc import Sequence

MISSING = "-"
_LARGE = ((1e12, "trillion"), (1e9, "billion"))


def counted(count: int, noun: str) -> str:
    """Such as "1 job" or "1,200 jobs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(clauses: Sequence[str], conjunction: str) -> str:
    """Such as "a, b or c"."""
    return f" {conjunction} ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1])))


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b, c and 4 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def number(value: float | None) -> str:
    """A figure with thousands marked, and decimals only where it is small."""
    if value is None:
        return MISSING
    if abs(value) >= 1000 or value == round(value):
        return f"{round(value):,}"
    return f"{value:,.4g}" if abs(value) >= 1 else f"{value:.3g}"


def scores(*values: float | None) -> list[str]:
    """Weights and costs. Huge ones read as "1.235 billion", unless that hides a difference."""
    full = list(map(number, values))
    short = [
        text if value is None or abs(value) < 1e9 else _huge(float(f"{value:.4g}"))
        for value, text in zip(values, full, strict=True)
    ]
    return short if len(set(short)) == len(set(full)) else full


def score(value: float | None) -> str:
    """One that is set against no other."""
    return scores(value)[0]


def _huge(value: float) -> str:
    if abs(value) >= 1e15:
        return f"{value:.4g}".replace("e+", "e")
    return next(f"{value / size:.4g} {name}" for size, name in _LARGE if abs(value) >= size)


def amount(value: float) -> str:
    """A sum or an estimate, to two decimals at most."""
    if 1e-9 < value < 0.005:
        return "<0.01"
    return f"{value:,.2f}".rstrip("0").removesuffix(".")


def gpus(value: float) -> str:
    return f"{amount(value)} GPU{'' if amount(value) == '1' else 's'}"
