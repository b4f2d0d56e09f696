"""Purchases in one pass, which buy more machines as jobs need them."""

import math
from collections.abc import Callable

import numpy as np

from fragpack.engine.sizing.problem import Purchase, SizingProblem
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import Greedy, greedy_layout
from fragpack_heuristics.parameters import KINDS_PER_BLEND, SPARE_MACHINES
from fragpack_heuristics.problem import Layout, Problem


def first_purchase(sizing: SizingProblem, halted: Callable[[], bool]) -> Purchase:
    """Greedy alone would open the cheapest machine, however little it holds. So it first gets as
    many of each kind as the jobs need for which that kind is the best value.
    """
    share = _shares(sizing)
    shapes = sizing.problem.jobs.shape[_in_best_value_shapes(sizing, _values(sizing, share))]
    best = _values(sizing, share).argmin(1)[shapes]
    needed = np.bincount(best, share[shapes, best], len(sizing.kinds))
    stock = sizing.within_most(np.ceil(needed).astype(np.int64))
    problem = sizing.stocked(stock)
    prepaid = problem.replace(
        machines=problem.machines.replace(activation=1e-6 * problem.machines.activation)
    )
    layout = greedy_layout(prepaid, None, halted, order=_order(sizing))
    best_purchase = filled(sizing, sizing.purchase(stock, State(problem, layout)), halted)
    if best_purchase.is_complete or halted():
        return best_purchase
    # A short stock may have let a job take what a higher rank or a whole gang needed.
    nothing = np.zeros_like(stock)
    afresh = filled(sizing, sizing.purchase(nothing, State(sizing.stocked(nothing))), halted)
    return afresh if afresh.cost.compare(best_purchase.cost) < 0 else best_purchase


def _in_best_value_shapes(sizing: SizingProblem, values: Floats) -> Bools:
    """Per job, whether it is wanted, if each need takes the option that costs least per supply."""
    problem, choices = sizing.problem, sizing.problem.choices
    wanted = problem.jobs.stage_cost > 0
    chosen, value = (
        wanted & ~problem.is_alternative,
        values.min(1, initial=np.inf)[problem.jobs.shape],
    )
    supplies = State(problem).supplies
    for need in range(len(choices)):
        offers = []
        for option in choices.options_of(need):
            jobs = problem.jobs_of_option(option)
            jobs = jobs[wanted[jobs] & problem.is_alternative[jobs]]
            if choices.needs.is_service[need]:
                jobs = jobs[: math.ceil(supplies.lacking(need, False) / choices.supply[option])]
            offers += [jobs] if len(jobs) else []
        chosen[min(offers, key=lambda jobs: value[jobs].sum(), default=[])] = True
    return chosen


def filled(sizing: SizingProblem, purchase: Purchase, halted: Callable[[], bool]) -> Purchase:
    """The purchase with the jobs that it leaves out added, as far as they can be.

    Greedy is first offered only the kinds that are the best value for one of them.
    """
    problem, values = sizing.problem, _values(sizing, _shares(sizing))
    for choosy in (True, False):
        while not purchase.is_complete and not halted():
            waiting = purchase.waiting & (problem.jobs.stage_cost > 0)
            spare = sizing.takers(waiting) * sizing.racks.period * (sizing.most > purchase.stock)
            if choosy:
                best = np.where(spare > 0, values, np.inf).argmin(1)[problem.jobs.shape[waiting]]
                spare *= np.isin(np.arange(len(spare)), best)
            at_once = max(sizing.largest_gang, SPARE_MACHINES // max(int((spare > 0).sum()), 1))
            stock = sizing.within_most(purchase.stock + np.minimum(spare, at_once))
            state = State(sizing.stocked(stock), sizing.laid_on(stock, purchase))
            Greedy(state).place_all(_order(sizing), halted)
            fuller = sizing.purchase(stock, state)
            if fuller.cost.compare(purchase.cost) >= 0:
                break
            purchase = fuller
    return purchase


def refilled(sizing: SizingProblem, purchase: Purchase, halted: Callable[[], bool]) -> Purchase:
    """The purchase without the machines that are no longer on sale, and its jobs placed anew."""
    stock, jobs = sizing.within_most(purchase.stock), sizing.problem.batch
    layout = sizing.laid_on(stock, purchase)
    proposed = layout.take(jobs)
    state = legal_part(sizing.stocked(stock), jobs, proposed)
    return filled(sizing, sizing.purchase(stock, state), halted)


def legal_part(problem: Problem, jobs: Ints, proposed: Layout) -> State:
    """Take the proposed spots of these jobs, but for gangs and jobs that would break a rule."""
    layout = Layout.untouched(problem)
    layout.machine[jobs], layout.slots[jobs] = proposed.machine, proposed.slots
    if (state := State(problem, layout)).fault() is None:
        return state
    state = State(problem)
    placed = jobs[proposed.machine != NONE]
    loose = problem.loose_jobs
    together: dict[tuple[str, int], list[int]] = {}
    for job in placed[np.argsort(problem.jobs.stage[placed], kind="stable")].tolist():
        key = ("job", job) if loose[job] else ("gang", int(problem.jobs.group[job]))
        together.setdefault(key, []).append(job)
    for members in together.values():
        for job in members:
            slots = layout.slots[job, : problem.slot_count[job]]
            state.put_at(job, layout.machine[job], slots.tolist())
        if state.legal():
            state.commit()
        else:
            state.undo()
    return state


def promising_kinds(sizing: SizingProblem) -> Bools:
    """The best value for each shape, and for some blends of the jobs with GPU and those without."""
    problem, share = sizing.problem, _shares(sizing)
    promising = np.zeros(len(sizing.kinds), bool)
    promising[_values(sizing, share).argmin(1)] = True
    counts = np.bincount(problem.jobs.shape[problem.jobs.stage_cost > 0], minlength=len(share))
    demand = np.column_stack([problem.shapes.demand, problem.shapes.gpu_size]) * counts[
        :, None
    ].astype(float)
    capacity = np.column_stack([sizing.machines_on_sale.free, sizing.machines_on_sale.gpu])
    with_gpu, without = (
        demand[(problem.shapes.gpu_size > 0) == has].sum(0) for has in (True, False)
    )
    for blend in (without, *(with_gpu + part * without for part in (0, 0.125, 0.25, 0.5, 1))):
        costs = (blend / capacity.clip(1e-9)).max(1) * sizing.prices
        promising[np.argsort(np.where(sizing.most > 0, costs, np.inf))[:KINDS_PER_BLEND]] = True
    return promising


def _shares(sizing: SizingProblem) -> Floats:
    """[shape, kind]: the largest part that a job takes of any resource; 0 if it does not fit."""
    shapes, kinds = sizing.problem.shapes, sizing.machines_on_sale
    share = shapes.gpu_by_kind[:, kinds.gpu_kind] / kinds.gpu.clip(1)
    for demand, capacity in zip(shapes.demand.T, kinds.free.T, strict=True):
        share = np.maximum(share, demand[:, None] / capacity.clip(1))
    return share * (sizing.copies > 0)


def _values(sizing: SizingProblem, share: Floats) -> Floats:
    """[shape, kind]: the part of the price that falls to one job."""
    return np.where((sizing.copies > 0) & (sizing.most > 0), share * sizing.prices, np.inf)


def _order(sizing: SizingProblem) -> Ints:
    """By rank; then gangs, jobs with little choice and dear jobs first."""
    problem = sizing.problem
    jobs = np.flatnonzero(problem.jobs.stage_cost > 0)
    value = _values(sizing, _shares(sizing)).min(1)[problem.jobs.shape]
    choice = ((sizing.copies > 0) @ sizing.most.clip(max=len(jobs)))[problem.jobs.shape]
    loose = problem.loose_jobs
    keys = (-value, problem.gpu_size == 0, choice >= len(jobs), loose, problem.jobs.stage)
    return jobs[np.lexsort([key[jobs] for key in keys])]
