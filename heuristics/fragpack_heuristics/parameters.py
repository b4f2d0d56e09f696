"""Every setting of the searches, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParameters:
    """Temperatures are shares of the problem's `cost_scale`, and times are in seconds."""

    parts: frozenset[str] = frozenset({"cpsat", "bound", "annealing", "patterns"})
    """What `auto` runs; an ablation leaves some out."""

    # Look-ahead.
    lookahead_temperatures: tuple[float, float] = (0.03, 0.01)
    lookahead_steps_per_job: int = 20_000
    lookahead_spots_compared: int = 300
