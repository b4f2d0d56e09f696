"""Where each job of a live cluster counts, as it starts and as its claim comes and goes."""

import numpy as np

from fragpack.engine.compiling.job_costs import Stages
from fragpack.model import Instance, Job
from fragpack.model.claims import Entitlement
from fragpack.model.variants import as_given, service_of, submitted_id
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.live import LiveCluster
from fragpack_heuristics.queueing.jobs import Lifetimes


class Standings:
    def __init__(
        self,
        instance: Instance,
        jobs: list[Job],
        stages: Stages,
        live: LiveCluster,
        lifetimes: Lifetimes,
    ) -> None:
        """`jobs` has one for each row of the cluster, and `instance` all that may wait."""
        self._instance, self._jobs, self._stages = instance, jobs, stages
        self._live, self._lifetimes = live, lifetimes
        self._entitlement, self._problem = Entitlement(instance), live.state.problem
        self._guarantees: list[int] = np.flatnonzero(
            self._problem.limits.guarantee != NONE
        ).tolist()
        self._claimants: dict[int, tuple[bool, int]] = {}
        """Those that have a claim or a depth."""

    def review(self, queue: Ints, evictable: Ints) -> None:
        """Settle the claims of the waiting jobs, beside what runs now."""
        if not self._guarantees:
            return
        state, limits, quotas = self._live.state, self._problem.limits, self._instance.quotas
        has_room = limits.guarantee > state.limits_used
        rows = np.sort(
            queue[limits.sets_with(has_room)[self._problem.jobs.limit_set[queue]]]
        ).tolist()
        held = {quotas[limits.quota[at]].id: int(state.limits_used[at]) for at in self._guarantees}
        hosts = np.unique(state.machines[evictable]).tolist() if rows else []
        claims = self._entitlement.claims(
            as_given([self._jobs[row] for row in rows]),
            held,
            {self._instance.machines[at].gpu_type for at in hosts},
        )
        claimants = {
            row: (name in claims.entitled, claims.depth[name])
            for row in rows
            if (name := submitted_id(self._jobs[row])) in claims.depth
        }
        for row in claimants.keys() | self._claimants.keys():
            if claimants.get(row) != self._claimants.get(row):
                self.wait(row, *claimants.get(row, ()))
        self._claimants = claimants

    def wait(self, row: int, is_entitled: bool = False, depth: int = 0) -> None:
        job, given = self._jobs[row], self._problem.jobs
        stage, cost = given.stage[row], given.stage_cost[row]
        if is_entitled:
            stage, cost = (
                self._stages.number[job.rank, "entitled"],
                self._stages.losses.unserved(job),
            )
        self._live.restage(row, stage, cost, depth)
        self._set_entitled(row, is_entitled)

    def start(self, row: int, *, evictable: bool) -> None:
        if self._claimants.pop(row, None):
            self._set_entitled(row, False)
        if evictable and not service_of(self._jobs[row]):
            self._live.restage(row, *self._stages.of_running(self._jobs[row]))

    def is_entitled(self, row: int) -> bool:
        return self._claimants.get(row, (False,))[0]

    def are_entitled(self, jobs: Ints) -> Ints:
        """Per job, 1 or 0."""
        return (self._lifetimes.rank[jobs] // len(self._jobs)).astype(np.int64)

    def _set_entitled(self, row: int, is_entitled: bool) -> None:
        rank, count = self._lifetimes.rank, len(self._jobs)
        rank[row] = rank[row] % count + count * is_entitled
