"""`auto` with a budget of moves, beside draining light machines and greedy ejection chains."""

import time
from pathlib import Path
from random import Random

import numpy as np

import fragpack
from benchmarks import awkward, fleet, running
from benchmarks.operating import with_moves
from benchmarks.suite import build
from fragpack.engine.compiling import compile_instance
from fragpack.engine.plans import checked_plan
from fragpack.model.default_weights import resolve_weights
from fragpack_heuristics.core import Ranking, State
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.problem import Layout

HOSTS_TRIED = 8


class Baseline:
    """Empties the lightest machines first, by best fit, wherever that lowers the total.

    With a `depth`, a job that finds no room ejects another, which may do the same; and waiting
    jobs that greedy left out are admitted in that way first.
    """

    def __init__(self, instance: fragpack.Instance, depth: int, seconds: float) -> None:
        self._instance, self._depth, self._deadline = instance, depth, time.monotonic() + seconds
        self._problem = compile_instance(instance)
        self._state = State(self._problem)
        Greedy(self._state).place_all(self._problem.batch)
        self._best_fit = Ranking(self._state, "best-fit")
        self._empty = State(self._problem, Layout.empty(self._problem)).rooms

    def plan(self) -> fragpack.Plan:
        state, problem = self._state, self._problem
        for job in np.flatnonzero(state.machines < 0).tolist() if self._depth else ():
            for machine in self._lightest(self._empty.fitting(problem.jobs.shape[job]))[
                :HOSTS_TRIED
            ]:
                if self._clear(machine, job):
                    break
        for machine in self._lightest(problem.machines.activation > 0):
            if time.monotonic() < self._deadline and state.moves < problem.max_moves:
                self._clear(machine, None)
        Greedy(state).place_all(problem.batch)
        weights = resolve_weights(self._instance)
        return checked_plan(self._instance, problem, state.layout(), weights).plan

    def _lightest(self, among) -> list[int]:
        counts, load = (
            self._state.job_counts,
            self._problem.machines.gpu - self._state.rooms.gpu_by_machine(),
        )
        machines = np.flatnonzero(among & (counts > 0))
        return machines[np.lexsort((load[machines], counts[machines]))].tolist()

    def _clear(self, machine: int, admitted: int | None) -> bool:
        state, problem = self._state, self._problem
        jobs, lifted = state.jobs_on(machine), []
        jobs.sort(key=lambda job: -problem.gpu_size[job])
        others = np.flatnonzero((state.job_counts > 0) | (problem.machines.activation == 0))
        self._others = others[others != machine]
        for job in jobs:
            if admitted is None or not state.rooms.fits(problem.jobs.shape[admitted], machine):
                state.lift(job)
                lifted.append(job)
        if admitted is not None:
            self._best_fit.put_on(admitted, machine)
        within_budget = state.moves + (problem.jobs.home[lifted] >= 0).sum() <= problem.max_moves
        done = within_budget and all(self._rehouse(job, self._depth) for job in lifted)
        done = done and state.no_worse(-problem.near_tie) and state.legal()
        state.commit() if done else state.undo()
        return done

    def _rehouse(self, job: int, depth: int) -> bool:
        state, problem, shape = self._state, self._problem, self._problem.jobs.shape[job]
        self._best_fit.restrict(self._others)
        found = self._best_fit.put_best(job, True)
        if not found and depth > 1:
            hosts = self._others[self._empty.fitting(shape)[self._others]]
            for host in hosts[
                np.argsort(-state.rooms.gpu_by_machine()[hosts])[:HOSTS_TRIED]
            ].tolist():
                for other in sorted(state.jobs_on(host), key=lambda j: problem.gpu_size[j]):
                    if state.machines[other] == host == problem.jobs.home[other]:
                        state.lift(other)
                        if state.rooms.fits(shape, host):
                            self._best_fit.put_on(job, host)
                            found = self._rehouse(other, depth - 1)
                            state.take_last_turn(job)
                            return found
                        state.put_home(other)
        if found:
            state.take_last_turn(job)
        return found


def churned() -> fragpack.Instance:
    """A training fleet at 70%, with no batch, in which most single-machine jobs may move."""
    instance, rng = fleet.draw_fleet(fleet.Case(0.7, 0), 1), Random(1)
    running_jobs = [
        job.model_copy(update={"movable": not job.group and rng.random() < 0.6})
        for job in instance.running
    ]
    weights = instance.weights.model_copy(update={"activation": 50})
    return instance.replace(running=running_jobs, max_moves=150, weights=weights)


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument(
        "--files", nargs="*", type=Path, help="instances, in place of the made-up ones"
    )
    parser.set_defaults(time_limit=10)
    args = parser.parse_args()
    cases = {path.stem: fragpack.load(path) for path in args.files or ()} or {
        "churned": churned(),
        "warm": with_moves(build(args.trace, "warm", 1)),
        "many-movable": fragpack.Instance(**awkward.with_movable_jobs(Random(1))),
    }
    running.print_header(
        "Case", "Moves", "No moves", "Lightest first", "Ejection chains", "`auto`", "Gap"
    )
    for name, whole in cases.items():
        still = fragpack.solve(whole.model_copy(update={"max_moves": 0}), "greedy")
        for budget in (whole.max_moves // 4, whole.max_moves, 2 * whole.max_moves):
            instance = whole.model_copy(update={"max_moves": budget})
            plans = [Baseline(instance, depth, args.time_limit).plan() for depth in (0, 3)]
            plans.append(fragpack.solve(instance, time_limit=args.time_limit))
            gains = [f"{still.objective.total - plan.objective.total:,.0f}" for plan in plans]
            gap = "–" if plans[-1].gap is None else f"{plans[-1].gap:.1%}"
            running.print_row([name, budget, f"{still.objective.total:,.0f}", *gains, gap])


if __name__ == "__main__":
    main()
