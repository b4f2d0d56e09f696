"""A defragmentation, printed for people."""

from rich.console import Console

from fragpack.model.phrases import Phrases
from fragpack.operating.defrag import Defragmentation
from fragpack.operating.teams import has_teams
from fragpack.report.content import defrag
from fragpack.report.content.choices import Chosen
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.terminal.choices import service_blocks, shape_blocks
from fragpack.report.terminal.console import print_blocks
from fragpack.report.terminal.plans import MAX_ROWS, moves_listing
from fragpack.report.terminal.teams import team_tree


def print_defragmentation(console: Console, result: Defragmentation) -> None:
    phrases = Phrases(result.instance.units, result.instance.now)
    moves = moves_listing(result.instance, result.plan.moves)
    chosen = Chosen.of(result.instance, result.plan)
    teams = result.outcomes[-1].summary.teams if has_teams(result.instance) else []
    print_blocks(
        console,
        *defrag.findings(result),
        defrag.budgets_listing(result),
        moves.first(defrag.MAX_LISTED),
        *service_blocks(chosen.services, phrases),
        *shape_blocks(chosen.shapes),
        team_tree(teams, result.instance.units),
        reservations_listing(result.plan.reservations, phrases).first(MAX_ROWS, "the plan"),
    )
