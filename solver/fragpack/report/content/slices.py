"""The profiles for which cards have enough slices free, and yet no room."""

from collections.abc import Sequence

from fragpack.engine.explanations.slices import MisalignedCard, SliceSurvey, starts_text
from fragpack.report.content.blocks import Listing
from fragpack.wording import MISSING, listed, number

MISALIGNED = (
    "A misaligned card has enough slices free, but not where the profile may start; "
    "defrag may make room."
)
NOT_OFFERED = (
    "Where it is not offered, a card has the slices free, but its offers lack the profile."
)


def slices_listing(surveys: Sequence[SliceSurvey]) -> Listing:
    columns = {
        "Profile": [row.profile for row in surveys],
        "Cards with room": [number(row.usable) for row in surveys],
    }
    notes = []
    if any(row.not_offered for row in surveys):
        columns["Not offered"] = [number(row.not_offered) for row in surveys]
        notes.append(NOT_OFFERED)
    words = [0]
    if any(row.misaligned for row in surveys):
        columns["Misaligned"] = [number(row.misaligned) for row in surveys]
        words.append(len(columns))
        columns["Such as"] = [_example(row.example) for row in surveys]
        notes.append(MISALIGNED)
    return Listing.of_columns(columns, words, note=" ".join(notes))


def _example(card: MisalignedCard | None) -> str:
    if card is None:
        return MISSING
    blocked = f"{listed(card.in_the_way)} in the way at {starts_text(card)}"
    return f"{card.machine} [{card.slot}]: {blocked}"
