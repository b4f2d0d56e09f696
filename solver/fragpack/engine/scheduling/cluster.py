"""The cluster while time passes: compiled once, and kept from batch to batch."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fragpack.engine.compiling import compile_instance, expanded
from fragpack.engine.compiling.job_costs import Stages
from fragpack.engine.compiling.over_time import compile_over_time, plan_layout
from fragpack.engine.naming import JobNames
from fragpack.engine.plans import plan_for_all_jobs
from fragpack.engine.run import Run
from fragpack.engine.scheduling.standings import Standings
from fragpack.engine.solving.methods import rule_of
from fragpack.model import Group, Instance, Job, Placement, Plan, RunningJob, Weights
from fragpack.model.ageing import patience_of
from fragpack.model.default_weights import resolve_weights
from fragpack.model.dependencies import released
from fragpack.model.quotas import QuotaTree
from fragpack.model.schedule import Step, waiting_again
from fragpack.model.variants import (
    ShapeGroup,
    group_key,
    owners_by_id,
    plain_group,
    service_of,
    submitted_id,
)
from fragpack.model.workload import learn_workload_types, typical_jobs
from fragpack_heuristics.arrays import (
    NONE,
    Bools,
    Ints,
    first_places,
    ints,
    joined_ranges,
    numbered,
)
from fragpack_heuristics.core import Calendar, Vacancies, Victims
from fragpack_heuristics.cuts import positions_of
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.live import LiveCluster
from fragpack_heuristics.problem import Layout, Problem
from fragpack_heuristics.queueing.jobs import job_kinds
from fragpack_heuristics.rules import Measure
from fragpack_heuristics.tidying import tidied

JobRows = Ints
"""Some jobs of a cluster over time, by their numbers."""


class ClusterOverTime:
    """A method changes `state`, and `settle` then makes that the cluster as it stands.

    Jobs are numbered in the order of the `expanded` instance. Then comes a row for the later runs
    of each job that may be evicted, and then the jobs that ran at the start.
    """

    def __init__(
        self,
        instance: Instance,
        run: Run,
        *,
        timed: bool,
        learn_from: float = 0.0,
        estimates: Mapping[str, float] | None = None,
    ) -> None:
        """`learn_from` is the share of the jobs from which workload types are learned."""
        self.instance, self.run, self.timed = instance, run, timed
        self.estimates = dict(estimates or {})
        for name, owner in owners_by_id(instance.jobs).items() if estimates else ():
            self.estimates |= {name: self.estimates[owner.id]} if owner.id in self.estimates else {}
        if self.estimates and any(machine.closures for machine in instance.machines):
            self.estimates = _never_short(self.estimates, instance, run)
        self.weights = resolve_weights(instance)
        self.patience = patience_of(instance) if timed else None
        with_options = expanded(instance)
        batch = with_options.jobs
        if timed:  # The clock holds these back.
            batch = [released(job) if job.withheld_until else job for job in batch]
        running = _evictable_in_one_plan(instance, run) if not timed else instance.running
        # In fill mode a started job stays, since all batches make one plan.
        rows = [*(batch if timed else ()), *running]
        evictable = [at for at, job in enumerate(rows) if job.preemptible and not job.withheld]
        again = [at for at in evictable if not service_of(rows[at])]
        reruns, gangs = _second_runs([rows[at] for at in again], with_options)
        self.jobs: list[Job] = [*batch, *reruns, *running]
        self.first_rerun, self.first_running = len(batch), len(batch) + len(reruns)
        self.replicas = ints(at for at, job in enumerate(batch) if service_of(job))
        self._first_row = np.append(
            first_places(numbered(map(submitted_id, batch))[0])[: len(instance.jobs)],
            len(batch) - len(self.replicas),
        )
        """Per job of the instance, and then the end of the last."""
        self.names = JobNames(self.jobs)
        self.index = {job.id: at for at, job in enumerate(batch)}
        """Each job's present run. One with shapes is here once it has started."""
        self.index |= {job.id: at for at, job in enumerate(running, self.first_running)}
        row_of = [*range(len(rows) - len(running)), *range(self.first_running, len(self.jobs))]
        self._rerun = {row: row for row in range(self.first_rerun, self.first_running) if timed}
        """Per job that waits again once it is evicted, the row in which it does."""
        self._rerun |= {row_of[at]: row for row, at in enumerate(again, self.first_rerun)}
        self._preemptible = ints(row_of[at] for at in evictable if row_of[at] >= self.first_running)
        self._put: list[int] = []
        """The jobs with options that steps have placed since the last `settle`."""
        self.machine_index = {machine.id: at for at, machine in enumerate(instance.machines)}
        self.arrived = self.finished = self._learned_from = 0
        self._learn_until = math.ceil(learn_from * len(instance.jobs))
        self.steps: list[Step] = []
        self.hosts: dict[int, str] = {}
        """Where each job started; a row of later runs has the last."""
        self.known = instance.model_copy(
            update={
                "jobs": [],
                "running": [],
                "groups": [],
                "weights": Weights(**self.weights),
                "patience": self.patience or False,
                "workload_types": [] if learn_from else instance.workload_types,
            }
        )
        """What a method may know ahead: machines, quotas, weights and workload types."""
        whole: dict[str, object] = {
            "jobs": self.jobs[: self.first_running],
            "running": running,
        }
        # Costs and order must not depend on how long jobs seem to have waited at the start.
        whole |= {"groups": [*with_options.groups, *gangs], "patience": False}
        stages = Stages.over_time(all_runs := self.known.model_copy(update=whole))
        problem, self.lifetimes = compile_over_time(all_runs, self.weights, stages, timed=timed)
        if self.estimates:
            expected = np.array([self.expected(job).duration for job in self.jobs], float)
            self.lifetimes.latest_start[:] += [job.duration for job in self.jobs] - expected
            self.lifetimes.duration[:] = np.where(expected > 0, expected, np.inf)
        if not timed:
            self.lifetimes.duration[:] = np.inf
        self._live = LiveCluster(problem)
        self._standings = Standings(all_runs, self.jobs, stages, self._live, self.lifetimes)
        self._follow_new_state()
        self._unfinished = np.ones(len(self.jobs), bool)
        self._unfinished[self.first_rerun : self.first_running] = False

    def _follow_new_state(self) -> None:
        self.state, self.problem, options = (
            self._live.state,
            self._live.state.problem,
            self.run.options,
        )
        self.greedy = Greedy(self.state, rule_of(options.method), options.seed)
        self._vacancies: Vacancies | None = None

    def new_vacancies(self) -> Vacancies:
        """For the present `state`, in which nothing is reserved."""
        calendar = Calendar(self.state, Victims(self.state), np.full(len(self.jobs), np.inf), 0)
        return Vacancies(calendar, self._kinds)

    @cached_property
    def _kinds(self) -> Ints:
        return job_kinds(self.problem, self.lifetimes.closures)

    def might_start(self, queue: Ints) -> Ints:
        """The queue without the jobs that are sure to find no room now."""
        self._vacancies = self._vacancies or self.new_vacancies()
        possible = np.ones(len(queue), bool)
        self._vacancies.survey(queue)
        self._vacancies.rule_out(queue, possible)
        return queue[possible | (self.lifetimes.rank[queue] > self.evicting_rank())]

    def standing(self) -> tuple[Problem, Layout]:
        """The problem and the layout in which all that has been settled runs."""
        return self._live.standing()

    def expected(self, job: Job) -> Job:
        """The job as a method sees it, with its estimated duration."""
        if job.id not in self.estimates:
            return job
        return job.model_copy(update={"duration": self.estimates[job.id]})

    @property
    def arrived_rows(self) -> int:
        return int(self._first_row[self.arrived])

    def receive(self, batch: Ints) -> JobRows:
        """Count these jobs of the instance as seen, and learn the workload types if that is due."""
        self.arrived += len(batch)
        usable = min(self.arrived, self._learn_until)
        due = min(
            self._learned_from * self.run.parameters.lookahead.relearning_growth, self._learn_until
        )
        if usable > self._learned_from and usable >= due:
            self._learned_from = usable
            types = learn_workload_types(self._first_jobs(usable))
            self.known = self.known.model_copy(update={"workload_types": types})
            self._live.use_estimator(compile_instance(self.known, self.weights).estimator)
            self._follow_new_state()
        if not len(self.problem.choices):
            return batch
        return joined_ranges(
            self._first_row[batch], self._first_row[batch + 1] - self._first_row[batch]
        )

    def jobs_so_far(self) -> list[Job]:
        return self._first_jobs(self.arrived)

    def _first_jobs(self, count: int) -> list[Job]:
        so_far = self.instance.model_copy(update={"jobs": self.instance.jobs[:count]})
        return [*typical_jobs(so_far), *self.instance.running]

    def with_replicas(self, queue: JobRows) -> JobRows:
        """A service is in no queue, but is offered with it whenever it is short."""
        if not len(self.replicas):
            return queue
        return np.append(queue, self.replicas[self.state.wanted(self.replicas)])

    def evicted_replicas(self) -> int:
        evicted = (self.index[name] for step in self.steps for name in step.evictions)
        return sum(
            bool(service_of(self.jobs[at])) and self.state.machines[at] == NONE for at in evicted
        )

    def unmet_shares(self) -> dict[str, float]:
        """By service."""
        first = self.replicas[first_places(self.problem.need[self.replicas])].tolist()
        return {self.jobs[at].id: self.state.supplies.unmet(self.problem.need[at]) for at in first}

    def ready(self, jobs: Ints) -> Ints:
        """The jobs in the greedy rule's order, but for gangs that still wait for members."""
        group = self.problem.jobs.group[jobs]
        if len(self.problem.groups) and (grouped := group != NONE).any():
            _, number, counts = np.unique(group, return_inverse=True, return_counts=True)
            come = counts[number]
            jobs = jobs[~grouped | (come >= self.state.groups.needed_by_group(group))]
        if len(jobs) < 2:
            return jobs
        order = self.problem.jobs.urgency[jobs]
        if self.problem.limits.has_guarantees:
            order = order - len(self.jobs) * self._standings.are_entitled(jobs)
        return jobs[order.argsort()]

    def review_claims(self, queue: JobRows) -> None:
        self._standings.review(queue, self._preemptible)

    def longest_wait(self, jobs: Ints, now: float) -> float:
        """In multiples of the patience, so that from 1 on a job is old; 0 if jobs do not age."""
        if self.patience is None:
            return 0.0
        jobs = jobs[~np.isin(jobs, self.replicas)] if len(self.replicas) else jobs
        return float(now - self.lifetimes.arrival[jobs].min(initial=now)) / self.patience

    def evicting_rank(self) -> float:
        """Jobs above this rank could evict one that runs."""
        if not len(self._preemptible):
            return math.inf
        return float(self.lifetimes.rank[self._preemptible].min())

    def count(self, jobs: JobRows) -> int:
        """How many of the instance's jobs these are."""
        if not len(self.problem.choices):
            return len(jobs)
        need = self.problem.need[jobs]
        return int((need == NONE).sum()) + len(np.unique(need[need != NONE]))

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {job.id: at for at, job in enumerate(self.instance.jobs)}

    def has_started(self, job_id: str) -> bool:
        """For a job of the instance's batch."""
        at = self._place_of[job_id]
        return not np.isnan(
            self.lifetimes.start[self._first_row[at] : self._first_row[at + 1]]
        ).all()

    def have_ended(self, rows: JobRows) -> bool:
        """Of all the rows of some jobs. Those of a shape that was passed over never start."""
        has_run, need = ~np.isnan(self.lifetimes.start[rows]), self.problem.need[rows]
        is_passed_over = ~has_run & (need != NONE) & np.isin(need, need[has_run])
        return not (self._unfinished[rows] & ~is_passed_over).any()

    def unplaced(self, jobs: Ints) -> Ints:
        return jobs[self.state.wanted(jobs)]

    def put(self, step: Step) -> None:
        """Carry out a legal step."""
        for name in step.evictions:
            self.state.lift(self.index[name])
        for row in step.placements if len(self.problem.choices) else ():
            is_rerun = self.first_rerun <= self.index.get(row.job, 0) < self.first_running
            if not is_rerun and self.problem.is_alternative[job := self.names.job_of(row)]:
                self.index[row.job] = job
                self._put.append(job)
        for row in (*step.moves, *step.placements):
            self.state.lift(job := self.index[row.job])
            self.state.put_at(
                job, self.machine_index[row.machine], positions_of(row.slots, row.starts)
            )
        self.state.commit()

    def reinstate(self, plan: Plan) -> None:
        """Follow a plan of all batches, in which some of the evicted jobs run after all."""
        evicted, rows = {row.job for row in plan.evictions}, []
        for at, job in enumerate(self.instance.running, self.first_running):
            if self.state.machines[at] == NONE and job.id not in evicted:
                self.index[job.id] = at
                rows.append(
                    Placement(job=job.id, machine=job.machine, slots=job.slots, starts=job.starts)
                )
        for placed in np.flatnonzero(self.state.machines[: self.first_rerun] != NONE).tolist():
            self.state.lift(placed)
        self.names = JobNames(self.jobs)  # The plan numbers replicas afresh.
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
        """Record what became of a batch. Return who started, and who was evicted."""
        state, machines = self.state, self.state.machines
        if self._put:
            jobs, self._put = np.append(jobs, np.setdiff1d(self._put, jobs)), []
        started, evicted = jobs[machines[jobs] != NONE].tolist(), []
        if len(self._preemptible) and (gone := machines[self._preemptible] == NONE).any():
            evicted, self._preemptible = self._preemptible[gone].tolist(), self._preemptible[~gone]
        if not (started or evicted or moves):
            return [], []
        names = self.instance.machines
        rows = [
            Placement.model_validate(self.names.row(j, names[machines[j]].id, state.slots_of(j)))
            for j in started
        ]
        self.index.update((row.job, job) for row, job in zip(rows, started, strict=True))
        self.hosts.update((job, row.machine) for row, job in zip(rows, started, strict=True))
        evictions = [self.jobs[job].id for job in evicted]
        self.steps.append(Step(time=now, placements=rows, moves=list(moves), evictions=evictions))
        self._live.settle([*started, *evicted, *(self.index[row.job] for row in moves)])
        stays_evictable = {job: self._stays_evictable(job) for job in started}
        for job in started:
            self.lifetimes.start[job] = now
            self._standings.start(job, evictable=stays_evictable[job])
        self._live.protect(job for job in started if not stays_evictable[job])
        if evictable := [job for job in started if stays_evictable[job]]:
            self._preemptible = np.append(self._preemptible, evictable)
        if not self.timed:
            self._keep_one_plan(started, evicted)
        self._requeue([job for job in evicted if job in self._rerun], now)
        return started, evicted

    def _stays_evictable(self, job: int) -> bool:
        """One that starts again on a claim stays, or it and a borrower could swap for ever."""
        is_rerun = self.first_rerun <= job < self.first_running
        return job in self._rerun and not (is_rerun and self._standings.is_entitled(job))

    def reruns_of(self, evicted: list[int]) -> list[int]:
        """The second runs that now wait. A replica has none."""
        return [self._rerun[job] for job in evicted if job in self._rerun]

    def _requeue(self, evicted: list[int], now: float) -> None:
        reruns = self.reruns_of(evicted)
        for job, rerun in zip(evicted, reruns, strict=True):
            self.index[self.jobs[job].id], self.lifetimes.arrival[rerun] = rerun, now
            self._unfinished[job], self._unfinished[rerun] = False, True
            self._standings.wait(rerun)
            self.hosts.pop(rerun, None)
        # Members that have finished are not needed for the rest of a gang to start again.
        for group in set(self.problem.jobs.group[reruns].tolist()) - {NONE} if reruns else ():
            left = self._unfinished[self.problem.members_of(group)].sum()
            self._live.shrink_gang(group, left)

    def _keep_one_plan(self, started: list[int], evicted: list[int]) -> None:
        """All batches make one plan, so disruptions add up and a group that grew is kept whole."""
        jobs, limits = self.problem.jobs, self.problem.limits
        for job in evicted:
            for limit in limits.of_set(jobs.limit_set[job]).tolist():
                if limits.measure[limit] == Measure.DISRUPTIONS:
                    self._live.recap(limit, self.state.limits.caps[limit] - 1)
        if len(self._preemptible):
            groups = jobs.group[self._preemptible]
            grown = np.isin(groups, jobs.group[started]) & (groups != NONE)
            if limits.has_guarantees:
                grown |= self._sets_to_spare(started, evicted)[jobs.limit_set[self._preemptible]]
            self._live.protect(self._preemptible[grown].tolist())
            self._preemptible = self._preemptible[~grown]

    def _sets_to_spare(self, started: list[int], evicted: list[int]) -> Bools:
        """In one plan, a guarantee cannot lose jobs on the strength of those that it has gained."""
        jobs, limits = self.problem.jobs, self.problem.limits
        spared = np.zeros(len(limits), bool)
        for job in evicted:
            spared[limits.of_set(jobs.limit_set[job])] = True
        spared &= self.state.limits_used <= limits.guarantee
        for job in started:
            spared[limits.of_set(jobs.limit_set[job])] = True
        return limits.sets_with(spared & (limits.guarantee != NONE))

    def finish(self, job: int) -> None:
        self._live.remove(job)
        self.finished += 1
        self._unfinished[job] = False
        if len(self._preemptible):
            self._preemptible = self._preemptible[self._preemptible != job]

    def whole_plan(self, instance: Instance, **fields: Any) -> Plan:
        """All batches as one checked plan, without the evictions that later ones made needless."""
        instance = expanded(instance)

        def layout_in(problem: Problem) -> Layout:
            return tidied(problem, plan_layout(instance, problem, self.state.layout()))

        return plan_for_all_jobs(instance, layout_in, self.weights, **fields)


def _never_short(estimates: dict[str, float], instance: Instance, run: Run) -> dict[str, float]:
    """A job that outlasted its estimate could run into a closure."""
    true = {job.id: job.duration or math.inf for job in expanded(instance).jobs}
    short = {name for name, guess in estimates.items() if 0 < guess < true.get(name, 0)}
    if short:
        run.warn(f"machines have closures, so too short estimates are not used: {len(short):,}")
    return {name: guess for name, guess in estimates.items() if name not in short}


def _second_runs(jobs: list[Job], instance: Instance) -> tuple[list[Job], list[Group]]:
    """Each as it waits once it is evicted: in the shape that it had, which may be a gang."""
    shape_groups = {
        group_key(each): each for each in instance.groups if isinstance(each, ShapeGroup)
    }
    runs, gangs = [], {}
    for job in jobs:
        runs.append(waiting_again(job, instance.now))
        if (key := group_key(job)) in shape_groups:
            gangs[key] = plain_group(shape_groups[key]).model_copy(update={"id": f"\0{key}"})
            runs[-1] = runs[-1].model_copy(update={"group": gangs[key].id})
    return runs, list(gangs.values())


def _evictable_in_one_plan(instance: Instance, run: Run) -> list[RunningJob]:
    """The running jobs. A claim within a department that holds for a batch may not for all."""
    tree = QuotaTree(instance.quotas)
    nested = (job for job in instance.running if not tree.departments.isdisjoint(tree.ids_of(job)))
    if not (spared := {job.id for job in nested if job.preemptible}):
        return instance.running
    run.warn("fill mode evicts no job under a guarantee that has others below it; timed mode does")
    return [
        j.model_copy(update={"preemptible": False}) if j.id in spared else j
        for j in instance.running
    ]
