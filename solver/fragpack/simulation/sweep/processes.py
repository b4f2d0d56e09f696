"""An executor of local processes, for what `ProcessPoolExecutor` cannot do.

That one imports the caller's script again in each worker, cannot start inside a daemon process,
and fails every pending call once one worker dies.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any


class WorkerDiedError(RuntimeError):
    """A worker process ended while it had a call to answer."""


class Processes(ThreadPoolExecutor):
    """Each thread hands its calls to a fresh interpreter, and replaces it if it dies."""

    def __init__(self, count: int) -> None:
        super().__init__(count, "fragpack")
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, (fn, args, kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers at once, whatever they are doing."""
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        super().shutdown(cancel_futures=True)
        for worker in self._workers.values():
            _release(worker)

    def _call(self, call: object) -> Any:
        worker = self._own_worker()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump(call, worker.stdin)
            worker.stdin.flush()
            return pickle.load(worker.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            _release(worker)
        code = worker.returncode
        cause = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        raise WorkerDiedError(f"the worker process {cause}")

    def _own_worker(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise WorkerDiedError("the workers were shut down")
            worker = self._workers.get(thread := threading.get_ident())
            if worker is None or worker.poll() is not None:
                worker = self._workers[thread] = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    start_new_session=True,  # Ctrl-C is for the caller to handle.
                )
            return worker


def _release(worker: subprocess.Popen[bytes]) -> None:
    """Close the pipes, which ends a worker that still lives, and wait for it."""
    with suppress(OSError), worker:
        pass
    worker.wait()


def _serve() -> None:
    """Answer calls until the caller goes away."""
    # The answers get a descriptor of their own, so that a stray print cannot spoil them.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError), answers:
        while True:
            function, args, kwargs = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*args, **kwargs), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
