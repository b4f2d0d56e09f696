"""Lower bounds that hold at any size."""

from fragpack.engine.bounds.bounder import Bounder

__all__ = ["Bounder"]
