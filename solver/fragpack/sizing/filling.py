"""Purchases in one pass, which buy more machines as jobs need them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fragpack.sizing.market import Market, Purchase
from fragpack_heuristics.arrays import NONE, Bools, Floats, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import Greedy, greedy_layout
from fragpack_heuristics.problem import Layout, Problem

# Greedy is offered about this many further machines at a time, over all kinds.
SPARE_MACHINES = 20_000
KINDS_PER_BLEND = 3


def first_purchase(market: Market, halted: Callable[[], bool]) -> Purchase:
    """Greedy alone would open the cheapest machine, however little it holds. So it first gets as
    many of each kind as the jobs need for which that kind is the best value.
    """
    shapes = market.problem.shape[market.problem.stage_cost > 0]
    share = _shares(market)
    best = _values(market, share).argmin(1)[shapes]
    needed = np.bincount(best, share[shapes, best], len(market.kinds))
    stock = market.within_most(np.ceil(needed).astype(np.int64))
    problem = market.stocked(stock)
    prepaid = replace(problem, activation=1e-6 * problem.activation)
    layout = greedy_layout(prepaid, None, halted, order=_order(market))
    best_purchase = filled(market, market.purchase(stock, State(problem, layout)), halted)
    if best_purchase.is_complete or halted():
        return best_purchase
    # A short stock may have let a job take what a higher rank or a whole gang needed.
    nothing = np.zeros_like(stock)
    problem = market.stocked(nothing)
    afresh = filled(
        market, market.purchase(nothing, State(problem, Layout.untouched(problem))), halted
    )
    return afresh if afresh.cost.compare(best_purchase.cost) < 0 else best_purchase


def filled(market: Market, purchase: Purchase, halted: Callable[[], bool]) -> Purchase:
    """The purchase with the jobs that it leaves out added, as far as they can be.

    Greedy is first offered only the kinds that are the best value for one of them.
    """
    problem, values = market.problem, _values(market, _shares(market))
    for choosy in (True, False):
        while not purchase.is_complete and not halted():
            waiting = (purchase.layout.machine == NONE) & (problem.stage_cost > 0)
            spare = market.takers(waiting) * market.racks.period * (market.most > purchase.stock)
            if choosy:
                best = np.where(spare > 0, values, np.inf).argmin(1)[problem.shape[waiting]]
                spare *= np.isin(np.arange(len(spare)), best)
            at_once = max(market.largest_gang, SPARE_MACHINES // max(int((spare > 0).sum()), 1))
            stock = market.within_most(purchase.stock + np.minimum(spare, at_once))
            state = State(market.stocked(stock), market.laid_on(stock, purchase))
            Greedy(state).place_all(_order(market), halted)
            fuller = market.purchase(stock, state)
            if fuller.cost.compare(purchase.cost) >= 0:
                break
            purchase = fuller
    return purchase


def refilled(market: Market, purchase: Purchase, halted: Callable[[], bool]) -> Purchase:
    """The purchase without what this market does not sell, and its jobs placed anew."""
    stock, jobs = market.within_most(purchase.stock), market.problem.batch
    layout = market.laid_on(stock, purchase)
    proposed = Layout(layout.machine[jobs], layout.slots[jobs], layout.turn[jobs])
    state = legal_part(market.stocked(stock), jobs, proposed)
    return filled(market, market.purchase(stock, state), halted)


def legal_part(problem: Problem, jobs: Ints, proposed: Layout) -> State:
    """Take the proposed spots of these jobs, but for gangs and jobs that would break a rule."""
    layout = Layout.untouched(problem)
    layout.machine[jobs], layout.slots[jobs] = proposed.machine, proposed.slots
    if (state := State(problem, layout)).fault() is None:
        return state
    state = State(problem)
    placed = jobs[proposed.machine != NONE]
    loose = problem.loose_jobs
    together: dict[int, list[int]] = {}
    for job in placed[np.argsort(problem.stage[placed], kind="stable")].tolist():
        together.setdefault(~job if loose[job] else int(problem.group[job]), []).append(job)
    for members in together.values():
        for job in members:
            slots = layout.slots[job, : problem.slot_count[problem.shape[job]]]
            state.put_at(job, layout.machine[job], slots.tolist())
        if state.legal():
            state.commit()
        else:
            state.undo()
    return state


def promising_kinds(market: Market) -> Bools:
    """The best value for each shape, and for some blends of the jobs with GPU and those without."""
    problem, share = market.problem, _shares(market)
    promising = np.zeros(len(market.kinds), bool)
    promising[_values(market, share).argmin(1)] = True
    counts = np.bincount(problem.shape[problem.stage_cost > 0], minlength=len(share))
    demand = np.column_stack([problem.demand, problem.gpu_size]) * counts[:, None].astype(float)
    capacity = np.column_stack([problem.free, problem.slots.sum(1)])[market.owned :]
    with_gpu, without = (demand[(problem.gpu_size > 0) == has].sum(0) for has in (True, False))
    for blend in (without, *(with_gpu + part * without for part in (0, 0.125, 0.25, 0.5, 1))):
        costs = (blend / capacity.clip(1e-9)).max(1) * market.prices
        promising[np.argsort(np.where(market.most > 0, costs, np.inf))[:KINDS_PER_BLEND]] = True
    return promising


def _shares(market: Market) -> Floats:
    """[shape, kind]: the largest part that a job takes of any resource; 0 if it does not fit."""
    problem, kinds = market.problem, slice(market.owned, None)
    gpu = problem.units[:, problem.gpu_kind[kinds]] * problem.slot_count[:, None].astype(float)
    share = gpu / problem.slots[kinds].sum(1).clip(1)
    for demand, capacity in zip(problem.demand.T, problem.free[kinds].T, strict=True):
        share = np.maximum(share, demand[:, None] / capacity.clip(1))
    return share * (market.copies > 0)


def _values(market: Market, share: Floats) -> Floats:
    """[shape, kind]: the part of the price that falls to one job."""
    return np.where((market.copies > 0) & (market.most > 0), share * market.prices, np.inf)


def _order(market: Market) -> Ints:
    """By rank; then gangs, jobs with little choice and dear jobs first."""
    problem = market.problem
    jobs = np.flatnonzero(problem.stage_cost > 0)
    value = _values(market, _shares(market)).min(1)[problem.shape]
    choice = ((market.copies > 0) @ market.most.clip(max=len(jobs)))[problem.shape]
    loose = problem.loose_jobs
    keys = (-value, problem.gpu_size[problem.shape] == 0, choice >= len(jobs), loose, problem.stage)
    return jobs[np.lexsort([key[jobs] for key in keys])]
