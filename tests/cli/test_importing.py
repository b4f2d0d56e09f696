import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fragpack.cli.app import app
from fragpack.engine.solving.solve import solve
from fragpack.formats.native import load

INSTANCES = Path(__file__).parents[2] / "instances"
MACHINES, JOBS = INSTANCES / "tables/machines.csv", INSTANCES / "tables/jobs.csv"


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def test_import_csv_prints_an_account_and_writes_the_instance(tmp_path):
    result = run("import", "csv", MACHINES, JOBS, "-o", tmp_path / "i.yaml")
    assert "memory (GiB = 2^30 bytes)" in result.stdout
    assert "6 machines, 26 GPUs, 21 jobs" in result.stdout
    assert len(load(tmp_path / "i.yaml").jobs) == 21


def test_import_csv_in_a_pipe():
    result = run(
        "import", "csv", MACHINES, "-", "--column", "Karten=gpus", input="name;Karten\na;0,5\n"
    )
    assert json.loads(result.stdout)["jobs"][0]["gpu_units"] == 500
    assert "with decimal commas" in result.stderr


def test_import_openb(tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\nn,1,1,1,T4\n")
    pods = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,500\n"
    result = run("import", "openb", tmp_path / "nodes.csv", "-", input=pods)
    assert json.loads(result.stdout)["workload_types"][0]["probability"] == 1


def test_schema():
    both = json.loads(run("schema").stdout)
    assert both["instance"]["required"] == ["machines", "jobs"]
    assert both["plan"] == json.loads(run("schema", "plan").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("import", "csv", MACHINES), "give a table of jobs too"),
        (("import", "csv", MACHINES, JOBS, "--column", "RAM"), "expected HEADER=MEANING"),
        (("import", "csv", MACHINES, JOBS, "--now", "soon"), "'now': expected a number"),
        (("generate", "--gangs", "2"), "gangs: 2.0 is above the limit of 1"),
        (("schema", "job"), "expected instance or plan"),
    ],
)
def test_bad_usage(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_hundred_machines_are_what_their_readme_says():
    [command] = [
        line
        for line in (INSTANCES / "README.md").read_text().splitlines()
        if line.startswith("fragpack generate")
    ]
    assert run(*command.split()[1:]).stdout == (INSTANCES / "hundred-machines.json").read_text()


def test_greedy_falls_into_its_trap():
    instance = load(INSTANCES / "greedy-trap.json")
    assert solve(instance, method="greedy").unplaced
    best = solve(instance, method="cpsat")
    assert (best.status, best.unplaced) == ("optimal", [])


@pytest.mark.parametrize(
    "names",
    [
        ["two-halves.json"],
        ["deadlines.json"],
        ["rules.yaml"],
        ["split/cluster_config.json", "split/jobs.json"],
    ],
)
def test_examples_solve(names):
    assert solve(load(*(INSTANCES / name for name in names)), method="greedy").placements
