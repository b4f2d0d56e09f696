"""From the master's fractions to whole machines: fix what it is surest of, and price again."""

import numpy as np

from fragpack.engine.board import Board
from fragpack.engine.patterns.integer import best_whole_copies
from fragpack.engine.patterns.master import Master
from fragpack_heuristics.patterns import Patterns
from fragpack_heuristics.problem import Layout, Problem

ROOT_SHARE = 0.6
ROUNDS_PER_FIX = 3
# Pricing has converged once it finds less than this share of a typical machine's net cost.
NEGLIGIBLE = 1e-5
MOST_EFFORT = 4
INTEGER_MASTER_MACHINES = 60
INTEGER_MASTER_SHARE = 0.15


def pack(
    board: Board,
    problem: Problem,
    start: Layout,
    seconds: float,
    rng: np.random.Generator,
    most_rounds: int = 1000,
) -> Layout | None:
    """A layout of a problem without groups or movable jobs; None if stopped before any."""
    started = board.now()
    patterns = Patterns(problem, rng)
    master = Master(board, patterns, rng)
    master.add(patterns.of_layout(start).values())
    _generate(master, most_rounds, started + ROOT_SHARE * seconds, MOST_EFFORT)
    deadline, solved_whole = started + seconds, None
    while master.machines.any() and master.solve() and master.usage.max(initial=0) > 1e-6:
        whole = np.floor(master.usage + 1e-6).astype(int)
        if whole.any():
            master.fix({column: whole[column] for column in np.flatnonzero(whole).tolist()})
        else:
            if (
                solved_whole is None
                and master.machines.sum() <= INTEGER_MASTER_MACHINES
                and most_rounds > 100
                and USE_IP
            ):
                rest = best_whole_copies(master, INTEGER_MASTER_SHARE * seconds)
                solved_whole = master.fixed + rest
            # Short of time, round up many at once; `fix` skips those that no longer fit.
            at_once = 1 if board.now() < deadline else len(whole)
            surest = np.argsort(-master.usage)[: min(at_once, int((master.usage > 1e-6).sum()))]
            master.fix(dict.fromkeys(surest.tolist(), 1))
        _generate(master, ROUNDS_PER_FIX, deadline, 1)
    chosen = min([master.fixed, solved_whole or []], key=lambda c: sum(map(master.net_cost, c)))
    return patterns.laid_out(chosen) if chosen else None


USE_IP = True


def _generate(master: Master, rounds: int, deadline: float, most_effort: int) -> None:
    """Price until nothing pays even at the most effort, or the rounds or the time are up."""
    board, effort = master.board, 1
    for _ in range(rounds):
        if board.now() >= deadline or board.should_stop() or not master.machines.any():
            return
        if not master.solve():
            return
        negligible = NEGLIGIBLE * abs(master.value) / master.machines.sum()
        if master.price(effort) <= negligible:
            effort *= 2
            if effort > most_effort:
                return
