"""How many more jobs of one shape fit at once. Counts are exact, and infinite without a limit."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fragpack.engine.compiling import ColumnNames, compile_instance, expanded
from fragpack.engine.run import Run
from fragpack.engine.solvers.errors import SolverError
from fragpack.model import Instance
from fragpack.model.options import Options
from fragpack.model.variants import submitted_id
from fragpack_heuristics.arrays import NONE, Ints
from fragpack_heuristics.core import State
from fragpack_heuristics.gangs import shared_domains
from fragpack_heuristics.rules import Spread

UNLIMITED = np.iinfo(np.int64).max


class Copies(NamedTuple):
    """Of one job. A count is None where there is no limit."""

    in_all: int | None
    by_gpu_type: dict[str | None, int]
    by_gpu_alone: int | None
    without_quotas: int | None
    machines: int
    """Those with room for one, or for a member of one."""
    excluded: int


def count_copies(instance: Instance, spans: Sequence[int]) -> list[Copies]:
    """Each job of the batch stands for one that has a member like it on so many machines."""
    state, gpu_types = State(compile_instance(instance)), ColumnNames.of(instance).gpu_types
    problem, found = state.problem, []
    for job, span in enumerate(spans):
        copies = _copies_by_machine(state, job)
        room = _copies_by_kind(state, job, span, copies)
        allowed = _within_quotas(state, job, span, room)
        on_gpus = _copies_by_kind(state, job, span, _copies_by_machine(state, job, gpu_only=True))
        eligible = problem.eligible(problem.jobs.shape[job], np.arange(problem.machine_count))
        by_type: Counter[str | None] = Counter()
        for kind, count in allowed.items() if _sum(allowed) else ():
            by_type += Counter({gpu_types[kind]: int(count)})
        machines, excluded = int((copies > 0).sum()), int((~eligible).sum())
        found.append(Copies(_sum(allowed), by_type, _sum(on_gpus), _sum(room), machines, excluded))
    return found


def jobs_with_room(instance: Instance) -> list[str]:
    """The jobs of the batch of which at least one copy fits now, whatever its group and quotas."""
    state = State(compile_instance(instance := expanded(instance)))
    rows = zip(instance.jobs, state.problem.jobs.shape.tolist(), strict=False)
    return [submitted_id(job) for job, shape in rows if state.rooms.first_host(shape) != NONE]


def _sum(counts: dict[int, float]) -> int | None:
    return None if math.inf in counts.values() else int(sum(counts.values()))


def _copies_by_machine(state: State, job: int, *, gpu_only: bool = False) -> Ints:
    """Of a job, or of a member of an otherwise empty group; `UNLIMITED` if it asks for nothing."""
    problem = state.problem
    copies = state.rooms.copies_by_machine(int(problem.jobs.shape[job]), gpu_only)
    if (group := int(problem.jobs.group[job])) != NONE:
        copies[state.groups.seats_by_machine(group) == 0] = 0
    return copies


def _copies_by_kind(state: State, job: int, span: int, copies: Ints) -> dict[int, float]:
    """Per GPU kind, of jobs that each have a member like `job` on `span` machines."""
    problem, groups = state.problem, state.problem.groups
    machines, counts = np.flatnonzero(copies), defaultdict[int, float](int)
    domains, racks, size = problem.machines.gpu_kind, problem.machines.gpu_kind, 1
    if (group := int(problem.jobs.group[job])) != NONE:
        domains = shared_domains(problem, group)
        for spread in groups.spreads(group):
            if groups.kind[spread] == Spread.SEGMENT:
                racks, size = groups.domain[groups.scope[spread]], int(groups.size[spread])
    cells: dict[tuple[int, int], dict[int, Counter[int]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    columns = (
        each[machines].tolist() for each in (problem.machines.gpu_kind, domains, racks, copies)
    )
    # A domain has one GPU type, but perhaps cards of several sizes. The first stands for all.
    first_kind: dict[int, int] = {}
    for kind, domain, rack, count in zip(*columns, strict=True):
        cells[first_kind.setdefault(domain, kind), domain][rack][count] += 1
    for (kind, _), by_rack in cells.items():
        counts[kind] += _most_gangs(list(by_rack.values()), span, size)
    return {kind: count for kind, count in counts.items() if count}


def _most_gangs(racks: Sequence[Counter[int]], span: int, size: int) -> float:
    """Each rack counts its machines by the members that they take; a segment is in one rack."""

    def fit(gangs: int) -> bool:
        return sum(_segments(rack, gangs, size) for rack in racks) * size >= gangs * span

    if any(UNLIMITED in rack for rack in racks):
        return math.inf if fit(1) else 0
    members = sum(copies * machines for rack in racks for copies, machines in rack.items())
    return members if span == 1 else _largest(members // span, fit)


def _segments(rack: Counter[int], gangs: int, size: int) -> int:
    """The most that a rack holds for so many gangs, which is when it deals them out evenly."""

    def seats(count: int) -> int:
        """For so many gangs, each with at most one member on a machine."""
        return sum(min(copies, count) * machines for copies, machines in rack.items())

    each, left = divmod(seats(gangs) // size, gangs)
    return each * gangs + _largest(left, lambda more: more * (each + 1) * size <= seats(more))


def _largest(most: int, holds: Callable[[int], bool]) -> int:
    """Of the numbers up to `most`, where each one below one that holds does too; or 0."""
    low = 0
    while low < most:
        middle = (low + most + 1) // 2
        low, most = (middle, most) if holds(middle) else (low, middle - 1)
    return low


def _within_quotas(state: State, job: int, span: int, room: dict[int, float]) -> dict[int, float]:
    """The counts by GPU kind with the largest sum that the job's quotas allow."""
    problem, counts = state.problem, dict(room)
    shape, examples = int(problem.jobs.shape[job]), problem.machines.one_of_each_kind
    rows = []
    for limit in problem.limits.of_set(limit_set := problem.jobs.limit_set[job]).tolist():
        amounts = {
            k: span * int(state.limits.amount(limit, shape, examples[k], False)) for k in room
        }
        amounts = {kind: amount for kind, amount in amounts.items() if amount}
        left = {k: state.limits.available_to(limit_set, limit, examples[k]) for k in amounts}
        counts |= {k: min(counts[k], left[k] // amount) for k, amount in amounts.items()}
        rows += [
            ({kind: amounts[kind] for kind in kinds}, most)
            for kinds, most in _left_to_kinds(state, limit_set, limit, list(amounts))
        ]
    rows = [(row, left) for row, left in rows if sum(row[k] * counts[k] for k in row) > left]
    return counts | _shared_out(rows, counts) if rows else counts


def _left_to_kinds(
    state: State, limit_set: int, limit: int, kinds: list[int]
) -> Iterator[tuple[list[int], int]]:
    """Sets of GPU kinds, each with what it may take of the limit, its own reserves included."""
    limits, counters = state.problem.limits, state.limits
    reserves = {
        lower: idle
        for lower in limits.of_set(limit_set).tolist()
        if limit in limits.line_above(lower)
        and (idle := int(limits.reserved[lower]) - counters.taken(lower)) > 0
    }
    for count in range(len(reserves) + 1):
        for used in combinations(reserves, count):
            others = [lower for lower in reserves if lower not in used]
            within = [kind for kind in kinds if not limits.covers[others, kind].any()]
            yield within, max(counters.available(limit), 0) + sum(map(reserves.__getitem__, used))


def _shared_out(rows: list[tuple[dict[int, int], int]], most: dict[int, float]) -> dict[int, int]:
    """Kinds that compete for the same caps make a small integer program."""
    from ortools.sat.python import cp_model  # Slow to import, and seldom needed.

    from fragpack.engine.solvers.cp_sat import solve_model

    model = cp_model.CpModel()
    kinds = sorted({kind for amounts, _ in rows for kind in amounts})
    count = {kind: model.new_int_var(0, int(most[kind]), "") for kind in kinds}
    for amounts, left in rows:
        step = math.gcd(*amounts.values())
        model.add(sum(each // step * count[kind] for kind, each in amounts.items()) <= left // step)
    model.maximize(sum(count.values()))
    status, _, _, values = solve_model(model, Run(Options(time_limit=math.inf)), math.inf, 1)
    if status != cp_model.OPTIMAL:
        raise SolverError(f"CP-SAT could not count within the quotas: {status.name}")
    return {kind: values[variable.index] for kind, variable in count.items()}
