"""What a job waits for, read from the schedule."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fragpack.model import Instance
from fragpack.operating.naming import gang_ids
from fragpack.scheduling.runs import Run
from fragpack.wording import listed

MOST_LISTED = 16


class Cause(NamedTuple):
    reason: str = ""
    detail: str = ""
    waits_for: tuple[str, ...] = ()


class Causes:
    def __init__(self, instance: Instance, runs: Sequence[Run]) -> None:
        self._now = instance.now
        self.gangs = gang_ids(instance)
        self._on_machine: dict[str, list[Run]] = defaultdict(list)
        self._ending: dict[float, list[Run]] = defaultdict(list)
        self._together: dict[tuple[str | None, float], list[Run]] = defaultdict(list)
        self._of_gang: dict[tuple[str | None, float], Cause] = {}
        for run in runs:
            self._on_machine[run.machine].append(run)
            self._ending[run.end].append(run)
            if run.queued and run.job.group in self.gangs:
                self._together[run.job.group, run.start].append(run)

    def of(self, run: Run, arrival: float) -> Cause:
        """A gang's members that start together wait for the same."""
        if run.start <= self._now:
            return Cause()
        if (key := (run.job.group, run.start)) not in self._together:
            return self._cause([run], arrival)
        if key not in self._of_gang:
            members = self._together[key]
            arrival = max(arrival, *(member.job.arrival or arrival for member in members))
            self._of_gang[key] = self._cause(members, arrival)
        return self._of_gang[key]

    def _cause(self, runs: list[Run], arrival: float) -> Cause:
        start = runs[0].start
        if start <= arrival:
            return Cause("arrival", "starts as it arrives")
        ahead = [
            other
            for run in runs
            for other in self._on_machine[run.machine]
            if arrival < other.end <= start
            and (other.end == start or not set(other.slots).isdisjoint(run.slots))
        ]
        ahead.sort(key=lambda other: -other.end)
        if ahead and ahead[0].end == start:
            machines = list(dict.fromkeys(run.machine for run in runs))
            return _waiting("room", ahead, f"on {listed(machines)}")
        for quota in runs[0].job.quotas:
            if holders := [other for other in self._ending[start] if quota in other.job.quotas]:
                return _waiting("quota", holders, f"within quota {quota!r}")
        return Cause("turn", "waits its turn behind the jobs that are ahead of it")


def _waiting(reason: str, runs: list[Run], where: str) -> Cause:
    names = list(dict.fromkeys(run.job.id for run in runs))
    return Cause(reason, f"waits for {listed(names)} to end {where}", tuple(names[:MOST_LISTED]))
