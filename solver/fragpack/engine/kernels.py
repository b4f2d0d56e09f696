"""Waiting for compiled kernels without breaking a deadline."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from fragpack.model import InputError
from fragpack_heuristics.cache import Compiler, Kernel, KernelsUnavailableError, cache_folder

POLL_INTERVAL = 0.05
STILL_COMPILING = (
    "the search kernels were still compiling, as they do once for each installation, so later "
    "solves will find better plans; `fragpack prepare` waits until they are ready"
)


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


def compile_kernels(should_stop: Callable[[], bool] = lambda: False) -> Path:
    """Wait until all are compiled, or until told to stop, and return their folder."""
    try:
        for kernel in get_args(Kernel):
            wait_for(kernel, should_stop)
    except KernelsUnavailableError as error:
        raise InputError(str(error)) from error
    return cache_folder()
