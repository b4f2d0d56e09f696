"""The exact model of a problem, solved with CP-SAT."""

from fragpack.engine.cpsat.search import solve_whole, too_large

__all__ = ["solve_whole", "too_large"]
