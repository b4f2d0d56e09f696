"""Calls may run on several threads, so none may change what the whole process shares."""

import gc
import logging
import multiprocessing
import os
import random
import signal
import sys
import threading
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import fragpack
from small_cases import busy, machine

SOURCE = str(Path(fragpack.__file__).parent)
EXAMPLES = Path(__file__).parent.parent / "instances"
INSTANCE, PLAN = busy()
QUICKLY = {"work_limit": 0.05}
CALLS = {
    "solve": lambda: fragpack.solve(INSTANCE, time_limit=0.2),
    "compare": lambda: fragpack.compare(INSTANCE, ["greedy", "cpsat"], **QUICKLY),
    "defrag": lambda: fragpack.defrag(INSTANCE, **QUICKLY),
    "size": lambda: fragpack.size(INSTANCE, [machine("new", [400], price=1)], **QUICKLY),
    "forecast": lambda: fragpack.forecast(INSTANCE),
    "replay": lambda: fragpack.replay(fragpack.generate(2), "random", shuffle=True),
    "sweep": lambda: fragpack.sweep(INSTANCE, "greedy", processes=1),
    "load": lambda: fragpack.load(EXAMPLES / "fleet.yaml"),
    "import_tables": lambda: fragpack.import_tables(
        EXAMPLES / "tables/machines.csv", EXAMPLES / "tables/jobs.csv"
    ),
    "import_kubernetes": lambda: fragpack.import_kubernetes(EXAMPLES / "kubernetes/cluster.yaml"),
    "import_kubernetes with selectors": lambda: fragpack.import_kubernetes(
        EXAMPLES / "kubernetes/mig.yaml"
    ),
    "import_slurm": lambda: fragpack.import_slurm(
        EXAMPLES / "slurm/nodes.txt", EXAMPLES / "slurm/jobs.txt"
    ),
    "write_report": lambda: fragpack.write_report("page.html", INSTANCE, {"計画": PLAN}),
}


def process_state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    return {
        # `catch_warnings` puts a copy in the list's place.
        "warnings": (id(warnings.filters), list(warnings.filters), warnings.showwarning),
        "loggers": {
            name: (logger.level, logger.disabled, logger.propagate, list(logger.handlers))
            for name, logger in loggers.items()
            if isinstance(logger, logging.Logger)
        },
        "daemon": multiprocessing.current_process().daemon,
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "collector": (gc.isenabled(), gc.get_threshold()),
        "switch interval": sys.getswitchinterval(),
        "environment": dict(os.environ),
        "random": (random.getstate(), np.random.get_state()[1].tobytes()),
    }


def changes_during(call):
    """What differed as any function of fragpack was first entered, on any thread, or at the end."""
    before, entered, changes = process_state(), set(), {}

    def compare(where):
        for name, value in process_state().items():
            if value != before[name]:
                changes.setdefault(name, where)

    def on_call(frame, *_):
        if (code := frame.f_code).co_filename.startswith(SOURCE) and code not in entered:
            entered.add(code)
            compare(code.co_qualname)

    tracers = sys.gettrace(), threading.gettrace()
    sys.settrace(on_call)
    threading.settrace(on_call)
    try:
        call()
    finally:
        sys.settrace(tracers[0])
        threading.settrace(tracers[1])
    compare("the end")
    assert entered
    return changes


@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
@pytest.mark.parametrize("name", CALLS)
def test_a_call_changes_nothing_even_for_a_moment(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    CALLS[name]()  # Other libraries add loggers and filters when they are first imported.
    assert changes_during(CALLS[name]) == {}
