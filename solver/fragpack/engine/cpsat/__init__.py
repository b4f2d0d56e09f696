"""The exact model of a problem, solved with CP-SAT."""

from fragpack.engine.cpsat.search import solve_whole

__all__ = ["solve_whole"]
