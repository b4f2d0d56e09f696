"""Weighted sums of counts, and a CP-SAT model that knows each count's range and starting value."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ortools.sat.python.cp_model import INT_MIN, CpModel, IntVar, LinearExpr

Terms = list[tuple[IntVar, int]]
Costs = list[tuple[IntVar, float]]
Values = Callable[[IntVar], int]


class Row(NamedTuple):
    """A sum that is at most, or exactly, its limit."""

    amounts: dict[int, int]
    """Per variable's index."""
    limit: int
    exact: bool


class Model(CpModel):
    """Every variable is a count from 0. The starting values together are a legal layout."""

    def __init__(self) -> None:
        super().__init__()
        self.most: list[int] = []
        self.start: list[int] = []
        self.rows: list[Row] = []
        """What `at_most` and `equal` have added."""
        self.zero = self.integer(0)

    def integer(self, most: int, start: int = 0) -> IntVar:
        self.most.append(int(most))
        self.start.append(int(start))
        return self.new_int_var(0, self.most[-1], "")

    def hint(self, variable: IntVar, start: int) -> None:
        self.start[variable.index] = int(start)

    def add_hints(self) -> None:
        _add_hints(self, self.start)

    def largest(self, variable: IntVar) -> int:
        return self.most[variable.index]

    def peak(self, terms: Terms) -> int:
        return sum(self.most[count.index] * amount for count, amount in terms if amount > 0)

    def at_start(self, terms: Terms) -> int:
        return sum(self.start[count.index] * amount for count, amount in terms)

    def at_most(self, terms: Terms, most: int) -> None:
        if self.peak(terms) > most:
            divisor = grain(terms)
            terms = [(count, amount // divisor) for count, amount in terms]
            self._add_row(terms, most // divisor, exact=False)

    def flag(self, rows: list[tuple[Terms, int]]) -> IntVar:
        """1 only if each sum is at most its limit. The linear relaxation does not see this."""
        flag = self.integer(1, all(self.at_start(terms) <= most for terms, most in rows))
        for terms, most in rows:
            self.add(weighted(terms) <= most).only_enforce_if(flag)
        return flag

    def equal(self, terms: Terms, amount: int = 0) -> None:
        self._add_row(terms, amount, exact=True)

    def _add_row(self, terms: Terms, limit: int, *, exact: bool) -> None:
        amounts: dict[int, int] = {}
        for count, amount in terms:
            if amount and self.most[index := count.index]:
                amounts[index] = amounts.get(index, 0) + amount
        self.rows.append(Row(amounts, limit, exact))
        linear = self.proto.constraints.add().linear
        linear.vars.extend(list(amounts))
        linear.coeffs.extend(list(amounts.values()))
        linear.domain.extend([limit if exact else INT_MIN, limit])

    def without(self, variables: list[int], hint: list[int] | None) -> CpModel:
        """A copy in which the variables of these indices are 0."""
        copy = CpModel()
        copy.proto.copy_from(self.proto)
        copy.proto.clear_solution_hint()
        if hint is not None:
            _add_hints(copy, hint)
        linear = copy.proto.constraints.add().linear
        linear.vars.extend(variables)
        linear.coeffs.extend([1] * len(variables))
        linear.domain.extend([0, 0])
        return copy


def _add_hints(model: CpModel, values: list[int]) -> None:
    model.proto.solution_hint.vars.extend(range(len(values)))
    model.proto.solution_hint.values.extend(values)


def each(variables: Iterable[IntVar], amount: int = 1) -> Terms:
    return [(variable, amount) for variable in variables]


def negated(terms: Terms) -> Terms:
    return [(variable, -amount) for variable, amount in terms]


def grain(terms: Terms) -> int:
    """The amounts' greatest common divisor. Dividing it out keeps bytes from being huge."""
    return math.gcd(*(amount for _, amount in terms)) or 1


def weighted(terms: Terms, divisor: int = 1) -> LinearExpr:
    amounts = [amount // divisor for _, amount in terms]
    return LinearExpr.weighted_sum([variable for variable, _ in terms], amounts)


def summed(variables: Iterable[IntVar]) -> LinearExpr:
    return LinearExpr.sum(list(variables))
