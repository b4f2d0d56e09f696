"""Lower bounds that hold at any size."""

from fragpack.engine.bound.levels import prove_bound, prove_finer_bound

__all__ = ["prove_bound", "prove_finer_bound"]
