"""The best spot for a job, by the marginal score or by a baseline's rule."""

import cython
import numpy as np

from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.tables import CPU

if not cython.compiled:
    from fragpack_heuristics.core.native import (
        INFINITY,
        NONE,
        Bool,
        Float,
        FloatArray,
        FrozenIntArray,
        Int,
        IntArray,
        Void,
        floor,
    )
    from fragpack_heuristics.core.randomness import Random
    from fragpack_heuristics.core.rooms import Rooms
    from fragpack_heuristics.core.state import State
    from fragpack_heuristics.core.tournaments import Tournaments

RULES = ("greedy", "first-fit", "best-fit", "dot-product", "random")
MARGINAL = cython.declare(Int, 0)
FIRST_FIT = cython.declare(Int, 1)
BEST_FIT = cython.declare(Int, 2)
DOT_PRODUCT = cython.declare(Int, 3)
AT_RANDOM = cython.declare(Int, 4)
CPU_COLUMN = cython.declare(Int, CPU)


@cython.final
@cython.cclass
class Ranking:
    """The lowest score wins; of near-ties the smaller leftover, and then the first machine.

    Each common demand keeps its scores in a tournament tree.
    """

    state: State
    rooms: Rooms
    random: Random
    rule: Int
    tie: Float
    largest_cpu: Float
    largest_gpu: Float
    trees: Tournaments
    demand_of: IntArray
    """Per shape."""
    # Idle machines of one class share a score within one pass.
    machine_class: IntArray
    class_score: FloatArray
    class_pass: IntArray
    passes: Int
    allowed: IntArray
    restricted: Bool
    slots: IntArray
    best: Int
    best_score: Float
    best_leftover: Float
    candidates: Int

    def __init__(self, state: State, rule: str = "greedy", seed: int = 0, tie: float = 0.0) -> None:
        """Scores within `tie` are near-ties; by default only those that rounding parts."""
        problem = state.problem
        self.state, self.rooms, self.random = state, state.rooms, Random(seed)
        self.rule = RULES.index(rule)
        self.tie = tie or (problem.near_tie if self.rule == MARGINAL else 1e-9)
        self.largest_cpu = problem.machines.free[:, CPU].max(initial=1)
        self.largest_gpu = problem.machines.gpu.max(initial=1)
        machines = problem.machine_count
        demand, _ = problem.shapes.alike(restriction=False)
        self.demand_of = demand
        self.trees = Tournaments(
            state, np.bincount(demand[problem.jobs.shape], minlength=len(demand))
        )
        self.machine_class, self.passes = problem.machines.classes[0], 0
        self.class_score, self.class_pass = np.zeros(machines), np.zeros(machines, np.int64)
        self.slots = np.zeros(problem.machines.most_slots + 1, np.int64)
        self.restricted = False

    def restrict(self, machines: Ints | None) -> None:
        """Look only at these machines from now on, or with None at all."""
        self.restricted = machines is not None
        if machines is not None:
            self.allowed = machines

    def place_each(self, jobs: FrozenIntArray) -> int:
        """Place and commit ungrouped jobs, up to one that might evict. Return how far that is."""
        with cython.nogil:
            done: Int = 0
            while done < jobs.shape[0]:
                job = jobs[done]
                if self.put_best(job, False):
                    self.state.commit()
                elif self.best == NONE and self.state.stage[job] != NONE:
                    break
                done += 1
        return done

    @cython.ccall
    @cython.nogil
    def put_best(self, job: Int, even_at_a_loss: Bool) -> Bool:
        """Put a job that is on no machine on its best spot, unless leaving it out costs less."""
        if self.find(job) == NONE:
            return False
        staged: Bool = self.state.stage[job] != NONE and self.state.stage_cost[job] > 0
        may_refuse: Bool = self.rule == MARGINAL and not even_at_a_loss and not staged
        if may_refuse and self.added_cost(job) > self.state.penalty[job] + self.tie:
            return False
        self.put_on(job, self.best)
        return True

    @cython.ccall
    @cython.nogil
    def added_cost(self, job: Int) -> Float:
        """By the marginal score, of the job on the spot that was just found for it."""
        return self.best_score * self.tie + self.state.preference[job]

    @cython.ccall
    @cython.nogil
    def put_on(self, job: Int, machine: Int) -> Void:
        """Put a job that fits the machine on its best slots there."""
        self._score(self.state.shape[job], machine)
        for n in range(self.rooms.slot_count[self.state.shape[job]]):
            self.rooms.chosen[n] = self.slots[n]
        self.state.put(job, machine)

    @cython.ccall
    @cython.nogil
    def find(self, job: Int) -> Int:
        """The best machine that every rule lets the job on, or NONE."""
        shape: Int = self.state.shape[job]
        self.best, self.best_score, self.candidates = NONE, INFINITY, 0
        if self.state.is_passed_over(job) or self.state.is_over_limits_everywhere(job):
            return NONE
        tree: Int = self._refreshed(shape)
        if self.restricted:
            for at in range(self.allowed.shape[0]):
                if self.rooms.eligible(shape, self.allowed[at]):
                    self._consider(job, tree, self.allowed[at])
            return self.best
        if tree != NONE and self.rule == AT_RANDOM:
            for _ in range(32):
                machine = self.random.below(self.rooms.machine_count)
                if self.rooms.eligible(shape, machine):
                    self._consider(job, tree, machine)
                if self.best != NONE:
                    return self.best
        restriction: Int = self.rooms.restriction[shape]
        for span in range(self.rooms.span_count(restriction)):
            first = self.rooms.span_start(restriction, span)
            end = self.rooms.span_end(restriction, span)
            if first < end and not self._over_a_limit(job, first, end):
                self._search_range(job, tree, first, end)
        return self.best

    def scores_by_machine(self, job: Int) -> Floats:
        """Each machine's best score, or infinity where the job may not go."""
        shape: Int = self.state.shape[job]
        tree: Int = self._refreshed(shape)
        found: FloatArray = np.full(self.rooms.machine_count, np.inf)
        for machine in range(self.rooms.machine_count):
            score = self._known_score(shape, tree, machine)
            if (
                score < INFINITY
                and self.rooms.eligible(shape, machine)
                and self.state.admits(job, machine)
            ):
                found[machine] = score * self.tie
        return np.asarray(found)

    @cython.cfunc
    @cython.nogil
    def _over_a_limit(self, job: Int, first: Int, end: Int) -> Bool:
        """Limits see only the GPU kind, and profiles of one kind are adjacent."""
        machine: Int = self.rooms.by_profile[first]
        one_kind: Bool = self.rooms.kind[machine] == self.rooms.kind[self.rooms.by_profile[end - 1]]
        return one_kind and self.state.closing_limit(job, machine) != NONE

    @cython.cfunc
    @cython.nogil
    def _search_range(self, job: Int, tree: Int, first: Int, end: Int) -> Void:
        if tree == NONE:
            for at in range(first, end):
                self._consider(job, tree, self.rooms.by_profile[at])
        else:
            for at in range(self.trees.list_nodes(first, end)):
                self._descend(job, tree, self.trees.nodes[at])

    @cython.cfunc
    @cython.nogil
    def _descend(self, job: Int, tree: Int, node: Int) -> Void:
        """Take the node's winner, and look below it only if a rule stands in the way."""
        machine: Int = self.trees.winner(tree, node)
        score: Float = self.trees.scores[tree, machine]
        if score == INFINITY:
            return
        if self.rule != AT_RANDOM and not self._leads(
            score, self.trees.tie_breaks[tree, machine], machine
        ):
            return
        if node >= self.rooms.machine_count:
            self._consider(job, tree, machine)
            return
        if self.rule != AT_RANDOM:
            self._consider(job, tree, machine)
            if self.best == machine and self.best_score == score:
                return
        self._descend(job, tree, 2 * node)
        self._descend(job, tree, 2 * node + 1)

    @cython.cfunc
    @cython.nogil
    def _consider(self, job: Int, tree: Int, machine: Int) -> Void:
        shape: Int = self.state.shape[job]
        score: Float = self._known_score(shape, tree, machine)
        if score == INFINITY or score > self.best_score or not self.state.admits(job, machine):
            return
        if self.rule == MARGINAL and self.state.group[job] != NONE:
            added = self.state.added_scatter(job, machine)
            score += added * self.state.scatter_cost / self.tie
        leftover: Float = self._leftover(shape, machine)
        self.candidates += 1
        wins: Bool
        if self.rule == AT_RANDOM:
            wins = self.random.below(self.candidates) == 0
        else:
            wins = self._leads(score, leftover, machine)
        if wins:
            self.best, self.best_score, self.best_leftover = machine, score, leftover

    @cython.cfunc
    @cython.nogil
    def _leads(self, score: Float, leftover: Float, machine: Int) -> Bool:
        if score != self.best_score:
            return score < self.best_score
        if leftover != self.best_leftover:
            return leftover < self.best_leftover
        return machine < self.best

    @cython.cfunc
    @cython.nogil
    def _leftover(self, shape: Int, machine: Int) -> Float:
        if self.rule == FIRST_FIT:
            return 0
        return self.rooms.free_gpu(machine) - self.rooms.gpu_taken(shape, machine)

    @cython.cfunc
    @cython.nogil
    def _known_score(self, shape: Int, tree: Int, machine: Int) -> Float:
        if tree != NONE:
            return self.trees.scores[tree, machine]
        if self.state.hosted[machine]:
            return self._score(shape, machine)
        twin: Int = self.machine_class[machine]
        if self.class_pass[twin] != self.passes:
            self.class_pass[twin], self.class_score[twin] = self.passes, self._score(shape, machine)
        return self.class_score[twin]

    @cython.cfunc
    @cython.nogil
    def _score(self, shape: Int, machine: Int) -> Float:
        """The machine's best score, in whole near-ties. This leaves its slots in `slots`."""
        if not self.rooms.fits(shape, machine):
            return INFINITY
        self.rooms.choose_first(shape, machine, self.rule == FIRST_FIT)
        lowest: Float = INFINITY
        while True:
            score: Float = floor(self._score_chosen(shape, machine) / self.tie + 0.5)
            if score < lowest:
                lowest = score
                for n in range(self.rooms.slot_count[shape]):
                    self.slots[n] = self.rooms.chosen[n]
            if self.rule != MARGINAL or not self.rooms.choose_next(shape, machine):
                return lowest

    @cython.cfunc
    @cython.nogil
    def _score_chosen(self, shape: Int, machine: Int) -> Float:
        if self.rule == MARGINAL:
            return self.state.chosen_score(shape, machine)
        # CPU and GPU count as shares of the largest machine's.
        free_cpu: Float = self.rooms.free_resource(machine, CPU_COLUMN) / self.largest_cpu
        free_gpu: Float = self.rooms.free_gpu(machine) / self.largest_gpu
        cpu: Float = self.rooms.demand[shape, CPU_COLUMN] / self.largest_cpu
        gpu: Float = self.rooms.gpu_taken(shape, machine) / self.largest_gpu
        if self.rule == BEST_FIT:
            return free_cpu - cpu + free_gpu - gpu
        return free_cpu * cpu + free_gpu * gpu if self.rule == DOT_PRODUCT else 0.0

    @cython.cfunc
    @cython.nogil
    def _refreshed(self, shape: Int) -> Int:
        """The shape's tree, up to date; or NONE."""
        tree: Int = self.trees.tree_of[self.demand_of[shape]]
        self.passes += 1
        if tree != NONE:
            count: Int = self.trees.list_stale(tree)
            for at in range(count):
                machine = self.trees.stale[at]
                self.trees.scores[tree, machine] = self._known_score(shape, NONE, machine)
                self.trees.tie_breaks[tree, machine] = self._leftover(shape, machine)
            self.trees.replay(tree, count)
        return tree
