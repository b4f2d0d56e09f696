"""Who holds what on one node. Room counts as taken if the node's record or a job's says so."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from fragpack.formats.builder import divide_up
from fragpack.formats.slurm.demands import CPU, MEMORY, NodeDemand, Tres
from fragpack.formats.slurm.gres import CARDS, GPU, Gres, GresCards, cards_in_tres, parse_gres
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.partitions import cpu_resource
from fragpack.formats.slurm.records import Allocation, Allocations, SlurmJob, SlurmNode


class Holding(Struct, gc=False):
    """What the job dump says that one job holds on one node."""

    job: SlurmJob
    node: str
    amounts: Tres
    cards: list[Gres]
    is_estimate: bool
    """Whether it comes from the job's request, for want of details."""


def holdings_of(job: SlurmJob, nodes: Mapping[str, SlurmNode]) -> Iterator[Holding]:
    details = _details(job, nodes)
    names = list(details or hosts(job.nodes))
    # Slurm leaves the list empty for a job without generic resources.
    lists_gres = len(job.gres_detail) == len(names)
    demand = None if details and lists_gres else NodeDemand(job)
    for index, name in enumerate(names):
        cpus, memory = details.get(name) or (max(job.cpus // len(names), 1), 0)
        node = nodes.get(name)
        if node and job.takes_whole_nodes:
            cpus = node.usable_cpus
        held = parse_gres(job.gres_detail[index]) if lists_gres else ()
        if demand and not lists_gres:
            held = _asked(demand, len(names), node)
        if demand and not details:
            card_count = sum(gres.amount for gres in held if gres.name == GPU)
            memory = demand.memory(cpus, card_count, node.cpus_per_core if node else 1)
        amounts = Tres({CPU: cpus, MEMORY: memory})
        for gres in held:
            if gres.name not in CARDS:
                amounts[gres.name] += gres.amount
        cards = [gres for gres in held if gres.name in CARDS and gres.amount]
        yield Holding(job, name, amounts, cards, not details)


def _details(job: SlurmJob, nodes: Mapping[str, SlurmNode]) -> dict[str, tuple[int, int]]:
    """By node, in the order of `gres_detail`: its CPUs and its memory."""
    if (resources := job.job_resources) is None:
        return {}
    if isinstance(resources.nodes, Allocations):
        return _allocated(resources.nodes.allocation, job.cpus, nodes)
    old = resources.allocated_nodes
    cpus = [a.cores * nodes[a.nodename].cpus_per_core if a.nodename in nodes else 0 for a in old]
    if sum(cpus) != job.cpus:  # The job has parts of cores, or the dump does not list them.
        cpus = [max(job.cpus // len(old), 1) for _ in old]
    return {a.nodename: (own, a.memory_allocated) for a, own in zip(old, cpus, strict=True)}


def _allocated(
    parts: tuple[Allocation, ...], all_cpus: int, nodes: Mapping[str, SlurmNode]
) -> dict[str, tuple[int, int]]:
    found, cut_short = {}, []
    for part in parts:
        cpus: int = part.cpus.count or part.cpus.listed_threads
        # The text lists every thread of a core, even where the core is one CPU.
        if not part.cpus.count and (node := nodes.get(part.name)) and node.threads > 1:
            cpus = divide_up(cpus * node.cpus_per_core, node.threads)
        found[part.name] = cpus, int(part.memory.allocated)
        if part.cpus.is_cut_short:
            cut_short.append(part.name)
    if cut_short:
        unlisted = max(0, all_cpus - sum(cpus for cpus, _ in found.values()))
        for name in cut_short:
            found[name] = found[name][0] + unlisted // len(cut_short), found[name][1]
    return found


def _asked(demand: NodeDemand, node_count: int, node: SlurmNode | None) -> tuple[Gres, ...]:
    if node and demand.request.takes_whole_nodes:
        return tuple(gres for gres in parse_gres(node.gres) if gres.name == GPU)
    most = demand.on_node(0, node_count, 1)
    return tuple(Gres(name, demand.type_of(name), most[name]) for name in demand.asks)


class Occupant(Struct, gc=False):
    job: SlurmJob | None
    """None for use that the node reports and no job explains."""
    amounts: Tres
    cards: dict[int, int]
    """Units by card."""


class NodeOccupancy:
    """The jobs on a node, use that no job explains, and the room that is left."""

    def __init__(
        self,
        node: SlurmNode,
        cards: GresCards,
        slot: int,
        holdings: list[Holding],
        cpu_caps: dict[str, int],
    ) -> None:
        self.node, self.cards, self.slot = node, cards, slot
        self.free = _amounts(node.usable_cpus, node.usable_memory, node.gres)
        self.free.add(cpu_caps)
        self._cpu_caps = cpu_caps
        self.free_units = [slot] * len(cards.types)
        self.occupants: list[Occupant] = []
        self.is_overfull = False
        """Whether its jobs claim more than it has. Later ones then get what is left."""
        self.is_underreported = False
        """Whether a running job holds room that the node reports as free."""
        self._capacity = self.free.copy()
        # Some versions show a full node with no CPU allocated.
        cpus = node.alloc_cpus or (node.usable_cpus if "ALLOCATED" in node.states else 0)
        self._reported = _amounts(cpus, node.alloc_memory, node.gres_used or "")
        self._reported_cards = self._cards_in_use()
        self._has_guesses = False
        self._add_jobs(holdings)
        self._add_unlisted_use()

    @property
    def hides_card_use(self) -> bool:
        return bool(self.cards.types and self._reported[CPU] and self.node.gres_used is None)

    def _cards_in_use(self) -> list[Gres]:
        if self.node.gres_used is None:
            return list(filter(None, [cards_in_tres(self.node.tres_used)]))
        return [g for g in parse_gres(self.node.gres_used) if g.name in CARDS and g.amount]

    def _add_jobs(self, holdings: list[Holding]) -> None:
        # A suspended job may have lent its room to a running one, so it comes last.
        holdings = sorted(holdings, key=lambda holding: "RUNNING" not in holding.job.job_state)
        on_unknown_cards = []
        for holding in holdings:
            occupant = Occupant(holding.job, self._take(holding.amounts), {})
            if self._cpu_caps:
                self._count_against_caps(occupant, map(cpu_resource, holding.job.partition))
            self.occupants.append(occupant)
            for gres in holding.cards:
                if units := self._units_by_card(gres):
                    self._take_cards(occupant, units)
                else:
                    on_unknown_cards.append((occupant, gres))
        for occupant, gres in on_unknown_cards:
            self._take_cards(occupant, self._guess_cards(gres))
            self._has_guesses |= not gres.type or gres.name != GPU
        running = [o for o in self.occupants if o.job and "RUNNING" in o.job.job_state]
        cpus = sum(occupant.amounts[CPU] for occupant in running)
        cards = {card for occupant in running for card in occupant.cards}
        self.is_underreported = cpus > self._reported[CPU] or not cards <= self._may_be_in_use()

    def _may_be_in_use(self) -> set[int]:
        """The cards that the node reports as used, or all of them where it does not say which."""
        listed = [gres.indices or self._units_by_card(gres) for gres in self._reported_cards]
        if self.node.gres_used is None or not all(listed):
            return set(range(len(self.free_units)))
        return set().union(*listed)

    def _take(self, amounts: Mapping[str, int]) -> Tres:
        taken = Tres()
        for name, amount in amounts.items():
            if name in self.free:
                taken[name] = min(amount, self.free[name])
                self.free[name] -= taken[name]
                self.is_overfull |= taken[name] < amount
        return taken

    def _count_against_caps(self, occupant: Occupant, resources: Iterable[str]) -> None:
        cpus = occupant.amounts[CPU]
        occupant.amounts.add(self._take({name: min(cpus, self.free[name]) for name in resources}))

    def _take_cards(self, occupant: Occupant, units_by_card: dict[int, int]) -> None:
        for card, units in units_by_card.items():
            self.is_overfull |= units > self.free_units[card]
            if taken := min(units, self.free_units[card]):
                self.free_units[card] -= taken
                occupant.cards[card] = occupant.cards.get(card, 0) + taken

    def _units(self, gres: Gres, card: int, shares: int) -> int:
        total = self.cards.shares[card]
        return self.slot if gres.name == GPU or shares >= total else self.slot // total * shares

    def _units_by_card(self, gres: Gres) -> dict[int, int]:
        """Nothing if the entry does not say which of the node's cards it means."""
        if listed := self.cards.shares_listed(gres):
            return {card: self._units(gres, card, n) for card, (n, _) in listed.items() if n}
        if not set(gres.indices).issubset(self.cards.of_type(gres.type)):
            return {}
        return {card: self._units(gres, card, gres.amount) for card in gres.indices}

    def _guess_cards(self, gres: Gres) -> dict[int, int]:
        """Cards with room, and first those that the node reports as used."""
        reported = {
            card
            for used in self._reported_cards
            if used.name == gres.name
            for card in self._units_by_card(used)
        }
        wanted = {
            card: self._units(gres, card, gres.amount) for card in self.cards.of_type(gres.type)
        }
        roomy = [card for card, units in wanted.items() if units <= self.free_units[card]]
        roomy.sort(key=lambda card: (card not in reported, -self.free_units[card]))
        count = gres.amount if gres.name == GPU else 1
        self.is_overfull |= len(roomy) < count
        return {card: wanted[card] for card in roomy[:count]}

    def _add_unlisted_use(self) -> None:
        unexplained = {
            name: min(self._reported[name], capacity) - (capacity - self.free[name])
            for name, capacity in self._capacity.items()
        }
        unlisted = Occupant(None, self._take({k: n for k, n in unexplained.items() if n > 0}), {})
        if self._cpu_caps:
            self._count_against_caps(unlisted, self._cpu_caps)  # They may be in any partition.
        has_unlisted_jobs = unlisted.amounts[CPU] > 0
        if self.hides_card_use and self._has_cards_in_doubt(has_unlisted_jobs):
            self._take_cards(unlisted, dict(enumerate(self.free_units)))
        for gres in self._reported_cards:
            self._take_cards(unlisted, dict(self._unexplained(gres, has_unlisted_jobs)))
        if unlisted.cards or unlisted.amounts.total():
            self.occupants.append(unlisted)

    def _has_cards_in_doubt(self, has_unlisted_jobs: bool) -> bool:
        """A count of cards is enough only where they are all alike and given whole."""
        if len(set(self.cards.types)) > 1 or any(self.cards.shares):
            return has_unlisted_jobs or self._has_guesses
        return has_unlisted_jobs and not self._reported_cards

    def _unexplained(self, gres: Gres, has_unlisted_jobs: bool) -> Iterator[tuple[int, int]]:
        """By card, the units that the node reports as used and that no job holds."""
        free, reported = self.free_units, self._units_by_card(gres)
        if gres.name == GPU and not reported:
            cards = self.cards.of_type(gres.type)
            idle = [card for card in cards if free[card] == self.slot]
            missing = gres.amount - sum(not free[card] for card in cards)
            yield from ((card, self.slot) for card in idle[: max(missing, 0)])
        elif gres.name == GPU or gres.shares:
            for card, units in reported.items():
                yield card, max(0, units - (self.slot - free[card]))
        else:
            # Up to 23.02, a node says at most which cards are shared, and not how much of them.
            for card in reported or self.cards.of_type(gres.type):
                if has_unlisted_jobs or (reported and free[card] == self.slot):
                    yield card, free[card]


def _amounts(cpus: int, memory: int, gres: str) -> Tres:
    amounts = Tres({CPU: cpus, MEMORY: memory})
    for each in parse_gres(gres):
        if each.name not in CARDS and each.is_consumed:
            amounts[each.name] += each.amount
    return amounts
