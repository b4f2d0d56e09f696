"""What a quota counts a pod for, which may depend on the nodes that the pod could get."""

from collections.abc import Collection, Hashable, Iterable, Iterator

from fragpack.formats.builder import divide_up
from fragpack.formats.kubernetes import api, quantity
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import CardType
from fragpack.formats.kubernetes.gpus.cuts import UNCUT
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.gpus.shares import WHOLE, GpuRequest, Way
from fragpack.formats.kubernetes.policy.accounts import Billionths

ANY_GPU = "gpu"
"""Stands for cards and shares of cards, however they are asked for."""
_LIMITS = "limits."
_HAMI_MEMORY, _HAMI_CORES = HAMI_LIMITS = (
    _LIMITS + schemes.HAMI.memory,
    _LIMITS + schemes.HAMI.cores,
)
# Kubernetes ignores a quota on the limits of any other resource.
_POD_LIMITS = ("limits.cpu", "limits.memory", "limits.ephemeral-storage")


def unit_of(resource: str) -> int:
    """In billionths."""
    if resource == ANY_GPU:
        return quantity.NANO // schemes.WHOLE_CARD
    return quantity.unit_of(resource.removeprefix(_LIMITS))


class Charges:
    def __init__(self, dump: Dump, inventory: Inventory, selectors: Selectors) -> None:
        self._nodes, self._cards, self._selectors = dump.nodes, inventory.cards, selectors
        self._hosts: dict[Hashable, frozenset[str]] = {}
        self._kinds_among: dict[frozenset[str], set[CardType]] = {}
        self._units_in: dict[Way, set[int]] = {}
        self._all_kinds = set(inventory.type_names)
        self.all_gpu_units = schemes.WHOLE_CARD * sum(len(c.usable) for c in self._cards.values())

    def of(self, draft: Draft, resource: str) -> int:
        """In whole units, on the node where it is most."""
        if resource == "pods":
            return 1
        if resource in _POD_LIMITS:
            return divide_up(
                _limit(draft.pod.spec, resource.removeprefix(_LIMITS)), unit_of(resource)
            )
        if (request := draft.gpus) and resource == ANY_GPU:
            return request.cards * max(self.units_of_a_gpu(draft), default=schemes.WHOLE_CARD)
        if request and resource in HAMI_LIMITS:
            kinds = (kind for kind in self._kinds(draft) if kind.scheme == schemes.HAMI.name)
            shares = [_hami_charge(request, kind, resource) for kind in kinds if not kind.geometry]
            return max([*shares, *self._hami_charges_for_instances(draft, resource)], default=0)
        return draft.request.get(resource, 0)

    def _hami_charges_for_instances(self, draft: Draft, resource: str) -> Iterator[int]:
        """HAMi counts all of an instance, however little of it was asked for."""
        at = HAMI_LIMITS.index(resource)
        if draft.instances and (cut := self._cards[draft.host].cut) and cut.charges:
            largest = max(cut.charges.values())
            yield sum(cut.charges.get(piece.profile, largest)[at] for piece in draft.instances)
            return
        for profile, nodes, *_ in draft.ways:
            for node in nodes if profile != UNCUT else ():
                if (cut := self._cards[node].cut) and profile in cut.charges:
                    yield draft.instance_count * cut.charges[profile][at]

    def total(self, drafts: Collection[Draft], resources: Iterable[str]) -> Billionths:
        """Without the resources of which they ask for none."""
        sums = {name: sum(self.of(draft, name) for draft in drafts) for name in resources}
        return {name: units * unit_of(name) for name, units in sums.items() if units}

    def units_of_a_gpu(self, draft: Draft) -> set[int]:
        """On each type of card that it has or could get."""
        if (request := draft.gpus) is None:
            return set()
        if draft.instances:
            ways = [Way(draft.instances[0].profile, frozenset([draft.host])), *draft.ways]
            return set().union(*map(self._units_of_an_instance, ways))
        if draft.ways and draft.ways[-1].profile != UNCUT:
            uncut = set(map(request.units_on, self._kinds(draft))) - {0}
            return uncut.union(*map(self._units_of_an_instance, draft.ways))
        if len(anywhere := set(map(request.units_on, self._all_kinds)) - {0}) < 2:
            return anywhere
        return set(map(request.units_on, self._kinds(draft))) - {0}

    def _units_of_an_instance(self, way: Way) -> set[int]:
        if way not in self._units_in:
            found = (self._cards[node].cut for node in way.nodes if node in self._cards)
            self._units_in[way] = {
                schemes.WHOLE_CARD * profile.size // cut.geometry.slices
                for cut in found
                if cut and (profile := cut.geometry.profiles.get(way.profile))
            }
        return self._units_in[way]

    def _kinds(self, draft: Draft) -> set[CardType]:
        if draft.host in self._cards and not draft.can_move:
            return {self._cards[draft.host].type}
        if (hosts := self.hosts(draft)) not in self._kinds_among:
            self._kinds_among[hosts] = {self._cards[n].type for n in hosts if n in self._cards}
        own = {self._cards[draft.host].type} if draft.host in self._cards else set()
        return self._kinds_among[hosts] | own

    def hosts(self, draft: Draft, more: tuple[api.Toleration, ...] = ()) -> frozenset[str]:
        """The nodes that its labels, tolerations and GPUs allow, however full they are."""
        allowed = self._selectors.allowed_nodes(draft, more)
        if (key := (allowed, draft.gpus, draft.ways)) not in self._hosts:
            self._hosts[key] = frozenset(n for n in allowed if self._has_gpus_for(n, draft))
        return self._hosts[key]

    def fits_a_node(self, draft: Draft) -> bool:
        """False if none of its hosts would hold its CPU and memory even when empty."""
        needs = self.total([draft], ("cpu", "memory")).items()
        rooms = (self._nodes[name].allocatable for name in self.hosts(draft))
        return any(all(amount <= room.get(name, 0) for name, amount in needs) for room in rooms)

    def _has_gpus_for(self, node: str, draft: Draft) -> bool:
        ways = [way for way in draft.ways if node in way.nodes]
        if draft.ways and {way.profile for way in ways} != {UNCUT}:
            return bool(ways)
        requests = [way.request for way in ways if way.request] or [*filter(None, [draft.gpus])]
        return not requests or any(self._serves(node, request) for request in requests)

    def _serves(self, node: str, request: GpuRequest) -> bool:
        if (cards := self._cards.get(node)) is None or not request.units_on(cards.type):
            return False
        return request.cards <= len(cards.usable) * cards.type.replicas


def counts_cards(draft: Draft, resource: str) -> bool:
    """Whether what the pod is charged of the resource is the cards or shares that it gets."""
    if draft.takes_more_than_its_job:
        return False
    if resource == ANY_GPU:
        return True
    if any(way.request for way in draft.ways):
        return False  # It is charged for more than its job takes.
    if draft.gpus is None:
        # A running pod that shares another's claim holds no cards of its own.
        return resource.endswith(schemes.CLASS_SUFFIX) and bool(draft.host) and not draft.devices
    if resource.endswith(schemes.CLASS_SUFFIX):
        is_granted = draft.host and draft.gpus.scheme == schemes.DRA and not draft.devices
        return bool(is_granted) or draft.request.get(resource) == draft.gpus.cards
    return draft.gpus.resource == resource


def _limit(spec: api.PodSpec, resource: str) -> int:
    """In billionths."""
    if spec.resources and resource in spec.resources.limits:
        return spec.resources.limits[resource] + spec.overhead.get(resource, 0)
    lasting = starting = 0
    for container in spec.init_containers:
        together = lasting + container.resources.limits.get(resource, 0)
        if container.restart_policy == "Always":
            lasting = together
        starting = max(starting, together)
    lasting += sum(container.resources.limits.get(resource, 0) for container in spec.containers)
    return max(lasting, starting) + spec.overhead.get(resource, 0)


def _hami_charge(request: GpuRequest, kind: CardType, resource: str) -> int:
    """HAMi counts what it hands out on each card, also for a percentage or a whole card."""
    share = request.share_on(kind)
    if resource == _HAMI_MEMORY:
        return request.cards * share.memory_on(kind)
    return request.cards * (100 if WHOLE in (*request.shares, request.starting) else share.cores)
