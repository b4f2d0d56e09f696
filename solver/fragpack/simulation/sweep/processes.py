"""An executor of local processes.

Pools that stand on `multiprocessing` cannot start in a daemon, such as another pool's worker. Most
also import the caller's script again, or fail every call once one worker dies. Plain subprocesses
have none of these faults.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any

from loky import cpu_count

from fragpack.model.errors import InputError, require_type
from fragpack.model.options import Options

# A worker gets the caller's import path as its arguments, and so runs the same fragpack.
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# What one end meets when the other has gone, perhaps in the middle of a message.
_PIPE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)


def pool_size(processes: int | None, executor: Executor | None, options: Options) -> int:
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be an Executor, not {type(executor).__name__}")
    if processes is None:
        # Unlike the standard library's count, loky's heeds a container's CPU limit.
        return max(1, cpu_count() // options.threads)
    if executor is not None:
        raise InputError("processes: only for local processes, and another executor was given")
    require_type("processes", processes, Integral)
    if processes < 1:
        raise InputError(f"processes: should be at least 1, but is {processes}")
    return processes


class Processes(ThreadPoolExecutor):
    """Each thread hands its calls to a worker of its own. Shutting down ends them at once."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._workers_lock = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._workers_lock:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        super().shutdown(cancel_futures=True)
        for worker in self._workers.values():
            _end(worker)

    def _call(self, call: Callable[[], Any]) -> Any:
        worker = self._own_worker()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(pickle.dumps(call))
            worker.stdin.flush()
            return pickle.load(worker.stdout)
        except _PIPE_ERRORS:
            status = _end(worker)
            how = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
            raise ChildProcessError(f"its process {how}") from None

    def _own_worker(self) -> subprocess.Popen[bytes]:
        """This thread's worker, or a new one if that has died."""
        thread = threading.get_ident()
        with self._workers_lock:
            if self._closed:
                raise CancelledError
            if (worker := self._workers.get(thread)) and worker.poll() is None:
                return worker
            if worker:
                _end(worker)
            self._workers[thread] = subprocess.Popen(
                [sys.executable, "-c", _WORKER, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # A signal to the process group is for the caller.
            )
            return self._workers[thread]


def _end(worker: subprocess.Popen[bytes]) -> int:
    """Close its pipes, which makes a worker leave, and return its exit status."""
    with suppress(OSError):  # Closing flushes what a dead worker never read.
        for pipe in filter(None, (worker.stdout, worker.stdin)):
            pipe.close()
    return worker.wait()


def serve() -> None:
    """In a worker, answer calls until the caller has gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to the whole console.
    with suppress(*_PIPE_ERRORS), os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # What a solver prints must not mix with the answers.
        while True:
            call = pickle.load(sys.stdin.buffer)
            answers.write(pickle.dumps(call()))
            answers.flush()
