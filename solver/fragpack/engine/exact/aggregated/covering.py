"""Column generation over the services' covers.

In fractions, a small service takes half of a large replica. Here it takes a mix of whole covers
instead. That only proposes prices: at any prices, a service that is met pays at least for its
cheapest cover, and those rows join the model.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from ortools.sat.python.cp_model import CpModel, LinearExpr

from fragpack.engine.exact.aggregated.relaxation import RelaxedModel
from fragpack.engine.exact.covers import ServiceDemand, cheapest_covers
from fragpack.engine.exact.formulation import Formulation, LevelRun
from fragpack.engine.exact.terms import Row
from fragpack.engine.solvers.linear_program import LinearProgram
from fragpack_heuristics.arrays import Floats, Ints
from fragpack_heuristics.parameters import Work

_DEAREST_PRICE = 2**16
_NEGLIGIBLE_GAP = 1e-3


@dataclass
class _Service:
    """Its rows say that the mix is a whole one, and that each count holds the mix's."""

    demand: ServiceDemand
    first_row: int
    covers: dict[tuple[int, ...], None] = field(default_factory=dict)

    def add(self, cover: tuple[int, ...], program: LinearProgram) -> None:
        if cover not in self.covers:
            self.covers[cover] = None
            entries = [(row, float(count)) for row, count in enumerate(cover, self.first_row + 1)]
            program.add_column(0.0, 2.0, [(self.first_row, -1.0), *entries])


class _Cut(NamedTuple):
    demand: ServiceDemand
    prices: Ints
    least_cost: int
    """Of a cover at those prices."""


class CoverMaster:
    def __init__(self, attempt: LevelRun, formulation: Formulation) -> None:
        self._attempt, self._formulation, self._model = attempt, formulation, formulation.model
        self._parameters = attempt.run.parameters.exact
        self._services: list[_Service] = []

    @property
    def has_some(self) -> bool:
        return bool(self._services)

    def tighten_the_model(self) -> None:
        """Raises the linear program's `StoppedError` or `SolverError`."""
        attempt, rows = self._attempt, list[Row]()
        deadline = attempt.run.now() + self._parameters.covering_share * attempt.seconds_left()
        for demand in self._formulation.services:
            prices = np.ones(len(demand.counts), np.int64)
            if attempt.run.now() < deadline and len(prices) and self._cheapest(demand, prices):
                self._services.append(_Service(demand, len(rows)))
                rows.append(Row({demand.is_short.index: -1}, -1, exact=False))
                rows += [Row({count.index: -1}, 0, exact=False) for count in demand.counts]
        if not rows:
            return
        program = RelaxedModel(self._formulation, attempt, rows).program
        for service in self._services:
            # Without covers as yet, the first solve is the plain relaxation.
            program.set_limit(service.first_row, 0.0)
        program.solve()
        _, cuts = self._add_covers(program, deadline)
        for service in self._services:
            # An earlier stage may leave no way to meet the demand but the start's.
            if not self._model.start[service.demand.is_short.index]:
                service.add(self._at_start(service), program)
            program.set_limit(service.first_row, -1.0)
        best, columns = -math.inf, 0
        while attempt.run.now() < deadline and columns < (columns := program.column_count):
            program.solve()
            value = program.objective
            gain, found = self._add_covers(program, deadline)
            if value - gain > best:
                best, cuts = value - gain, found
            if value - best <= _NEGLIGIBLE_GAP * value:
                break
        for demand, prices, least_cost in cuts:
            paid = zip(demand.counts, (-prices).tolist(), strict=True)
            self._model.at_most([*paid, (demand.is_short, -least_cost)], -least_cost)

    def _add_covers(self, program: LinearProgram, deadline: float) -> tuple[float, list[_Cut]]:
        """The most by which covers could lower the program's value, and the rows at its prices."""
        reduced, gain, cuts = program.reduced_costs().clip(0), 0.0, list[_Cut]()
        for service in self._services:
            if self._attempt.run.now() > deadline:
                return math.inf, cuts
            first, counts = service.first_row, service.demand.counts
            # A count that is not used can bear a higher price, which saves many rounds.
            prices: Floats = (-program.duals[first + 1 : first + 1 + len(counts)]).clip(0)
            prices += reduced[[count.index for count in counts]]
            unit = prices.max() / _DEAREST_PRICE or 1.0
            whole = np.ceil(prices / unit).clip(1).astype(np.int64)
            if not (covers := self._cheapest(service.demand, whole)):
                continue
            cuts.append(_Cut(service.demand, whole, covers[0][0]))
            gain += max(-program.duals[first] - prices @ covers[0][1], 0.0)
            for _, cover in covers:
                service.add(tuple(cover.tolist()), program)
        return gain, cuts

    def _cheapest(self, demand: ServiceDemand, prices: Ints) -> list[tuple[int, Ints]]:
        self._attempt.run.charge(Work.COVER_PRICING)
        return cheapest_covers(self._model, demand, prices, self._parameters.covers_per_round)

    def _at_start(self, service: _Service) -> tuple[int, ...]:
        return tuple(self._model.start[count.index] for count in service.demand.counts)

    def restricted_model(self) -> CpModel:
        """A copy of the model in which each service has one of its covers, or stays as it is."""
        model = self._model.without([], self._model.start)
        for service in self._services:
            counts = service.demand.counts
            covers = list({self._at_start(service): None} | service.covers)
            chosen = [model.new_bool_var("") for _ in covers]
            model.add_exactly_one(chosen)
            for at, flag in enumerate(chosen):
                model.add_hint(flag, not at)
            for count, amounts in zip(counts, zip(*covers, strict=True), strict=True):
                own = model.get_int_var_from_proto_index(count.index)
                wanted = LinearExpr.weighted_sum(chosen, amounts)
                model.add(own == wanted if count.index in service.demand.new else own >= wanted)
        return model
