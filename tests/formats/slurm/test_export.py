import os
import subprocess

import pytest

from fragpack import InputError, InputWarning, Instance, Placement, Plan, export_slurm
from slurm_records import node, pending

NODES = [node("n1"), node("n2"), node("m", "gpu:a:1,gpu:b:1")]


def run_script(script, folder, states):
    """Run it with stand-ins for Slurm's commands. Job 3 refuses every update."""
    cases = "".join(f"*=--jobs={id}=*) echo {state};; " for id, state in states.items())
    commands = {
        "squeue": f'IFS==; case "$*" in {cases}esac',
        "scontrol": 'echo "$@"; [ "$2" != JobId=3 ]',
    }
    for name, code in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (folder / name).chmod(0o755)
    environment = {"PATH": os.fspath(folder)}
    return subprocess.run(
        ["/bin/sh"], input=script, env=environment, capture_output=True, text=True
    )


def test_only_jobs_that_are_still_pending_are_pinned(read, tmp_path):
    jobs = [
        pending(1, node_count=2),
        pending(2, array_job_id=2, array_task_string="0-2"),
        pending(4),
    ]
    found = read(NODES, jobs)
    plan = found.plan({"1-0": "n2", "1-1": "n1", "2_0": "m/b", "2_1": "n1", "2_2": "n1"})
    states = {"1": "PENDING", "2_0": "PENDING", "2_1": "RUNNING", "4": "PENDING"}
    done = run_script(export_slurm(found.instance, plan), tmp_path, states)
    assert done.stdout == "update JobId=1 ReqNodeList=n2,n1\nupdate JobId=2_0 ReqNodeList=m\n"
    assert (done.returncode, done.stderr.count("left alone")) == (0, 2)


def test_a_refused_update_fails_the_script_but_not_the_other_jobs(read, tmp_path):
    found = read(NODES, [pending(3), pending(4)])
    script = export_slurm(found.instance, found.plan({"3": "n1", "4": "n1"}))
    done = run_script(script, tmp_path, {"3": "PENDING", "4": "PENDING"})
    assert (done.returncode, done.stdout.count("update")) == (1, 2)


def export_one(job, machine):
    machines = [{"id": machine, "cpu_units": 1, "memory_units": 1}]
    plan = Plan(placements=[Placement(job=job, machine=machine)])
    return export_slurm(Instance(machines=machines, jobs=[{"id": job}]), plan)


@pytest.mark.parametrize("id", ["what-if", "7; echo", "7-0", "7\n"])
def test_jobs_that_are_not_slurms_are_left_out(id):
    with pytest.warns(InputWarning, match="not a Slurm job's"):
        assert "JobId=7" not in export_one(id, "n1")


@pytest.mark.parametrize("name", ["a,b", "n[1-9]", "/a/file", "$(echo)"])
def test_a_machine_must_be_one_node(name):
    with pytest.raises(InputError, match="not a Slurm node's name"):
        export_one("7", name)


def test_moves_are_refused():
    machines = [{"id": name, "cpu_units": 1, "memory_units": 1} for name in ("n1", "n2")]
    running = [{"id": "7", "machine": "n2", "movable": True}]
    plan = Plan(placements=[], moves=[Placement(job="7", machine="n1")])
    with pytest.raises(InputError, match="moves or evicts"):
        export_slurm(Instance(machines=machines, jobs=[], running=running), plan)
