"""Waiting for compiled kernels without breaking a deadline."""

import time
from collections.abc import Callable

from fragpack_heuristics.cache import Compiler, Kernel

POLL_INTERVAL = 0.05


def wait_for(
    kernel: Kernel,
    should_stop: Callable[[], bool] = lambda: False,
    compiler: Compiler | None = None,
    meanwhile: Callable[[], object] = lambda: time.sleep(POLL_INTERVAL),
) -> bool:
    """Return whether the kernel became ready. Raises `KernelsUnavailableError` if it cannot."""
    compiler = compiler or Compiler()
    while not compiler.ready(kernel):
        if should_stop():
            return False
        meanwhile()
    return True
