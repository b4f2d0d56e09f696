"""Whether each pod will get the MIG instance that a plan relies on, and how it is made to."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragpack.formats.kubernetes import api, origins
from fragpack.formats.kubernetes.export.layouts import new_layouts, pieces_at, running_pieces
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cuts import Piece
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.model import InputError, Machine

_Card = frozenset[Piece]
_NOT_CUT = "its node must first be cut by `export --format mig-parted`, and imported again"
_HAS_CONFIG = "its claim has a config, which only the scheduler can put into an allocation"
_HAMI_DIFFERS = "HAMi could start its instance elsewhere, and one pod would then block another"


class DeviceGrant(NamedTuple):
    """Devices are named as DRIVER/POOL/DEVICE."""

    devices: list[str]
    rivals: list[str]
    """Those that overlap them, and they themselves."""
    status: str
    """As the scheduler would write it on the claim."""


def needs_allocation(spot: Destination) -> bool:
    """The scheduler would take the first instance that is free, wherever on a card that is."""
    return bool(spot.job.profile and origins.seen(spot.job, origins.CLAIM_REQUEST))


def allocation_of(spot: Destination) -> DeviceGrant:
    driver, pool, pieces = origins.devices_of(spot.machine) or ("", "", {})
    planned = pieces_at(*spot)
    name_of = {piece: name for name, piece in pieces.items()}
    if not name_of.keys() >= set(planned):
        raise InputError(
            f"pod {spot.job.id!r}: the dump had no such DRA device on {spot.machine.id!r}; "
            "import again, and do not edit the machine"
        )
    names = [name_of[piece] for piece in planned]
    rivals = [name for name, piece in pieces.items() if any(map(piece.overlaps, planned))]
    request = origins.seen(spot.job, origins.CLAIM_REQUEST)
    results = [{"request": request, "driver": driver, "pool": pool, "device": n} for n in names]
    node = {"key": api.NODE_NAME, "operator": "In", "values": [spot.machine.id]}
    selector = {"nodeSelectorTerms": [{"matchFields": [node]}]}
    status = {"allocation": {"devices": {"results": results}, "nodeSelector": selector}}
    prefix = f"{driver}/{pool}/"
    return DeviceGrant(
        [prefix + n for n in names], [prefix + n for n in rivals], json.dumps({"status": status})
    )


def unsure_instances(plan: LegalPlan) -> Iterator[tuple[Destination, str]]:
    """The moves and placements whose pods might not get their instances, and why."""
    uncut = new_layouts(plan)
    for spot in (*plan.moves, *plan.placements):
        if spot.job.profile and spot.machine.id in uncut and origins.seen(spot.machine):
            yield spot, _NOT_CUT
        elif needs_allocation(spot) and origins.seen(spot.job, origins.CLAIM_HAS_CONFIG):
            yield spot, _HAS_CONFIG
    yield from ((spot, _HAMI_DIFFERS) for spot in _unsure_under_hami(plan))


def _unsure_under_hami(plan: LegalPlan) -> Iterator[Destination]:
    """A pin chooses the card, and HAMi the start. Moves are in order, and placements in any."""
    held = running_pieces(plan)

    def card(machine: Machine, slot: int) -> _Card:
        return frozenset(p for own in held[machine.id].values() for p in own if p.card == slot)

    for victim in plan.evictions:
        held[victim.machine].pop(victim.id, None)
    for spot in filter(_is_cut_by_hami, plan.moves):
        job, machine = spot.job, spot.machine
        held[plan.running[job.id].machine].pop(job.id)
        made = [_made_by_hami(machine, card(machine, p.card), p) for p in pieces_at(*spot)]
        if not all(made) or len(made) > 1:
            yield spot
        held[machine.id][job.id] = list(filter(None, made))
    kept: dict[tuple[str, int], list[Piece]] = defaultdict(list)
    placements = filter(_is_cut_by_hami, plan.placements)
    for spot in sorted(placements, key=lambda spot: -pieces_at(*spot)[0].size):
        machine, pieces = spot.machine, pieces_at(*spot)
        # Given several cards, HAMi may put all of a pod's instances on one of them.
        piece, wanted = pieces[0], kept[machine.id, pieces[0].card]
        if len(pieces) == 1 and _fit_in_any_order(
            machine, card(machine, piece.card), [*wanted, piece]
        ):
            wanted.append(piece)
        else:
            yield spot


def _is_cut_by_hami(spot: Destination) -> bool:
    scheme = spot.machine.labels.get(schemes.SCHEME_LABEL)
    return bool(spot.job.profile) and scheme == schemes.HAMI.name


def _made_by_hami(machine: Machine, card: _Card, wanted: Piece) -> Piece | None:
    """It starts 1g and 3g instances as high as it can, and the others as low."""
    is_high = wanted.profile.startswith(("1g.", "3g."))
    starts = sorted(machine.starts_of(wanted.profile, wanted.card), reverse=is_high)
    pieces = (wanted._replace(start=start) for start in starts)
    return next((piece for piece in pieces if not any(map(piece.overlaps, card))), None)


def _fit_in_any_order(machine: Machine, card: _Card, wanted: Sequence[Piece]) -> bool:
    for first in {piece.profile: piece for piece in wanted}.values():
        made, rest = _made_by_hami(machine, card, first), [p for p in wanted if p != first]
        if not (made and _fit_in_any_order(machine, card | {made}, rest)):
            return False
    return True
