"""A plan's evictions, and what it does for each rank and quota."""

from fragpack.model import Plan
from fragpack.operating.summary import Summary
from fragpack.operating.tallies import Tally
from fragpack.report.content.blocks import Listing
from fragpack.report.content.plain_units import quota_use
from fragpack.report.formatting import MISSING, amount, number
from fragpack.wording import listed

MAX_ROWS = 12


def evictions_listing(plan: Plan) -> Listing:
    rows = [(row.job, listed(row.makes_room_for) or MISSING) for row in plan.evictions]
    listing = Listing(("Evict first", "To make room for"), rows, words=(0, 1))
    return listing.first(MAX_ROWS, "the plan")


def tally_listings(summary: Summary) -> tuple[Listing, Listing]:
    """By rank, where there are several, and by quota."""
    header = ["Started", "Of", "GPUs served", "Of"]
    header += ["Evicted", "GPUs evicted"] * bool(summary.evictions)

    def cells(row: Tally) -> list[str]:
        started = [number(row.started), number(row.submissions)]
        gpus = [amount(row.gpus_served), amount(row.gpus_asked)]
        return [*started, *gpus, number(row.evicted), amount(row.gpus_evicted)][: len(header)]

    ranks = [(str(row.rank), *cells(row)) for row in summary.by_rank if len(summary.by_rank) > 1]
    # Those that still wait for the most come first, in case the list is cut.
    by_quota = sorted(summary.by_quota, key=lambda row: row.gpus_served - row.gpus_asked)
    quotas = [(row.quota, *cells(row), quota_use(row)) for row in by_quota]
    return (
        Listing(("Rank", *header), ranks).first(MAX_ROWS),
        Listing(("Quota", *header, "In use"), quotas, words=(0, len(header) + 1)).first(MAX_ROWS),
    )
