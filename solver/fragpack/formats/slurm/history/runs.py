"""Which records of `sacct` stand for work that was done, and how long that took."""

from collections.abc import Iterable
from contextlib import suppress

from fragpack.formats.notes import Notes
from fragpack.formats.slurm.history.json_reply import read_jobs, reply_in
from fragpack.formats.slurm.history.layout import lacks_header, layout_of
from fragpack.formats.slurm.history.records import SACCT_COMMAND, OddRecord, PastJob
from fragpack.formats.slurm.history.text import read_text
from fragpack.model import InputError
from fragpack.wording import counted

# A job that these end before it runs may still show a start, which is then its end.
_MAY_NOT_HAVE_RUN = ("CANCELLED", "DEADLINE", "REVOKED")
# A site may let jobs run this far over their limit.
_GRACE_SECONDS = 86_400


class PastRuns:
    """The runs in any number of dumps. A job that was requeued has several."""

    def __init__(self) -> None:
        self.is_given = False
        self._runs: dict[tuple[str, int, str], PastJob] = {}
        self._never_ran: dict[tuple[str, str], int] = {}
        self._odd: list[OddRecord] = []

    def read(self, content: memoryview | str, notes: Notes) -> bool:
        """Add a file's runs, if it comes from `sacct`, and say whether it does."""
        if isinstance(content, memoryview) or content[:1000].lstrip().startswith("{"):
            if (reply := reply_in(content)) is None:
                return False
            for error in reply.errors or ():
                said = f"Slurm's error {error.description or error.error!r}"
                if not reply.jobs:
                    raise InputError(f"holds only {said}")
                notes.warn(f"jobs may be missing, after {said}")
            self._add(read_jobs(reply.jobs))
        elif layout := layout_of(content):
            self._add(read_text(content, layout))
            if "alloctres" not in layout.fields:
                notes.warn("no AllocTRES, so jobs hold what they asked for, which may be less")
        elif lacks_header(content):
            raise InputError(f"this output of sacct has no header; make it with {SACCT_COMMAND}")
        else:
            return False
        self.is_given = True
        return True

    def take(self, notes: Notes) -> list[PastJob]:
        """The runs in the order of their starts, each with its `elapsed` and a `usage`."""
        runs = sorted(self._runs.values(), key=lambda run: run.start)
        self._runs.clear()
        for place, fault in self._odd:
            notes.untidy("record", place, f"left out, since {fault}")
        never_ran = counted(sum(self._never_ran.values()), "job")
        if not runs:
            raise InputError(f"no job that ran ({never_ran} never did); try {SACCT_COMMAND}")
        if self._never_ran:
            notes.warn(f"{never_ran} never ran: left out")
        if len(clusters := sorted({run.cluster for run in runs} - {""})) > 1:
            notes.warn(f"the jobs of several clusters count as one's ({', '.join(clusters)})")
        latest = max(max(run.start, run.end) for run in runs)
        for run in runs:
            _settle_elapsed(run, latest, notes)
        return runs

    def _add(self, records: Iterable[PastJob | OddRecord]) -> None:
        odd, sound = list[OddRecord](), 0
        for record in records:
            if isinstance(record, OddRecord):
                odd.append(record)
            elif not _has_run(record):
                self._never_ran[record.id, record.cluster] = _tasks(record.id)
            elif fault := _fault(record):
                odd.append(OddRecord(f"job {record.id}", fault))
            else:
                sound += 1
                # Dumps of periods that follow each other both list what ran in both.
                known = self._runs.setdefault(key := _key(record), record)
                if (record.end, record.elapsed or 0) > (known.end, known.elapsed or 0):
                    self._runs[key] = record
        if odd and not sound:
            place, fault = odd[0]
            raise InputError(f"no job that ran can be read ({place}: {fault}); try {SACCT_COMMAND}")
        self._odd += odd


def _key(run: PastJob) -> tuple[str, int, str]:
    return run.id, run.start, run.cluster


def _has_run(job: PastJob) -> bool:
    if job.state == "PENDING" or not job.start or "[" in job.id:
        return False
    took_time = job.end != job.start if job.elapsed is None else job.elapsed > 0
    return took_time or (job.usage is not None and job.state not in _MAY_NOT_HAVE_RUN)


def _fault(run: PastJob) -> str | None:
    if run.usage is None:
        return "it ran, but does not say on what"
    if not (run.submitted or run.eligible):
        return "it does not say when it was submitted"
    return "it ends before it starts" if run.elapsed is None and 0 < run.end < run.start else None


def _tasks(id: str) -> int:
    """The record of `7_[0-8:2,11%4]` stands for six jobs. A list that was cut short counts less."""
    count = 0
    for part in id.partition("[")[2].partition("%")[0].rstrip("]").split(","):
        span, _, step = part.partition(":")
        first, _, last = span.partition("-")
        with suppress(ValueError, OverflowError):
            count += len(range(int(first), int(last or first) + 1, int(step or 1)))
    return count or 1


def _settle_elapsed(run: PastJob, latest: int, notes: Notes) -> None:
    elapsed = (run.end or latest) - run.start if run.elapsed is None else run.elapsed
    is_open = not run.end and run.state in ("RUNNING", "SUSPENDED")
    if is_open and run.limit and elapsed > run.limit + _GRACE_SECONDS:
        notes.untidy("job", run.id, "shown as running far past the limit: counted up to it")
        elapsed = run.limit
    elif is_open:
        notes.untidy("job", run.id, "still running: counted up to the time of the dump")
    run.elapsed = max(elapsed, 1)  # A job without a duration would stay for ever.
