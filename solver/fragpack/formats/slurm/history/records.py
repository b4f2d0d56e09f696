"""What is kept of a record of `sacct`. It has no place for a user, an account or a job's name."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from fragpack.formats.slurm.gres import GPU, SHARES
from fragpack.model.fields import MAX_MACHINES, MAX_SLOTS

SACCT_COMMAND = (
    "`SLURM_TIME_FORMAT=%s sacct -aXDP --noconvert -S now-90days -E now "
    "-o JobID,Partition,State,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES`"
)
_LARGEST = 2**40
_CARDS = re.compile(rf"gres/({GPU}|{'|'.join(SHARES)})(?::(.+))?")


class Allotment(NamedTuple):
    """What a job held, over all its nodes."""

    nodes: int
    cpus: int
    memory: int
    gpus: int
    gpu_types: tuple[str, ...]
    shares: int
    """Shards, or the percentage of MPS."""


class PastJob(Struct, gc=False):
    """Times are in seconds, and 0 where Slurm has none."""

    id: str
    cluster: str
    partition: str
    state: str
    submitted: int
    eligible: int
    start: int
    end: int
    elapsed: int | None
    limit: int
    usage: Allotment | None


class OddRecord(NamedTuple):
    place: str
    fault: str


def usage_of(tres: Mapping[str, int]) -> Allotment:
    """From trackable resources such as `cpu` and `gres/gpu:a100`. Memory is in MiB."""
    typed: dict[str, dict[str, int]] = {name: {} for name in (GPU, *SHARES)}
    for name, count in tres.items():
        if (found := _CARDS.fullmatch(name)) and count > 0:
            typed[found[1]][found[2] or ""] = count
    # The same cards may be listed twice: in all, and by type.
    totals = {name: max(own.pop("", 0), sum(own.values())) for name, own in typed.items()}
    gpus = totals.pop(GPU)
    types = {name for own in typed.values() for name in own}
    if gpus > sum(typed[GPU].values()):
        types = set()  # A site may account for only some of its types.
    nodes, cpus, memory = tres.get("node") or 1, tres.get("cpu", 0), tres.get("mem", 0)
    if not (0 < nodes <= MAX_MACHINES and 0 <= cpus <= _LARGEST and 0 <= memory <= _LARGEST):
        raise ValueError("its nodes, CPUs or memory are out of range")
    if gpus > nodes * MAX_SLOTS:
        raise ValueError(f"it has more than {MAX_SLOTS} GPUs on a node")
    return Allotment(nodes, cpus, memory, gpus, tuple(sorted(types)), sum(totals.values()))
