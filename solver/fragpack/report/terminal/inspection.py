"""Where free GPU is lost, printed for people."""

from rich.console import Console

from fragpack.operating.inspection import CAUSES, Inspection, Loss
from fragpack.report.formatting import number, percent
from fragpack.report.terminal.console import Cell, plain, table
from fragpack.wording import counted, listed


def print_inspection(console: Console, inspection: Inspection, top: int) -> None:
    total = inspection.total
    if not total.machines:
        console.print("The cluster has no GPUs.")
        return
    free = f"{total.free:,} of {total.capacity:,} GPU units are free"
    if not total.lost:
        console.print(plain(f"{free}, and the workload types lose none of them.", "bold"))
    else:
        lost = f"{number(total.lost)} of them ({percent(total.lost / total.free)})"
        console.print(plain(f"{free}; the next job is expected to find {lost} unusable.", "bold"))
    if closed := [loss.name for loss in inspection.machines if loss.cordoned]:
        where = f"{counted(len(closed), 'cordoned machine')} ({listed(closed)})"
        console.print(
            plain(f"{total.cordoned:,} of the free units are on {where}: no job can go there.")
        )
    causes = [cause for cause in CAUSES if total.causes[cause]]
    titles = ("Free", "Lost", *(CAUSES[c][0].upper() + CAUSES[c][1:] for c in causes))

    def figures(loss: Loss) -> list[Cell]:
        # Tenths of a unit are noise, unless a whole GPU is only a few units.
        digits = 0 if total.capacity >= 100 * total.machines else 2
        amounts = [loss.lost, *(loss.causes[cause] for cause in causes)]
        return [loss.free, *(round(amount, digits) for amount in amounts)]

    by_type = inspection.gpu_types + ([total] if len(inspection.gpu_types) > 1 else [])
    rows = [(loss.name or "(none)", loss.machines, *figures(loss)) for loss in by_type]
    console.print()
    console.print(table(("GPU type", "Machines", *titles), rows))
    losing = [loss for loss in inspection.machines if loss.lost]
    if losing and top:
        console.print()
        console.print(table(("Machine", *titles), [(m.name, *figures(m)) for m in losing[:top]]))
        if len(losing) > top:
            console.print(f"and {counted(len(losing) - top, 'more machine')}; see --top or --json")
