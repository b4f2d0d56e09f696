"""The nodes that are sure to grant a claim for GPUs, whichever free cards the scheduler picks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace

from fragpack.formats.kubernetes.gpus import dra_capacity, schemes
from fragpack.formats.kubernetes.gpus.cards import NodeCards
from fragpack.formats.kubernetes.gpus.cuts import UNCUT
from fragpack.formats.kubernetes.gpus.dra_asks import Ask, Constraint, Grant
from fragpack.formats.kubernetes.gpus.dra_supply import DeviceId, DeviceSupply
from fragpack.formats.kubernetes.gpus.shares import GpuRequest, Way

_Cards = Sequence[DeviceId]


class ClaimFit:
    """A node suits a claim if any of its open cards will do. Then only their number matters."""

    def __init__(
        self, supply: DeviceSupply, cards: Mapping[str, NodeCards], grants: Iterable[Grant]
    ) -> None:
        """`grants` are all that any pod has or may get."""
        self._supply, self.cards = supply, dict(cards)
        claimed = {name: own for name, own in cards.items() if own.type.scheme == schemes.DRA}
        self._cut = [name for name, own in claimed.items() if own.cut]
        self._open: dict[str, _Cards] = {
            name: [id for id, ok in zip(supply.whole_cards(name), own.usable, strict=True) if ok]
            for name, own in claimed.items()
            if not own.cut
        }
        self.reopened: list[str] = []
        self._pairings: dict[str, set[tuple[str, int] | None]] = defaultdict(set)
        """By driver, the ways in which its devices are asked for beside a card."""
        for grant in grants:
            for ask in grant:
                self._pairings[supply.driver_of(ask)].add(self._pairing(ask, grant))

    def open_for(self, grants: Sequence[Grant], nodes: Set[str], pods: int) -> None:
        """If no node suits them and has room, open just the cards that they take on some nodes."""
        names = sorted(nodes & self._open.keys())
        for grant in grants:
            roomy = (name for name in names if self._room(grant, self._open[name]))
            if any(self._suits(grant, name, self._open[name]) for name in roomy):
                return
        for grant in grants:
            best = {n: self._best_cards(grant, n) for n in names if n not in self.reopened}
            rooms = {name: self._room(grant, cards) for name, cards in best.items()}
            for name in sorted(rooms, key=lambda name: -rooms[name]):
                if pods > 0 and rooms[name]:
                    pods -= rooms[name]
                    self._open[name] = best[name]
                    usable = tuple(id in best[name] for id in self._supply.whole_cards(name))
                    self.cards[name] = replace(self.cards[name], usable=usable)
                    self.reopened.append(name)

    def with_tainted_cards(self) -> frozenset[str]:
        taints = self._supply.taints
        return frozenset(n for n in self.reopened if any(id in taints for id in self._open[n]))

    def ways(self, grant: Grant) -> tuple[Way, ...]:
        asks = self._supply.for_gpus(grant)
        driver, is_all = self._supply.driver_of(asks[0]), asks[0].count_or_all is None
        nodes: dict[tuple[str, int], set[str]] = defaultdict(set)
        for name, cards in self._open.items():
            if self.cards[name].type.driver == driver and self._suits(grant, name, cards):
                nodes[UNCUT, len(cards) if is_all else 0].add(name)
        for name in () if is_all else self._cut:
            for profile in self._profiles(grant, name):
                nodes[profile, 0].add(name)
        return tuple(
            Way(profile, frozenset(own), GpuRequest(schemes.DRA, driver, count) if count else None)
            for (profile, count), own in sorted(nodes.items())
        )

    def unsure_nodes(self, grant: Grant) -> set[str]:
        """Those on which the number of free slots does not tell whether it would be granted."""
        asks, unsure = self._supply.for_gpus(grant), set()
        taken = [self._supply.accepted(ask) for ask in asks]
        for name, cards in self._open.items():
            own = self._supply.on_node[name]
            if all(any(id in accepted for id in own) for accepted in taken):
                closed = own.keys() - cards - self._supply.in_use
                is_counted = (
                    self._suits(grant, name, cards) and not self.cards[name].type.claim_units
                )
                if not is_counted or any(closed & each for each in taken):
                    unsure.add(name)
        return unsure

    def units_on(self, grant: Grant, node: str) -> int:
        """The most that it takes of a card there. For several cards, only idle ones are sure."""
        ask, *more = self._supply.for_gpus(grant)
        if more or ask.count_or_all != 1:
            return schemes.WHOLE_CARD
        devices = ((id, self._supply.devices[id]) for id in self._open.get(node, ()))
        amounts = (
            (d, dra_capacity.consumed(id.driver, d, dict(ask.capacity))) for id, d in devices
        )
        return max((dra_capacity.units_of(*each) for each in amounts), default=1)

    def _profiles(self, grant: Grant, node: str) -> list[str]:
        asks, pieces = self._supply.for_gpus(grant), self._supply.pieces[node]
        devices = defaultdict(list)
        for id, piece in pieces.items():
            if piece.is_plain:
                devices[piece.profile].append(id)
        found = [
            profile
            for profile, ids in devices.items()
            if all(self._supply.matching(ask).issuperset(ids) for ask in asks)
            and self._keeps_constraints(grant, node, ids)
        ]
        if asks[0].name or not self._supply.has_instances(asks[0]):
            return found
        # The script cannot allocate an extended resource's claim, so any choice must be harmless.
        is_fixed = not any(self._supply.devices[id].consumes_counters for id in pieces)
        profiles = {pieces[id].profile for id in self._supply.matching(asks[0]) & pieces.keys()}
        return found if is_fixed and len(profiles) == 1 else []

    def _suits(self, grant: Grant, node: str, cards: _Cards) -> bool:
        for ask in self._supply.for_gpus(grant):
            if not self._supply.accepted(ask).issuperset(cards):
                return False
            if ask.count_or_all is None:
                selected = self._supply.selected(ask.selectors) or ()
                if not 0 < len(cards) == sum(id in selected for id in self._supply.on_node[node]):
                    return False
        return self._keeps_constraints(grant, node, cards)

    def _keeps_constraints(self, grant: Grant, node: str, cards: _Cards) -> bool:
        supply = self._supply
        for constraint in _constraints(supply.for_gpus(grant)):
            bound = [ask for ask in grant if constraint in ask.constraints]
            if [ask.count_or_all for ask in bound] == [1]:
                continue
            others = [ask for ask in bound if not supply.is_for_gpus(ask)]
            devices = {id for ask in others for id in supply.free_for(ask, node)}
            values = [supply.value(id, constraint.attribute) for id in (*cards, *devices)]
            is_kept = (
                len(set(values)) == len(values) if constraint.is_distinct else len(set(values)) < 2
            )
            if not is_kept and not (others and self._pairs_up(others[0], grant, node)):
                return False
        return True

    def _pairing(self, ask: Ask, grant: Grant) -> tuple[str, int] | None:
        """The attribute and the count, if it is for devices that must match just one card."""
        if len(ask.constraints) != 1 or (constraint := ask.constraints[0]).is_distinct:
            return None
        bound = [each for each in grant if constraint in each.constraints]
        counts = [each.count_or_all for each in self._supply.for_gpus(tuple(bound))]
        is_pair = len(bound) == 2 and counts == [1]
        return (constraint.attribute, ask.count_or_all) if is_pair and ask.count_or_all else None

    def _pairs_up(self, ask: Ask, grant: Grant, node: str) -> bool:
        """Whether each card has such devices of its own, which only its holder can get."""
        supply, pairing = self._supply, self._pairing(ask, grant)
        if pairing is None or self._pairings[supply.driver_of(ask)] != {pairing}:
            return False
        attribute, count = pairing
        has = Counter(supply.value(id, attribute) for id in supply.free_for(ask, node))
        cards = Counter(supply.value(id, attribute) for id in supply.whole_cards(node))
        is_whole = node in self._open and not self.cards[node].type.claim_units
        return is_whole and all(has[value] >= count * n for value, n in cards.items())

    def _best_cards(self, grant: Grant, node: str) -> _Cards:
        supply, asks = self._supply, self._supply.for_gpus(grant)
        sound = supply.sound_cards(node)
        sets = [[id for id in sound if all(id in supply.accepted(ask) for ask in asks)]]
        for constraint in _constraints(asks):
            sets += [part for cards in sets for part in self._parts(cards, constraint)]
        suiting = (cards for cards in sets if self._suits(grant, node, cards))
        return max(suiting, key=lambda cards: self._room(grant, cards), default=())

    def _parts(self, cards: _Cards, constraint: Constraint) -> list[list[DeviceId]]:
        """Subsets of which any cards keep the constraint."""
        alike = defaultdict(list)
        for id in sorted(cards, key=self._supply.is_taken):
            alike[self._supply.value(id, constraint.attribute)].append(id)
        return [[ids[0] for ids in alike.values()]] if constraint.is_distinct else [*alike.values()]

    def _room(self, grant: Grant, cards: _Cards) -> int:
        """For how many such claims they are enough now."""
        count = sum(ask.count_or_all or len(cards) for ask in self._supply.for_gpus(grant))
        return sum(not self._supply.is_taken(id) for id in cards) // max(1, count)


def _constraints(asks: Collection[Ask]) -> list[Constraint]:
    return sorted({constraint for ask in asks for constraint in ask.constraints})
