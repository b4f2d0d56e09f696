"""The cluster while a replay runs: compiled once, and kept from batch to batch."""

import math
from dataclasses import replace

import numpy as np
from fragpack_heuristics.groups import members_by_group, missing_members
from fragpack_heuristics.spots import Occupancy

from fragpack.engine.compiling import compile_instance
from fragpack.engine.solving.methods import placer
from fragpack.model import Instance, Job, Placement, Weights, costs
from fragpack.model.options import Options
from fragpack.model.workload import learn_workload_types
from fragpack.simulation.replay.settings import ReplaySettings
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.problem import Layout

# Learning anew drops every cached score, so it waits until this many times as much was seen.
RELEARN_GROWTH = 1.5


class State:
    """Jobs are numbered in the order in which they come, and those that ran at the start follow.

    All are compiled as one batch, so that any of them can leave.
    """

    def __init__(self, instance: Instance, settings: ReplaySettings, options: Options) -> None:
        self.instance, self.options = instance, options
        self.jobs: list[Job] = [*instance.jobs, *instance.running]
        self.arrived = 0
        self.weights = costs.resolve_weights(instance)
        share = settings.learn_from or float(instance.workload_types is None)
        self._learn_until = math.ceil(share * len(instance.jobs))
        self._learned_from = 0
        self.known = instance.model_copy(
            update={
                "jobs": [],
                "running": [],
                "groups": [],
                "weights": Weights(**self.weights),
                "workload_types": [] if share else instance.workload_types,
            }
        )
        """What a method may know ahead: the machines, the weights and the workload types."""
        whole = self.known.model_copy(update={"jobs": self.jobs, "groups": instance.groups})
        self.problem = compile_instance(whole, self.weights)
        self.placer = placer(options.method, self.problem, options.seed)
        self.members = members_by_group(self.problem)
        self.group = self.problem.group[self.problem.shape]
        self.job_index = {job.id: at for at, job in enumerate(self.jobs)}
        self.machine_index = {machine.id: at for at, machine in enumerate(instance.machines)}
        self.put([Placement(job=j.id, machine=j.machine, slots=j.slots) for j in instance.running])

    @property
    def occupancy(self) -> Occupancy:
        return self.placer.occupancy

    @property
    def layout(self) -> Layout:
        return self.placer.layout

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
            self.problem = replace(self.problem, estimator=estimator)
            self.placer = placer(self.options.method, self.problem, self.options.seed, self.layout)

    def ready(self, jobs: Ints) -> Ints:
        """The jobs in the greedy rule's order, but for gangs that still wait for members."""
        if self.problem.groups:
            groups, sizes = np.unique(self.group[jobs], return_counts=True)
            short = [g for g, size in zip(groups, sizes, strict=True) if size < self._missing(g)]
            jobs = jobs[~np.isin(self.group[jobs], short)]
        return jobs[self.problem.urgency[jobs].argsort()]

    def _missing(self, group: int) -> int:
        if group == NONE:
            return 0
        return missing_members(self.problem.groups[group], self.layout.machine[self.members[group]])

    def unplaced(self, jobs: Ints) -> Ints:
        return jobs[self.layout.machine[jobs] == NONE]

    def put(self, rows: list[Placement]) -> None:
        """Place jobs, or move those that are placed already."""
        for row in rows:
            job, slots = self.job_index[row.job], np.array(sorted(row.slots), np.int64)
            if self.layout.machine[job] != NONE:
                self.occupancy.lift(job)
            self.occupancy.put(job, self.machine_index[row.machine], slots)

    def placements(self, layout: Layout, jobs: Ints) -> list[Placement]:
        """Where a layout has those of the jobs that it places."""
        return [
            Placement(
                job=self.jobs[job].id,
                machine=self.instance.machines[layout.machine[job]].id,
                slots=layout.slots[job, : self.jobs[job].gpu_count].tolist(),
            )
            for job in jobs[layout.machine[jobs] != NONE].tolist()
        ]
