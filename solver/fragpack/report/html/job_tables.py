"""The page's tables of jobs: who waits, who is evicted for whom, and where gangs are."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Group, Instance, Job, Machine, Plan, RunningJob
from fragpack.model.multi_machine import group_of
from fragpack.model.phrases import Phrases
from fragpack.operating.gpus import GpuScale
from fragpack.operating.teams import Reclaim, teams_of
from fragpack.report.content.teams import claimants

# The classes of size, each with the most GPUs that it holds.
_SIZES = {
    "No GPU": 0,
    "Part of a GPU": 1 - 1e-9,
    "1 GPU": 1,
    "2 to 4 GPUs": 4,
    "5 to 8 GPUs": 8,
    "9 to 16 GPUs": 16,
    "17 to 64 GPUs": 64,
    "Over 64 GPUs": math.inf,
}
_MAX_TOPOLOGY_LABELS = 3


class Queue(NamedTuple):
    """For each rank from the highest down, how many submissions of each size wait."""

    sizes: list[str]
    counts: dict[int, list[int]]


class Victim(NamedTuple):
    """An evicted job, or all the evicted members of one gang."""

    name: str
    team: str | None
    rank: int
    gpus: float
    machines: list[str]
    makes_room_for: list[str]
    reclaimed_by: list[str]


class GangRow(NamedTuple):
    name: str
    team: str | None
    rank: int
    states: dict[str, int]
    """How many members are placed, moved, evicted, unplaced or running."""
    spans: list[dict[str | None, int]]
    """For each of `JobTables.labels`, the members on each of its values."""
    spread: str
    """How it stands under its `spread` and `apart_labels`."""


class JobTables:
    def __init__(self, instance: Instance, plan: Plan, reclaims: Iterable[Reclaim] = ()) -> None:
        self._reclaims = {row.job: row for row in reclaims}
        self.labels = topology_labels(instance)
        self._plan, self._cluster = plan, Cluster(instance, plan)
        self._instance = instance = self._cluster.instance
        self._jobs = {job.id: job for job in (*instance.running, *instance.jobs)}
        self._team_of = teams_of(instance)
        self._gangs = {group.id for group in instance.groups if group.min_placed > 1}
        self._scale, self._phrases = GpuScale(instance), Phrases(instance.units)

    @cached_property
    def queue(self) -> Queue:
        submissions = defaultdict(list)
        for row in self._plan.unplaced:
            submissions[self._submission(row.job)].append(self._jobs[row.job])
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for jobs in submissions.values():
            gpus = self._scale.total(jobs)
            size = next(size for size, most in _SIZES.items() if gpus <= most)
            counts[jobs[0].rank][size] += 1
        sizes = [size for size in _SIZES if any(size in row for row in counts.values())]
        ranks = sorted(counts, reverse=True)
        return Queue(sizes, {rank: [counts[rank][size] for size in sizes] for rank in ranks})

    @cached_property
    def victims(self) -> list[Victim]:
        """The highest rank first, and then the largest."""
        running = {job.id: job for job in self._instance.running}
        evictions = defaultdict(list)
        for row in self._plan.evictions:
            evictions[self._submission(row.job)].append(row)
        victims = []
        for (_, name), rows in evictions.items():
            jobs = [running[row.job] for row in rows]
            victims.append(
                Victim(
                    name,
                    self._team_of(jobs[0]),
                    jobs[0].rank,
                    self._scale.total(jobs),
                    _distinct(job.machine for job in jobs),
                    _distinct(self._submission(id)[1] for row in rows for id in row.makes_room_for),
                    claimants(self._reclaims[job.id] for job in jobs if job.id in self._reclaims),
                )
            )
        return sorted(victims, key=lambda victim: (-victim.rank, -victim.gpus))

    def moved_gpu(self, job: RunningJob) -> str:
        """What it takes where it goes to, in GPUs if their unit is known, and its profile."""
        host = self._cluster.host(job.id)
        units = job.units_on_card(host.card) * job.gpu_count if host else 0
        figure = self._phrases.amount("gpu", units).figure
        return f"{figure} ({job.profile})" if job.profile else figure

    @cached_property
    def emptied(self) -> list[str]:
        """The machines that had jobs, and have none after the plan."""
        homes = _distinct(job.machine for job in self._instance.running)
        return [machine for machine in homes if not self._cluster.rooms[machine].jobs]

    @cached_property
    def gangs(self) -> list[GangRow]:
        """Those that the plan places come first, and those that it leaves running last."""
        members = defaultdict(list)
        for job in self._jobs.values():
            if job.group is not None:
                members[job.group].append(job)
        groups = {group.id: group for group in self._instance.groups}
        gangs = [self._gang(groups[name], jobs) for name, jobs in members.items()]
        order = [*self._states, "running"]

        def by_state_and_size(gang: GangRow) -> tuple[int, int]:
            return min(map(order.index, gang.states)), -sum(gang.states.values())

        return sorted(gangs, key=by_state_and_size)

    def _gang(self, group: Group, jobs: list[Job]) -> GangRow:
        hosts = [host for job in jobs if (host := self._cluster.host(job.id))]
        states = Counter(
            next((state for state, ids in self._states.items() if job.id in ids), "running")
            for job in jobs
        )
        spans = [dict(Counter(host.labels.get(label) for host in hosts)) for label in self.labels]
        spread = "; ".join(self._spread(group, hosts)) if hosts else ""
        return GangRow(group.id, self._team_of(jobs[0]), jobs[0].rank, states, spans, spread)

    def _spread(self, group: Group, hosts: list[Machine]) -> Iterator[str]:
        if rule := group.spread:
            counts = Counter(host.labels.get(rule.label) for host in hosts)
            each = [counts[value] for value in rule.values_among(self._instance.machines)] or [0]
            yield f"skew {max(each) - min(each):,} over {rule.label} (limit {rule.max_skew:,})"
        for label in group.apart_labels:
            most = max(Counter(host.labels.get(label) or (host.id,) for host in hosts).values())
            yield f"at most {most:,} on one {label}"

    @cached_property
    def _states(self) -> Mapping[str, set[str]]:
        return {
            "placed": self._cluster.placed,
            "moved": self._cluster.moved,
            "evicted": self._cluster.evicted,
            "unplaced": {row.job for row in self._plan.unplaced},
        }

    def _submission(self, job: str) -> tuple[bool, str]:
        """Whether a job is in a gang, and the gang's name or else its own."""
        group = self._jobs[job].group if job in self._jobs else None
        return (True, group) if group is not None and group in self._gangs else (False, job)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def topology_labels(instance: Instance) -> list[str]:
    """The labels that rules name, and any that is called a rack. The finest come first."""
    groups = [*instance.groups, *(group_of(job) for job in instance.jobs if job.shapes)]
    named = {service.survive for service in instance.services}
    for group in groups:
        named.update((group.same_label, *group.near_labels, *group.apart_labels))
        named.update(rule.label for rule in (group.segment, group.spread) if rule)
    pairs = {pair for machine in instance.machines for pair in machine.labels.items()}
    values = Counter(name for name, _ in pairs)
    labels = [name for name in values if name in named or name.lower().split("/")[-1] == "rack"]
    return sorted(labels, key=lambda name: (-values[name], name))[:_MAX_TOPOLOGY_LABELS]
