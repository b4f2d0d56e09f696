"""Labels for machines with long names: the part of each name that differs from its like."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from string import digits

# About what fits under a machine. Names that start alike for this long are one family.
_FITS = 8


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A label for each name that gains by one. No two names share a label."""
    long = [name for name in names if len(name) > _FITS]
    labels = dict(zip(long, _without_shared_end(long), strict=True))
    families = defaultdict(list)
    for name, label in labels.items():
        families[label[:_FITS]].append(name)
    kin = {family: members for family, members in families.items() if len(members) > 1}
    for family, members in kin.items():
        start = _shared([labels[name] for name in members])
        lead = f"{family}…" if len(kin) > 1 else "…"
        if start > len(lead):
            rests = _without_shared_end([labels[name][start:] for name in members])
            labels |= {name: lead + rest for name, rest in zip(members, rests, strict=True)}
    return {name: label for name, label in labels.items() if label != name}


def _without_shared_end(names: Sequence[str]) -> Sequence[str]:
    end = _shared([name[::-1] for name in names]) if len(names) > 1 else 0
    return [f"{name[:-end]}…" for name in names] if end > 1 else names


def _shared(names: Sequence[str]) -> int:
    """How many first letters all have in common, less those of a number that goes on."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return len("".join(letters[0] for letters in alike).rstrip(digits))
