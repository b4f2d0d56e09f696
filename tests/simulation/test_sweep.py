import os
import shutil
import signal
import statistics
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import fragpack
from fragpack import replay, sweep
from fragpack.simulation.sweep.processes import Processes
from fragpack.simulation.sweep.tasks import perform
from replay_instances import cluster, job, workload


class Threads(ThreadPoolExecutor):
    """Counts the runs that it is given, and can put something else in the place of one."""

    def __init__(self, instead=None):
        super().__init__(1)
        self.given, self.instead = 0, instead or {}

    def submit(self, function, task):
        self.given += 1
        return super().submit(self.instead.get(self.given, function), task)


def quick(instances=None, methods="random", executor=None, **settings):
    with executor or Threads() as pool:
        return sweep(instances or workload(0, 20), methods, executor=pool, **settings)


def test_every_combination_runs_once_with_means_and_spread():
    instances, settings = {"a": workload(0), "b": workload(1)}, {"shuffle": True, "batch_size": 5}
    weights = [{"fragmentation": 0}, fragpack.Weights(fragmentation=1), {"fragmentation": 0}]
    result = quick(
        instances, ["greedy", "random"], seeds=[1, 2, 3, 1], weights=weights, replay=settings
    )
    assert (len(result.rows("runs")), len(result.rows())) == (24, 8)
    direct = [
        replay(workload(0, weights=weights[0]), "greedy", seed=seed, **settings).allocation
        for seed in (1, 2, 3)
    ]
    first = result.rows()[0]
    assert list(first.values())[:5] == ["a", "greedy", 0, 3, 0]
    assert first["allocation_mean"] == pytest.approx(statistics.mean(direct))
    assert first["allocation_std"] == pytest.approx(statistics.stdev(direct))
    assert result.runs[0].samples[-1].allocation == direct[0]


def test_weights_replace_only_what_they_name():
    instance = workload(0, weights={"unserved": 7, "activation": 3})
    runs = quick(instance, "greedy", weights=[{"activation": 0}, {"unserved": None}]).runs
    expected = [{"unserved": 7, "activation": 0}, {"activation": 3}]
    assert [run.figures["total"] for run in runs] == [
        fragpack.solve(workload(0, weights=weights), "greedy").objective.total
        for weights in expected
    ]


def test_a_failed_run_is_recorded_and_tried_again_on_resuming(tmp_path):
    instances = {"cpu": cluster([job("a", 0)]), "good": workload(0)}
    settings = {"replay": {"load": 1}, "store": tmp_path}
    result = quick(instances, **settings)
    assert result.runs[0].error.startswith("InputError: load")
    assert [row["failed"] for row in result.rows()] == [1, 0]
    again = quick(instances, executor=(pool := Threads()), **settings)
    assert (pool.given, again.resumed, again.runs) == (1, 1, result.runs)


@pytest.mark.parametrize("how", ["interrupted", "cancelled"])
def test_resuming_neither_redoes_nor_loses_a_run(tmp_path, how):
    cancel, stopped = threading.Event(), threading.Event()

    def stop(done, total):
        if done == 2:
            cancel.set() if how == "cancelled" else os.kill(os.getpid(), signal.SIGINT)

    settings = {"seeds": range(5), "store": tmp_path}
    with Threads({3: lambda task: stopped.wait(30)}) as pool:
        part = sweep(
            workload(0, 20), "random", executor=pool, on_progress=stop, cancel=cancel, **settings
        )
        stopped.set()
    assert (part.stop_reason, len(part.runs), part.planned) == (how, 2, 5)
    whole = quick(executor=(pool := Threads()), **settings)
    assert (pool.given, whole.stop_reason, whole.runs[:2]) == (3, "finished", part.runs)
    assert [run.seed for run in whole.runs] == list(range(5))


@pytest.mark.parametrize(
    "change",
    [
        {"instances": workload(1, 20)},
        {"methods": "best-fit"},
        {"time_limit": 3},
        {"seeds": [1]},
        {"weights": [{"activation": 0}]},
        {"replay": {"batch_size": 2}},
        {"replay": None},
    ],
)
def test_nothing_is_reused_after_a_change(tmp_path, change):
    settings = {"store": tmp_path, "replay": {}}
    quick(**settings)
    assert quick(**settings | change).resumed == 0
    assert quick(**settings).resumed == 1


def test_a_stored_run_follows_a_renamed_instance_and_a_damaged_one_is_redone(tmp_path):
    quick(store=tmp_path)
    renamed = quick({"new": workload(0, 20)}, store=tmp_path)
    assert (renamed.resumed, renamed.runs[0].instance) == (1, "new")
    next(tmp_path.iterdir()).write_text('{"instance": ')
    assert quick(store=tmp_path).resumed == 0


def test_a_worker_that_dies_fails_only_its_own_call():
    with Processes(1) as pool:
        calls = [(os.getpid,), (signal.raise_signal, signal.SIGKILL), (print, "x"), (os.getpid,)]
        before, killed, _, after = (pool.submit(*call) for call in calls)
        with pytest.raises(ChildProcessError, match="ended by signal 9"):
            killed.result()
        assert before.result() != after.result()
    with pytest.raises(ProcessLookupError):
        os.kill(after.result(), 0)


def test_workers_that_cannot_start_fail_every_run(monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    result = sweep(workload(0), "greedy", seeds=range(200), processes=1)
    assert [run.error for run in result.runs] == [
        "ChildProcessError: its process exited with 1"
    ] * 200


def test_a_worker_that_dies_while_idle_fails_no_call():
    with Processes(1) as pool:
        first = pool.submit(os.getpid).result()
        os.kill(first, signal.SIGKILL)
        os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
        assert pool.submit(os.getpid).result() != first


def test_what_a_run_prints_does_not_mix_with_its_answer(capfd):
    with Processes(1) as pool:
        assert pool.submit(os.write, 1, b"solver log").result() == 10
    assert capfd.readouterr() == ("", "solver log")


def test_workers_leave_quietly_when_their_caller_is_killed():
    script = (
        "import os, sys\n"
        "from fragpack.simulation.sweep.processes import Processes\n"
        "pool = Processes(1)\n"
        "print(pool.submit(os.getpid).result(), flush=True)\n"
        "sys.stdin.read()\n"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as caller:
        assert psutil.Process(int(caller.stdout.readline())).ppid() == caller.pid
        caller.kill()
        # The worker shares this pipe, which so ends only when the worker does.
        assert caller.communicate(timeout=60)[1] == b""


def test_an_executor_s_failure_is_recorded():
    def die(task):
        raise OSError("gone")

    errors = [run.error for run in quick(executor=Threads({2: die}), seeds=range(3)).runs]
    assert errors == [None, "OSError: gone", None]


def test_a_daemon_process_can_sweep():
    script = (
        "import multiprocessing, fragpack\n"
        "def errors():\n"
        "    return [run.error for run in fragpack.sweep(fragpack.generate(2), 'greedy').runs]\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.apply(errors))\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[None]\n", "")


def test_a_store_that_fails_midway_loses_no_run(tmp_path):
    def replace_by_a_file(task):
        (tmp_path / "runs").touch()
        return perform(task)

    with pytest.warns(fragpack.InputWarning, match="cannot write.*goes on") as warned:
        result = quick(
            executor=Threads({1: replace_by_a_file}), seeds=range(3), store=tmp_path / "runs"
        )
    assert ([run.error for run in result.runs], len(warned)) == ([None] * 3, 1)


def test_a_script_needs_no_main_guard(tmp_path):
    fragpack.save(workload(0), tmp_path / "instance.json")
    (tmp_path / "script.py").write_text(
        "import fragpack\n"
        "from fragpack import sweep\n"
        "print('started')\n"
        "print(sweep(fragpack.load('instance.json'), 'greedy', seeds=[1, 2], processes=2))\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("started\nstop_reason='finished' runs=2 failed=0\n", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["greedy", "gredy"]}, "unknown method 'gredy'"),
        ({"methods": [print]}, "method: expected text"),
        ({"weights": [{"activaton": 1}]}, "did you mean 'activation'"),
        ({"weights": [{"activation": -1}]}, "at least 0"),
        ({"seeds": []}, "no seed"),
        ({"seeds": [-1]}, "seed"),
        ({"replay": {"batchsize": 1}}, "did you mean 'batch_size'"),
        ({"processes": 2}, "another executor"),
    ],
)
def test_bad_settings_are_refused_before_any_run(settings, message):
    with pytest.raises(fragpack.InputError, match=message):
        quick(executor=(pool := Threads()), **settings)
    assert pool.given == 0


def test_an_unknown_table_is_refused():
    for result in (quick(), replay(workload(0, 20), "greedy")):
        with pytest.raises(fragpack.InputError, match="unknown table 'run'; the tables are"):
            result.rows("run")
