"""Which cards must be cut before a plan's jobs can start, and into what."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

from fragpack.formats.kubernetes import origins
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cuts import WHOLE_PROFILE, Piece
from fragpack.formats.kubernetes.quantity import integer
from fragpack.formats.legal_plan import Destination, LegalPlan
from fragpack.model import Job, Machine

Layouts = dict[int, Counter[str]]
"""By card: how many instances of each profile."""


def pieces_at(
    job: Job, machine: Machine, slots: Iterable[int], starts: Iterable[int] | None
) -> list[Piece]:
    if not (machine.cut_by and job.profile):
        return []
    size = machine.cut_by.profiles[job.profile].size
    spots = zip(slots, starts or (), strict=True)
    return [Piece(slot, job.profile, start, size) for slot, start in spots]


def running_pieces(plan: LegalPlan) -> dict[str, dict[str, list[Piece]]]:
    """By machine and job, before the plan."""
    held: dict[str, dict[str, list[Piece]]] = defaultdict(dict)
    for job in plan.running.values():
        if pieces := pieces_at(job, plan.machines[job.machine], job.slots, job.starts):
            held[job.machine][job.id] = pieces
    return held


def cuts_itself(machine: Machine) -> bool:
    """DRA's driver and HAMi make the instances that their pods are given."""
    return schemes.SCHEME_LABEL in machine.labels


def new_layouts(plan: LegalPlan) -> dict[str, Layouts]:
    """By machine: what is planned on each card that lacks some of it."""
    held = running_pieces(plan)
    arriving: dict[str, list[Destination]] = defaultdict(list)
    for spot in (*plan.moves, *plan.placements):
        if spot.job.profile and not cuts_itself(spot.machine):
            arriving[spot.machine.id].append(spot)
    found = {}
    for name, spots in arriving.items():
        machine = plan.machines[name]
        planned = {piece for spot in spots for piece in pieces_at(*spot)}
        lacking = planned.difference(*held[name].values())
        layouts: Layouts = {
            card: Counter(piece.profile for piece in sorted(planned) if piece.card == card)
            for card in sorted({piece.card for piece in lacking})
            if not _has_its_offers(machine, card)
        }
        if layouts and not _already_counts(machine, sum(layouts.values(), Counter())):
            found[name] = layouts
    return found


def _has_its_offers(machine: Machine, card: int) -> bool:
    """Offers that overlap cannot all exist: they only limit how the card may be cut."""
    if not machine.cut_by or not machine.offers or (offers := machine.offers[card]) is None:
        return False
    profiles = machine.cut_by.profiles
    pieces = {Piece(card, name, start, profiles[name].size) for name, start in offers}
    return not any(one.overlaps(other) for one, other in combinations(pieces, 2))


def _already_counts(machine: Machine, wanted: Counter[str]) -> bool:
    """Whether a node that may be cut anew had enough of each profile in the dump."""
    if not origins.seen(machine, origins.RECUT):
        return False
    allocatable = origins.allocatable_of(machine)
    for profile, count in wanted.items():
        resource = schemes.NVIDIA_GPU if profile == WHOLE_PROFILE else schemes.MIG_PREFIX + profile
        if (integer(allocatable.get(resource)) or 0) < count:
            return False
    return True
