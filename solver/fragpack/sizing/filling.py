"""Purchases in one pass, which buy more machines as jobs need them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fragpack.sizing.market import Market, Purchase
from fragpack_heuristics.arrays import NONE, Floats, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.greedy import Greedy, greedy_layout
from fragpack_heuristics.problem import Layout

# Greedy is offered about this many further machines at a time, over all kinds.
SPARE_MACHINES = 20_000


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
            at_once = max(market.largest_gang, SPARE_MACHINES // max(np.count_nonzero(spare), 1))
            stock = market.within_most(purchase.stock + np.minimum(spare, at_once))
            state = State(market.stocked(stock), market.laid_on(stock, purchase))
            Greedy(state).place_all(_order(market), halted)
            fuller = market.purchase(stock, state)
            if fuller.cost.compare(purchase.cost) >= 0:
                break
            purchase = fuller
    return purchase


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
    loose = np.append(problem.groups.loose, True)[problem.group]
    keys = (-value, problem.gpu_size[problem.shape] == 0, choice >= len(jobs), loose, problem.stage)
    return jobs[np.lexsort([key[jobs] for key in keys])]
