"""Reading any number of dumps, of any kind and in any order, as one cluster."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from fragpack.formats.documents import MAX_JSON_BYTES, TRUNCATED_JSON
from fragpack.formats.files import StrPath, decode, read_bytes, source_name
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.records import Partition, Reply, SlurmJob, SlurmNode, read_field
from fragpack.formats.slurm.text import read_text
from fragpack.formats.slurm.topology import SlurmTopology
from fragpack.model import InputError

NODE_COMMAND = "`scontrol -a -d show node`"
JOB_COMMAND = "`scontrol -a -d show job`"
_WHAT_TO_DUMP = (
    f"give the output of {NODE_COMMAND} and {JOB_COMMAND}, as text or with --json, "
    "and perhaps of `scontrol show partition` and `scontrol show topology`"
)
_DECODER = msgspec.json.Decoder(Reply, dec_hook=read_field)


@dataclass
class SlurmDump:
    nodes: dict[str, SlurmNode] = field(default_factory=dict)
    jobs: dict[str, SlurmJob] = field(default_factory=dict)
    """Those that have not ended."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    topology: SlurmTopology = field(default_factory=SlurmTopology)
    lists_jobs: bool = False
    now: int = 0
    """The latest moment that the job dumps show to have passed."""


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
        reply = _read_reply(path, source, dump.topology)
        for error in reply.errors:
            said = error.description or error.error
            if not (reply.nodes or reply.jobs or reply.partitions):
                raise InputError(f"{source}: holds only Slurm's error {said!r}; {_WHAT_TO_DUMP}")
            notes.untidy("file", source, f"with Slurm's error {said!r}: records may be missing")
        _merge(reply, dump, notes)
    if not dump.nodes:
        sources = ", ".join(map(source_name, paths)) or "no file"
        raise InputError(f"{sources}: no nodes; add the output of {NODE_COMMAND}")
    for name in dump.topology.find_strays(dump.nodes):
        notes.untidy("node", name, "missing from the topology: closed to jobs on several nodes")
    return dump


def _read_reply(path: StrPath, source: str, topology: SlurmTopology) -> Reply:
    data = read_bytes(path, MAX_JSON_BYTES)
    # Slurm's own JSON may run to gigabytes, and is parsed without a second copy as text.
    content = data if re.match(rb'{\s*"', data) else decode(data, source)
    del data
    with located(source):
        if isinstance(content, bytes) or re.match(r"\s*{", content):
            return _read_json(content)
        if (reply := read_text(content, topology)) is None:
            if re.search(r'"(nodes|jobs|partitions)"\s*:', content):
                raise InputError("other text comes before the JSON; remove it")
            kind = "not a dump that fragpack reads" if content.strip() else "the file is empty"
            raise InputError(f"{kind}; {_WHAT_TO_DUMP}")
        return reply


def _read_json(content: bytes | str) -> Reply:
    try:
        reply = _DECODER.decode(content)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        advice = f"; {_WHAT_TO_DUMP}" if "missing" in cause else ""
        raise InputError(f"{place.rstrip('`')}: {cause[0].lower()}{cause[1:]}{advice}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(_syntax_fault(str(error), content)) from None
    if (reply.nodes, reply.jobs, reply.partitions) == (None, None, None) and not reply.errors:
        raise InputError(f"this JSON has no list of nodes, jobs or partitions; {_WHAT_TO_DUMP}")
    return reply


def _syntax_fault(message: str, content: bytes | str) -> str:
    if "truncated" in message:
        return TRUNCATED_JSON
    if (found := re.search(r"malformed: (.*) \(byte (\d+)\)", message)) is None:
        return f"not valid JSON: {message}"
    data = content.encode() if isinstance(content, str) else content
    line = data.count(b"\n", 0, int(found[2])) + 1
    has_second_value = found[1].startswith("trailing char")
    advice = "; give each JSON dump as a file of its own" if has_second_value else ""
    return f"line {line}: not valid JSON: {found[1]}{advice}"


def _merge(reply: Reply, dump: SlurmDump, notes: Notes) -> None:
    for node in reply.nodes or ():
        if dump.nodes.get(node.name, node) != node:
            notes.untidy("node", node.name, "listed twice, differently: the last record counts")
        dump.nodes[node.name] = node
    dump.partitions |= {partition.name: partition for partition in reply.partitions or ()}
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
        if (earlier := dump.jobs.setdefault(job.id, job)) != job:
            notes.untidy(
                "job", job.id, "listed twice, differently: the last, or one that runs, counts"
            )
            if earlier.is_waiting or not waits:
                dump.jobs[job.id] = job
