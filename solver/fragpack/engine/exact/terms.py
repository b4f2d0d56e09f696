"""Weighted sums of counts, and a CP-SAT model that knows each count's range and starting value."""

import math
from collections.abc import Callable, Iterable

from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr

Terms = list[tuple[IntVar, int]]
Costs = list[tuple[IntVar, float]]
Values = Callable[[IntVar], int]


class Model(CpModel):
    """Every variable is a count from 0. The starting values together are a legal layout."""

    def __init__(self) -> None:
        super().__init__()
        self.most: list[int] = []
        self.start: list[int] = []
        self.zero = self.integer(0)

    def integer(self, most: int, start: int = 0) -> IntVar:
        self.most.append(int(most))
        self.start.append(int(start))
        return self.new_int_var(0, self.most[-1], "")

    def hint(self, variable: IntVar, start: int) -> None:
        self.start[variable.index] = int(start)

    def add_hints(self) -> None:
        self.proto.solution_hint.vars.extend(range(len(self.start)))
        self.proto.solution_hint.values.extend(self.start)

    def largest(self, variable: IntVar) -> int:
        return self.most[variable.index]

    def peak(self, terms: Terms) -> int:
        return sum(self.most[count.index] * amount for count, amount in terms if amount > 0)

    def at_start(self, terms: Terms) -> int:
        return sum(self.start[count.index] * amount for count, amount in terms)

    def at_most(self, terms: Terms, most: int) -> None:
        if self.peak(terms) > most:
            divisor = grain(terms)
            self.add(weighted(terms, divisor) <= most // divisor)

    def equal(self, terms: Terms, amount: int = 0) -> None:
        self.add(weighted(terms) == amount)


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
