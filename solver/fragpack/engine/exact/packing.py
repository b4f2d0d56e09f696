"""A model of the machines' room, and the way from its solution back to a layout."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.need_rules import taken_by_other_shapes
from fragpack.engine.exact.terms import Costs, Terms, Values
from fragpack_heuristics.arrays import NONE
from fragpack_heuristics.core import State
from fragpack_heuristics.problem import Layout


class ItemSpot(NamedTuple):
    """A spot that some job of an item is to take."""

    machine: int
    slots: list[int] | None
    """None if any free ones will do."""


class Occupation:
    """A solution's use of the machines, which does not yet say which job takes which spot."""

    def __init__(self) -> None:
        self.by_zone: dict[tuple[int, int], list[ItemSpot]] = defaultdict(list)
        """Per item and zone."""
        self.leaving: list[int] = []
        """The running jobs that are evicted or moved; in the order of their moves, if known."""


class Packing(ABC):
    """Fits arriving items and staying jobs on the machines, and prices what is left."""

    def __init__(self, rules: JobRules) -> None:
        self.rules = rules
        self.supply: dict[tuple[int, int], Terms] = defaultdict(list)
        """Per item and zone, the jobs that arrive."""
        self.costs: Costs = []
        """Fragmentation and activation."""

    @abstractmethod
    def build(self) -> Iterator[None]:
        """Add to the model, in steps between which building can be given up."""

    @abstractmethod
    def read(self, value: Values) -> Occupation: ...

    def departures_of(self, jobs: list[int], value: Values) -> list[int]:
        """The indices of variables which, set to 0, keep these jobs from leaving in that way."""
        return []


_Zone = tuple[int, int]
"""An item, and one of its zones."""


def assigned_layout(
    rules: JobRules, spots: Occupation, value: Values
) -> tuple[Layout | None, list[int]]:
    """The layout, and the jobs whose moves found no order and are not made.

    The layout is None if that breaks a rule.
    """
    problem, zone_of = rules.problem, _zones(rules, spots, value)
    start = Layout.untouched(problem)
    start.machine[[job for job in spots.leaving if job not in zone_of]] = NONE
    state = State(problem, start)
    stuck = _move(state, [job for job in spots.leaving if job in zone_of], zone_of, spots)
    for job, zone in zone_of.items():
        if problem.jobs.home[job] == NONE:
            _take_a_spot(state, job, spots.by_zone[zone])
    state.drop_spare_replicas()
    is_doubtful = stuck or problem.may_justify.any() or problem.machines.cut.size
    return None if is_doubtful and state.fault() else state.layout(), stuck


def _zones(rules: JobRules, spots: Occupation, value: Values) -> dict[int, _Zone]:
    """Where each job that is placed or moved goes."""
    leaving = defaultdict(list)
    for job in spots.leaving:
        leaving[int(rules.cohorts.index[job])].append([job])
    zone_of, taken = {}, taken_by_other_shapes(rules, value)
    for pool in rules.pools:
        entering = (
            jobs
            for at in pool.cohorts
            for jobs in leaving.get(at, rules.cohorts.all[at].submissions)[
                taken[at] : taken[at] + value(rules.counts[at].entered)
            ]
        )
        zones = (zone for zone, count in pool.by_zone.items() for _ in range(value(count)))
        for jobs, zone in zip(entering, zones, strict=True):
            zone_of.update(dict.fromkeys(jobs, (pool.item, zone)))
    return zone_of


def _move(
    state: State, movers: list[int], zone_of: dict[int, _Zone], spots: Occupation
) -> list[int]:
    """A job takes any spot of its item and zone that has room by now.

    A job whose own spot others wait for goes first, unless the model gave the order.
    Return the jobs that never find room.
    """
    homes = state.problem.jobs.home
    ordered = len({zone_of[job][0] for job in movers}) == len(movers)
    while movers:
        if not ordered:
            blocked = Counter(
                spot.machine
                for zone, job in {zone_of[job]: job for job in movers}.items()
                for spot in spots.by_zone[zone]
                if not state.rooms.fits(state.problem.jobs.shape[job], spot.machine)
            )
            urgent = [job for job in movers if blocked[homes[job]]]
        else:
            urgent = []
        for jobs in (urgent, movers):
            if moved := {j for j in jobs if _take_a_spot(state, j, spots.by_zone[zone_of[j]])}:
                break
        else:
            break
        movers = [job for job in movers if job not in moved]
    return movers


def _take_a_spot(state: State, job: int, spots: list[ItemSpot]) -> bool:
    shape, home = state.problem.jobs.shape[job], state.problem.jobs.home[job]
    state.lift(job)
    for at in reversed(range(len(spots))):
        machine, slots = spots[at]
        if slots is not None:
            found = state.put_at(job, machine, slots)
        elif machine == home:
            found = state.put_home(job)
        else:
            choices = state.rooms.slot_choices(shape, machine)
            found = bool(choices) and state.put_at(job, machine, choices[0])
        if found:
            state.take_last_turn(job)
            state.commit()
            del spots[at]
            return True
    state.undo()
    return False
