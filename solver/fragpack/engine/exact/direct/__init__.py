"""The exact model of a problem, solved with CP-SAT."""

from fragpack.engine.exact.direct.search import solve_whole, too_large

__all__ = ["solve_whole", "too_large"]
