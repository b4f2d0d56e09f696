"""A plan's own table, given back as the running jobs of the next round."""

from dataclasses import replace

from fragpack.formats.tables.table import InputTable

_ONLY_OF_A_PLAN = {
    *("action", "from_machine", "from_slots", "reason", "detail", "makes_room_for"),
    *("shape", "members", "from_starts"),
}
# Each of these may have a twin in human units.
_TWINS = {
    "cpu_units": "cpus",
    "memory_units": "memory_gib",
    "gpu_units": "gpus",
    "gpu_count": "gpus",
}


def as_running_jobs(table: InputTable) -> InputTable:
    """Any other table stays as it is."""
    if not {"job", "action", "from_machine"} <= set(table.header):
        return table
    twins = {native for native, human in _TWINS.items() if human in table.header}
    twins |= {"memory_units"} if "memory" in table.header else set()
    dropped = _ONLY_OF_A_PLAN | twins | {"gpu_type"}  # The type is the machine's, and no wish.
    actions = table.cells(table.header.index("action"))
    rows = [
        row for row, action in zip(table.rows, actions, strict=True) if action in ("place", "move")
    ]
    if {"profile", "gpu_units"} <= set(table.header):
        # Beside a profile, the units only say what it counts as.
        profile, units = map(table.header.index, ("profile", "gpu_units"))
        rows = [
            (number, [*cells[:units], None, *cells[units + 1 :]])
            if any(cells[profile : profile + 1])
            else (number, cells)
            for number, cells in rows
        ]
    return replace(
        table, header=["" if name in dropped else name for name in table.header], rows=rows
    )
