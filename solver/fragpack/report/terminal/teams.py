"""Teams, quotas and their claims, printed for people."""

from collections.abc import Iterator, Sequence

from fragpack.model.units import Units
from fragpack.operating.quota_explanation import QuotaExplanation
from fragpack.operating.tallies import QuotaTally, Tally
from fragpack.operating.teams import Team
from fragpack.report.content.blocks import Line, Listing
from fragpack.report.content.plain_units import quota_use
from fragpack.report.content.teams import claims_first, evictions_listing, teams_listing
from fragpack.report.terminal.choices import cause_lines
from fragpack.wording import amount, counted, number

_MAX_TEAMS = 24
_MAX_EVICTIONS = 12


def team_tree(teams: Sequence[Team], units: Units) -> Listing:
    return teams_listing(teams, units, _MAX_TEAMS)


def tally_header(evicting: bool) -> list[str]:
    return ["Started", "Of", "GPUs served", "Of", *["Evicted", "GPUs evicted"] * evicting]


def tally_cells(row: Tally, evicting: bool) -> list[str]:
    started = [number(row.started), number(row.submissions)]
    gpus = [amount(row.gpus_served), amount(row.gpus_asked)]
    return [*started, *gpus, *[number(row.evicted), amount(row.gpus_evicted)] * evicting]


def quotas_listing(tallies: Sequence[QuotaTally], units: Units, evicting: bool) -> Listing:
    header = ["Quota", *tally_header(evicting), "In use"]
    rows = [(row.quota, *tally_cells(row, evicting), quota_use(row, units)) for row in tallies]
    return Listing(header, rows, words=(0, len(header) - 1))


def quota_blocks(explained: QuotaExplanation, units: Units) -> Iterator[Line | Listing]:
    own = explained.tallies[0]
    started = f"{own.started:,} of {counted(own.submissions, 'submission')}"
    yield Line(f"Quota {own.quota} starts {started}, and has {own.evicted:,} evicted", "bold")
    failed, others = claims_first(explained.unplaced, explained.failed_claims)
    yield from cause_lines(failed, "unplaced", "entitled job")
    yield team_tree(explained.teams, units)
    yield quotas_listing(explained.tallies, units, any(row.evicted for row in explained.tallies))
    yield evictions_listing(explained.evictions, explained.reclaims).first(_MAX_EVICTIONS)
    yield from cause_lines(others, "unplaced")
