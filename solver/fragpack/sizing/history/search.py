"""Searching among purchases, where only a replay tells whether one is enough."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Counts = tuple[int, ...]
"""How many of each kind."""
# A share does not always fall with the count, so a step of two may pass where one of one fails.
_STEPS_DOWN = (1, 2)


class Shortfalls(NamedTuple):
    """Where a purchase falls short, the graver first."""

    rejected: int
    late: float
    """The share that does not start in time."""

    def meets(self, goal: "Shortfalls") -> bool:
        return self.rejected <= goal.rejected and self.late <= goal.late + 1e-12


class ReplaySearch:
    """It finds an ample purchase, closes in on the least of that mix, and then changes the mix."""

    def __init__(
        self,
        prices: NDArray[np.float64],
        most: NDArray[np.int64],
        goal: Shortfalls,
        width: int,
        serve: Callable[[Sequence[Counts]], dict[Counts, Shortfalls]],
        could_do: Callable[[Counts], bool],
    ) -> None:
        """`serve` takes up to `width` at once, and answers for fewer once it has been stopped.

        `could_do` is false only for a purchase that cannot meet the goal.
        """
        self._prices, self._most, self._width = prices, most, width
        self._serve, self._could_do = serve, could_do
        self.goal = goal
        """What is asked; or, if no purchase gave that, the best that one did."""
        self.tried: dict[Counts, Shortfalls] = {}
        self.is_stopped = False

    @property
    def best(self) -> Counts:
        """The cheapest that meets the goal, or else the one that comes nearest."""
        if enough := [counts for counts in self.tried if self._is_enough(counts)]:
            return min(enough, key=lambda counts: (self.cost(counts), self.tried[counts]))
        return min(self.tried, key=lambda counts: (self.tried[counts], self.cost(counts)))

    def cost(self, counts: Counts) -> float:
        # Rounded, so that three at 0.1 cost 0.3.
        return float(f"{math.fsum(self._prices * counts):.15g}")

    def run(self, ample: Iterable[Counts], scant: Counts) -> None:
        """`ample` are ever larger. `scant` is thought to be too little."""
        for counts in ample:
            # Peaks are rare, so the answer tends to be near the scant end.
            nearer = self._between(scant, counts, self._width, bias=2)
            self._try([each for each in nearer if self._could_do(each)])
            if not (self.is_stopped or any(map(self._is_enough, self.tried))):
                self._try([counts])
            if self.is_stopped or self._is_enough(self.best):
                break
        if self.is_stopped:
            return
        if not self._is_enough(self.best):
            rejected, late = self.tried[self.best]
            self.goal = Shortfalls(rejected, max(late, self.goal.late))
            self._could_do = lambda _: True
        self._close_in(scant)
        while not self.is_stopped and self._change_the_mix():
            pass

    def _is_enough(self, counts: Counts) -> bool:
        return counts in self.tried and self.tried[counts].meets(self.goal)

    def _try(self, purchases: Sequence[Counts]) -> None:
        if new := [counts for counts in dict.fromkeys(purchases) if counts not in self.tried]:
            self.tried |= (answers := self._serve(new))
            self.is_stopped |= len(answers) < len(new)

    def _between(self, low: Counts, high: Counts, count: int, bias: int = 1) -> list[Counts]:
        """Up to so many between the two, and neither of them; without a bias, at even steps."""
        steps = max((abs(a - b) for a, b in zip(low, high, strict=True)), default=0)
        count = min(count, steps - 1)
        shares = (np.arange(1, count + 1)[:, None] / (count + 1)) ** bias
        points = np.rint(np.add(low, shares * np.subtract(high, low))).astype(int).tolist()
        return [each for each in map(tuple, points) if each not in (low, high)]

    def _close_in(self, low: Counts) -> None:
        """Find the cheapest that is enough on the line from `low` to the best."""
        high = self.best
        for counts in sorted(self.tried, key=self.cost):
            is_inside = all(a <= n <= b for a, n, b in zip(low, counts, high, strict=True))
            low = counts if is_inside and self.cost(counts) < self.cost(high) else low
        while not self.is_stopped and (points := self._between(low, high, self._width)):
            self._try([counts for counts in points if self._could_do(counts)])
            at = next((at for at, each in enumerate(points) if self._is_enough(each)), len(points))
            low, high = [low, *points, high][at : at + 2]

    def _change_the_mix(self) -> bool:
        """Take the first step that is enough, and go on in its direction. False if none is."""
        best = np.array(self.best)
        steps = {
            counts: step
            for step in self._steps(best)
            if (changed := best + step).min() >= 0 and (changed <= self._most).all()
            if (counts := tuple(changed.tolist())) not in self.tried and self._could_do(counts)
        }
        purchases = list(steps)
        for at in range(0, len(purchases), self._width):
            self._try(purchases[at : at + self._width])
            if self.best in steps:
                step = steps[self.best]
                room = np.where(step < 0, best, self._most - best)[step != 0]
                times = (room // np.abs(step[step != 0])).min()
                self._close_in(tuple((best + times * step).tolist()))
                return True
        return False

    def _steps(self, best: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
        """Each makes a purchase cheaper: with fewer of a kind, or with another in its place."""
        prices, one = self._prices, np.eye(len(self._prices), dtype=np.int64)
        dearest_first = [kind for kind in np.argsort(-prices, kind="stable") if prices[kind]]
        yield from (-count * one[kind] for count in _STEPS_DOWN for kind in dearest_first)
        for fewer, more in permutations(dearest_first, 2):
            if prices[fewer] > prices[more]:
                yield (math.ceil(prices[fewer] / prices[more]) - 1) * one[more] - one[fewer]
            else:
                yield one[more] - (math.floor(prices[more] / prices[fewer]) + 1) * one[fewer]
        for fewer, more in permutations(dearest_first, 2):
            if saved := best[fewer] * prices[fewer]:
                yield (math.ceil(saved / prices[more]) - 1) * one[more] - best[fewer] * one[fewer]
