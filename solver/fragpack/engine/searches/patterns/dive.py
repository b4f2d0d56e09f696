"""From the master's fractions to whole machines: fix what it is surest of, and price again."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.random import Generator

from fragpack.engine.exact.linear_program import StoppedError
from fragpack.engine.searches.patterns.integer import Remainder
from fragpack.engine.searches.patterns.master import Master
from fragpack.engine.solving.board import Board
from fragpack_heuristics.arrays import NONE, Floats
from fragpack_heuristics.greedy import Greedy
from fragpack_heuristics.patterns import Pattern, Patterns
from fragpack_heuristics.problem import Layout, Problem

ROOT_SHARE = 0.6
FIRST_DRAFT_ROUND, DRAFT_SPACING = 8, 3
ROUNDS_PER_FIX = 3
# Pricing has converged once it finds less than this share of a typical machine's net cost.
NEGLIGIBLE = 1e-5
MOST_EFFORT = 4
INTEGER_MASTER_MACHINES = 16
INTEGER_MASTER_SHARE, INTEGER_MASTER_SECONDS = 0.1, 0.5
DEAREST_FREED, MOST_FREED, MOST_MISSES = 8, 80, 20
IN_USE = 1e-6
WORK_PER_GREEDY_JOB = 1e-4


def pack(
    board: Board,
    problem: Problem,
    start: Layout,
    seconds: float,
    rounds: int,
    rng: Generator,
) -> Iterator[Layout]:
    """Layouts of a problem without groups or movable jobs: quick drafts, and then the best."""
    if not len(problem.shape):
        return
    started, patterns = board.now(), Patterns(problem, rng)
    master, deadline = Master(board, patterns, rng), started + seconds

    def completed(chosen: list[Pattern]) -> Layout:
        layout = patterns.laid_out(chosen)
        board.charge(WORK_PER_GREEDY_JOB * int((layout.machine == NONE).sum()))
        return Greedy(problem, layout).place_all(problem.batch, board.overdue)

    with suppress(StoppedError):
        master.add(patterns.of_layout(start).values())
        draft_round = FIRST_DRAFT_ROUND if rounds > 10 * FIRST_DRAFT_ROUND else rounds
        for done in _pricing_rounds(master, rounds, started + ROOT_SHARE * seconds, MOST_EFFORT):
            if done == draft_round:
                draft_round *= DRAFT_SPACING
                whole = _whole(master).items()
                yield completed([master.columns[at] for at, count in whole for _ in range(count)])
        master.solve()
        prices, columns = master.prices, list(master.columns)
        _dive(master, deadline, INTEGER_MASTER_MACHINES)
        remainder, settled = Remainder(master), len(master.fixed)
        _dive(master, deadline, 0)
        yield patterns.laid_out(master.fixed)
        limit = min(INTEGER_MASTER_SHARE * seconds, INTEGER_MASTER_SECONDS)
        master.fixed[settled:] = remainder.improved(master.fixed[settled:], limit)
        yield patterns.laid_out(master.fixed)
        for better in _round_again(master, prices, columns, deadline, rng):
            yield patterns.laid_out(better)
        return
    if master.fixed:
        yield completed(master.fixed)


def _round_again(
    master: Master, prices: Floats, columns: list[Pattern], deadline: float, rng: Generator
) -> Iterator[list[Pattern]]:
    """Better choices of patterns than the master's, given its prices and columns before rounding.

    What rounding loses falls on a few machines, which those prices show. Each try frees them, with
    some others to trade jobs with, and rounds them again.
    """
    best, misses = master.fixed, 0
    with suppress(StoppedError):
        while len(best) > MOST_FREED and misses < MOST_MISSES and master.board.now() < deadline:
            dearest = np.argsort(-master.reduced_costs(best, prices))[:DEAREST_FREED]
            count = int(np.exp(rng.uniform(*np.log([DEAREST_FREED, MOST_FREED]))))
            places = {*dearest.tolist(), *rng.choice(len(best), count).tolist()}
            freed = [best[at] for at in sorted(places)]
            kept = [pattern for at, pattern in enumerate(best) if at not in places]
            master.reopen(kept, freed + columns)
            for _ in _pricing_rounds(master, ROUNDS_PER_FIX, deadline, 1):
                pass
            _dive(master, deadline, 0)
            before, after = (
                sum(map(master.net_cost, p)) for p in (freed, master.fixed[len(kept) :])
            )
            misses += 1
            if after <= before:
                best = master.fixed
            if after < before - NEGLIGIBLE * abs(before) / len(freed):
                misses = 0
                yield best


def _whole(master: Master) -> dict[int, int]:
    """The last solution rounded down: per column in use, its whole machines."""
    whole = np.floor(master.usage + IN_USE).astype(int)
    return {column: int(whole[column]) for column in np.flatnonzero(whole).tolist()}


def _dive(master: Master, deadline: float, leave: int) -> None:
    """Fix machines until the last solution uses no more than `leave`."""
    while True:
        master.solve()
        usage = master.usage
        if usage.sum() <= leave + IN_USE * len(usage):
            return
        # The less time is left, the more are rounded up at once; `fix` skips what cannot be.
        fixes_left = (deadline - master.board.now()) / master.seconds_per_round / ROUNDS_PER_FIX
        at_once = 1 + int(usage.sum() / max(1.0, fixes_left))
        master.fix(_whole(master) or dict.fromkeys(np.argsort(-usage)[:at_once].tolist(), 1))
        for _ in _pricing_rounds(master, ROUNDS_PER_FIX, deadline, 1):
            pass


def _pricing_rounds(
    master: Master, rounds: int, deadline: float, most_effort: int
) -> Iterator[int]:
    """Price until nothing pays even at the most effort, or the rounds or the time are up.

    Yields the number of rounds done, each time that the master is freshly solved.
    """
    board, effort = master.board, 1
    for done in range(rounds):
        started = board.now()
        if started >= deadline or effort > most_effort or not master.machines.any():
            return
        master.solve()
        yield done
        negligible = NEGLIGIBLE * abs(master.value) / master.machines.sum()
        if master.price(effort) <= negligible:
            effort *= 2
        master.seconds_per_round = board.now() - started + 1e-6
