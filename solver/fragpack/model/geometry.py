"""How a card can be cut into instances: MIG."""

from typing import NamedTuple, Self

from pydantic import Field, model_validator

from fragpack.model.fields import (
    MAX_PROFILES,
    Amount,
    FieldError,
    Name,
    PositiveAmount,
    Record,
    SliceTotal,
)


class Profile(Record):
    """A kind of instance: how many slices in a row it covers, and where those may begin."""

    size: PositiveAmount
    starts: list[Amount] = Field(min_length=1)

    def slices_from(self, start: int) -> range:
        return range(start, start + self.size)


class Geometry(Record):
    """The memory slices of a card, and the profiles that it can be cut into."""

    slices: SliceTotal
    profiles: dict[Name, Profile] = Field(min_length=1, max_length=MAX_PROFILES)

    @model_validator(mode="after")
    def _keep_within_the_card(self) -> Self:
        for name, profile in self.profiles.items():
            if (last := max(profile.starts)) + profile.size > self.slices:
                cause = f"{profile.size} slices from {last} overrun the card's {self.slices}"
                raise FieldError(("profiles", name, "starts"), cause)
        return self

    def __hash__(self) -> int:
        return hash((self.slices, len(self.profiles)))


class Offer(NamedTuple):
    """An instance that a card has, or can have."""

    profile: Name
    start: Amount


_Layout = list[tuple[int, int, list[int]]]
"""Each profile's compute slices, memory slices and starts."""
_OF_EIGHT: _Layout = [
    (1, 1, [0, 1, 2, 3, 4, 5, 6]),
    (1, 2, [0, 2, 4, 6]),
    (2, 2, [0, 2, 4]),
    (3, 4, [0, 4]),
    (4, 4, [0]),
    (7, 8, [0]),
]
_OF_FOUR: _Layout = [(1, 1, [0, 1, 2, 3]), (2, 2, [0, 2]), (4, 4, [0])]
_OF_TWELVE: _Layout = [(1, 3, [0, 3, 6, 9]), (2, 6, [0, 6]), (4, 12, [0])]


def _nvidia(layout: _Layout, *gigabytes: int) -> Geometry:
    """`gigabytes` has what NVIDIA calls each size, from the smallest up."""
    memory = dict(zip(sorted({size for _, size, _ in layout}), gigabytes, strict=True))
    profiles = {
        f"{compute}g.{memory[size]}gb": Profile.model_construct(size=size, starts=starts)
        for compute, size, starts in layout
    }
    return Geometry.model_construct(slices=max(memory), profiles=profiles)


BUILT_IN_GEOMETRIES = {
    "A30": _nvidia(_OF_FOUR, 6, 12, 24),
    "A100-40GB": _nvidia(_OF_EIGHT, 5, 10, 20, 40),
    "A100-80GB": _nvidia(_OF_EIGHT, 10, 20, 40, 80),
    "H100-80GB": _nvidia(_OF_EIGHT, 10, 20, 40, 80),
    "H100-94GB": _nvidia(_OF_EIGHT, 12, 24, 47, 94),
    "H200": _nvidia(_OF_EIGHT, 18, 35, 71, 141),
    "B200": _nvidia(_OF_EIGHT, 23, 45, 90, 180),
    "RTX-PRO-6000": _nvidia(_OF_TWELVE, 24, 48, 96),
}
