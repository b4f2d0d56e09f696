"""The exact model of a problem, solved with CP-SAT."""

from fragpack.engine.cpsat.search import solve_whole
from fragpack.engine.cpsat.size import model_size

__all__ = ["model_size", "solve_whole"]
