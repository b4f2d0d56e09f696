import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from fragpack import InputError
from slurm_records import Imported, node, pending, running

SAMPLE = Path(__file__).parents[3] / "instances" / "slurm"
TEXT = "".join(path.read_text() for path in sorted(SAMPLE.iterdir()))


@pytest.fixture
def read_file(tmp_path):
    def read_file(content):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / "dump").write_bytes(data)
        return Imported(tmp_path / "dump")

    return read_file


def test_the_sample():
    found = Imported(*sorted(SAMPLE.iterdir()))
    assert found.instance.now == datetime(2026, 3, 2, 9).timestamp()
    assert found.free("h03") == (48, 560000, [0] * 4 + [1000] * 4)
    assert found.free("l01") == (28, 240000, [250, 1000, 1000, 1000])
    assert found.jobs["4101-1"].machine == "h02"
    assert found.jobs["4107"].started + found.jobs["4107"].duration == found.instance.now + 12600
    job = found.jobs["4121-0"]
    assert (job.cpu_units, job.memory_units, job.gpu_count, job.duration) == (
        96000,
        900000,
        8,
        43200,
    )
    assert found.groups["4121"].same_label == "switch"
    assert (found.jobs["4120"].rank, found.jobs["4120"].memory_units) == (1, 409600)
    assert found.eligible("4124") == ["old01/v100"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        "$ scontrol -d show job\n" + TEXT,
        re.sub(r"\n +", " ", TEXT),
        TEXT.replace("\n", "\n\n  "),
        TEXT.replace("   ", "\t"),
        TEXT.replace("\n", "\r"),
        TEXT + TEXT,
        TEXT.replace("JobName=job", "JobName=é Partition=x JobState=FAILED Command=y"),
        TEXT.replace(
            "Command=(null)", "Command=run TresPerJob=gpu:3 Account=x\n   Comment=Switches=2"
        ),
        TEXT.replace("OverSubscribe=OK", "OverSubscribe=NO Exclusive=NO"),
    ],
    ids=[
        "utf-16",
        "prompt",
        "one-line",
        "spaced",
        "tabs",
        "cr",
        "twice",
        "job-name",
        "command",
        "26.05",
    ],
)
def test_other_forms_of_the_text_read_the_same(read_file, content):
    assert read_file(content).instance == read_file(TEXT).instance


def test_json_from_windows_reads_the_same(read_file):
    text = json.dumps({"nodes": [node()], "jobs": [pending()]}, indent=1)
    assert read_file(text.encode("utf-16")).instance == read_file(text).instance


def test_text_states(read_file):
    found = read_file(TEXT.replace("State=IDLE ", "State=IDLE* "))
    assert [id for id, m in found.machines.items() if not m.schedulable] == ["h04", "h05", "h06"]


def test_nothing_personal_is_kept(read, read_file):
    keys = ["user_name", "name", "command", "comment", "submit_line", "current_working_directory"]
    personal = dict.fromkeys(keys, "secret")
    jobs = [pending(1, **personal), running(2, {"n1": ""}, **personal)]
    from_text = read_file(re.sub(r"(JobName|UserId|Command)=\S+", r"\1=secret", TEXT))
    for found in (read([node(reason="secret")], jobs), from_text):
        assert "secret" not in found.said + found.instance.model_dump_json()


def test_a_job_that_runs_in_either_dump_is_running(read):
    for jobs in ([pending(), running(1, {"n1": ""})], [running(1, {"n1": ""}), pending()]):
        found = read([node()], jobs)
        assert (len(found.instance.running), found.instance.jobs) == (1, [])


def test_nodes_alone_ask_for_the_jobs(read_file):
    nodes = (SAMPLE / "nodes.txt").read_text()
    found = read_file(nodes)
    assert "show job" in found.said and found.free("h01") == (0, 60000, [0] * 8)
    assert "show job" not in read_file("No jobs in the system\n" + nodes).said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty; give the output of"),
        (
            (SAMPLE / "jobs.txt").read_text(),
            "no nodes; add the output of `scontrol -a -d show node`",
        ),
        ("n1 |gpu:a:8 |256 |idle\n", "not a dump that fragpack reads; give the output of"),
        ("PARTITION AVAIL NODES STATE NODELIST\n", "the table of `sinfo`, which lacks"),
        ("JOBID PARTITION ST NODELIST(REASON)\n", "the table of `squeue`, which lacks"),
        ("NodeName=n[1-4] CPUs=8\n", "is a line of slurm.conf, which does not say"),
        ('{"sinfo": []}', "the summary of `sinfo`, which sums over nodes; give the output of"),
        ('{"meta": {}}', "no list of nodes, jobs, partitions or reservations; give the output of"),
        ('{"jobs": [{"job_id": 1, "state": {}}]}', "jobs[0]: object missing required field"),
        (
            '{"jobs": [], "errors": [{"error": "Invalid job id"}]}',
            "only Slurm's error 'Invalid job",
        ),
        ('{"nodes": [{"name": "n1", "cp', "is the file truncated?"),
        ('{"nodes": []}\n{"jobs": []}', "line 2: not valid JSON: trailing characters; give each"),
        ('{"nodes": 3}', "nodes: expected `array | null`, got `int`"),
        (
            json.dumps({"nodes": [node(cpus="many")]}),
            "no node can be read (n1: cpus: expected a whole number",
        ),
        (json.dumps({"nodes": [node(gres="gpu:9G")]}), "n1: has 9,663,676,416 GPUs"),
        (json.dumps({"nodes": [node(gres="gpu:2(")]}), "n1: 'gpu:2(' is not a list"),
        (TEXT[:200], "line 1: lacks NumNodes; is the file truncated?"),
        (TEXT[:200].replace("job", "job WorkDir=") + "\nJobId=2 JobState=X", "file truncated?"),
        ('$ squeue --json\n{"jobs": []}', "other text comes before the JSON"),
        ("SwitchName= Nodes=n1", "line 1: a switch has no name"),
    ],
    ids=range(20),
)
def test_bad_files_are_explained(read_file, content, message):
    with pytest.raises(InputError, match=rf"dump: .*{re.escape(message)}"):
        read_file(content)
