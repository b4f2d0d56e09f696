"""The page's tables of jobs: who is left out, who is evicted for whom, and where gangs are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Plan
from fragpack.report.html.tags import teams_of, topology_labels
from fragpack.report.sentences import reason_text


class Cause(NamedTuple):
    """Jobs that are left out with the same explanation."""

    detail: str
    jobs: list[str]


class Reason(NamedTuple):
    reason: str
    jobs: int
    causes: list[Cause]


class Victim(NamedTuple):
    """An evicted job, or all the evicted members of one gang."""

    name: str
    team: str | None
    rank: int
    gpus: float
    machines: list[str]
    makes_room_for: list[str]


class Gang(NamedTuple):
    name: str
    team: str | None
    rank: int
    states: dict[str, int]
    """How many members are placed, moved, evicted, unplaced or running."""
    spans: list[dict[str | None, int]]
    """For each of `JobTables.labels`, the members on each of its values."""


class JobTables:
    def __init__(self, instance: Instance, plan: Plan) -> None:
        self._instance, self._plan = instance, plan
        self._cluster = Cluster(instance, plan)
        self._jobs = {job.id: job for job in (*instance.running, *instance.jobs)}
        self._teams = teams_of(instance)
        self.labels = topology_labels(instance)

    @cached_property
    def unplaced(self) -> list[Reason]:
        """The most common reason first."""
        found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for row in self._plan.unplaced:
            found[reason_text(row.reason)][row.detail].append(row.job)
        reasons = (
            Reason(reason, sum(map(len, causes.values())), [Cause(*c) for c in causes.items()])
            for reason, causes in found.items()
        )
        return sorted(reasons, key=lambda reason: -reason.jobs)

    @cached_property
    def victims(self) -> list[Victim]:
        """The highest rank first, and then the largest."""
        running = {job.id: job for job in self._instance.running}
        evictions = defaultdict(list)
        for row in self._plan.evictions:
            evictions[running[row.job].group, self._submission(row.job)].append(row)
        victims = []
        for (_, name), rows in evictions.items():
            jobs = [running[row.job] for row in rows]
            victims.append(
                Victim(
                    name,
                    self._teams.get(jobs[0].id),
                    jobs[0].rank,
                    sum(self._gpus(job, job.machine, job.slots) for job in jobs),
                    _distinct(job.machine for job in jobs),
                    _distinct(self._submission(id) for row in rows for id in row.makes_room_for),
                )
            )
        return sorted(victims, key=lambda victim: (-victim.rank, -victim.gpus))

    @cached_property
    def gangs(self) -> list[Gang]:
        """Those that the plan places come first, and those that it leaves running last."""
        members = defaultdict(list)
        for job in self._jobs.values():
            if job.group is not None:
                members[job.group].append(job)
        gangs = [self._gang(name, jobs) for name, jobs in members.items()]
        order = [*self._states, "running"]
        return sorted(
            gangs, key=lambda g: (min(map(order.index, g.states)), -sum(g.states.values()))
        )

    def _gang(self, name: str, jobs: list[Job]) -> Gang:
        hosts = [host for job in jobs if (host := self._cluster.host(job.id))]
        states = Counter(
            next((state for state, ids in self._states.items() if job.id in ids), "running")
            for job in jobs
        )
        spans = [dict(Counter(host.labels.get(label) for host in hosts)) for label in self.labels]
        return Gang(name, self._teams.get(jobs[0].id), jobs[0].rank, states, spans)

    @cached_property
    def _states(self) -> Mapping[str, set[str]]:
        return {
            "placed": self._cluster.placed,
            "moved": self._cluster.moved,
            "evicted": self._cluster.evicted,
            "unplaced": {row.job for row in self._plan.unplaced},
        }

    def _submission(self, job: str) -> str:
        """The name of a job's gang, or else its own."""
        return (self._jobs[job].group if job in self._jobs else None) or job

    def _gpus(self, job: Job, machine_id: str, slots: list[int]) -> float:
        machine = self._cluster.rooms[machine_id].machine
        return sum(job.units_on(machine.gpu_type) / machine.gpu_slots[slot] for slot in slots)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
