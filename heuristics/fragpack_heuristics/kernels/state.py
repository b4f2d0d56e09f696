"""A layout in the form that the annealing kernel changes in place."""

from typing import NamedTuple

import numpy as np

from fragpack_heuristics.arrays import NONE, Bools, Ints, SlotIndices
from fragpack_heuristics.groups import members_by_group
from fragpack_heuristics.kernels.jit import RandomState, Records, random_state
from fragpack_heuristics.kernels.rooms import Tables, tables_of
from fragpack_heuristics.problem import CPU, Layout, Problem, room_left

MAX_TRIAL_JOBS = 256
ANY_DOMAIN = -2
MUST_STAY_PLACED = 1e200


def _record(ints: str, floats: str = "", wide: str = "") -> np.dtype[np.void]:
    kinds = ((floats, np.float64), (wide, np.int64), (ints, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# Each machine's jobs form a ring through `next` and `previous`. Unplaced jobs are in `pool`.
JOB = _record(
    "shape machine next previous pool_at home next_at_home away in_trial", "move_cost", "turn"
)
MACHINE = _record(
    "kind profile first hosted linked first_at_home in_trial",
    "activation cost new_cost",
    "checked_at",
)
SHAPE = _record("slot_count group start end", "penalty")
GROUP = _record("start end min_placed max_per_machine fixed_count label fixed_domain")
# What a trial overwrote: entry n is about its nth job, and its nth machine.
UNDO = _record("job job_machine job_away machine machine_hosted", wide="job_turn")
COUNTERS = _record(
    "unplaced moves max_moves trial_jobs trial_machines",
    "total move_surcharge",
    "last_turn checks visits",
)


class State(NamedTuple):
    tables: Tables
    shapes: Records
    demand: Ints
    units: Ints
    eligible: Bools
    machines: Records
    rooms: Ints
    """[machine], then rows that hold a trial's machines as they were, then one spare row."""
    jobs: Records
    slots: SlotIndices
    """[job], then each job's home slots, then a trial's jobs as they were."""
    pool: Ints
    by_size: Ints
    """The jobs by GPU size and then CPU; each shape's are from its `start` to its `end`."""
    undo: Records
    counters: Records
    random: RandomState


class Rules(NamedTuple):
    """What only groups and moves need."""

    groups: Records
    members: Ints
    """Each group's jobs, from `start` to `end`; ~machine stands for a fixed member there."""
    domains: Ints
    """[label, machine]"""
    empty_rooms: Ints


def state_of(problem: Problem, layout: Layout, rng: np.random.Generator) -> State:
    """The kernel's `prepare` fills in the rings, the pool and the costs."""
    free, slots, hosted = room_left(problem, layout)
    shapes = np.zeros(len(problem.penalty), SHAPE)
    shapes["slot_count"], shapes["group"] = problem.slot_count, problem.group
    shapes["penalty"] = problem.penalty
    shapes["penalty"][problem.shape[problem.movable]] = MUST_STAY_PLACED
    rank = np.lexsort((problem.demand[:, CPU], problem.gpu_size)).argsort()
    by_size = np.argsort(rank[problem.shape], kind="stable")
    ranks = rank[problem.shape[by_size]]
    shapes["start"], shapes["end"] = ranks.searchsorted(rank), ranks.searchsorted(rank, "right")
    machines = np.zeros(problem.machine_count, MACHINE)
    machines["kind"], machines["profile"] = problem.gpu_kind, problem.profile
    machines["activation"], machines["hosted"] = problem.activation, hosted
    machines["first"] = machines["first_at_home"] = NONE
    moved = layout.moved(problem)
    jobs = np.zeros(len(problem.shape), JOB)
    jobs["shape"], jobs["machine"], jobs["home"] = problem.shape, layout.machine, problem.home
    jobs["move_cost"] = problem.move_cost
    jobs["away"][moved], jobs["turn"][moved] = 1, np.arange(len(moved))
    counters = np.zeros(1, COUNTERS)
    counters["moves"] = counters["last_turn"] = len(moved)
    counters["max_moves"] = problem.max_moves
    spare = 2 * MAX_TRIAL_JOBS
    return State(
        tables=tables_of(problem.estimator),
        shapes=shapes,
        demand=np.array(problem.demand, order="C"),
        units=np.array(problem.units, order="C"),
        eligible=np.array(problem.eligible, order="C"),
        machines=machines,
        rooms=np.pad(np.hstack([free, slots]), ((0, spare + 1), (0, 0))),
        jobs=jobs,
        slots=np.pad(np.vstack([layout.slots, problem.home_slots]), ((0, MAX_TRIAL_JOBS), (0, 0))),
        pool=np.zeros(len(jobs), np.int64),
        by_size=by_size,
        undo=np.zeros(spare, UNDO),
        counters=counters,
        random=random_state(rng),
    )


def rules_of(problem: Problem) -> Rules:
    groups = np.zeros(len(problem.groups), GROUP)
    members: list[int] = []
    # Groups with one label share its array.
    domains = {id(rule.domain): rule.domain for rule in problem.groups if rule.domain is not None}
    label_of = {key: label for label, key in enumerate(domains)}
    for row, rule, jobs in zip(groups, problem.groups, members_by_group(problem), strict=True):
        row["start"] = len(members)
        members += jobs.tolist()
        members += [~machine for machine, count in rule.fixed_on.items() for _ in range(count)]
        row["end"], row["fixed_count"] = len(members), rule.fixed_count
        row["min_placed"] = rule.min_placed
        row["max_per_machine"] = min(rule.max_per_machine or len(members), len(members))
        row["label"] = label_of.get(id(rule.domain), NONE)
        fixed = rule.fixed_domains
        row["fixed_domain"] = NONE if len(fixed) > 1 else next(iter(fixed), ANY_DOMAIN)
    return Rules(
        groups,
        np.array(members, np.int64),
        np.array(list(domains.values()), np.int64).reshape(len(domains), problem.machine_count),
        np.ascontiguousarray(np.hstack([problem.free, problem.slots])),
    )


def layout_of(problem: Problem, state: State) -> Layout:
    machine = state.jobs["machine"].astype(np.int64)
    slots = state.slots[: len(machine)].copy()
    slots[machine == NONE] = NONE
    return Layout(machine, slots, state.jobs["turn"].copy())
