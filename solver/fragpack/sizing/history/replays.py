"""Replaying a history on several purchases at once, on an executor."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from typing import Literal

from fragpack.engine.run import PROGRESS_INTERVAL
from fragpack.model import Machine
from fragpack.model.options import Options
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.replay.run import replay
from fragpack.simulation.sweep.tasks import PackedInstance


class Replays:
    """Once it has stopped, it carries out no more."""

    def __init__(
        self,
        executor: Executor,
        options: Options,
        wait: float,
        deadline: float,
        cancel: threading.Event | None,
        report: Callable[[], object],
    ) -> None:
        """`options` are for each batch. `deadline` is on the monotonic clock."""
        self._executor, self._options, self._wait = executor, options, wait
        self._deadline, self._cancel, self._report = deadline, cancel or threading.Event(), report
        self.stop_reason: Literal["time_limit", "interrupted", "cancelled"] | None = None
        self.ended = 0

    def on_each(
        self, history: PackedInstance, clusters: Sequence[list[Machine]]
    ) -> dict[int, Replay]:
        """By their places, those that ended before a stop. The time limit spares the first."""
        found: dict[int, Replay] = {}
        if self.stop_reason:
            return found
        pending = {
            self._executor.submit(_replayed, history, machines, self._options, self._wait): at
            for at, machines in enumerate(clusters)
        }
        deadline = self._deadline if self.ended else math.inf
        try:
            while pending and not self.stop_reason:
                for future in wait(pending, PROGRESS_INTERVAL, FIRST_COMPLETED).done:
                    if isinstance(result := future.result(), Exception):
                        raise result
                    if result.stop_reason != "finished":  # Ctrl-C reaches some executors' workers.
                        raise KeyboardInterrupt
                    found[pending.pop(future)] = result
                    self.ended += 1
                self._report()
                if self._cancel.is_set():
                    self.stop_reason = "cancelled"
                elif pending and time.monotonic() > deadline:
                    self.stop_reason = "time_limit"
        except KeyboardInterrupt:
            self.stop_reason = "interrupted"
        finally:
            for future in pending:
                future.cancel()
        return found


def _replayed(
    history: PackedInstance, machines: list[Machine], options: Options, wait: float
) -> Replay | Exception:
    """Without what grows with the history. An error would end some executors' workers."""
    try:
        instance = history.unpack().model_copy(update={"machines": machines})
        given = options.model_dump(exclude={"gap_limit"})
        result = replay(instance, mode="timed", wait=wait, **given)
    except Exception as error:
        return error
    rejected = [row for row in result.jobs if row.machine is None]
    return result.model_copy(update={"jobs": rejected, "instance": None, "schedule": None})
