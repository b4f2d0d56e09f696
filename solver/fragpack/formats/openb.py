"""Alibaba's 2023 GPU trace ("openb"): a list of nodes and a list of pods."""

from dataclasses import dataclass
from typing import Any, Self

from fragpack.formats.builder import SLOT, InstanceBuilder, JobFields, MachineFields
from fragpack.formats.files import StrPath
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import BLANKS, as_list, as_text, read_cells
from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.sources import read_table
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.model import InputError, Instance
from fragpack.model.errors import require_path
from fragpack.model.fields import MAX_SLOTS, Location
from fragpack.model.units import STANDARD

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
_OPTIONAL = ("model", "gpu_spec", "creation_time", "scheduled_time", "deletion_time")
_TEXT = ("sn", "name", "model", "gpu_spec")


def import_openb(nodes: StrPath, pods: StrPath) -> Instance:
    """Read the trace's node list and one of its pod lists. Every pod is a job of the batch.

    Units are thousandths of a core, MiB, and thousandths of a GPU; times are the trace's seconds.
    """
    require_path("nodes", nodes)
    require_path("pods", pods)
    node_list, pod_list = (
        _TraceTable.read(nodes, _NODE_COLUMNS),
        _TraceTable.read(pods, _POD_COLUMNS),
    )

    def place(location: Location) -> str:
        table = (node_list if location[0] == "machines" else pod_list).table
        return table.place(int(location[1])) if location[1:] else table.source

    builder = InstanceBuilder(place, STANDARD, Notes())
    builder.machines += map(_machine, node_list.rows)
    builder.jobs += map(_job, pod_list.rows)
    # Everything has arrived, so that no job waits a negative time.
    builder.settings["now"] = max((job.arrival or 0 for job in builder.jobs), default=0)
    builder.settings["patience"] = False  # The batch is months of arrivals, and no queue.
    return builder.build(learn_from_cpu_jobs=True)


@dataclass
class _TraceTable:
    table: InputTable
    rows: list[dict[str, Any]]

    @classmethod
    def read(cls, path: StrPath, required: tuple[str, ...]) -> Self:
        known = {_squeezed(name): name for name in required + _OPTIONAL}
        table = read_table(path, lambda header: _squeezed(header) in known)
        columns = _columns(table, known, required)
        notation = Notation.of(table, [i for name, i in columns.items() if name not in _TEXT])
        values = {}
        for name, index in columns.items():
            read = as_text if name in _TEXT else notation.whole
            values[name] = read_cells(table, index, read, set() if name == required[0] else BLANKS)
            if name in required and None in values[name]:
                raise InputError(f"{table.place(values[name].index(None), index)}: is blank")
        return cls(
            table,
            [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)],
        )


def _squeezed(header: str) -> str:
    return column_key(header).replace("_", "")


def _columns(table: InputTable, known: dict[str, str], required: tuple[str, ...]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, header in enumerate(table.header):
        if (name := known.get(_squeezed(header))) and columns.setdefault(name, index) != index:
            raise InputError(f"{table.source}: has two columns {name!r}")
    if missing := [name for name in required if name not in columns]:
        raise InputError(
            f"{table.source}: no column {missing[0]!r}; the trace's node list comes first, with "
            f"{', '.join(_NODE_COLUMNS)}, then a pod list, with {', '.join(_POD_COLUMNS)}"
        )
    return columns


def _machine(node: dict[str, Any]) -> MachineFields:
    return MachineFields(
        id=node["sn"],
        cpu_units=node["cpu_milli"],
        memory_units=node["memory_mib"],
        # One slot past the limit is enough for the model to refuse it.
        gpu_slots=[SLOT] * min(node["gpu"], MAX_SLOTS + 1),
        gpu_type=node.get("model"),
    )


def _job(pod: dict[str, Any]) -> JobFields:
    job = JobFields(id=pod["name"], cpu_units=pod["cpu_milli"], memory_units=pod["memory_mib"])
    if pod["num_gpu"]:
        # Only a pod with one GPU can share it; some lists leave the others' gpu_milli at 0.
        job.gpu_units, job.gpu_count = pod["gpu_milli"] or SLOT, pod["num_gpu"]
    elif pod["gpu_milli"]:
        job.gpu_units = pod["gpu_milli"]
    if pod.get("gpu_spec"):
        job.gpu_type = sorted(set(as_list(pod["gpu_spec"])))
    job.arrival = pod.get("creation_time")
    start, end = pod.get("scheduled_time"), pod.get("deletion_time")
    if start is None:
        start = job.arrival  # It was never scheduled, and is given the time for which it waited.
    if start is not None and end is not None:
        job.duration = end - start
    return job
