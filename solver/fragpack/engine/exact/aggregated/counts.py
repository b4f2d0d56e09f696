"""Whole GPUs counted machine by machine, for demands too varied for the graph of rooms.

It leaves fragmentation out, so it is exact at each stage and a relaxation of the total.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.aggregated.rooms import least_shares, need_of, room_of
from fragpack.engine.exact.job_rules import JobRules
from fragpack.engine.exact.packing import ItemSpot, Occupation, Packing
from fragpack.engine.exact.terms import Terms, Values, each
from fragpack.engine.solvers.errors import TooLargeError
from fragpack_heuristics.arrays import NONE


class CountedPacking(Packing):
    """An integer for each item and machine, and a flag for each running job."""

    def __init__(self, rules: JobRules, most_size: int) -> None:
        super().__init__(rules)
        self._model, self._cohorts, self._problem = rules.model, rules.cohorts, rules.problem
        uncut = ~rules.problem.machines.is_cut
        counts = sum(np.count_nonzero(copies[uncut]) for copies in rules.cohorts.copies)
        if counts + rules.cohorts.zone_choices() > most_size:
            raise TooLargeError
        self._needs = [need_of(rules.problem, shape) for shape in range(len(rules.problem.shapes))]
        self._arrivals: list[tuple[int, int, IntVar]] = []
        """Each count, after its item and machine."""
        self._leaves: dict[int, IntVar] = {}
        """Per running job."""

    def build(self) -> Iterator[None]:
        rules, cohorts, problem = self.rules, self._cohorts, self._problem
        entering = np.flatnonzero(rules.enters).tolist()
        at_start = Counter((cohorts.of(job).item, rules.start.machine[job]) for job in entering)
        copies = np.reshape(cohorts.copies, (len(cohorts.items), problem.machine_count)).T
        least_share = least_shares(problem).tolist()
        for machine in np.flatnonzero(~problem.machines.is_cut).tolist():
            most, arriving = copies[machine], []
            for item in np.flatnonzero(most).tolist():
                count = self._model.integer(most[item], at_start[item, machine])
                self._arrivals.append((item, machine, count))
                self.supply[item, cohorts.zone(item, machine)].append((count, 1))
                arriving.append((count, cohorts.items[item].shape))
            leaving = [
                (self._departure(job), int(problem.jobs.shape[job]))
                for job in cohorts.residents.get(machine, ())
            ]
            room = room_of(problem, machine, least_share[machine])
            self._room_suffices(
                room, arriving, leaving, self._activation(machine, arriving, leaving)
            )
            yield
        self._departures_add_up()

    def _departure(self, job: int) -> IntVar:
        gone = self.rules.start.machine[job] == NONE or self.rules.enters[job]
        may_leave = self._problem.jobs.optional[job] or self._problem.jobs.may_move[job]
        self._leaves[job] = self._model.integer(may_leave, gone)
        return self._leaves[job]

    def _activation(self, machine: int, arriving: Terms, leaving: Terms) -> IntVar | None:
        model, cost = self._model, self._problem.machines.activation[machine]
        if not cost:
            return None
        come, gone = (model.at_start(each(n for n, _ in terms)) for terms in (arriving, leaving))
        active = model.integer(1, come > 0 or gone < len(leaving))
        self.costs.append((active, cost))
        for leaves, _ in leaving:
            model.at_most([(leaves, -1), (active, -1)], -1)
        return active

    def _room_suffices(
        self, room: tuple[int, ...], arriving: Terms, leaving: Terms, active: IntVar | None
    ) -> None:
        """Here each count comes with its shape. A machine that is not active has no room."""
        for at, free in enumerate(room if arriving else ()):
            load = [(count, self._needs[shape][at]) for count, shape in arriving]
            load += [(leaves, -self._needs[shape][at]) for leaves, shape in leaving]
            held = sum(self._needs[shape][at] for _, shape in leaving)
            if active is None:
                self._model.at_most(load, free - held)
            else:
                self._model.at_most([*load, (active, -free)], -held)

    def _departures_add_up(self) -> None:
        by_cohort = defaultdict(list)
        for job, leaves in self._leaves.items():
            by_cohort[int(self._cohorts.index[job])].append(leaves)
        for cohort, flags in by_cohort.items():
            self._model.equal(each([*flags, self.rules.counts[cohort].stays]), len(flags))

    def read(self, value: Values) -> Occupation:
        spots = Occupation()
        spots.leaving = [job for job, leaves in self._leaves.items() if value(leaves)]
        for item, machine, count in self._arrivals:
            if jobs := value(count):
                zone = self._cohorts.zone(item, machine)
                spots.by_zone[item, zone] += [ItemSpot(machine, None)] * jobs
        return spots

    def departures_of(self, jobs: list[int], value: Values) -> list[int]:
        return [self._leaves[job].index for job in jobs if job in self._leaves]
