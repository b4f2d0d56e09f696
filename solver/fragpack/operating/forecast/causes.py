"""What a job waits for, read from the schedule."""

from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

from fragpack.model import Instance
from fragpack.model.dependencies import names_of
from fragpack.model.quotas import QuotaTree
from fragpack.model.schedule import Stay
from fragpack.model.variants import widest
from fragpack.operating.naming import gang_ids
from fragpack.wording import listed

MOST_LISTED = 16


class Cause(NamedTuple):
    reason: str = ""
    detail: str = ""
    waits_for: tuple[str, ...] = ()


class Causes:
    def __init__(self, instance: Instance, stays: Sequence[Stay]) -> None:
        self._now, self._tree = instance.now, QuotaTree(instance.quotas)
        self.gangs = gang_ids(instance) | {job.id for job in instance.jobs if widest(job) > 1}
        self._machines = {machine.id: machine for machine in instance.machines}
        self._on_machine: dict[str, list[Stay]] = defaultdict(list)
        self._ending: dict[float, list[Stay]] = defaultdict(list)
        self._together: dict[tuple[str | None, float], list[Stay]] = defaultdict(list)
        self._of_gang: dict[tuple[str | None, float], Cause] = {}
        for stay in stays:
            self._on_machine[stay.machine].append(stay)
            self._ending[stay.end].append(stay)
            if stay.queued and stay.job.group in self.gangs:
                self._together[stay.job.group, stay.start].append(stay)

    def of(self, stay: Stay, arrival: float) -> Cause:
        """A gang's members that start together wait for the same."""
        if stay.start <= self._now:
            return Cause()
        if (key := (stay.job.group, stay.start)) not in self._together:
            return self._cause([stay], arrival)
        if key not in self._of_gang:
            members = self._together[key]
            arrival = max(arrival, *(member.job.arrival or arrival for member in members))
            self._of_gang[key] = self._cause(members, arrival)
        return self._of_gang[key]

    def _cause(self, stays: list[Stay], arrival: float) -> Cause:
        start = stays[0].start
        if start <= arrival:
            return Cause("arrival", "starts as it arrives")
        job = stays[0].job
        ending = (names_of(other.job) for other in self._ending[start] if job.withheld_until)
        if awaited := sorted(set[str]().union(*ending).intersection(job.withheld_until)):
            detail = f"waits for {listed(awaited)} to end"
            return Cause("dependency", detail, tuple(awaited[:MOST_LISTED]))
        for stay in stays:
            for closure in self._machines[stay.machine].closures:
                if closure.end == start and closure.name not in job.tolerations:
                    return Cause("closure", f"waits for {closure.name!r} to end on {stay.machine}")
        ahead = [
            other
            for stay in stays
            for other in self._on_machine[stay.machine]
            if arrival < other.end <= start
            and (other.end == start or not self._held(other).isdisjoint(self._held(stay)))
        ]
        ahead.sort(key=lambda other: -other.end)
        if ahead and ahead[0].end == start:
            machines = list(dict.fromkeys(stay.machine for stay in stays))
            return _waiting("room", ahead, f"on {listed(machines)}")
        for quota in self._tree.ids_of(job):
            if holders := [s for s in self._ending[start] if quota in self._tree.ids_of(s.job)]:
                return _waiting("quota", holders, f"within quota {quota!r}")
        return Cause("turn", "waits its turn behind the jobs that are ahead of it")

    def _held(self, stay: Stay) -> Set[int | tuple[int, int]]:
        """Its slots or, of cards that are cut, its slices."""
        if not (stay.starts and (profile := stay.job.profile)):
            return set(stay.slots)
        under = self._machines[stay.machine].slices_under
        spots = zip(stay.slots, stay.starts, strict=True)
        return {(slot, each) for slot, start in spots for each in under(profile, start)}


def _waiting(reason: str, stays: list[Stay], where: str) -> Cause:
    names = list(dict.fromkeys(stay.job.id for stay in stays))
    return Cause(reason, f"waits for {listed(names)} to end {where}", tuple(names[:MOST_LISTED]))
