"""A request for GPUs, and the share of a card that this is on each type of card."""

from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

from fragpack.formats.builder import divide_up
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.gpus.schemes import WHOLE_CARD

# A fraction of a card is kept in millionths, so that a third is not rounded too early.
MILLION = 10**6

_LEAST_SCALE = 900
# With more sizes than this, no scale but the plain one is safe in practice.
_MOST_SIZES = 32


class CardShare(NamedTuple):
    """A part of one card: the larger of an amount and a fraction of its memory, and its cores."""

    memory: int = 0
    millionths: int = 0
    cores: int = 0

    @classmethod
    def of(cls, memory: int, percentage: int, cores: int) -> "CardShare":
        """Under HAMi and Volcano, all the cores or no stated memory is the whole card."""
        if cores >= 100 or not (memory or percentage):
            return cls(memory, MILLION, min(cores, 100))
        return cls(memory, 0 if memory else percentage * MILLION // 100, cores)

    @classmethod
    def of_units(cls, units: int) -> "CardShare":
        return cls(millionths=units * MILLION // WHOLE_CARD)

    def memory_on(self, kind: CardType) -> int:
        """Every scheme rounds a fraction of a card down to whole MiB."""
        return max(self.memory, kind.divisible_memory * self.millionths // MILLION)

    def units_on(self, kind: CardType, tasks: int = 1) -> int:
        """The largest of its parts of the memory, cores and task slots, so none is overfilled."""
        if whole := kind.divisible_memory:
            parts = [memory_units(self.memory_on(kind), whole, kind.scale)]
        else:
            parts = [_part(self.millionths, MILLION)]
        if kind.scheme in schemes.VIRTUAL:
            parts.append(tasks * kind.task_units)
        return max(1, _part(self.cores, kind.cores), *parts)


WHOLE = CardShare(millionths=MILLION)
Assignment = dict[int, tuple[CardShare, int]]
"""By card: what a pod holds of it, and in how many containers."""


def largest(shares: Collection[CardShare]) -> CardShare:
    return CardShare(*map(max, zip(*shares, strict=True)))


def _part(amount: int, whole: int) -> int:
    return divide_up(amount * WHOLE_CARD, whole)


class GpuRequest(NamedTuple):
    scheme: str
    resource: str
    cards: int
    shares: tuple[CardShare, ...] = (WHOLE,)
    """One for each container that asks. They are all on the same cards."""
    models: tuple[str, ...] = ()
    not_models: tuple[str, ...] = ()
    starting: CardShare | None = None
    """The largest share of an init container, which is done with it before the others start."""
    cards_apart: int = 0
    """Where several containers have shares: the cards that it takes if no two are on one."""
    most_each: int = 1
    """The most that one container asks of a device plugin."""

    def units_on(self, kind: CardType) -> int:
        """The units taken from each card of that type, or 0 if it cannot serve the request."""
        if kind.geometry:
            return 0  # A pod's ways say which instance it takes there.
        if self.scheme == schemes.DRA:
            return (kind.claim_units or WHOLE_CARD) if kind.driver == self.resource else 0
        if self.is_sliced_on(kind):
            units = kind.shared_units if kind.shared_tasks else kind.task_units
            return 0 if kind.is_one_each and self.most_each > 1 else units
        if kind.resource != self.resource or not self.is_served_by(kind):
            return 0
        return self.share_on(kind).units_on(kind, len(self.shares))

    def share_on(self, kind: CardType) -> CardShare:
        """What its containers take of each card together."""
        if len(self.shares) == 1 and not self.starting:
            return self.shares[0]
        first, cores = self.starting or CardShare(), [share.cores for share in self.shares]
        memory = sum(share.memory_on(kind) for share in self.shares)
        # A container that states no cores still needs a card with some left.
        all_cores = sum(cores) + (sum(cores) >= kind.cores and 0 in cores)
        return CardShare(max(memory, first.memory_on(kind)), 0, max(all_cores, first.cores))

    def settled_for(self, kinds: Collection[CardType]) -> "GpuRequest":
        """With its containers on cards of their own, if no card holds them together."""
        serving = [kind for kind in kinds if self.units_on(kind)]

        def fit(shares: tuple[CardShare, ...]) -> bool:
            together = self._replace(shares=shares)
            return any(together.units_on(kind) <= WHOLE_CARD for kind in serving)

        if fit(self.shares):
            return self
        # The scheduler might put two on one card, and so take room that is meant for another pod.
        share = WHOLE if any(map(fit, combinations(self.shares, 2))) else largest(self.shares)
        return self._replace(cards=self.cards_apart, shares=(share,))

    def is_shared_on(self, kind: CardType) -> bool:
        """Whether what it asks for as a GPU is only a part of one there."""
        return bool(kind.claim_units) or self.is_sliced_on(kind)

    def is_sliced_on(self, kind: CardType) -> bool:
        """Whether it gets replicas of cards there, of which several may be of one card."""
        if not self.scheme == kind.scheme == schemes.PLUGIN:
            return False
        if kind.shared_tasks:
            return self.resource == schemes.SHARED_GPU
        return kind.tasks > 1 and kind.resource == self.resource

    def is_served_by(self, kind: CardType) -> bool:
        if self.scheme == schemes.KAI:
            is_whole = kind.tasks == 1 and not kind.shared_tasks
            is_measurable = kind.divisible_memory > 0 or not self.shares[0].memory
            return kind.scheme == schemes.PLUGIN and is_whole and is_measurable
        if self.scheme == schemes.KOORDINATOR:
            is_measurable = kind.memory > 0 or not any(share.memory for share in self.shares)
            return kind.scheme == schemes.KOORDINATOR and is_measurable
        if kind.scheme == schemes.OPEN_GPU_SHARE:
            return not self.models or kind.models[0] in self.models
        if kind.scheme in schemes.VIRTUAL:
            is_wanted = all(self._accepts(model.upper()) for model in kind.models)
            return self.scheme == kind.scheme and is_wanted
        return self.scheme == schemes.PLUGIN

    def _accepts(self, model: str) -> bool:
        is_wanted = not self.models or any(part in model for part in self.models)
        return is_wanted and not any(part in model for part in self.not_models)


class Way(NamedTuple):
    """A profile that a pod may get, or `UNCUT`, and the nodes on which it does."""

    profile: str
    nodes: frozenset[str]
    request: GpuRequest | None = None
    """What it gets there, where that differs from way to way."""
    is_counted: bool = False
    """Whether its job takes just one of its instances, and the node's resources count them all.

    That is exact where instances are fixed, and lets several be of one card.
    """


def memory_units(share: int, memory: int, scale: int) -> int:
    """A share that is a whole number of units needs no rounding, and stays as it is."""
    is_plain = share >= memory or share * WHOLE_CARD % memory == 0
    return divide_up(share * (WHOLE_CARD if is_plain else scale), memory)


def scale_for(memory: int, shares: Collection[int]) -> int:
    """The units that `memory` should count as, given every share in MiB that is taken from it.

    Rounded up, a third of a card is 334 units, and only two fit. Counting the card's memory as a
    little less than a slot makes it 333. Only some sets of shares allow that without overfilling.
    """
    sizes = sorted({share for share in shares if 0 < share < memory})
    if len(sizes) > _MOST_SIZES or all(size * WHOLE_CARD % memory == 0 for size in sizes):
        return WHOLE_CARD
    safe, tried = WHOLE_CARD, None
    for scale in range(WHOLE_CARD, _LEAST_SCALE, -1):
        units = [memory_units(size, memory, scale) for size in sizes]
        if units == tried:
            continue
        tried = units
        overfills, wastes = _faults(memory, list(zip(sizes, units, strict=True)))
        if overfills:
            break
        safe = scale
        if not wastes:
            break
    return safe


def _faults(memory: int, shares: list[tuple[int, int]]) -> tuple[bool, bool]:
    """Whether some shares fit the slot and not the card, and whether some do the reverse."""
    # By a total of units: the least and the most memory of shares that add up to it.
    spans = {0: (0, 0)}
    for total in range(1, WHOLE_CARD + max(units for _, units in shares) + 1):
        ways = [(size, spans[total - units]) for size, units in shares if total - units in spans]
        if ways:
            spans[total] = (
                min(s + low for s, (low, _) in ways),
                max(s + high for s, (_, high) in ways),
            )
    overfills = any(high > memory for total, (_, high) in spans.items() if total <= WHOLE_CARD)
    wastes = any(low <= memory for total, (low, _) in spans.items() if total > WHOLE_CARD)
    return overfills, wastes
