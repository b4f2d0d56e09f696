"""Dump, import, solve, export and apply, with a real Slurm. `.ci/install-slurm` installs one."""

import pytest
from typer.testing import CliRunner

from fragpack import load, load_plan
from fragpack.cli.app import app
from slurm_cluster import needs_slurm, running_slurm
from slurm_records import Imported

pytestmark = needs_slurm
WAITING = [
    "--nodes=2 --gres=gpu:a100:4 --switches=1",
    "--gres=gpu:a100:2 --constraint=nvlink --cpus-per-task=4",
    "--gres=gpu:v100:2 --mem=8G",
    "--gres=gpu:t4:1",
    "--gres=shard:2 --array=1-2",
    "--gpus=a100:3 --partition=urgent --exclude=a[3-4]",
]
# Slurm gives these more nodes, CPUs or cards than they name.
GROWING = ["--gpus=a100:8", "--exclusive --gres=gpu:a100:1", "--gpus=v100:2 --cpus-per-gpu=3"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_slurm(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


def fragpack(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def start(slurm, *jobs):
    ids = [slurm.submit(options) for options in jobs]
    slurm.wait_for("squeue -h -t RUNNING -o %i", ids)
    return ids


def dump_text(slurm, flags="-d"):
    kinds = ("node", "job", "partition", "topology")
    return [slurm.dump(f"{kind}.txt", f"scontrol -a {flags} show {kind}") for kind in kinds]


def plan_and_export(slurm):
    instance, plan, script = (slurm.folder / name for name in ("in.json", "plan.json", "pin.sh"))
    fragpack("import", "slurm", *dump_text(slurm), "--plan-held", "-o", instance)
    fragpack("solve", instance, "--time-limit", "2", "-o", plan)
    fragpack("export", instance, plan, "--format", "slurm", "-o", script)
    return load(instance), load_plan(plan)


def test_text_and_json_give_the_same_cluster(slurm):
    jobs = ["-w a[1-2] -n3 --gpus-per-node=1", "-w a3 --exclusive", "--gres=gpu:t4:1 -t 90"]
    gang, _, timed, _ = start(slurm, *jobs, "--gres=shard:3")
    for options in (*WAITING, "--gpus=8", "--exclusive --mem=0", f"-d afterok:{gang}"):
        slurm.submit(f"--hold {options.replace('--switches=1', '')}")
    text = Imported(*(paths := dump_text(slurm)), plan_held=True)
    paths[:2] = slurm.dump("nodes.json", "sinfo --json"), slurm.dump("jobs.json", "squeue --json")
    for other in (
        Imported(*paths, plan_held=True),
        Imported(*dump_text(slurm, "-do"), plan_held=True),
    ):
        assert other.instance == text.instance.replace(now=other.instance.now)
    assert "in use" not in text.said
    assert text.free("a3") == (0, 48000, [0] * 4)
    assert sorted(text.free("sharded")[2]) == [250, 1000]
    assert (text.jobs[timed].machine, text.jobs[timed].duration) == ("mixed/t4", 5400)
    assert sum(bool(job.withheld) for job in text.instance.jobs) == 1


@pytest.mark.parametrize("waiting", [WAITING, GROWING], ids=["as-asked", "grown-by-slurm"])
def test_jobs_start_where_the_plan_put_them(slurm, waiting):
    start(slurm, "-w a1 --gres=gpu:2", "--gres=gpu:t4:1")
    ids = [slurm.submit(f"--hold {options}") for options in waiting]
    instance, plan = plan_and_export(slurm)
    assert plan.unplaced == []
    slurm.run("sh pin.sh")
    slurm.run(f"scontrol release {','.join(ids)}")
    slurm.wait_for("squeue -h -t PENDING", [])
    after = Imported(*dump_text(slurm))
    assert "in use" not in after.said and after.instance.jobs == []
    planned = {spot.job: spot.machine for spot in plan.placements}
    for job in instance.jobs:
        ran, members = after.jobs[job.id], [j.id for j in instance.jobs if j.group == job.group]
        assert ran.machine in ({planned[id] for id in members} if job.group else {planned[job.id]})
        for amount in ("cpu_units", "memory_units", "gpu_units", "gpu_count"):
            assert getattr(ran, amount) == getattr(job, amount), (job.id, amount)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--nodes=2-4 --gres=gpu:a100:4 --cpus-per-task=3", 3),
        ("--nodes=1-4 --gres=gpu:a100:4 --ntasks-per-node=2 --cpus-per-task=2", 3),
        ("--nodes=1-4 --gpus=a100:8", 2),
        ("--nodes=1-4 --gres=gpu:a100:4 --array=1-3", 1),
    ],
)
def test_a_range_of_nodes_gets_the_planned_count(slurm, options, count):
    """Left to itself, Slurm would give the first job the node that the second needs."""
    ids = [slurm.submit(f"--hold {each}") for each in (options, "--gres=gpu:a100:4")]
    instance, plan = plan_and_export(slurm)
    slurm.run("sh pin.sh")
    slurm.run(f"scontrol release {','.join(ids)}")
    slurm.wait_for("squeue -h -t PENDING", [])
    running = Imported(*dump_text(slurm)).instance.running
    assert {(job.id.partition("-")[0], job.machine) for job in running} == {
        (spot.job.partition("-")[0], spot.machine) for spot in plan.placements
    }
    [shape] = (each for each in instance.jobs[0].shapes if each.machine_count == count)
    held = [job for job in running if job.id.partition("-")[0] == instance.jobs[0].id]
    amounts = [(job.cpu_units, job.memory_units, job.gpu_count) for job in held]
    assert amounts == [(shape.cpu_units, shape.memory_units, shape.gpu_count)] * count


def test_a_job_that_has_started_or_gone_is_left_alone(slurm):
    started, gone, waiting = (slurm.submit("--hold --nodes=2 --gres=gpu:a100:1") for _ in range(3))
    plan_and_export(slurm)
    slurm.run(f"scontrol release {started}")
    slurm.run(f"scancel {gone}")
    slurm.wait_for("squeue -h -t RUNNING -o %i", [started])
    slurm.run("sh pin.sh")
    pins = {
        id: slurm.run(f"squeue -h -t all -j {id} -o %n").strip() for id in (started, gone, waiting)
    }
    assert [id for id, nodes in pins.items() if nodes] == [waiting]
