"""Jobs that a real Slurm ran, as its `sacct` lists them. `.ci/install-slurm` installs one."""

import os
import shutil

import pytest

from fragpack import InputError
from fragpack.formats.slurm.history.records import SACCT_COMMAND
from slurm_accounting import running_accounting
from slurm_cluster import NODES, running_slurm
from slurm_records import Imported

pytestmark = pytest.mark.skipif(
    not (shutil.which("slurmdbd") or os.environ.get("FRAGPACK_REQUIRE_SLURM")),
    reason="Slurm's accounting is not installed",
)
FIELDS = "JobID,Partition,State,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES"
JOBS = [
    "--gres=gpu:a100:2 -c4 --mem=1500M -t90 -J 'a|b'",
    "-N2 --gres=gpu:a100:3 --mem=8G -t600",
    "-t5 --gres=gpu:a100:1 : -t5 -N2",
    "--array=0-1 --gres=shard:2 -t5",
]


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    nodes = {name: NODES[name] for name in ("a1", "a2", "a3", "sharded")}
    topology = "SwitchName=leaf Nodes=a[1-3],sharded\n"
    with (
        running_accounting(folder) as settings,
        running_slurm(folder, nodes, topology, settings) as slurm,
    ):
        for options in JOBS:
            slurm.run(f"sbatch -o /dev/null --wrap 'sleep 1' {options}")
        ended = [f"{id}|COMPLETED" for id in ("1", "2", "3+0", "3+1", "5_0", "5_1")]
        slurm.wait_for("sacct -aXPn -o JobID,State", ended)
        yield slurm


def imported(slurm, command):
    nodes = slurm.dump("nodes.txt", "scontrol show node")
    return Imported(slurm.dump("sacct.txt", command), nodes)


def advised(slurm):
    # Without its end, which would leave out a job that became eligible in this very second.
    return imported(slurm, "env " + SACCT_COMMAND.strip("`").replace("-E now ", ""))


def test_the_advised_command_gives_what_each_job_held(slurm):
    found = advised(slurm)
    held = {
        id: (
            job.cpu_units,
            job.memory_units,
            job.gpu_units * job.gpu_count,
            job.estimate,
            job.group,
        )
        for id, job in found.jobs.items()
    }
    assert held == {
        "1": (4000, 1500, 2000, 5400, None),
        **dict.fromkeys(("2-0", "2-1"), (1000, 8192, 3000, 36000, "2")),
        "3+0": (1000, 1000, 1000, 300, "3"),
        **dict.fromkeys(("3+1-0", "3+1-1"), (1000, 1000, 0, 300, "3")),
        **dict.fromkeys(("5_0", "5_1"), (1000, 1000, 500, 300, None)),
    }
    assert found.said == ""


@pytest.mark.parametrize(
    "options",
    ["--json", f"-p -o JobName,{FIELDS}", f"-o {FIELDS}%90", f"-P --delimiter=, -o {FIELDS}"],
)
def test_other_forms_give_the_same_jobs(slurm, options):
    assert imported(slurm, f"sacct -a {options}").jobs == advised(slurm).jobs


@pytest.mark.parametrize(
    ("options", "cause"), [("", "lacks Submit"), (f"-o {FIELDS}", "cut AllocTRES short")]
)
def test_forms_that_say_too_little_are_refused(slurm, options, cause):
    with pytest.raises(InputError, match=cause):
        imported(slurm, f"sacct -a {options}")
