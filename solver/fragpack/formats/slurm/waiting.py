"""What a pending job waits for besides room: a moment, other jobs, or something unknown."""

import math
import re
from functools import lru_cache

from msgspec import Struct

from fragpack.formats.builder import WithheldFor, Withholding
from fragpack.formats.notes import Notes
from fragpack.formats.slurm.dependencies import Dependencies
from fragpack.formats.slurm.dump import RESERVATION_COMMAND, SlurmDump
from fragpack.formats.slurm.records import SlurmJob
from fragpack.formats.slurm.reservations import AdvanceReservations

_HOLDS = ("JobHeldUser", "JobHeldAdmin")
# The last is the text dump's wording for one case of Resources.
_WAITS_FOR_ROOM = {"None", "Priority", "Resources", "Nodes_required_for_job_are_DOWN", *_HOLDS}
# Slurm says either of nodes that are only kept for a job ahead. Those that are down are closed.
_LACK_OF_NODES = re.compile("reserved.for.other.job|UnavailableNodes")
_ADVICE = f"add the output of {RESERVATION_COMMAND}"


class Wait(Struct, gc=False):
    arrival: int
    withheld: Withholding | None = None
    until: list[str] | None = None


class Waits:
    def __init__(
        self,
        dump: SlurmDump,
        reservations: AdvanceReservations,
        dependencies: Dependencies,
        notes: Notes,
        *,
        plan_held: bool,
    ) -> None:
        self._dump, self._reservations, self._dependencies = dump, reservations, dependencies
        self._notes, self._plan_held = notes, plan_held

    def of(self, job: SlurmJob, id: str, seconds: int, unmodelled: str | None) -> Wait:
        """For the job, or its task of that id. They must come in the queue's order."""
        reason = _first_word(job.state_reason) or "None"
        begin = job.eligible_time or (job.start_time if reason == "BeginTime" else 0)
        arrival = int(begin if begin > self._dump.now else job.submit_time)
        if cause := self._other_cause(job, reason, begin):
            return self._withheld(job, arrival, cause)
        if job.deadline and _misses_deadline(job, max(arrival, self._dump.now)):
            return self._withheld(job, arrival, "too late for its deadline, so Slurm will end it")
        if unmodelled:
            cause = f"asking for {unmodelled}, which is not modelled"
            return self._withheld(job, arrival, cause, WithheldFor.UNMODELLED_RULE)
        if job.resv_name:
            if cause := self._reservations.admit(job, arrival, seconds or math.inf):
                return self._withheld(job, arrival, cause)
            return Wait(max(arrival, self._reservations.opening(job.resv_name)))
        if not job.dependency:
            return Wait(arrival)
        if (awaited := self._dependencies.of(job, id)) is None:
            cause = "dependent on another job, in a way that the dump does not settle"
            return self._withheld(job, arrival, cause)
        arrival = max(arrival, awaited.moment)
        if not awaited.jobs:
            return Wait(arrival)
        wait = self._withheld(job, arrival, "dependent on another job")
        return Wait(arrival, wait.withheld, awaited.jobs)

    def may_await_maintenance(self, job: SlurmJob) -> bool:
        """Slurm also calls nodes unavailable that a coming maintenance keeps the job off."""
        if self._dump.lists_reservations or "UnavailableNodes" not in _whole_reason(job):
            return False
        reading = f"with unavailable nodes, which may mean a maintenance: {_ADVICE}"
        self._notes.untidy("job", job.id, reading)
        return True

    def _withheld(
        self, job: SlurmJob, arrival: int, cause: str, reason: WithheldFor = WithheldFor.WAITING
    ) -> Wait:
        self._notes.untidy("job", job.id, f"withheld: {cause}")
        return Wait(arrival, Withholding(reason, f"The job is {cause}."))

    def _other_cause(self, job: SlurmJob, reason: str, begin: int) -> str | None:
        """What the job waits for, if the instance cannot state it."""
        if "PENDING" not in job.job_state:
            return f"in state {'+'.join(job.job_state)}"
        if (job.hold or not job.priority or reason in _HOLDS) and not self._plan_held:
            return "held"
        if reason in _WAITS_FOR_ROOM:
            return None
        if reason == "DependencyNeverSatisfied":
            return "dependent on another job, in a way that can no longer be met"
        lacks_nodes = reason == "ReqNodeNotAvail"
        if reason == "Reservation" or (lacks_nodes and "maintenance" in _whole_reason(job)):
            kind = "maintenance" if lacks_nodes else "reservation"
            lacking = f"waiting for a {kind} that the dump lacks: {_ADVICE}"
            return None if self._dump.reservations else lacking
        is_stated = (
            (lacks_nodes and _LACK_OF_NODES.search(_whole_reason(job)))
            or (reason == "Dependency" and job.dependency)
            or (reason == "BeginTime" and begin)
            or (reason == "JobArrayTaskLimit" and job.array_max_tasks)  # As the array's quota.
        )
        return None if is_stated else f"pending for the reason {reason}"


def _misses_deadline(job: SlurmJob, earliest: int) -> bool:
    """Slurm's own estimate is left aside, since jobs ahead often end before their limits."""
    return earliest + 60 * (job.time_minimum or job.time_limit) > job.deadline


def _whole_reason(job: SlurmJob) -> str:
    return job.state_reason + job.state_description


@lru_cache(maxsize=1024)
def _first_word(text: str) -> str:
    return re.split(r"\W", text)[0]
