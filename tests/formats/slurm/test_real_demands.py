"""What an import says that a job will take is what a real Slurm then gives it."""

import pytest

from fragpack import export_slurm, solve
from slurm_cluster import needs_slurm, running_slurm
from slurm_records import Imported

pytestmark = needs_slurm
NODES = {
    "threads": ("gpu:a:4", "x", "ThreadsPerCore=2"),
    "cores": ("gpu:a:4", "x", "ThreadsPerCore=2 CPUs=16"),
    "g1": ("gpu:a:4,gpumem:no_consume:11G", "x"),
    "g2": ("gpu:a:4,gpumem:no_consume:80G", "x"),
}
TOPOLOGY = "SwitchName=leaf Nodes=threads,cores,g[1-2]\n"
PARTITIONS = """\
PartitionName=pair Nodes=g[1-2]
PartitionName=defaults Nodes=g1 DefMemPerGPU=7000 DefCpuPerGPU=3
PartitionName=capped Nodes=g1 MaxCPUsPerNode=6
"""
ON_THREADS = [
    "-c3",
    "-c3 --threads-per-core=1",
    "-c3 --hint=nomultithread --mem-per-cpu=2G",
    "-n3 --ntasks-per-core=1",
]
WITH_DEFAULTS = ["", "--mem=2G", "--mem=20G", "--mem-per-cpu=3G", "--mem-per-gpu=3G", "-c2"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_slurm(tmp_path_factory.mktemp("slurm"), NODES, TOPOLOGY, PARTITIONS) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


def imported(slurm, *, as_json=False):
    commands = [f"scontrol -a -d show {kind}" for kind in ("node", "job", "partition")]
    if as_json:
        commands[:2] = "sinfo --json", "squeue --json"
    paths = [slurm.dump(f"dump{k}", command) for k, command in enumerate(commands)]
    return Imported(*paths, plan_held=True)


def amounts(found, ids):
    return [(job.cpu_units, job.memory_units, job.gpu_count) for job in map(found.jobs.get, ids)]


def start(slurm, ids):
    slurm.run(f"scontrol release {','.join(ids)}")
    slurm.wait_for("squeue -h -t PENDING", [])


@pytest.mark.parametrize(
    "jobs",
    [
        [f"-w {name} {options}" for name in ("threads", "cores") for options in ON_THREADS],
        [f"-w {name} --exclusive --threads-per-core=1" for name in ("threads", "cores")],
        ["-w threads -c16 --hint=nomultithread --mem-per-cpu=3G"],
    ],
    ids=["parts", "exclusive", "all-cores"],
)
def test_threads_and_cores(slurm, jobs):
    ids = [slurm.submit(f"--hold {options}") for options in jobs]
    before = [amounts(imported(slurm, as_json=form), ids) for form in (False, True)]
    start(slurm, ids)
    after = [imported(slurm, as_json=form) for form in (False, True)]
    assert before == [amounts(found, ids) for found in after]
    assert not any("in use" in found.said for found in after)


def test_defaults_for_each_gpu(slurm):
    blocker = slurm.submit("-w g1 --exclusive")
    slurm.wait_for("squeue -h -t RUNNING -o %i", [blocker])
    ids = [slurm.submit(f"-p defaults --gres=gpu:1 {options}") for options in WITH_DEFAULTS]
    ids.append(slurm.submit("--hold -p defaults --gres=gpu:2"))
    slurm.wait_for("squeue -h -t PENDING -o %Y", ["g1", "(null)"])
    before = [amounts(imported(slurm, as_json=form), ids) for form in (False, True)]
    slurm.run(f"scontrol hold {','.join(ids)}")
    slurm.run(f"scancel {blocker}")
    given = []
    for id in ids:
        slurm.run(f"scontrol release {id}")
        slurm.wait_for("squeue -h -t RUNNING -o %i", [id])
        given += amounts(imported(slurm), [id])
        slurm.run(f"scancel {id}")
    assert before == [given, given]


def test_a_cap_on_cpus_counts_the_jobs_of_its_partition(slurm):
    running = [slurm.submit(options) for options in ("-p capped -c4", "-w g1 -c4")]
    slurm.wait_for("squeue -h -t RUNNING -o %i", running)
    large, small = (slurm.submit(f"--hold -p capped -c{cpus}") for cpus in (3, 2))
    found = imported(slurm)
    assert found.allows({small: "g1"}) and not found.allows({large: "g1"})
    slurm.run(f"scontrol release {large}")
    slurm.wait_for(f"squeue -h -j {large} -o %r", ["Resources"])
    slurm.run(f"scancel {large}")
    start(slurm, [small])


def test_no_pin_takes_a_node_that_backfill_has_planned(slurm):
    running = slurm.submit("-w g1 -c8 -t 10")
    slurm.wait_for("squeue -h -t RUNNING -o %i", [running])
    slurm.submit("-w g1 -c16 -t 10")
    slurm.wait_for("squeue -h -t PENDING -o %Y", ["g1"])
    small = slurm.submit("--hold -p pair")
    assert imported(slurm).pins({small: "g2"})[0] == {small: "g2"}
    assert not any(imported(slurm, as_json=form).pins({small: "g1"})[0] for form in (False, True))


def test_pinned_jobs_start_with_scattered_tasks_and_a_minimum(slurm):
    running = [slurm.submit(f"-w {name} -c8") for name in ("g1", "g2")]
    slurm.wait_for("squeue -h -t RUNNING -o %i", running)
    ids = [slurm.submit(f"--hold -p pair {each}") for each in ("-n12", "--gres=gpumem:40G")]
    found = imported(slurm)
    assert not found.allows({ids[1]: "g1"})
    script = export_slurm(found.instance, solve(found.instance, method="greedy"))
    (slurm.folder / "pin.sh").write_text(script)
    slurm.run("sh pin.sh")
    start(slurm, ids)
    slurm.wait_for(f"squeue -h -j {','.join(ids)} -o %n:%N", ["g[1-2]:g[1-2]", "g2:g2"])
