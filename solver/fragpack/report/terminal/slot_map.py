"""The map of a small cluster's slots."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from rich.console import Console
from rich.text import Text

from fragpack.model import Instance, Plan
from fragpack.report.formatting import percent
from fragpack.report.occupancy import STATE_COLOURS, STATE_NAMES, Fill, MachineUse, occupancy
from fragpack.report.terminal.console import table

_MAX_MACHINES = 24
_MAX_SLOTS = 16
# Eight slots and their names fit in 80 columns.
_COLUMNS = 48
# So do three cards of eight slices, at two characters for a slice.
_CUT_COLUMNS = 51
_SLICE_CELLS = 2
# The marks differ in shape too, for pipes and for readers who cannot tell the colours apart.
_MARKS = "▒▓█·/×"
_ASCII_MARKS = "=%#./x"
_CUT_KEY = "On a cut card two marks are a slice, and an instance begins as its profile's name does."


def print_slot_map(console: Console, instance: Instance, plan: Plan) -> None:
    """Print the map, unless the cluster has no GPU or is too large to take in at a glance."""
    widest = max((len(machine.gpu_slots) for machine in instance.machines), default=0)
    if len(instance.machines) > _MAX_MACHINES or not 0 < widest <= _MAX_SLOTS:
        return
    symbols = _ASCII_MARKS if console.options.ascii_only else _MARKS
    marks = dict(zip(Fill._fields, symbols, strict=True))
    # Each slot is 2 to 10 characters wide, and a space follows it.
    cells = max(2, min(10, _COLUMNS // widest - 1))
    machines = occupancy(instance, plan)
    rows = [line for use in machines for line in _lines(use, cells, marks)]
    legend = Text("  ").join(
        Text.assemble((mark, _state_style(state)), f" {STATE_NAMES[state]}")
        for state, mark in marks.items()
        if any(getattr(fill, state) for use in machines for fill in use.slots)
    )
    console.print()
    console.print(table(("Machine", "GPU slots", "CPU", "Memory"), rows, left=(0, 1)))
    console.print(legend)
    if any(use.lost_slices for use in machines):
        console.print(_CUT_KEY)


def _lines(
    use: MachineUse, cells: int, marks: dict[str, str]
) -> Iterator[tuple[str, Text, str, str]]:
    """Cut cards are wider, and so may run on in lines that begin with their first slot."""
    if use.lost_slices:
        cards = [_slice_marks(use, slot, marks) for slot in range(len(use.slots))]
        per_line = _CUT_COLUMNS // (len(cards[0]) + 1)
    else:
        cards, per_line = [_slot_marks(fill, cells, marks) for fill in use.slots], _MAX_SLOTS
    name = use.machine.id + ("" if use.machine.schedulable else " (cordoned)")
    shares = percent(use.cpu_share, 0), percent(use.memory_share, 0)
    yield name, Text(" ").join(cards[:per_line]), *shares
    for first in range(per_line, len(cards), per_line):
        yield f"  [{first}]", Text(" ").join(cards[first : first + per_line]), "", ""


def _slot_marks(fill: Fill, cells: int, marks: dict[str, str]) -> Text:
    if not (size := sum(fill)):
        return Text(" " * cells)
    ends = [round(cells * end / size) for end in accumulate(fill, initial=0.0)]
    widths = (end - start for start, end in pairwise(ends))
    return Text.assemble(
        *(
            (marks[state] * width, _state_style(state))
            for state, width in zip(marks, widths, strict=True)
        )
    )


def _slice_marks(use: MachineUse, slot: int, marks: dict[str, str]) -> Text:
    if not use.machine.gpu_slots[slot]:
        return Text(" " * _SLICE_CELLS * len(use.lost_slices[slot]))
    free = "free" if use.machine.schedulable else "cordoned"
    states = [
        "lost" if cell >= round(_SLICE_CELLS * (1 - lost)) else free
        for lost in use.lost_slices[slot]
        for cell in range(_SLICE_CELLS)
    ]
    cells = [(marks[state], _state_style(state)) for state in states]
    for job, state, slots, starts in use.hosted_jobs:
        if job.profile and starts and slot in slots:
            first, width = _SLICE_CELLS * starts[slots.index(slot)], _SLICE_CELLS * use.size_of(job)
            text = _initial(job.profile).ljust(width, marks[state])
            cells[first : first + width] = [(mark, _state_style(state)) for mark in text]
    return Text.assemble(*cells)


def _initial(profile: str) -> str:
    """One that takes one column, and is no mark of a state."""
    letter = profile[0]
    return letter if letter.isascii() and letter.isalnum() and letter != "x" else "|"


def _state_style(state: str) -> str:
    # The pale colour of free units would vanish on a light terminal.
    return "" if state == "free" else STATE_COLOURS[state]
