"""The ways to fill one cut card, and what each leaves to the workload types."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.cuts import Cuts

# The layouts of one card that are looked at. NVIDIA's cards have under a thousand.
MOST_LAYOUTS = 50_000


class CardState(NamedTuple):
    cut: int
    taken: int
    """A set of slices."""
    units: int
    """Those that are free."""


class CardFill(NamedTuple):
    instances: tuple[tuple[int, int], ...]
    """Each one's profile and start."""
    loss: float
    """The card's part of the estimate afterwards."""


class Fills:
    """For cards on which the same profiles may arrive, and the same types count."""

    def __init__(
        self, cuts: Cuts, units: dict[int, int], stranded_cost: float, credits: dict[int, float]
    ) -> None:
        """Per profile: `units` of those that may arrive, and the weight of the types that want it.

        `stranded_cost` is that of a free unit which none of those types can use.
        """
        self._cuts, self._units, self._credits = cuts, units, credits
        self._stranded_cost = stranded_cost
        self.profiles = list(units)
        self.are_priced = stranded_cost > 0
        self._known: dict[CardState, dict[tuple[int, ...], CardFill]] = {}
        self._instances: dict[tuple[int, int], dict[int, int]] = {}

    def of(self, card: CardState) -> dict[tuple[int, ...], CardFill]:
        """By the count of each profile, the layout that loses least.

        Where nothing is lost, only the fullest are kept, and some of their places may stay empty.
        """
        if card not in self._known:
            best: dict[tuple[int, ...], CardFill] = {}
            for tried, (instances, taken) in enumerate(self._layouts(card)):
                if tried > MOST_LAYOUTS:
                    raise TooLargeError
                counts = self.counts([profile for profile, _ in instances])
                left = card.units - sum(self._units[profile] for profile, _ in instances)
                fill = CardFill(instances, self._loss(CardState(card.cut, taken, left)))
                if counts not in best or fill.loss < best[counts].loss:
                    best[counts] = fill
            if not self.are_priced:
                best = {own: fill for own, fill in best.items() if not _can_grow(own, best)}
            self._known[card] = best
        return self._known[card]

    def counts(self, profiles: Sequence[int]) -> tuple[int, ...]:
        return tuple(map(profiles.count, self.profiles))

    def holding(self, card: CardState, counts: tuple[int, ...]) -> tuple[int, ...]:
        """A key of `of` that has places for so many instances."""
        if counts in (fills := self.of(card)):
            return counts
        return next(own for own in fills if all(map(int.__le__, counts, own)))

    def _layouts(self, card: CardState) -> Iterator[tuple[tuple[tuple[int, int], ...], int]]:
        """Each set of further instances, with the slices that are taken then."""
        options = [
            (profile, start, covered)
            for profile in self.profiles
            for start, covered in self._offered(card.cut, profile).items()
        ]
        pending: list[tuple[tuple[tuple[int, int], ...], int, int]] = [((), card.taken, 0)]
        while pending:
            instances, taken, first = pending.pop()
            yield instances, taken
            for after, (profile, start, covered) in enumerate(options[first:], first + 1):
                if not covered & taken:
                    pending.append(((*instances, (profile, start)), taken | covered, after))

    def _loss(self, card: CardState) -> float:
        usable = sum(
            weight
            for profile, weight in self._credits.items()
            if any(not each & card.taken for each in self._offered(card.cut, profile).values())
        )
        # What is left of two equal sums is rounding.
        lost = self._stranded_cost - usable
        return card.units * lost if lost > 1e-13 * usable else 0.0

    def _offered(self, cut: int, profile: int) -> dict[int, int]:
        if (cut, profile) not in self._instances:
            self._instances[cut, profile] = self._cuts.instances(cut, profile)
        return self._instances[cut, profile]


def _can_grow(counts: tuple[int, ...], possible: dict[tuple[int, ...], CardFill]) -> bool:
    more = ((*counts[:at], count + 1, *counts[at + 1 :]) for at, count in enumerate(counts))
    return any(each in possible for each in more)
