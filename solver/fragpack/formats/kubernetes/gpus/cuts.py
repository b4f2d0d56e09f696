"""Cards that are cut into instances, in terms that all three sources of them share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fragpack.formats.gpu_products import geometries_fitting
from fragpack.model.fields import MAX_PROFILES, MAX_SLICES
from fragpack.model.geometry import BUILT_IN_GEOMETRIES, Geometry, Profile

UNCUT = ""
WHOLE_PROFILE = "whole"
"""A card with MIG switched off, on a node whose other cards may be cut."""


class Piece(NamedTuple):
    """An instance that a card has, or can have."""

    card: int
    profile: str
    start: int
    size: int

    def overlaps(self, other: "Piece") -> bool:
        meets = self.start < other.start + other.size and other.start < self.start + self.size
        return self.card == other.card and meets

    @property
    def is_plain(self) -> bool:
        """Profiles such as `1g.10gb+me` have limits that slices do not express."""
        return bool(self.profile) and {"+", "-"}.isdisjoint(self.profile)


def all_of(card: int) -> Piece:
    """Stands for an instance whose place on the card is not known."""
    return Piece(card, "", 0, MAX_SLICES)


@dataclass(frozen=True)
class Cut:
    geometry: Geometry
    open: tuple[Piece, ...]
    """What new pods may take, where no running pod is in the way."""
    resources: Mapping[str, int] = field(default_factory=dict)
    """What the node would count once it is cut anew."""
    origin: Mapping[str, str] = field(default_factory=dict)
    charges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Under HAMi: the MiB and the percent of cores that each profile counts as."""


def pieces_of(geometry: Geometry, cards: Iterable[int]) -> tuple[Piece, ...]:
    return tuple(
        Piece(card, name, start, profile.size)
        for card in cards
        for name, profile in geometry.profiles.items()
        for start in profile.starts
    )


def built_in_for(product: str, profiles: Iterable[str], memory: int = 0) -> Geometry | None:
    """Of the geometries that the product's name allows, the only one with all these profiles."""
    fitting = (BUILT_IN_GEOMETRIES[name] for name in geometries_fitting(product, memory or None))
    wanted = set(profiles)
    found = [geometry for geometry in fitting if wanted <= geometry.profiles.keys()]
    return found[0] if len(found) == 1 else None


def geometry_of(product: str, pieces: Iterable[Piece]) -> Geometry | None:
    """The product's own if it has these, and else one of just these. The dump is always right."""
    starts: dict[tuple[str, int], set[int]] = defaultdict(set)
    for piece in pieces:
        if piece.is_plain:
            starts[piece.profile, piece.size].add(piece.start)
    known = built_in_for(product, (name for name, _ in starts))
    if known and all(
        known.profiles[name].size == size and own.issubset(known.profiles[name].starts)
        for (name, size), own in starts.items()
    ):
        return known
    slices = max((size + max(own) for (_, size), own in starts.items()), default=0)
    is_clear = len({name for name, _ in starts}) == len(starts) < MAX_PROFILES
    if not (is_clear and 0 < slices <= MAX_SLICES):
        return None
    profiles = {n: Profile(size=size, starts=sorted(own)) for (n, size), own in starts.items()}
    return Geometry(slices=slices, profiles=dict(sorted(profiles.items())))


def with_whole(geometry: Geometry) -> Geometry:
    whole = {WHOLE_PROFILE: Profile(size=geometry.slices, starts=[0])}
    return Geometry(slices=geometry.slices, profiles=geometry.profiles | whole)


class GeometryNames:
    def __init__(self) -> None:
        self.own: dict[str, Geometry] = {}
        """Those that are not built in."""

    def name(self, geometry: Geometry, product: str) -> str:
        for name in geometries_fitting(product):
            if BUILT_IN_GEOMETRIES[name] == geometry:
                return name
        name = product
        while name in BUILT_IN_GEOMETRIES or self.own.setdefault(name, geometry) != geometry:
            name += "'"
        return name
