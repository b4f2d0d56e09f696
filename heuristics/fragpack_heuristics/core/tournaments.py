"""The best machine of any range, kept up to date only for the machines that have changed."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.parameters import MOST_CACHED_SCORES

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, FloatTable, Int, IntArray, IntTable, Void
    from fragpack_heuristics.core.state import State


@cython.final
@cython.cclass
class Tournaments:
    """A tree for each common kind of question. Node 1 is its root, and node n has 2n and 2n + 1.

    The lowest score wins, then the lowest tie-break, and then the first machine. The leaves go by
    profile, so a restriction is a few ranges of them.
    """

    state: State
    machines: Int
    tree_of: IntArray
    """Per kind, or NONE."""
    scores: FloatTable
    tie_breaks: FloatTable
    stale: IntArray
    nodes: IntArray
    _winners: IntTable
    _scored_at: IntArray
    _leaf: IntArray

    def __init__(self, state: State, asked: Ints) -> None:
        """`asked` says how often each kind of question may come."""
        self.state, self.machines = state, state.problem.machine_count
        most = MOST_CACHED_SCORES // self.machines if self.machines else 0
        trees = min(int((asked > 2).sum()), most)
        place = np.argsort(-asked, kind="stable").argsort()
        self.tree_of = np.where(place < trees, place, NONE)
        self.scores, self.tie_breaks = np.empty((2, trees, self.machines))
        self._winners = np.empty((trees, self.machines), np.int64)
        self._scored_at, self.stale = np.full(trees, NONE), np.zeros(self.machines, np.int64)
        self.nodes = np.zeros(2 * state.problem.machine_count.bit_length() + 2, np.int64)
        self._leaf = state.problem.by_profile[0].argsort()

    def forget(self) -> None:
        """For when scores may have changed on machines that have not."""
        np.asarray(self._scored_at)[:] = NONE

    @cython.cfunc
    @cython.nogil
    def list_stale(self, tree: Int) -> Int:
        """Count the machines to score afresh, which are put in `stale`. Then call `replay`."""
        since: Int = self._scored_at[tree]
        self._scored_at[tree] = self.state.clock
        count: Int = 0
        if since != NONE and self.state.clock - since < self.machines:
            for clock in range(since + 1, self.state.clock + 1):
                machine = self.state.log[clock & (self.state.log.shape[0] - 1)]
                if self.state.changed_at[machine] == clock:
                    self.stale[count] = machine
                    count += 1
            return count
        for machine in range(self.machines):
            if self.state.changed_at[machine] > since:
                self.stale[count] = machine
                count += 1
        return count

    @cython.cfunc
    @cython.nogil
    def replay(self, tree: Int, stale_count: Int) -> Void:
        if 4 * stale_count < self.machines:
            for at in range(stale_count):
                self.replay_matches_of(tree, self.stale[at])
        else:
            for node in range(self.machines - 1, 0, -1):
                self._winners[tree, node] = self._match(tree, node)

    @cython.cfunc
    @cython.nogil
    def replay_matches_of(self, tree: Int, machine: Int) -> Void:
        node: Int = (self.machines + self._leaf[machine]) >> 1
        while node:
            winner = self._match(tree, node)
            if winner == self._winners[tree, node] and winner != machine:
                return
            self._winners[tree, node] = winner
            node >>= 1

    @cython.cfunc
    @cython.nogil
    def list_nodes(self, first: Int, end: Int) -> Int:
        """Count the fewest nodes that cover a range of the leaves, which are put in `nodes`."""
        count: Int = 0
        first, end = first + self.machines, end + self.machines
        while first < end:
            if first & 1:
                self.nodes[count], count = first, count + 1
            if end & 1:
                self.nodes[count], count = end - 1, count + 1
            first, end = (first + 1) >> 1, end >> 1
        return count

    @cython.cfunc
    @cython.nogil
    def winner(self, tree: Int, node: Int) -> Int:
        if node < self.machines:
            return self._winners[tree, node]
        return self.state.rooms.by_profile[node - self.machines]

    @cython.cfunc
    @cython.nogil
    def _match(self, tree: Int, node: Int) -> Int:
        left: Int = self.winner(tree, 2 * node)
        right: Int = self.winner(tree, 2 * node + 1)
        if self.scores[tree, left] != self.scores[tree, right]:
            return left if self.scores[tree, left] < self.scores[tree, right] else right
        if self.tie_breaks[tree, left] != self.tie_breaks[tree, right]:
            return left if self.tie_breaks[tree, left] < self.tie_breaks[tree, right] else right
        return min(left, right)
