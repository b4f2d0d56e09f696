"""Ctrl-C ends every search and keeps what was found. SIGTERM does the same."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import fragpack

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
each_signal = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=str)

# The program, which prints a line when it first logs a plan of the greedy rule.
ANNOUNCING = """
import logging, sys
from fragpack.cli import main

class Announce(logging.Handler):
    def emit(self, record):
        if "greedy" in record.getMessage():
            logger.setLevel(logging.WARNING)
            print("searching", file=sys.stderr, flush=True)

logger = logging.getLogger("fragpack")
logger.setLevel(logging.INFO)
logger.addHandler(Announce())
main()
"""


@contextmanager
def program(command):
    with subprocess.Popen(
        [sys.executable, "-c", ANNOUNCING, *command.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(command, number, after_lines=1, inputs="hard.json"):
    """Returns the status, the JSON and the rest of standard error. No child may be left."""
    fragpack.save(fragpack.generate(60, running=0.3, seed=1), "hard.json")
    with program(f"{command} {inputs} -t 600 --json") as process:
        for _ in range(after_lines):
            assert process.stderr.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        if number == signal.SIGTERM:
            process.send_signal(number)  # As `timeout` does.
        printed, errors = process.communicate(timeout=60)
    assert "Traceback" not in errors
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    return process.returncode, json.loads(printed), errors


@each_signal
def test_a_solve_writes_its_best_plan_so_far(run, number):
    status, summary, errors = stop("solve -o plan.json", number)
    plan = fragpack.load_plan("plan.json")
    assert (status, errors, plan.stop_reason) == (0, "", "interrupted")
    assert summary["placed"] == len(plan.placements) > 0
    assert fragpack.check(fragpack.load("hard.json"), plan)


@pytest.mark.parametrize("command", ["defrag", "replay --batch-size 1000"])
def test_other_commands_write_their_best_plan(run, command):
    status, _, errors = stop(f"{command} -o plan.json", signal.SIGTERM)
    saved = Path("plan.instance.json")
    instance = fragpack.load(saved if saved.exists() else "hard.json")
    assert status == 0
    assert "warning: interrupted" in errors
    assert fragpack.check(instance, fragpack.load_plan("plan.json"))


@each_signal
def test_a_comparison_prints_its_rows_so_far(run, number):
    status, rows, errors = stop("compare --methods auto,cpsat", number)
    assert [(row["method"], row["stop_reason"]) for row in rows] == [("auto", "interrupted")]
    assert status == 130, "a script must not take part of a table for the whole"
    assert errors == "error: interrupted\n"


@each_signal
def test_a_sweep_ends_its_workers(run, number):
    # Its first two lines say that 0 and then 1 of the runs have ended.
    status, table, _ = stop("sweep --methods greedy,auto --processes 2", number, after_lines=2)
    assert (status, table["stop_reason"]) == (130, "interrupted")
    assert [each["method"] for each in table["runs"]] == ["greedy"]


def test_sizing_a_history_keeps_its_best_purchase_so_far(run):
    history = fragpack.generate(40, load=8, arrival_span=86_400, seed=1)
    kinds = {each.gpu_type: each.model_dump() | {"price": 1} for each in history.machines}
    Path("kinds.json").write_text(json.dumps({"machines": list(kinds.values())}))
    fragpack.save(history.replace(machines=[]), "history.json")
    command = "size --wait 600 --growth 1 --processes 2"
    status, result, _ = stop(command, signal.SIGINT, inputs="history.json kinds.json")
    assert (status, result["stop_reason"]) == (0, "interrupted")
    assert result["share"] >= 0.9 and result["buy"]


def test_ctrl_c_before_there_is_a_plan_has_no_traceback(run):
    os.mkfifo("slow.json")
    # Opening the pipe waits until the program has opened it too.
    with program("solve slow.json") as process, Path("slow.json").open("w"):
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "error: interrupted\n")
    assert process.returncode == 130
