"""Lower bounds that hold at any size."""

from fragpack.engine.bounds.levels import Bounder

__all__ = ["Bounder"]
