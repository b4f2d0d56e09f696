"""Which cards of a node its running pods hold, and what that leaves for a plan."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache

from fragpack.formats.files import MIB
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.asking import lasts, wants_idle_cards
from fragpack.formats.kubernetes.gpus.cards import CardType, NodeCards
from fragpack.formats.kubernetes.gpus.cuts import Piece, pieces_of
from fragpack.formats.kubernetes.gpus.shares import (
    MILLION,
    WHOLE,
    Assignment,
    CardShare,
    GpuRequest,
)
from fragpack.formats.kubernetes.quantity import NANO, integer
from fragpack.formats.notes import Notes

# Each init container runs in a phase of its own. The other containers share this one.
_LASTING = -1

Holding = dict[int, int]
"""Units by card."""


class _KoordinatorCard(api.ApiType):
    minor: int
    resources: api.Quantities


class _KoordinatorAllocation(api.ApiType):
    gpu: tuple[_KoordinatorCard, ...] = ()


def assignment_of(
    pod: api.Pod, request: GpuRequest, cards: NodeCards, notes: Notes
) -> Assignment | None:
    """What the pod's scheduler wrote on it about the cards that it gave it."""
    scheme, annotations = cards.type.scheme, pod.metadata.annotations
    if virtual := schemes.VIRTUAL.get(scheme):
        assignment = _assigned(annotations.get(virtual.assignment, ""), pod, cards)
    elif scheme == schemes.OPEN_GPU_SHARE:
        assignment = _indexed(annotations.get(schemes.OPEN_GPU_INDEX, ""), request, cards)
    elif scheme == schemes.KOORDINATOR:
        assignment = _allocated(annotations.get(schemes.KOORDINATOR_ASSIGNMENT, ""), cards)
        if request.scheme == schemes.PLUGIN:
            return assignment  # Another scheduler may have placed it.
    else:
        return None
    if not assignment:
        notes.untidy("running pod", pod.id, "on no known card: the emptiest is assumed")
    return assignment


def _assigned(text: str, pod: api.Pod, cards: NodeCards) -> Assignment:
    """A card's use is the larger of any init container's and the sum of those that last."""
    parts = text.removesuffix(";").split(";")
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    # Older releases list no init containers.
    init_containers = {
        n for n, c in enumerate(containers) if len(parts) == len(containers) and not lasts(c, pod)
    }
    uses: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for number, part in enumerate(parts):
        for entry in filter(None, part.split(":")):
            fields = dict(zip(("id", "type", "memory", "cores"), entry.split(","), strict=False))
            # A MIG slice is written as its card's id and a position in brackets.
            id = fields["id"].partition("[")[0]
            mib, percent = integer(fields.get("memory")), integer(fields.get("cores"))
            if id in cards.ids and mib is not None and percent is not None:
                phase = number if number in init_containers else _LASTING
                uses[cards.ids.index(id)][phase].append((max(0, mib), max(0, percent)))
            elif id:
                return {}
    assignment = {}
    for card, phases in uses.items():
        most_memory = max(sum(mib for mib, _ in tasks) for tasks in phases.values())
        most_cores = max(sum(percent for _, percent in tasks) for tasks in phases.values())
        share = WHOLE if wants_idle_cards(pod) else CardShare.of(most_memory, 0, most_cores)
        assignment[card] = share, max(map(len, phases.values()))
    return assignment


def _indexed(text: str, request: GpuRequest, cards: NodeCards) -> Assignment:
    index_of = {str(card): card for card in range(len(cards.usable))}
    listed = Counter(text.split("-"))
    if not listed.keys() <= index_of.keys():
        return {}
    part = request.shares[0].millionths or MILLION
    return {
        index_of[name]: (CardShare(millionths=times * part), 1) for name, times in listed.items()
    }


def _allocated(text: str, cards: NodeCards) -> Assignment:
    if (allocation := api.from_json(_KoordinatorAllocation, text)) is None:
        return {}
    assignment = {}
    for card in allocation.gpu:
        if not 0 <= card.minor < len(cards.usable):
            return {}
        # Older releases name the same resources kubernetes.io/gpu-core and so on.
        held = {name.split("/")[-1]: amount // NANO for name, amount in card.resources.items()}
        memory = held.get("gpu-memory", 0) // MIB if cards.type.memory else 0
        share = CardShare(
            memory, held.get("gpu-memory-ratio", 0) * MILLION // 100, held.get("gpu-core", 0)
        )
        assignment[card.minor] = share if any(share) else WHOLE, 1
    return assignment


@dataclass
class GpuOccupancy:
    """A node's slots, and the pods on them, in a form that always fits."""

    slots: list[int] = field(default_factory=list)
    holdings: dict[str, Holding] = field(default_factory=dict)
    """By pod: the same units on each of its cards."""
    pinned: set[str] = field(default_factory=set)
    """Pods that must stay, as the instance would overstate the room that they leave."""
    overcommitted: bool = False
    offers: list[list[tuple[str, int]] | None] | None = None
    devices: Mapping[str, int] = field(default_factory=dict)
    """How many it has of each kind of device that is claimed beside GPUs."""
    stand_ins: dict[str, list[Piece]] = field(default_factory=dict)
    """By pod: the instances that its own job cannot state."""

    @property
    def idle_cards(self) -> int:
        held = {slot for holding in self.holdings.values() for slot in holding}
        return sum(bool(units) and slot not in held for slot, units in enumerate(self.slots))


def occupy(
    cards: NodeCards, pods: Sequence[tuple[api.Pod, GpuRequest, Assignment | None]], notes: Notes
) -> GpuOccupancy:
    node = _CardUse(cards, notes)
    for pod, _, assignment in pods:
        if assignment:
            node.take_assigned(pod, assignment)
    unassigned = [(pod, request) for pod, request, assignment in pods if not assignment]
    shared = {g for pod, _ in unassigned if not is_reservation(pod) for g in _kai_groups(pod)}
    # Pods that need cards to themselves go first, so that guesses about the rest leave them room.
    for pod, request in sorted(unassigned, key=lambda pair: node.order(*pair)):
        if not (is_reservation(pod) and shared.issuperset(_kai_groups(pod))):
            node.take_guessed(pod, request)
    return node.settle()


def occupy_cut(
    cards: NodeCards, held: Mapping[str, Sequence[Piece]], notes: Notes
) -> tuple[GpuOccupancy, set[str]]:
    """Also the pods whose jobs cannot state their instances."""
    assert cards.cut
    possible = set(pieces_of(cards.cut.geometry, range(len(cards.usable))))
    stated: dict[str, Sequence[Piece]] = {}
    for pod, own in held.items():
        is_even = len({p.profile for p in own}) == 1 and len({p.card for p in own}) == len(own)
        earlier = (piece for pieces in stated.values() for piece in pieces)
        is_apart = not any(piece.overlaps(other) for other in earlier for piece in own)
        if is_even and is_apart and possible.issuperset(own):
            stated[pod] = own
    unlisted = held.keys() - stated.keys()
    stand_ins: dict[str, list[Piece]] = defaultdict(list)
    taken, covered = [piece for own in stated.values() for piece in own], []
    for pod in sorted(unlisted):
        reading = "with MIG instances that one job cannot state: kept in place, with their room"
        notes.untidy("running pod", pod, reading)
        for piece in sorted(held[pod]):
            plain = _plain_twin(piece, possible)
            if plain and not any(map(plain.overlaps, taken)):
                stand_ins[pod].append(plain)
                taken.append(plain)
            else:
                covered.append(piece)  # Nothing is offered over it.
    offered = {
        piece
        for piece in possible.intersection(cards.cut.open)
        if cards.usable[piece.card] and not any(map(piece.overlaps, covered))
    }
    pinned = unlisted | {pod for pod, own in stated.items() if not offered.issuperset(own)}
    offered.update(taken)
    # Under the device plugin, a card without a list would be one to cut anew.
    is_free = cards.type.scheme != schemes.PLUGIN or bool(cards.cut.resources)
    partial = {piece.card for piece in possible - offered}
    offers = [
        None
        if is_free and card not in partial
        else sorted((piece.profile, piece.start) for piece in offered if piece.card == card)
        for card in range(len(cards.usable))
    ]
    slots = [0 if own == [] else schemes.WHOLE_CARD for own in offers]
    is_stated = any(own is not None for own in offers)
    listed = offers if is_stated else None
    return GpuOccupancy(slots, pinned=pinned, offers=listed, stand_ins=stand_ins), unlisted


def _plain_twin(piece: Piece, possible: Set[Piece]) -> Piece | None:
    """It covers the same slices, as a `1g.5gb` does those of a `1g.5gb+me`."""
    if piece in possible:
        return piece
    return min((p for p in possible if p == piece._replace(profile=p.profile)), default=None)


def is_reservation(pod: api.Pod) -> bool:
    """Whether this is the pod with which KAI holds a card for the pods that share it."""
    return (
        pod.metadata.namespace.endswith("-reservation") and schemes.KAI_GROUP in pod.metadata.labels
    )


def _kai_groups(pod: api.Pod) -> list[str]:
    labels = pod.metadata.labels
    if schemes.KAI_GROUP not in "".join(labels):
        return []
    return sorted(
        {value for key, value in labels.items() if key.partition("/")[0] == schemes.KAI_GROUP}
    )


@lru_cache(maxsize=1024)
def _units_held(request: GpuRequest, kind: CardType) -> int:
    """It runs there, whatever would keep a new pod away."""
    return request._replace(models=(), not_models=(), most_each=1).units_on(kind) or kind.units


class _CardUse:
    def __init__(self, cards: NodeCards, notes: Notes) -> None:
        self.cards, self.notes = cards, notes
        self.sizes = cards.sizes
        self.limits = [size if cards.usable[card] else 0 for card, size in enumerate(self.sizes)]
        self.used = [0] * len(self.limits)
        self.holdings: dict[str, Holding] = {}
        self.card_of_group: dict[str, int] = {}
        self.overcommitted = False

    def take_assigned(self, pod: api.Pod, assignment: Assignment) -> None:
        kind, holding = self.cards.type, {}
        for card, (share, tasks) in assignment.items():
            units = share.units_on(kind, tasks)
            # All of a small card is less than all of the node's largest.
            is_whole = units == kind.units and self.sizes[card]
            holding[card] = self.sizes[card] if is_whole else units
        self._take(pod, holding)

    def order(self, pod: api.Pod, request: GpuRequest) -> tuple[bool, int, int]:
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
        return _units_held(request, self.cards.type)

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

    def settle(self) -> GpuOccupancy:
        """A job takes the same of each of its slots. Other holdings shrink the slots instead."""
        occupancy = GpuOccupancy(overcommitted=self.overcommitted)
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
