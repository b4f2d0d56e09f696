"""Reading any number of dumps, of any kind and in any order, as one cluster."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from fragpack.formats.documents import MAX_JSON_BYTES
from fragpack.formats.files import StrPath, decode, source_name, view_bytes
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.gres import cards_of
from fragpack.formats.slurm.history.runs import PastRuns
from fragpack.formats.slurm.hostlists import hosts
from fragpack.formats.slurm.json_reply import NotEnoughError, read_json
from fragpack.formats.slurm.records import Partition, Reply, SlurmJob, SlurmNode, SlurmReservation
from fragpack.formats.slurm.text import read_text
from fragpack.formats.slurm.topology import SlurmTopology
from fragpack.model import InputError

NODE_COMMAND = "`scontrol -a -d show node`"
JOB_COMMAND = "`scontrol -a -d show job`"
RESERVATION_COMMAND = "`scontrol show reservation`"
_WHAT_TO_DUMP = (
    f"give the output of {NODE_COMMAND} and {JOB_COMMAND}, as text or with --json, "
    f"and perhaps of `scontrol show partition`, {RESERVATION_COMMAND} and `scontrol show topology`"
)
_LAST_MOMENT = 10**11  # Dates end with the year 9999.
# By a pattern near its start, what a file without records is.
_OTHER_FILES = {
    r"\bJOBID\b.*\b(ST|STATE|PARTITION)\b": "the table of `squeue`, which lacks what jobs hold",
    r"\b(NODELIST|HOSTNAMES|AVAIL)\b": "the table of `sinfo`, which lacks what is in use",
    r"\bConfiguration data as of": "Slurm's configuration, which lists no nodes or jobs",
}


@dataclass
class SlurmDump:
    nodes: dict[str, SlurmNode] = field(default_factory=dict)
    jobs: dict[str, SlurmJob] = field(default_factory=dict)
    """Those that have not ended."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    reservations: dict[str, SlurmReservation] = field(default_factory=dict)
    topology: SlurmTopology = field(default_factory=SlurmTopology)
    past: PastRuns = field(default_factory=PastRuns)
    lists_jobs: bool = False
    lists_reservations: bool = False
    now: int = 0
    """The latest moment that the dumps of jobs and reservations show to have passed."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the place before the message of a fault in the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_dump(paths: Sequence[StrPath], notes: Notes) -> SlurmDump:
    dump = SlurmDump()
    for path in paths:
        source = source_name(path)
        reply = _read_reply(path, source, dump, notes)
        for error in reply.errors:
            said = error.description or error.error
            if not any(reply.lists):
                raise InputError(f"{source}: holds only Slurm's error {said!r}; {_WHAT_TO_DUMP}")
            notes.untidy("file", source, f"with Slurm's error {said!r}: records may be missing")
        _merge(reply, dump, notes)
    if dump.past.is_given:
        return dump
    if not dump.nodes:
        sources = ", ".join(map(source_name, paths)) or "no file"
        raise InputError(f"{sources}: no nodes; add the output of {NODE_COMMAND}")
    for name in dump.topology.find_strays(dump.nodes):
        notes.untidy("node", name, "missing from the topology: closed to jobs on several nodes")
    return dump


def _read_reply(path: StrPath, source: str, dump: SlurmDump, notes: Notes) -> Reply:
    # Slurm's own JSON may run to gigabytes, and is parsed without a copy.
    data = view_bytes(path, MAX_JSON_BYTES)
    content = data if re.match(rb'{\s*"', data) else _text(bytes(data), source)
    del data
    with located(source):
        try:
            return Reply() if dump.past.read(content, notes) else _parse(content, dump.topology)
        except NotEnoughError as error:
            raise InputError(f"{error}; {_WHAT_TO_DUMP}") from None


def _text(data: bytes, source: str) -> str:
    is_plain = data.startswith((b"JobId=", b"NodeName=")) and data.isascii() and b"\0" not in data
    return data.decode() if is_plain else decode(data, source)


def _parse(content: memoryview | str, topology: SlurmTopology) -> Reply:
    if isinstance(content, memoryview) or re.match(r"\s*{", content):
        reply = read_json(content)
    elif (found := read_text(content, topology)) is None:
        raise _other_file(content)
    else:
        reply = found
    _leave_out_odd_nodes(reply)
    # Where no record of a kind is of use, the file is not what it seems.
    for noun, place, fault in reply.left_out:
        if not getattr(reply, f"{noun}s"):
            raise NotEnoughError(f"no {noun} can be read ({place}: {fault})")
    return reply


def _other_file(text: str) -> InputError:
    if re.search(r'"(nodes|jobs|partitions|reservations)"\s*:', text):
        return InputError("other text comes before the JSON; remove it")
    for pattern, kind in _OTHER_FILES.items():
        if re.search(pattern, text[:2000]):
            return NotEnoughError(f"this is {kind}")
    return NotEnoughError("not a dump that fragpack reads" if text.strip() else "the file is empty")


def _leave_out_odd_nodes(reply: Reply) -> None:
    sound = []
    for node in reply.nodes or ():
        try:
            if not node.name:
                raise InputError("has no name")
            cards_of(node.gres, node.gres_used or "")
            sound.append(node)
        except InputError as error:
            reply.left_out.append(("node", node.name, str(error)))
    reply.nodes = reply.nodes and sound


def _with_sound_host_lists(job: SlurmJob) -> SlurmJob:
    try:
        hosts(job.excluded_nodes), hosts(job.scheduled_nodes or "")
    except InputError as error:
        return replace(job, excluded_nodes="", scheduled_nodes="", fault=str(error))
    return job


def _checked(reservation: SlurmReservation) -> SlurmReservation:
    """Where its nodes cannot be read, they may be any."""
    try:
        hosts(reservation.node_list)
    except InputError as error:
        return replace(reservation, node_list="ALL", fault=str(error))
    if reservation.fault.startswith("node_list"):
        return replace(reservation, node_list="ALL")
    if max(reservation.start_time, reservation.end_time) > _LAST_MOMENT:
        return replace(reservation, fault="its times are out of range")
    return reservation


def _merge(reply: Reply, dump: SlurmDump, notes: Notes) -> None:
    for noun, place, fault in reply.left_out:
        notes.untidy(noun, place, f"left out, with a record that cannot be read: {fault}")
    for node in reply.nodes or ():
        if node.name in dump.nodes and dump.nodes[node.name] != node:
            notes.untidy("node", node.name, "listed twice, differently: the last record counts")
        dump.nodes[node.name] = node
    dump.partitions |= {partition.name: partition for partition in reply.partitions or ()}
    if reply.reservations is not None:
        dump.reservations |= {each.name: _checked(each) for each in reply.reservations}
        dump.lists_reservations = True
        dump.now = max(dump.now, reply.last_update)
    if reply.jobs is None:
        return
    dump.lists_jobs = True
    dump.now = max(dump.now, reply.last_update)
    for job in reply.jobs:
        waits = job.is_waiting
        # The start of a waiting job is Slurm's guess at the future.
        started = 0 if waits else job.start_time
        dump.now = max(dump.now, job.submit_time, job.last_sched_evaluation, started)
        if job.has_ended:
            continue
        if job.excluded_nodes or job.scheduled_nodes:
            job = _with_sound_host_lists(job)
        if (earlier := dump.jobs.setdefault(job.id, job)) is not job and earlier != job:
            notes.untidy(
                "job", job.id, "listed twice, differently: the last, or one that runs, counts"
            )
            if earlier.is_waiting or not waits:
                dump.jobs[job.id] = job
