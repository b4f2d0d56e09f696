"""The cluster while time passes: compiled once, and kept from batch to batch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fragpack.engine.compiling import compile_instance
from fragpack.engine.compiling.over_time import compile_over_time
from fragpack.engine.solving.methods import rule_of
from fragpack.model import Instance, Job, Placement, Plan, Weights, costs
from fragpack.model.options import Options
from fragpack.model.schedule import Step, waiting_again
from fragpack.model.workload import learn_workload_types
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import Calendar, Preemption, State, Vacancies
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.queueing.kinds import job_kinds
from fragpack_heuristics.rules import Measure

# Learning anew drops every cached score, so it waits until this many times as much was seen.
RELEARN_GROWTH = 1.5


class LiveCluster:
    """A method changes `state`, and `settle` then makes that the cluster as it stands.

    Jobs are numbered in the instance's order. Then comes a second run of each job that may be
    evicted, and then the jobs that ran at the start.
    """

    def __init__(
        self,
        instance: Instance,
        options: Options,
        *,
        timed: bool,
        learn_from: float = 0.0,
        estimates: Mapping[str, float] | None = None,
    ) -> None:
        """`learn_from` is the share of the jobs from which workload types are learned."""
        self.instance, self.options, self.timed = instance, options, timed
        self.estimates = estimates or {}
        self.weights = costs.resolve_weights(instance)
        preemptible = [job for job in instance.running if job.preemptible and not job.withheld]
        reruns = [waiting_again(job, instance.now) for job in preemptible]
        self.jobs: list[Job] = [*instance.jobs, *reruns, *instance.running]
        self.first_running = len(instance.jobs) + len(reruns)
        self.index = {job.id: at for at, job in enumerate(self.jobs)}
        """Each job's present run."""
        self._rerun = {self.index[j.id]: len(instance.jobs) + at for at, j in enumerate(reruns)}
        self._preemptible = np.array(list(self._rerun), np.int64)
        self.machine_index = {machine.id: at for at, machine in enumerate(instance.machines)}
        self.arrived = self.finished = self._learned_from = 0
        self._learn_until = math.ceil(learn_from * len(instance.jobs))
        self.steps: list[Step] = []
        self.known = instance.model_copy(
            update={
                "jobs": [],
                "running": [],
                "groups": [],
                "weights": Weights(**self.weights),
                "workload_types": [] if learn_from else instance.workload_types,
            }
        )
        """What a method may know ahead: machines, quotas, weights and workload types."""
        whole = {"jobs": self.jobs[: self.first_running], "running": instance.running}
        problem, self.lifetimes = compile_over_time(
            self.known.model_copy(update=whole | {"groups": instance.groups}), self.weights
        )
        if self.estimates:
            expected = np.array([self.expected(job).duration for job in self.jobs], float)
            self.lifetimes.latest_start[:] += [job.duration for job in self.jobs] - expected
            self.lifetimes.duration[:] = np.where(expected > 0, expected, np.inf)
        if not timed:
            self.lifetimes.duration[:] = np.inf
        self._use(problem)
        self._unfinished = np.ones(len(self.jobs), bool)
        self._unfinished[len(instance.jobs) : self.first_running] = False

    def _use(self, problem: Problem) -> None:
        self.problem, self.state = problem, State(problem)
        self.greedy = Greedy(self.state, rule_of(self.options.method), self.options.seed)
        self._vacancies: Vacancies | None = None

    def might_start(self, queue: Ints) -> Ints:
        """The queue without the jobs that are sure to find no room now."""
        if self._vacancies is None:
            preemption = Preemption(self.state, self.greedy.ranking)
            calendar = Calendar(self.state, preemption, np.full(len(self.jobs), np.inf), 0)
            self._vacancies = Vacancies(calendar, job_kinds(self.problem))
        possible = np.ones(len(queue), bool)
        self._vacancies.survey(queue)
        self._vacancies.rule_out(queue, possible)
        return queue[possible | (self.lifetimes.rank[queue] > self.evicting_rank())]

    def standing(self) -> tuple[Problem, Layout]:
        """The problem and the layout in which all that has been settled runs."""
        layout = self.state.layout()
        problem = replace(self.problem, home=layout.machine, home_slots=layout.slots)
        return problem, layout.copy()

    def expected(self, job: Job) -> Job:
        """The job as a method sees it, with its estimated duration."""
        if job.id not in self.estimates:
            return job
        return job.model_copy(update={"duration": self.estimates[job.id]})

    def receive(self, batch: Ints) -> None:
        """Count a batch as seen, and learn the workload types anew if that is due."""
        self.arrived += len(batch)
        usable = min(self.arrived, self._learn_until)
        due = min(self._learned_from * RELEARN_GROWTH, self._learn_until)
        if usable > self._learned_from and usable >= due:
            self._learned_from = usable
            types = learn_workload_types([*self.jobs[:usable], *self.instance.running])
            self.known = self.known.model_copy(update={"workload_types": types})
            estimator = compile_instance(self.known, self.weights).estimator
            self._use(replace(self.standing()[0], estimator=estimator))

    def ready(self, jobs: Ints) -> Ints:
        """The jobs in the greedy rule's order, but for gangs that still wait for members."""
        group = self.problem.group[jobs]
        if len(self.problem.groups) and (grouped := group != NONE).any():
            come = np.bincount(group + 1)[group + 1]
            jobs = jobs[~grouped | (come >= self.state.groups.needed_by_group(group))]
        return jobs[self.problem.urgency[jobs].argsort()] if len(jobs) > 1 else jobs

    def evicting_rank(self) -> float:
        """Jobs above this rank could evict one that runs."""
        if not len(self._preemptible):
            return math.inf
        return float(self.lifetimes.rank[self._preemptible].min())

    def unplaced(self, jobs: Ints) -> Ints:
        return jobs[self.state.machines[jobs] == NONE]

    def put(self, step: Step) -> None:
        """Carry out a legal step."""
        for name in step.evictions:
            self.state.lift(self.index[name])
        for row in (*step.moves, *step.placements):
            self.state.lift(job := self.index[row.job])
            self.state.put_at(job, self.machine_index[row.machine], row.slots)
        self.state.commit()

    def reinstate(self, plan: Plan) -> None:
        """Follow a plan of all batches, in which some of the evicted jobs run after all."""
        evicted, rows = {row.job for row in plan.evictions}, []
        for at, job in enumerate(self.instance.running, self.first_running):
            if self.index[job.id] != at and job.id not in evicted:
                self.index[job.id] = at
                rows.append(Placement(job=job.id, machine=job.machine, slots=job.slots))
        for row in plan.placements:
            self.state.lift(self.index[row.job])
        self.put(Step(time=self.instance.now, placements=[*rows, *plan.placements]))

    def adopt(self, layout: Layout, jobs: Ints) -> None:
        """Give these jobs the spots that they have in a layout."""
        for job in jobs.tolist():
            self.state.lift(job)
        for job in jobs[layout.machine[jobs] != NONE].tolist():
            slots = layout.slots[job, : self.jobs[job].gpu_count].tolist()
            self.state.put_at(job, layout.machine[job], slots)
        self.state.commit()

    def settle(
        self, jobs: Ints, now: float, moves: Sequence[Placement] = ()
    ) -> tuple[list[int], list[int]]:
        """Record what became of a batch. Return who started, and the second runs that now wait."""
        state, machines = self.state, self.state.machines
        started, evicted = jobs[machines[jobs] != NONE].tolist(), []
        if len(self._preemptible) and (gone := machines[self._preemptible] == NONE).any():
            evicted, self._preemptible = self._preemptible[gone].tolist(), self._preemptible[~gone]
        if not (started or evicted or moves):
            return [], []
        names = self.instance.machines
        rows = [
            Placement(
                job=self.jobs[j].id,
                machine=names[machines[j]].id,
                slots=state.slots_of(j),
            )
            for j in started
        ]
        evictions = [self.jobs[job].id for job in evicted]
        self.steps.append(Step(time=now, placements=rows, moves=list(moves), evictions=evictions))
        for job in (*started, *evicted, *(self.index[row.job] for row in moves)):
            state.settle(job)
        for job in started:
            self.problem.optional[job], self.lifetimes.start[job] = False, now
        if not self.timed:
            self._keep_one_plan(started, evicted)
        return started, self._requeue(evicted, now)

    def _requeue(self, evicted: list[int], now: float) -> list[int]:
        reruns = [self._rerun[job] for job in evicted]
        for job, rerun in zip(evicted, reruns, strict=True):
            self.index[self.jobs[job].id], self.lifetimes.arrival[rerun] = rerun, now
            self._unfinished[job], self._unfinished[rerun] = False, True
        # Members that have finished are not needed for the rest of a gang to start again.
        for group in set(self.problem.group[reruns].tolist()) - {NONE} if reruns else ():
            left = self._unfinished[self.problem.members_of(group)].sum()
            self.problem.groups.min_placed[group] = min(self.problem.groups.min_placed[group], left)
        return reruns

    def _keep_one_plan(self, started: list[int], evicted: list[int]) -> None:
        """All batches make one plan, so disruptions add up and a group that grew is kept whole."""
        problem = self.problem
        for job in evicted:
            limits = problem.limits.of_set(problem.limit_set[job])
            problem.limits.cap[limits] -= problem.limits.measure[limits] == Measure.DISRUPTIONS
        if len(self._preemptible):
            groups = problem.group[self._preemptible]
            grown = np.isin(groups, problem.group[started]) & (groups != NONE)
            problem.optional[self._preemptible[grown]] = False
            self._preemptible = self._preemptible[~grown]

    def finish(self, job: int) -> None:
        self.state.lift(job)
        self.state.commit()
        self.state.settle(job)
        self.finished += 1
        self.problem.optional[job], self._unfinished[job] = True, False
        if job in self._rerun:
            self._preemptible = self._preemptible[self._preemptible != job]
