"""A plan's reservations as a table."""

from collections.abc import Sequence

from fragpack.model import Reservation
from fragpack.model.phrases import Phrases
from fragpack.report.content.blocks import Listing
from fragpack.report.content.plans import spot_text


def reservations_listing(reservations: Sequence[Reservation], phrases: Phrases) -> Listing:
    """The earliest first."""
    rows = sorted(reservations, key=lambda row: row.start)
    columns = {
        "Room reserved for": [row.job for row in rows],
        "On": [spot_text(row.machine, row.slots, row.starts) for row in rows],
        "From": [phrases.moment(row.start) for row in rows],
    }
    if phrases.now:
        columns[phrases.titled("In")] = [phrases.span(row.start - phrases.now) for row in rows]
    return Listing.of_columns(columns, words=(0, 1))
