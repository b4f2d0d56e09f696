"""A Lagrangian bound, whose dual prices come from column generation over relaxed loads.

The master only proposes prices, within a box around the best so far. Each bound is worked out from
the prices alone, so it holds however far the master has come.
"""

import math

import numpy as np

from fragpack.engine.bounds.job_side import JobSide, Prices, open_to_jobs
from fragpack.engine.bounds.layers import residents_by_machine
from fragpack.engine.bounds.master import Master
from fragpack.engine.bounds.merging import merged_items, pools, resident_kinds
from fragpack.engine.bounds.plain_units import PlainUnits
from fragpack.engine.bounds.pricing import Loads, PoolPricing, SharedByPools
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.solvers.linear_program import ROUNDING_MARGIN, LinearProgram
from fragpack_heuristics.arrays import NONE, Floats, Ints, looked_up
from fragpack_heuristics.core import Frontiers, Rooms
from fragpack_heuristics.parameters import BoundSizes, PatternDetail, Work
from fragpack_heuristics.problem import Layout

# These let GLOP go on from its last basis, and not work out every edge's length again.
_GLOP = "use_preprocessing:false use_scaling:false optimization_rule:DEVEX feasibility_rule:DEVEX"


class PatternBound:
    """Give it prices to start from, and a layout if there is one; then `step` until it converges.

    Any call may raise `StoppedError` when time is up, or `TooLargeError`. `bound` holds even then.
    """

    def __init__(
        self,
        incumbent: Incumbent,
        job_side: JobSide,
        detail: PatternDetail,
        deadline: float = math.inf,
    ) -> None:
        problem, self._job_side = job_side.problem, job_side
        plain = PlainUnits(problem)
        self._run, self._parameters = incumbent.run, incumbent.run.parameters.bounds
        program = LinearProgram(incumbent, _GLOP, deadline, job_side.typical_cost)
        machines = pools(plain, detail.pools, program.require_time)
        arriving = np.flatnonzero(
            job_side.matters & ((problem.jobs.home == NONE) | problem.jobs.may_move)
        )
        eligible = open_to_jobs(problem, machines)
        items = merged_items(plain, arriving, eligible, detail.items, arriving=True)
        priced = items.of_job.copy()
        priced[problem.running] = len(items.count) + resident_kinds(job_side, items, detail.items)
        self._added = job_side.add_to(program, priced)
        rows, self._side_rows = self._added.items, self._added.side
        self.shares: Floats | None = None
        """Of the master's last solution that mostly kept within its box."""
        row_of_job, arrival_row = (looked_up(rows, each, NONE) for each in (priced, items.of_job))
        self._shared = shared = SharedByPools(
            program=program,
            job_side=job_side,
            plain=plain,
            detail=detail,
            weighed=int(_scarcest_first(job_side)[detail.weighed]),
            items=items,
            item_rows=rows,
            row_of_job=row_of_job,
            arrival_row=arrival_row,
            move_row=program.add_row(problem.max_moves),
            residents=residents_by_machine(plain, row_of_job),
            rooms=Rooms(problem),
            frontiers=Frontiers(
                max(BoundSizes.SLOT_STEPS, 2 * problem.machines.most_slots) + 2, detail.weights
            ),
        )
        self._pools = [PoolPricing(shared, at, each) for at, each in enumerate(machines)]
        self._master = Master(shared, self._pools, detail.bundles, self._added.needs)
        self.bound = -math.inf
        self.ceiling = math.inf
        """The most that any prices can prove, as far as the master knows."""
        self._centre, self._width = np.zeros((2, self._master.price_count))

    @property
    def prices(self) -> Prices:
        """The best so far."""
        shared, problem = self._shared, self._job_side.problem
        rows = np.where(shared.arrival_row == NONE, shared.row_of_job, shared.arrival_row)
        resources = np.zeros(problem.machines.free.shape)
        for pool in self._pools:
            resources[np.concatenate(pool.members)] = self._centre[pool.resource_rows] / pool.scale
        jobs, move = looked_up(self._centre, rows, 0.0), -self._centre[shared.move_row]
        return Prices(jobs, self._centre[self._side_rows], resources, move)

    def try_prices(self, prices: Prices) -> None:
        """Go on from these prices, if they are better than the best so far."""
        shared, duals = self._shared, np.zeros_like(self._centre)
        jobs = np.flatnonzero(shared.arrival_row != NONE)
        _set_means(duals, shared.arrival_row[jobs], prices.jobs[jobs])
        duals[self._side_rows], duals[shared.move_row] = prices.side_rows, -prices.move
        for pool in self._pools:
            duals[pool.resource_rows] = prices.resources[pool.machines].mean(0) * pool.scale
        before = self.bound
        loads = self._evaluate(duals)
        if self.bound > before:
            self._master.add_loads(loads)
            typical = np.abs(prices.jobs[jobs]).mean() if len(jobs) else 0.0
            of_price, of_cost = self._parameters.box_widths
            self._width[:] = max(of_price * typical, of_cost * self._job_side.typical_cost)
            self._width[shared.move_row] -= duals[shared.move_row] / 4

    def add_layout(self, layout: Layout) -> None:
        self._master.add_layout(layout)

    def step(self) -> bool:
        """One round of column generation. Returns False once no prices can prove more."""
        centre, before = self._centre, self.bound
        value, duals, at_edge = self._master.solve(centre - self._width, centre + self._width)
        if len(self._added.needs) and len(at_edge) < 0.1 * len(duals):
            self.shares = self._added.shares(self._shared.program)
        # The master's prices swing from round to round, so those near the best come first.
        for share in (1 - self._parameters.smoothing, 0.5, 1.0):
            if added := self._master.add_loads(self._evaluate(centre + share * (duals - centre))):
                break
        as_promised = self.bound - before > 0.1 * share * (value - before)
        if as_promised or not added or len(at_edge) < 0.1 * len(duals):
            self._width[at_edge] *= 2
        if not len(at_edge):
            self.ceiling = value
        return bool(added or len(at_edge))

    def _evaluate(self, duals: Floats) -> Loads:
        """Keep the bound that these duals prove, if it is the best. Returns the cheapest loads."""
        job_side, shared, problem = self._job_side, self._shared, self._job_side.problem
        inequalities = slice(len(shared.item_rows), None)
        duals[inequalities] = np.minimum(duals[inequalities], 0.0)
        jobs, moving = problem.movable, np.full(len(problem.jobs), math.inf)
        moving[jobs] = problem.jobs.move_cost[jobs] * job_side.is_total - duals[shared.move_row]
        moving[jobs] = moving[jobs] * (1 - ROUNDING_MARGIN) + duals[shared.arrival_row[jobs]]
        # Staying is best priced at what it costs to leave.
        out = job_side.out_prices(duals[self._side_rows]) / np.bincount(job_side.submission)
        leaving = np.minimum(moving, out[job_side.submission])[problem.running]
        _set_means(duals, shared.row_of_job[problem.running], leaving)

        work = shared.frontiers.work
        bounds, loads = zip(*(pool.cheapest(duals) for pool in self._pools), strict=True)
        work = shared.frontiers.work - work
        self._run.charge(Work.FRONTIER_POINT * work + Work.PRICED_POOL * len(loads))
        price = np.minimum(looked_up(duals, shared.row_of_job, 0.0), moving)
        paid = job_side.least_payment(price, duals[self._side_rows])
        terms = [paid, duals[shared.move_row] * problem.max_moves, *bounds]
        bound = math.fsum(terms) - ROUNDING_MARGIN * math.fsum(map(abs, terms))
        if bound > self.bound:
            self.bound, self._centre = bound, duals
        return Loads.joined(loads)


def _set_means(duals: Floats, rows: Ints, prices: Floats) -> None:
    duals[rows] = np.bincount(rows, prices)[rows] / np.bincount(rows)[rows]


def _scarcest_first(job_side: JobSide) -> Ints:
    """The resources, by how much of them the jobs ask."""
    problem = job_side.problem
    asked = problem.shapes.demand[problem.jobs.shape[job_side.matters]].sum(0, dtype=float)
    return np.argsort(
        -asked / np.maximum(problem.machines.free.sum(0, dtype=float), 1), kind="stable"
    )
