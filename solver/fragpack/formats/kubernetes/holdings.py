"""Which cards of a node its running pods hold, and what that leaves for a plan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from fragpack.formats.kubernetes import api, schemes
from fragpack.formats.kubernetes.cards import Cards
from fragpack.formats.kubernetes.notes import Notes
from fragpack.formats.kubernetes.quantity import integer
from fragpack.formats.kubernetes.shares import GpuRequest, Share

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


def occupy(cards: Cards, pods: Sequence[tuple[api.Pod, GpuRequest]], notes: Notes) -> Occupancy:
    node = _Node(cards, notes)
    unrecorded = [(pod, request) for pod, request in pods if not node.take_recorded(pod, request)]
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
        self.limits = [cards.type.units * usable for usable in cards.usable]
        self.used = [0] * len(self.limits)
        self.holdings: dict[str, Holding] = {}
        self.card_of_group: dict[str, int] = {}
        self.overcommitted = False

    def take_recorded(self, pod: api.Pod, request: GpuRequest) -> bool:
        """Give the pod the cards that its annotation names, if the scheme writes one."""
        scheme, annotations = self.cards.type.scheme, pod.metadata.annotations
        if scheme == schemes.PLUGIN:
            return False
        if virtual := schemes.VIRTUAL.get(scheme):
            holding = self._assigned(annotations.get(virtual.assignment, ""))
        else:
            holding = self._indexed(annotations.get(schemes.OPEN_GPU_INDEX, ""), request)
        if not holding:
            self.notes.untidy("running pod", pod.id, "on no known card: the emptiest is assumed")
            return False
        self._take(pod, holding)
        return True

    def _assigned(self, text: str) -> Holding:
        parts = defaultdict(list)
        for entry in filter(None, text.replace(";", ":").split(":")):
            id, _, memory, cores, *_ = *entry.split(","), "", "", ""
            # A MIG slice is written as its card's id and a position in brackets.
            id, sizes = id.partition("[")[0], (integer(memory), integer(cores))
            if id in self.cards.ids and None not in sizes:
                parts[self.cards.ids.index(id)].append([size or 0 for size in sizes])
            elif id:
                return {}
        holding = {}
        for card, tasks in parts.items():
            all_memory, all_cores = map(sum, zip(*tasks, strict=True))
            share = Share.of(all_memory, 0, all_cores)
            holding[card] = share.units_on(self.cards.type, len(tasks))
        return holding

    def _indexed(self, text: str, request: GpuRequest) -> Holding:
        index_of = {str(card): card for card in range(len(self.limits))}
        listed = Counter(text.split("-"))
        if not listed.keys() <= index_of.keys():
            return {}
        return {index_of[name]: times * self._units(request) for name, times in listed.items()}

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
        most = len(self.limits) * self.cards.type.tasks + 1
        for _ in range(min(request.cards, most) - len(groups)):
            holding[card := self._emptiest(holding)] += units
            self.overcommitted |= self.used[card] + holding[card] > self.limits[card]
        self._take(pod, holding)

    def _units(self, request: GpuRequest) -> int:
        kind = self.cards.type
        return request._replace(models=(), not_models=()).units_on(kind) or kind.units

    def _emptiest(self, taken: Counter[int]) -> int:
        return min(range(len(self.used)), key=lambda c: self.used[c] + taken[c] - self.limits[c])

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
