"""What the scheduler may grant a pod's claims, and which claims are not modelled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice, product, takewhile
from operator import or_
from typing import NamedTuple

from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.dra_asks import Ask, Asked, Grant
from fragpack.formats.kubernetes.gpus.dra_supply import DeviceSupply
from fragpack.model.fields import MAX_SHAPES

# What a ResourceQuota charges for `All`: the most devices that a claim can have.
_MOST_DEVICES = 32


class Grants(NamedTuple):
    options: tuple[Grant, ...]
    """In the order in which the scheduler tries them."""
    faults: tuple[str, ...]
    are_for_cards: bool
    others: Grant
    """The asks for devices other than GPUs."""
    charges: tuple[tuple[str, int], ...]
    """To ResourceQuotas."""
    is_open: bool
    """Whether what it gets depends on the node."""
    is_cut_short: bool
    """Whether alternatives are left out, from the first that is not modelled."""
    taints: tuple[str, ...]
    """The keys of those that keep it from some devices."""
    picks_cards: bool
    mig_request: str
    has_config: bool


def grants_of(asked: Asked, supply: DeviceSupply) -> Grants:
    faults, known = list(asked.faults), []
    for first, *later in asked.requests:
        faults += _faults(first, supply, is_choice=bool(later))
        rest = takewhile(lambda ask: not any(_faults(ask, supply, is_choice=True)), later)
        known.append((first, *rest))
    # The scheduler tries all the alternatives of a later request before an earlier one's next.
    options = tuple(islice(product(*known), MAX_SHAPES + 1))
    if len(options) > MAX_SHAPES:
        faults.append(f"with more than {MAX_SHAPES} alternatives")
    if not faults:
        faults += (fault for grant in options for fault in _faults_together(grant, supply))
    of_gpus = supply.for_gpus(options[0])
    asks = [ask for own in asked.requests for ask in own]
    if not faults and of_gpus and not any(all(map(supply.matching, own)) for own in options):
        faults.append("that select no device")
    others = (ask for ask in options[0] if ask not in of_gpus)
    return Grants(
        options=options,
        faults=tuple(faults),
        are_for_cards=bool(of_gpus),
        others=tuple(ask for ask in others if not any(_faults(ask, supply, is_choice=False))),
        charges=tuple(_charges(asked.requests).items()),
        is_open=len(asks) > len(known) or any(ask.count_or_all is None for ask in of_gpus),
        is_cut_short=not faults and sum(map(len, known)) < len(asks),
        taints=tuple(dict.fromkeys(key for ask in asks for key in supply.barring_taints(ask))),
        picks_cards=not all(map(supply.takes_any_card, of_gpus)),
        mig_request=next((ask.name for ask in of_gpus if supply.has_instances(ask)), ""),
        has_config=asked.has_config,
    )


def _faults(ask: Ask, supply: DeviceSupply, *, is_choice: bool) -> Iterator[str]:
    driver = supply.driver_of(ask)
    if ask.faults:
        yield from ask.faults
    elif not supply.devices:
        yield f"for {ask.of_class}, whose ResourceSlices are not in the dump"
    elif error := supply.error_in(ask.selectors):
        yield f"with a selector that cannot be evaluated, {error}"
    elif not driver:
        yield f"for {ask.of_class}, which is not a class of GPUs or other devices that the dump has"
    elif driver in supply.not_local:
        yield f"for {driver}, whose devices are not each on one node"
    elif is_choice and (
        supply.has_instances(ask) or not (supply.is_for_gpus(ask) and ask.count_or_all)
    ):
        yield "that use firstAvailable for anything but counts of whole GPUs"
    elif supply.has_instances(ask) and not ask.count_or_all:
        yield "for all of a node's MIG devices"
    elif supply.has_instances(ask) and not supply.has_plain_devices(ask):
        yield "that select only such as +me profiles"


def _faults_together(grant: Grant, supply: DeviceSupply) -> Iterator[str]:
    of_gpus = supply.for_gpus(grant)
    has_all = any(ask.count_or_all is None for ask in of_gpus)
    if len(set(map(supply.driver_of, of_gpus))) > 1 or (has_all and len(of_gpus) > 1):
        yield "beside another request for GPUs"
    if len(grant) > 1 and any(map(supply.has_instances, of_gpus)):
        yield "for MIG devices, beside another request"
    with_gpus = {constraint for ask in of_gpus for constraint in ask.constraints}
    counts = Counter[object]()
    for ask in grant:
        for constraint in set(ask.constraints) - with_gpus:
            counts[constraint] += ask.count_or_all or _MOST_DEVICES
    if any(count > 1 for count in counts.values()):
        yield "with constraints among devices other than GPUs"


def _charges(requests: Sequence[Sequence[Ask]]) -> Counter[str]:
    """For each request and class, its largest alternative."""
    total = Counter[str]()
    for asks in requests:
        each = ({a.of_class + schemes.CLASS_SUFFIX: a.count_or_all or _MOST_DEVICES} for a in asks)
        total += reduce(or_, map(Counter, each))
    return total
