"""Finding places on a machine's cards for instances whose slots or starts an input leaves open."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

from fragpack.model import Machine

Place = tuple[int, int]
"""A slot and a start."""
_Spans = tuple[int, ...]
"""Runs of slices, each as the bits of a number."""

_MOST_REPAIRS = 20_000
# Without it, a few instances can push each other round in a circle.
_NOISE = 3


class Wanted(NamedTuple):
    """One instance. Those of one `owner` go on different cards."""

    owner: int
    profile: str
    slot: int | None = None
    start: int | None = None


def places_for(machine: Machine, wanted: Sequence[Wanted]) -> list[Place] | None:
    """A place for each, on the tightest cards if that works. The machine has their profiles."""
    search = _Search(machine, wanted)
    # Two 3g fill one card, but on two cards they leave room for one more 1g.
    if search.fill(tightest=True) and not search.repair(search.fill(tightest=False)):
        return None
    return search.places()


class _Search:
    """Instances are known by their index in `wanted`."""

    def __init__(self, machine: Machine, wanted: Sequence[Wanted]) -> None:
        self._wanted, self._slots = wanted, range(len(machine.gpu_slots))
        kinds = [each._replace(owner=0) for each in wanted]
        spans = {kind: [_spans(machine, kind, slot) for slot in self._slots] for kind in set(kinds)}
        self._spans = [spans[kind] for kind in kinds]
        # For each card, the span of each instance on it.
        self._cards: list[dict[int, int]] = []

    def places(self) -> list[Place]:
        held = sorted(
            (i, slot, span) for slot in self._slots for i, span in self._cards[slot].items()
        )
        return [(slot, (span & -span).bit_length() - 1) for _, slot, span in held]

    def fill(self, *, tightest: bool) -> list[int]:
        """Place them on empty cards, those with the least choice first. Return those left over."""
        self._cards, left_over = [{} for _ in self._slots], []
        for index, later in self._steps():
            options = []
            for slot, card in enumerate(self._cards):
                if not self._siblings(index, slot):
                    taken = sum(card.values())
                    free = _free(taken, self._spans[index][slot], later[slot])
                    fullness = taken.bit_count() if tightest else 0
                    options += [(-fullness, blocked, slot, span) for blocked, span in free]
            if options:
                *_, slot, span = min(options)
                self._cards[slot][index] = span
            else:
                left_over.append(index)
        return left_over

    def repair(self, waiting: list[int]) -> bool:
        """Each pushes others out. The more often one has waited, the harder it is to push."""
        weights, random = [1 for _ in self._wanted], Random(0)
        for _ in range(_MOST_REPAIRS):
            if not waiting:
                break
            index = waiting.pop(random.randrange(len(waiting)))
            weights[index] += 1
            options = [
                (
                    sum(weights[other] for other in pushed) * random.uniform(1, _NOISE),
                    slot,
                    span,
                    pushed,
                )
                for slot, span, pushed in self._ways_in(index)
            ]
            if not options:
                return False
            *_, slot, span, pushed = min(options)
            for other in sorted(pushed):
                del self._cards[slot][other]
                waiting.append(other)
            self._cards[slot][index] = span
        return not waiting

    def _ways_in(self, index: int) -> Iterator[tuple[int, int, set[int]]]:
        """Each slot and span, and the instances that would have to leave."""
        for slot, card in enumerate(self._cards):
            siblings = self._siblings(index, slot)
            for span in self._spans[index][slot]:
                yield slot, span, siblings | {other for other in card if card[other] & span}

    def _siblings(self, index: int, slot: int) -> set[int]:
        owner = self._wanted[index].owner
        return {other for other in self._cards[slot] if self._wanted[other].owner == owner}

    def _steps(self) -> list[tuple[int, list[frozenset[int]]]]:
        """Each instance in turn, and for each card the spans that those after it may need."""

        def choice(index: int) -> tuple[bool, int]:
            return self._wanted[index].slot is None, max(map(len, self._spans[index]), default=0)

        steps, later = [], [frozenset[int]() for _ in self._slots]
        for index in sorted(range(len(self._wanted)), key=choice)[::-1]:
            steps.append((index, later))
            later = [each.union(own) for each, own in zip(later, self._spans[index], strict=True)]
        return steps[::-1]


def _spans(machine: Machine, wanted: Wanted, slot: int) -> _Spans:
    geometry = machine.cut_by
    if geometry is None or wanted.slot not in (None, slot):
        return ()
    bits = (1 << geometry.profiles[wanted.profile].size) - 1
    starts = machine.starts_of(wanted.profile, slot)
    return tuple(bits << start for start in starts if wanted.start in (None, start))


@lru_cache(maxsize=4096)
def _free(taken: int, spans: _Spans, later: frozenset[int]) -> list[tuple[int, int]]:
    """Each free span, after the number of the later ones that it would block."""
    still_free = [span for span in later if not span & taken]
    free = (span for span in spans if not span & taken)
    return [(sum(bool(span & other) for other in still_free), span) for span in free]
