"""Which cards of a node its running pods hold, and what that leaves for a plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus.cards import Cards
from fragpack.formats.kubernetes.gpus.shares import GpuRequest, Record
from fragpack.formats.notes import Notes

_KAI_GROUP = "runai-gpu-group"

Holding = dict[int, int]
"""Units by card."""


@dataclass
class Occupancy:
    """A node's slots, and the pods on them, in a form that always fits."""

    slots: list[int] = field(default_factory=list)
    holdings: dict[str, Holding] = field(default_factory=dict)
    """By pod: the same units on each of its cards."""
    pinned: set[str] = field(default_factory=set)
    """Pods whose leaving would seem to free room that is not there."""
    overcommitted: bool = False


def occupy(
    cards: Cards, pods: Sequence[tuple[api.Pod, GpuRequest, Record | None]], notes: Notes
) -> Occupancy:
    node = _Node(cards, notes)
    for pod, _, record in pods:
        if record:
            node.take_recorded(pod, record)
    unrecorded = [(pod, request) for pod, request, record in pods if not record]
    shared = {g for pod, _ in unrecorded if not is_reservation(pod) for g in _kai_groups(pod)}
    # Pods that need cards to themselves go first, so that guesses about the rest leave them room.
    for pod, request in sorted(unrecorded, key=lambda pair: node.turn(*pair)):
        if not (is_reservation(pod) and shared.issuperset(_kai_groups(pod))):
            node.take_guessed(pod, request)
    return node.settle()


def is_reservation(pod: api.Pod) -> bool:
    """Whether this is the pod with which KAI holds a card for the pods that share it."""
    return pod.metadata.namespace.endswith("-reservation") and _KAI_GROUP in pod.metadata.labels


def _kai_groups(pod: api.Pod) -> list[str]:
    labels = pod.metadata.labels
    return sorted({value for key, value in labels.items() if key.partition("/")[0] == _KAI_GROUP})


class _Node:
    def __init__(self, cards: Cards, notes: Notes) -> None:
        self.cards, self.notes = cards, notes
        self.sizes = cards.sizes
        self.limits = [size * usable for size, usable in zip(self.sizes, cards.usable, strict=True)]
        self.used = [0] * len(self.limits)
        self.holdings: dict[str, Holding] = {}
        self.card_of_group: dict[str, int] = {}
        self.overcommitted = False

    def take_recorded(self, pod: api.Pod, record: Record) -> None:
        kind, holding = self.cards.type, {}
        for card, (share, tasks) in record.items():
            units = share.units_on(kind, tasks)
            # All of a small card is less than all of the node's largest.
            holding[card] = self.sizes[card] or units if units == kind.units else units
        self._take(pod, holding)

    def turn(self, pod: api.Pod, request: GpuRequest) -> tuple[bool, int, int]:
        return not _kai_groups(pod), -self._units(request), -request.cards

    def take_guessed(self, pod: api.Pod, request: GpuRequest) -> None:
        """Give the pod the emptiest cards. KAI's labels say only which pods share one."""
        units, holding = self._units(request), Counter[int]()
        groups = _kai_groups(pod)
        for group in groups:
            if group not in self.card_of_group:
                self.card_of_group[group] = card = self._emptiest(holding)
                self.overcommitted |= self.used[card] > 0 or not self.limits[card]
            holding[self.card_of_group[group]] += units
        # However many it asks for, it can do no more than fill every card.
        kind = self.cards.type
        most = len(self.limits) * kind.replicas + 1
        for missing in range(min(request.cards, most) - len(groups), 0, -1):
            # Replicas are only counted, so the free ones may as well be of one card.
            card = (
                self._fullest(holding, units, missing)
                if request.is_sliced_on(kind)
                else self._emptiest(holding)
            )
            holding[card] += units
            self.overcommitted |= self.used[card] + holding[card] > self.limits[card]
        self._take(pod, holding)

    def _units(self, request: GpuRequest) -> int:
        kind = self.cards.type
        return request._replace(models=(), not_models=()).units_on(kind) or kind.units

    def _emptiest(self, taken: Counter[int]) -> int:
        return min(range(len(self.used)), key=lambda c: self.used[c] + taken[c] - self.limits[c])

    def _fullest(self, taken: Counter[int], units: int, count: int) -> int:
        """The fullest card with room for `count` shares, or else the emptiest."""
        free = {c: limit - self.used[c] - taken[c] for c, limit in enumerate(self.limits)}
        fitting = [card for card, left in free.items() if left >= count * units]
        begun = [card for card in taken if free[card] >= units]
        return min(begun or fitting, key=free.__getitem__, default=self._emptiest(taken))

    def _take(self, pod: api.Pod, holding: Holding) -> None:
        self.holdings[pod.id] = holding
        for card, units in holding.items():
            self.used[card] += units

    def settle(self) -> Occupancy:
        """Take out of the slots' size what cannot be stated as a job's even share of them."""
        occupancy = Occupancy(overcommitted=self.overcommitted)
        stated = [0] * len(self.limits)
        for pod, holding in self.holdings.items():
            fits = all(stated[c] + units <= self.cards.type.units for c, units in holding.items())
            if fits and len(set(holding.values())) == 1:
                occupancy.holdings[pod] = holding
                for card, units in holding.items():
                    stated[card] += units
            else:
                occupancy.pinned.add(pod)
                reading = (
                    "with a share that is uneven or overfills a card: the slot is made smaller"
                )
                self.notes.untidy("running pod", pod, reading)
        free = [limit - used for limit, used in zip(self.limits, self.used, strict=True)]
        occupancy.slots = [units + max(0, left) for units, left in zip(stated, free, strict=True)]
        for pod, holding in self.holdings.items():
            if any(free[card] < 0 for card in holding):
                occupancy.pinned.add(pod)
        return occupancy
