"""Every setting of the searches, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParameters:
    """Temperatures are shares of the problem's `cost_scale`, and times are in seconds."""

    parts: frozenset[str] = frozenset({"cpsat", "bound", "annealing", "patterns"})
    """What `auto` runs; an ablation leaves some out."""
