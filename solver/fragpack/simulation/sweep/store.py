"""Finished runs on disk, one a file, so that a sweep can go on where it stopped."""

import warnings
from pathlib import Path

from fragpack.formats.files import StrPath, WriteError, require_writable, write_atomically
from fragpack.model import InputWarning
from fragpack.simulation.sweep.results import Run
from fragpack.simulation.sweep.tasks import Task


class Store:
    """Files are named by the task's key, so a changed instance or setting finds none."""

    def __init__(self, folder: StrPath) -> None:
        self._folder = Path(folder)
        self._warned = False
        require_writable(self._folder / "run.json")

    def find(self, task: Task) -> Run | None:
        try:
            run = Run.model_validate_json(self._path(task).read_bytes())
        except (OSError, ValueError):  # Missing or damaged: either way it has to be run.
            return None
        return run.model_copy(update={"instance": task.run.instance, "weights": task.run.weights})

    def keep(self, task: Task, run: Run) -> None:
        """Failed runs are not kept, so that they are tried again."""
        if run.error is not None:
            return
        try:
            write_atomically(self._path(task), run.model_dump_json())
        except WriteError as error:
            # The run is still in the table, which an error here would lose.
            if not self._warned:
                message = f"{error}; the sweep goes on, but resuming will do such runs again"
                warnings.warn(message, InputWarning, stacklevel=2)
            self._warned = True

    def _path(self, task: Task) -> Path:
        return self._folder / f"{task.key}.json"
