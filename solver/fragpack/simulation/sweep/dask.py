"""A Dask cluster as an executor, with a watch for when it can no longer finish a sweep."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from distributed import Client

from fragpack.model import InputError

ANSWER_SECONDS = 10
# Long enough for a worker to restart, or for an adaptive cluster to start its first.
NO_WORKER_SECONDS = 30
_LOOK_EVERY_SECONDS = 1


class DaskCluster:
    """Dask gives the runs of a dead worker to the others, but waits for ever if none is left."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._looked = self._saw_workers = time.monotonic()
        self.executor: Executor = client.get_executor(pure=False)
        self.fault: str | None = None
        self.lost = threading.Event()
        """Set once there is a fault."""

    def watch(self, *, now: bool = False) -> None:
        """Call this often. It asks the scheduler once a second, or `now`."""
        if self.fault or not (now or time.monotonic() - self._looked > _LOOK_EVERY_SECONDS):
            return
        workers = self._workers()
        self._looked = time.monotonic()
        if workers is None:
            self.fault = f"{self._address}: lost the Dask scheduler"
        elif workers:
            self._saw_workers = self._looked
        elif self._looked - self._saw_workers > NO_WORKER_SECONDS:
            self.fault = f"{self._address}: no Dask worker for {NO_WORKER_SECONDS} s"
        if self.fault:
            self.lost.set()

    def _workers(self) -> int | None:
        client = self._client
        if client.status == "running":
            with suppress(OSError, RuntimeError, AttributeError):  # The last two: it just closed.
                return len(client.sync(client.scheduler.ncores, callback_timeout=ANSWER_SECONDS))
        return None


@contextmanager
def dask_cluster(address: str) -> Iterator[DaskCluster]:
    # The client logs a traceback for what `fault` says in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: cannot reach a Dask scheduler: {error}") from None
    try:
        yield DaskCluster(client, address)
    finally:
        with suppress(OSError):
            client.close(timeout=1)
