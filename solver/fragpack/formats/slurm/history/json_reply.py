"""The JSON of `sacct` and of slurmdbd's REST interface, as records."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Struct

from fragpack.formats.slurm.history.records import Allotment, OddRecord, PastJob, usage_of
from fragpack.formats.slurm.records import Number, ReplyError, Words, read_field

# The controller's jobs have `job_state`, `submit_time` and `tres_alloc_str` in place of these.
_MARK = r'"submission"\s*:|"openapi\\?/(dbv|slurmdbd)|"command"\s*:\s*\[\s*"sacct"'
_SEARCHED = 2**20
_NONE = Number()


class _Tres(Struct, frozen=True, gc=False):
    type: str
    name: str | None = None
    count: int | None = None


class _Resources(Struct, frozen=True, gc=False):
    allocated: tuple[_Tres, ...] | None = None


class _Times(Struct, frozen=True, gc=False):
    submission: Number
    start: Number
    eligible: Number = _NONE
    end: Number = _NONE
    elapsed: Number | None = None
    limit: Number = _NONE


class _State(Struct, frozen=True, gc=False):
    current: Words = Words()


class _Optional(Struct, frozen=True, gc=False):
    number: int = 0
    set: bool = True


class _Part(Struct, frozen=True, gc=False):
    """A job's place in an array, or in a heterogeneous job."""

    job_id: Number = _NONE
    task_id: int | _Optional | None = None
    task: str | None = None
    job_offset: int | _Optional | None = None


class _Job(Struct, frozen=True, gc=False):
    job_id: Number
    time: _Times
    tres: _Resources
    state: _State = _State()
    cluster: str | None = None
    partition: str | None = None
    array: _Part = _Part()
    het: _Part = _Part()


class PastReply(Struct):
    jobs: list[msgspec.Raw]
    errors: list[ReplyError] | None = None


_DECODER = msgspec.json.Decoder(_Job, dec_hook=read_field)


def reply_in(content: memoryview | str) -> PastReply | None:
    """None for other JSON, and for broken JSON, whose fault the reader of dumps explains."""
    head = content[:_SEARCHED]
    if not re.search(_MARK, head if isinstance(head, str) else str(head, errors="replace")):
        return None
    try:
        return msgspec.json.decode(content, type=PastReply)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def read_jobs(jobs: list[msgspec.Raw]) -> Iterator[PastJob | OddRecord]:
    for index, raw in enumerate(jobs):
        try:
            yield _past_job(_DECODER.decode(raw))
        except (ValueError, RecursionError) as error:
            yield OddRecord(f"jobs[{index}]", str(error).replace("`", "").replace("$.", ""))


def _past_job(job: _Job) -> PastJob:
    times = job.time
    return PastJob(
        id=_id(job),
        cluster=sys.intern(job.cluster or ""),
        partition=sys.intern(job.partition or ""),
        state=sys.intern(next(iter(job.state.current), "")),
        submitted=int(times.submission),
        eligible=int(times.eligible),
        start=int(times.start),
        end=int(times.end),
        elapsed=None if times.elapsed is None else int(times.elapsed),
        limit=60 * times.limit,
        usage=_usage(job.tres.allocated) if job.tres.allocated else None,
    )


def _id(job: _Job) -> str:
    """As the text has it."""
    if job.array.job_id and (task := _index(job.array.task_id)) is not None:
        return f"{job.array.job_id}_{task}"
    if job.array.job_id and job.array.task:
        return f"{job.array.job_id}_[{job.array.task}]"
    if job.het.job_id and (offset := _index(job.het.job_offset)) is not None:
        return f"{job.het.job_id}+{offset}"
    return str(job.job_id)


def _index(value: int | _Optional | None) -> int | None:
    """Unlike a `Number`, it tells 0 from none."""
    if isinstance(value, _Optional):
        return value.number if value.set else None
    return None if value is None or value < 0 or value in Number.NO_VALUE else value


@lru_cache(maxsize=65536)
def _usage(tres: tuple[_Tres, ...]) -> Allotment:
    return usage_of({"/".join(filter(None, (t.type, t.name))): t.count or 0 for t in tres})
