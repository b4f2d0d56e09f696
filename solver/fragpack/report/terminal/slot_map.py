"""A small cluster's slots, drawn in the terminal."""

from itertools import accumulate, pairwise

from rich.console import Console
from rich.text import Text

from fragpack.model import Instance, Plan
from fragpack.report.formatting import percent
from fragpack.report.occupancy import STATE_COLOURS, STATE_NAMES, Fill, occupancy
from fragpack.report.terminal.console import table

MAX_MACHINES = 24
MAX_SLOTS = 16
# Eight slots and their names fit in 80 columns.
_COLUMNS = 48
# The marks differ in shape too, for pipes and for readers who cannot tell the colours apart.
_MARKS = "▒▓█·/×"
_ASCII_MARKS = "=%#./x"


def print_slot_map(console: Console, instance: Instance, plan: Plan | None = None) -> None:
    """Print the map, unless the cluster has no GPU or is too large to take in at a glance."""
    widest = max((len(machine.gpu_slots) for machine in instance.machines), default=0)
    if len(instance.machines) > MAX_MACHINES or not 0 < widest <= MAX_SLOTS:
        return
    symbols = _ASCII_MARKS if console.options.ascii_only else _MARKS
    marks = dict(zip(Fill._fields, symbols, strict=True))
    # Each slot is 2 to 10 characters wide, and a space follows it.
    cells = max(2, min(10, _COLUMNS // widest - 1))
    machines = occupancy(instance, plan)
    rows = [
        (
            row.machine.id + ("" if row.machine.schedulable else " (cordoned)"),
            Text(" ").join(_slot(fill, cells, marks) for fill in row.slots),
            percent(row.cpu_share, 0),
            percent(row.memory_share, 0),
        )
        for row in machines
    ]
    legend = Text("  ").join(
        Text.assemble((mark, _style(state)), f" {STATE_NAMES[state]}")
        for state, mark in marks.items()
        if any(getattr(fill, state) for row in machines for fill in row.slots)
    )
    console.print()
    console.print(table(("Machine", "GPU slots", "CPU", "Memory"), rows, left=(0, 1)))
    console.print(legend)


def _slot(fill: Fill, cells: int, marks: dict[str, str]) -> Text:
    if not (size := sum(fill)):
        return Text(" " * cells)
    ends = [round(cells * end / size) for end in accumulate(fill, initial=0.0)]
    widths = (end - start for start, end in pairwise(ends))
    return Text.assemble(
        *((marks[state] * width, _style(state)) for state, width in zip(marks, widths, strict=True))
    )


def _style(state: str) -> str:
    # The pale colour of free units would vanish on a light terminal.
    return "" if state == "free" else STATE_COLOURS[state]
