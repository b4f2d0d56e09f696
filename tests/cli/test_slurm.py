from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "instances" / "slurm"


def test_the_walk_through(run):
    imported = run(["import", "slurm", *map(str, SAMPLE.iterdir()), "-o", "cluster.json"])
    assert "running jobs: 4, jobs to place: 8, withheld: 1" in imported.stderr
    run("solve cluster.json --time-limit 1 -o plan.json")
    script = run("export cluster.json plan.json --format slurm").stdout
    assert run("export cluster.json plan.json").stdout == script
    assert "JobId=4120 ReqNodeList=h03 " in script
    assert "ReqNodeList=h04,h05 " in script or "ReqNodeList=h05,h04 " in script
    assert "JobId=4124 ReqNodeList=old01 " in script
    assert script.count("JobId=4123_") == 3  # The array runs three tasks at a time.
    assert "4125" not in script


def test_one_stream_may_hold_every_dump(run):
    text = "".join(path.read_text() for path in SAMPLE.iterdir())
    assert "machines: 9, GPUs: 56" in run("import slurm - -o cluster.json", input=text).stderr
