"""Counts and lists of names, for sentences. Any layer may use these."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Such as "1 job" or "1,200 jobs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(clauses: Sequence[str], conjunction: str) -> str:
    """Such as "a, b or c"."""
    return f" {conjunction} ".join(filter(None, (", ".join(clauses[:-1]), clauses[-1])))


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b, c and 4 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
