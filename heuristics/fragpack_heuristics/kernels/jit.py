"""How kernels are compiled, and the random numbers that they draw."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from fragpack_heuristics.cache import cache_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])
Records = NDArray[Any]
RandomState = NDArray[np.uint64]

# Kernels allocate nothing, so reference counting (`_nrt`) would only cost time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inlined(function: _Function) -> _Function:
    """For small helpers on the hot path: a call would copy every array's descriptor."""
    options = {"forceinline": True, "no_cpython_wrapper": True}
    compiled: _Function = numba.njit(**_OPTIONS, **options)(function)
    return compiled


def helper(function: _Function) -> _Function:
    compiled: _Function = numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function)
    return compiled


def entry_point(function: _Function) -> _Function:
    """For what Python calls: it releases the GIL and is cached, helpers included."""
    # Numba reads the setting here only. Its own choice of folder would not notice a changed helper.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        compiled: _Function = numba.njit(**_OPTIONS, nogil=True, cache=True)(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return compiled


def random_state(rng: np.random.Generator) -> RandomState:
    return rng.integers(1, 2**63, 1, np.uint64)


@inlined
def below(state: RandomState, count: int) -> int:
    """A random integer from 0 to count - 1, from the high bits of a 64-bit congruential step."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.int64(state[0] >> np.uint64(33)) * count) >> 31  # type: ignore[return-value]


@inlined
def tolerated_loss(state: RandomState, temperature: float) -> float:
    """Metropolis' rule, drawn before the move so that a hopeless one can stop early."""
    return -temperature * math.log((below(state, 1 << 30) + 1) / (1 << 30))
