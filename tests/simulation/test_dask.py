import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import fragpack
from replay_instances import workload

distributed = pytest.importorskip("distributed")
dask_cluster = pytest.importorskip("fragpack.simulation.sweep.dask").dask_cluster

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
PATIENCE = 120


def wait_for(find):
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(*arguments, output=subprocess.DEVNULL):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(command, cwd=tmp_path, stdout=output, stderr=output)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def scheduler(tmp_path, start):
    file = tmp_path / "scheduler.json"
    process = start("dask", "scheduler", "--port", 0, "--scheduler-file", file, *ON_LOOPBACK)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    return process, json.loads(file.read_text())["address"]


def test_no_workers_or_a_dead_scheduler_fail_the_sweep_and_keep_its_runs(
    tmp_path, start, scheduler, monkeypatch
):
    process, address = scheduler
    monkeypatch.chdir(tmp_path)
    fragpack.save(instance := workload(0), "instance.json")
    with ThreadPoolExecutor() as pool:
        fragpack.sweep(instance, "random", store="runs", executor=pool)
    command = f"sweep instance.json --methods random --seeds 0-2 --store runs --dask {address}"

    with dask_cluster(address, worker_timeout=0) as cluster:
        controls = {"on_progress": cluster.watch, "cancel": cluster.lost}
        part = fragpack.sweep(
            instance, "random", seeds=range(3), store="runs", executor=cluster.executor, **controls
        )
    assert cluster.fault == f"{address}: no Dask worker for 0 s"
    assert (part.stop_reason, len(part.runs), part.planned) == ("cancelled", 1, 3)

    with distributed.Client(address) as client:

        def queued():
            return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

        wait_for(lambda: not queued())
        sweep = start("fragpack", *command.split(), "--json", output=subprocess.PIPE)
        wait_for(queued)
    process.kill()
    output, errors = sweep.communicate(timeout=PATIENCE)
    assert sweep.returncode == 2
    assert b"lost the Dask scheduler; 1 of 3 runs are kept" in errors
    assert b"Traceback" not in errors
    assert json.loads(output)["runs"][0]["error"] is None


def test_a_sweep_outlives_a_killed_worker(tmp_path, start, scheduler):
    fragpack.save(instance := workload(0), tmp_path / "instance.json")
    _, address = scheduler
    worker = ("dask", "worker", address, "--no-nanny", "--nthreads", 1, *ON_LOOPBACK)
    victim, _ = (start(*worker, "--name", name, "--local-directory", name) for name in "ab")
    with distributed.Client(address) as client:
        client.wait_for_workers(2, PATIENCE)
        workers = client.scheduler_info()["workers"]
        victim_address = next(key for key, info in workers.items() if info["name"] == "a")
        victim.send_signal(signal.SIGSTOP)  # So that it dies with runs in hand, on any machine.
        options = f"--methods random --seeds 1-8 --shuffle --store runs --json --dask {address}"
        sweep = start(
            "fragpack", "sweep", "instance.json", *options.split(), output=subprocess.PIPE
        )
        wait_for(lambda: any(tmp_path.glob("runs/*.json")) and client.processing()[victim_address])
        victim.kill()
        output, errors = sweep.communicate(timeout=PATIENCE)
        assert len(client.nthreads()) == 1
    assert sweep.returncode == 0, errors
    runs = json.loads(output)["runs"]
    assert [(run["seed"], run["error"]) for run in runs] == [(seed, None) for seed in range(1, 9)]
    last = fragpack.replay(instance, "random", shuffle=True, seed=8)
    assert runs[-1]["figures"]["allocation"] == last.allocation


def test_a_history_is_sized_on_a_dask_cluster(tmp_path, start, scheduler):
    _, address = scheduler
    start("dask", "worker", address, "--nthreads", 1, "--no-nanny", *ON_LOOPBACK)
    jobs = [{"id": "web", "count": 4, "cpu_units": 1, "arrival": 0, "duration": 10}]
    kind = {"id": "one", "cpu_units": 1, "memory_units": 1, "price": 1}
    (tmp_path / "jobs.json").write_text(json.dumps({"machines": [], "jobs": jobs}))
    (tmp_path / "kinds.json").write_text(json.dumps({"machines": [kind]}))
    command = f"size jobs.json kinds.json --wait 10 --json --dask {address}"
    process = start("fragpack", *command.split(), output=subprocess.PIPE)
    assert json.loads(process.communicate(timeout=PATIENCE)[0])["buy"] == {"one": 2}
