"""Search: from an instance to a checked plan."""

from fragpack_heuristics.core import COMPILED

__all__ = ["COMPILED"]
