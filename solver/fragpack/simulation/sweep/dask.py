"""A Dask cluster as an executor, with a watch for when it can no longer finish a sweep."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from distributed import Client

from fragpack.model import InputError

_ANSWER_SECONDS = 10
_WATCH_EVERY_SECONDS = 1


class DaskCluster:
    """Dask gives the runs of a dead worker to the others, but waits for ever if none is left."""

    def __init__(self, client: Client, address: str, worker_timeout: float) -> None:
        self._client, self._address, self._worker_timeout = client, address, worker_timeout
        self._watched_at = self._had_workers_at = time.monotonic()
        self.executor: Executor = client.get_executor(pure=False)
        self.fault: str | None = None
        self.lost = threading.Event()
        """Set once there is a fault."""

    def watch(self, ended: int, total: int) -> None:
        """A sweep's `on_progress`. It asks the scheduler once a second, and at the end."""
        due = ended == total or time.monotonic() - self._watched_at > _WATCH_EVERY_SECONDS
        if self.fault or not due:
            return
        workers = self._count_workers()
        self._watched_at = time.monotonic()
        if workers is None:
            self.fault = f"{self._address}: lost the Dask scheduler"
        elif workers:
            self._had_workers_at = self._watched_at
        elif self._watched_at - self._had_workers_at > self._worker_timeout:
            self.fault = f"{self._address}: no Dask worker for {self._worker_timeout} s"
        if self.fault:
            self.lost.set()

    def _count_workers(self) -> int | None:
        """None if the scheduler does not answer."""
        client = self._client
        if client.status == "running":
            # A client that closes at this moment raises RuntimeError or AttributeError.
            with suppress(OSError, RuntimeError, AttributeError):
                return len(client.sync(client.scheduler.ncores, callback_timeout=_ANSWER_SECONDS))
        return None


@contextmanager
def dask_cluster(address: str, worker_timeout: float = 30) -> Iterator[DaskCluster]:
    """The timeout leaves time for a worker to restart, or an adaptive cluster to start one."""
    try:
        client = Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: cannot reach a Dask scheduler: {error}") from None
    try:
        yield DaskCluster(client, address, worker_timeout)
    finally:
        with suppress(OSError):
            client.close(timeout=1)
