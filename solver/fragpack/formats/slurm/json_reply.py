"""The JSON of `scontrol`, `squeue` and `slurmrestd`, as records."""

import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from fragpack.formats.documents import TRUNCATED_JSON
from fragpack.formats.slurm.records import (
    Partition,
    Reply,
    SlurmJob,
    SlurmNode,
    SlurmReservation,
    read_field,
)
from fragpack.model import InputError

_Record = TypeVar("_Record", SlurmNode, SlurmJob, Partition, SlurmReservation)
_DECODER = msgspec.json.Decoder(Reply, dec_hook=read_field)


class NotEnoughError(InputError):
    """A file that cannot serve, whose user should be told what to dump instead."""


class _UnreadReply(msgspec.Struct):
    nodes: list[msgspec.Raw] | None = None
    jobs: list[msgspec.Raw] | None = None
    partitions: list[msgspec.Raw] | None = None
    reservations: list[msgspec.Raw] | None = None
    errors: Any = ()
    last_update: Any = 0
    sinfo: msgspec.Raw = msgspec.Raw()


class _Identity(msgspec.Struct, gc=False):
    """As bytes, since a name need not be valid text."""

    job_id: Any = None
    user_id: msgspec.Raw = msgspec.Raw()
    name: msgspec.Raw = msgspec.Raw()


class _Identities(msgspec.Struct):
    jobs: list[_Identity]


def read_json(content: memoryview | str) -> Reply:
    try:
        reply = _decode(content)
    except msgspec.ValidationError as error:
        raise NotEnoughError(_fault(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(_syntax_fault(str(error), content)) from None
    if all(each is None for each in reply.lists) and not reply.errors:
        if msgspec.json.decode(content, type=_UnreadReply).sinfo:
            raise NotEnoughError("this is the summary of `sinfo`, which sums over nodes")
        raise NotEnoughError("this JSON has no list of nodes, jobs, partitions or reservations")
    if reply.jobs and any("singleton" in job.dependency for job in reply.jobs):
        with suppress(msgspec.ValidationError):  # Then those jobs stay withheld.
            reply.jobs = _with_series(reply.jobs, content)
    return reply


def _with_series(jobs: list[SlurmJob], content: memoryview | str) -> list[SlurmJob]:
    series = {
        each.job_id: hash((bytes(each.user_id), bytes(each.name)))
        for each in msgspec.json.decode(content, type=_Identities).jobs
        if type(each.job_id) is int and each.name
    }
    return [msgspec.structs.replace(job, series=series.get(job.job_id, 0)) for job in jobs]


def _decode(content: memoryview | str) -> Reply:
    try:
        return _DECODER.decode(content)
    except msgspec.ValidationError:
        pass  # Some record is odd, so they are read one by one.
    unread = msgspec.json.decode(content, type=_UnreadReply)
    about = {"errors": unread.errors or (), "last_update": unread.last_update}
    reply = msgspec.convert(about, Reply, dec_hook=read_field)
    reply.nodes = _records(unread.nodes, SlurmNode, "node", reply)
    reply.jobs = _records(unread.jobs, SlurmJob, "job", reply)
    reply.partitions = _records(unread.partitions, Partition, "partition", reply)
    reply.reservations = _records(unread.reservations, SlurmReservation, "reservation", reply)
    return reply


def _records(
    unread: list[msgspec.Raw] | None, kind: type[_Record], noun: str, reply: Reply
) -> list[_Record] | None:
    if unread is None:
        return None
    decoder, records = msgspec.json.Decoder(kind, dec_hook=read_field), []
    for index, raw in enumerate(unread):
        try:
            records.append(decoder.decode(raw))
        except msgspec.ValidationError:
            fields = msgspec.json.decode(raw)
            try:
                records.append(_readable_part(fields, kind))
            except msgspec.ValidationError as error:
                name = fields.get("name") if kind is SlurmNode and type(fields) is dict else None
                reply.left_out.append((noun, str(name or f"{noun}s[{index}]"), _fault(error)))
    return records


def _readable_part(fields: Any, kind: type[_Record]) -> _Record:
    """The record without its odd fields, and with its fault. Raises if that would be of no use."""
    if type(fields) is dict:
        fields = {key: value for key, value in fields.items() if value is not None}
    while True:
        try:
            return msgspec.convert(fields, kind, dec_hook=read_field)
        except msgspec.ValidationError as error:
            key = re.match(r"\w*", str(error).partition(" - at `$.")[2])
            if not key or not key[0] or kind is SlurmNode:
                raise
            del fields[key[0]]
            fields["fault"] = _fault(error)


def _fault(error: msgspec.ValidationError) -> str:
    cause, _, place = str(error).partition(" - at `$.")
    cause = cause[0].lower() + cause[1:]
    return f"{place.rstrip('`')}: {cause}" if place else cause


def _syntax_fault(message: str, content: memoryview | str) -> str:
    if "truncated" in message:
        return TRUNCATED_JSON
    if (found := re.search(r"malformed: (.*) \(byte (\d+)\)", message)) is None:
        return f"not valid JSON: {message}"
    data = content.encode() if isinstance(content, str) else content
    line = bytes(data[: int(found[2])]).count(b"\n") + 1
    has_second_value = found[1].startswith("trailing char")
    advice = "; give each JSON dump as a file of its own" if has_second_value else ""
    return f"line {line}: not valid JSON: {found[1]}{advice}"
