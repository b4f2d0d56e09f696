"""What planning over time knows of each job, beside the compiled problem."""

from dataclasses import dataclass

from fragpack_heuristics.arrays import Floats


@dataclass(frozen=True)
class Lifetimes:
    """Per job of a problem. Whoever runs the clock keeps `arrival` and `start` up to date."""

    arrival: Floats
    duration: Floats
    """As estimated; infinite for a job that never ends."""
    start: Floats
    """NaN until it starts."""
    latest_start: Floats
    """That meets its deadline; infinite without one."""
    rank: Floats
    priority: Floats
