import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import fragpack
from fragpack.simulation.replay.run import replay
from replay_instances import workload

distributed = pytest.importorskip("distributed")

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


def test_a_sweep_outlives_a_killed_worker(tmp_path, start):
    fragpack.save(instance := workload(0), tmp_path / "instance.json")
    file = tmp_path / "scheduler.json"
    start("dask", "scheduler", "--port", 0, "--scheduler-file", file, *ON_LOOPBACK)
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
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
    last = replay(instance, "random", shuffle=True, seed=8)
    assert runs[-1]["figures"]["allocation"] == last.allocation
