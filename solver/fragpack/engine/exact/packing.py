"""What the rules over several jobs need from a model of the machines' room."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.terms import Costs, Terms, Values


class Spot(NamedTuple):
    machine: int
    slots: list[int] | None
    """None if any free ones will do."""


class Spots:
    """A solution's use of the machines, which does not yet say which job takes which spot."""

    def __init__(self) -> None:
        self.by_zone: dict[tuple[int, int], list[Spot]] = defaultdict(list)
        """Per item and zone."""
        self.leaving: list[int] = []
        """The running jobs that are evicted or moved; in the order of their moves, if known."""


class Packing(ABC):
    """Fits arriving items and staying jobs on the machines, and prices what is left."""

    def __init__(self, rules: JobRules) -> None:
        self.rules = rules
        self.supply: dict[tuple[int, int], Terms] = defaultdict(list)
        """Per item and zone, the jobs that arrive."""
        self.costs: Costs = []
        """Fragmentation and activation."""

    @abstractmethod
    def build(self) -> Iterator[None]:
        """Add to the model, in steps between which building can be given up."""

    @abstractmethod
    def read(self, value: Values) -> Spots: ...

    def departures_of(self, jobs: list[int], value: Values) -> list[int]:
        """The indices of variables which, set to 0, keep these jobs from leaving in that way."""
        return []
