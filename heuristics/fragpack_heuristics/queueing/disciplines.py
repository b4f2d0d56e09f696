"""The order in which a queue is served, and for whom room is kept. Higher ranks go first."""

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints, looked_up
from fragpack_heuristics.parameters import QueueParameters
from fragpack_heuristics.problem import Problem
from fragpack_heuristics.queueing.jobs import Lifetimes


class Discipline:
    """Each job is served with its gang, so `duration` is that of the gang's longest member."""

    rule = "best-fit"
    """How a spot is chosen."""
    seed = 0
    end_alignment = 0.0
    """What a job gains, in typical costs, on a machine whose other jobs end no sooner."""
    reservations = 0
    array_reservations = 0
    """The most for like jobs that came at once, as the tasks of an array do; 0 for no limit."""
    whole_machines = False
    """Whether a reservation holds all of each machine that it is on."""
    reserves_quota = True
    """Whether a job that is over a limit now gets a reservation."""
    follows_plan = False
    """Whether all get their reservations at once, on the machines whose running jobs end first.

    A job then starts on those, unless it finds an earlier start.
    """
    promises = False
    """Whether a job that got a reservation at the head of its rank stays there until it starts."""

    def __init__(self, problem: Problem, lifetimes: Lifetimes, parameters: QueueParameters) -> None:
        self._problem, self._lifetimes, self._parameters = problem, lifetimes, parameters
        gangs = ~problem.loose_jobs | problem.is_alternative
        self.gang: Ints = np.where(gangs, problem.party, NONE)
        """A job's shapes, and a service's replicas, are served together too."""
        longest = np.zeros(len(problem.groups) + len(problem.choices) + 1)
        np.maximum.at(
            longest, self.gang, np.where(problem.jobs.home == NONE, lifetimes.duration, 0)
        )
        self.duration: Floats = np.where(gangs, longest[self.gang], lifetimes.duration)

    def meet(self, jobs: Ints) -> None:
        """Learn from jobs that are seen for the first time."""

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        """What to sort by within a rank: the last key decides first."""
        raise NotImplementedError

    def overdue(self, queue: Ints, now: float) -> Bools:
        """Who has waited so long that nothing else counts."""
        return np.zeros(len(queue), bool)

    def needs_reservation(self, queue: Ints, now: float) -> Bools:
        return np.ones(len(queue), bool)


class ShortestFirst(Discipline):
    """Whatever fits starts, the shortest first. Nothing is reserved."""

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        return self._lifetimes.arrival[queue], self.duration[queue]


class Easy(Discipline):
    """By priority, place and arrival, with one reservation for the first job that must wait."""

    reservations = 1

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        lifetimes = self._lifetimes
        return lifetimes.arrival[queue], lifetimes.queue_place[queue], -lifetimes.priority[queue]


class Slurm(Easy):
    """As slurmctld's backfill: each job that must wait holds whole machines from its start."""

    rule = "first-fit"
    whole_machines = follows_plan = True
    reserves_quota = False

    def __init__(self, problem: Problem, lifetimes: Lifetimes, parameters: QueueParameters) -> None:
        super().__init__(problem, lifetimes, parameters)
        self.reservations = parameters.slurm_reservations
        self.array_reservations = parameters.slurm_array_reservations


class AsGiven(Discipline):
    """The greedy rule or a baseline, in the order of the queue. Nothing is reserved."""

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        return ()


class OldestFirst(Discipline):
    """The greedy rule, with reservations for the jobs that have waited for `patience`."""

    rule = "greedy"

    def __init__(
        self, problem: Problem, lifetimes: Lifetimes, parameters: QueueParameters, patience: float
    ) -> None:
        super().__init__(problem, lifetimes, parameters)
        self.reservations, self._patience = parameters.old_job_reservations, patience

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        lifetimes = self._lifetimes
        since = np.where(self.needs_reservation(queue, now), lifetimes.arrival[queue], np.inf)
        return -lifetimes.priority[queue], since, lifetimes.latest_start[queue]

    def needs_reservation(self, queue: Ints, now: float) -> Bools:
        return now - self._lifetimes.arrival[queue] >= self._patience


class Horizon(Discipline):
    """Smith's rule, which minimises the weighted wait, with a weight that grows as a job waits.

    Times are measured in the median duration seen so far, so the instance's unit does not matter.
    """

    rule = "greedy"
    promises = True

    def __init__(self, problem: Problem, lifetimes: Lifetimes, parameters: QueueParameters) -> None:
        super().__init__(problem, lifetimes, parameters)
        self.reservations, self.end_alignment = parameters.reservations, parameters.end_alignment
        members = looked_up(
            problem.groups.min_placed, np.where(self.gang == NONE, NONE, problem.jobs.group), 1
        )
        demands = np.column_stack([problem.shapes.gpu_size, problem.shapes.demand])
        self._size = demands[problem.jobs.shape] * members.clip(1)[:, None]
        self._smallest = np.full(demands.shape[1], np.inf)
        gpus = (problem.slot_count * members).clip(1)
        self._weight = lifetimes.priority * gpus**-parameters.size_discount
        self._weight[members > 1] *= parameters.gang_weight
        # Without durations this is the greedy rule's order.
        self._weight = np.where(self.duration < np.inf, self._weight, lifetimes.priority)
        self._durations: list[float] = []
        self._typical = self._longest = 1.0
        self._measured = 0

    def meet(self, jobs: Ints) -> None:
        sizes, durations = self._size[jobs], self._lifetimes.duration[jobs]
        least = sizes.min(0, where=sizes > 0, initial=np.inf)
        self._smallest = np.minimum(self._smallest, least)
        self._durations += durations[durations < np.inf].tolist()
        if len(self._durations) > 1.1 * self._measured:
            self._measured = len(self._durations)
            self._typical, self._longest = float(np.median(self._durations)), max(self._durations)

    def keys(self, queue: Ints, now: float) -> tuple[Floats, ...]:
        """Deadlines that can still be met come first, by the latest start that meets them."""
        arrival, duration = self._lifetimes.arrival[queue], self.duration[queue]
        aged = (now - arrival).clip(0) + self._parameters.patience * self._typical
        duration = np.where(duration < np.inf, duration, 2 * self._longest)
        latest = self._lifetimes.latest_start[queue]
        return -self._weight[queue] * aged / duration, np.where(latest < now, np.inf, latest)

    def overdue(self, queue: Ints, now: float) -> Bools:
        return self._lifetimes.arrival[queue] < now - self._parameters.overdue_after * self._typical

    def needs_reservation(self, queue: Ints, now: float) -> Bools:
        """No smaller job can take the room that the smallest wait for."""
        return np.asarray((self._size[queue] > self._smallest).any(1))


DISCIPLINES = {"horizon": Horizon, "easy": Easy, "slurm": Slurm, "shortest-first": ShortestFirst}
