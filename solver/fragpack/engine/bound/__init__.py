"""Lower bounds that hold at any size."""

from fragpack.engine.bound.levels import Bounder

__all__ = ["Bounder"]
