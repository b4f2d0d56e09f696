"""A defragmentation, printed for people."""

from rich.console import Console

from fragpack.operating.defrag import Defragmentation
from fragpack.report.content import defrag
from fragpack.report.content.blocks import Listing
from fragpack.report.content.plans import spot_text
from fragpack.report.terminal.console import print_blocks


def print_defragmentation(console: Console, result: Defragmentation) -> None:
    home = {job.id: spot_text(job.machine, job.slots) for job in result.instance.running}
    rows = [(m.job, home[m.job], spot_text(m.machine, m.slots)) for m in result.plan.moves]
    moves = Listing(("Move, in order", "From", "To"), rows, words=(0, 1, 2))
    print_blocks(
        console,
        *defrag.findings(result),
        defrag.budgets_listing(result),
        moves.first(defrag.MAX_LISTED),
    )
