"""SIGTERM ends every search as Ctrl-C does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import fragpack

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# The program, which says when its main thread first waits for a search.
ANNOUNCING = """
import concurrent.futures, sys
wait = concurrent.futures.wait

def announce(*arguments, said=[], **options):
    if not said:
        said.append(print("searching", file=sys.stderr, flush=True))
    return wait(*arguments, **options)

concurrent.futures.wait = announce
from fragpack.cli import main
main()
"""


def terminate(command):
    """Signal as `timeout` does, twice. Returns the status and the JSON; no child may be left."""
    fragpack.save(fragpack.generate(60, running=0.3, seed=1), "hard.json")
    arguments = [sys.executable, "-c", ANNOUNCING, *command.split(), "hard.json", "-t", "600"]
    with subprocess.Popen(
        [*arguments, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert "searching\n" in iter(process.stderr.readline, "")
            children = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            process.terminate()
            printed, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert "Traceback" not in errors
    left = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    return process.returncode, json.loads(printed)


@pytest.mark.parametrize("command", ["solve", "defrag", "replay --batch-size 1000"])
def test_the_best_plan_is_written(run, command):
    status, _ = terminate(f"{command} -o plan.json")
    saved = Path("plan.instance.json")
    instance = fragpack.load(saved if saved.exists() else "hard.json")
    assert status == 0
    assert fragpack.check(instance, fragpack.load_plan("plan.json"))


def test_a_comparison_prints_its_rows_so_far(run):
    status, rows = terminate("compare --methods auto,cpsat")
    assert (status, [row["stop_reason"] for row in rows]) == (130, ["interrupted"])


def test_a_sweep_ends_its_workers(run):
    status, table = terminate("sweep --methods auto --seeds 1-3 --processes 1")
    assert (status, table["stop_reason"], table["runs"]) == (130, "interrupted", [])
