"""One odd record never refuses a dump."""

import random
import re
from pathlib import Path

import pytest

from slurm_records import Imported, node, pending, running

SAMPLE = Path(__file__).parents[3] / "instances" / "slurm"
TEXT = "".join(path.read_text() for path in sorted(SAMPLE.glob("*.txt")))
ODD_WORDS = ["", "?", "-1", "0", "n[1-", "gpu:2(", "9" * 15, "9" * 30, "1,", "gres/gpu:999", "1.5"]
BUSY = {"alloc_cpus": 4, "alloc_memory": 400, "gres_used": "gpu:a100:1(IDX:2)"}
DETAILS = """JobId=1 JobName=x UserId=u(1) JobState=RUNNING NodeList=n[1-2] NumNodes=2 NumCPUs={}
   Nodes=n1 CPU_IDs={} Mem=1 GRES=
   Nodes=n2 CPU_IDs=0-3 Mem=1 GRES=
"""


@pytest.mark.parametrize(
    "fields",
    [
        {"time_limit": "soon"},
        {"features": ["a"]},
        {"tres_per_node": "gpu:2("},
        {"tres_per_node": "gpu:999"},
        {"excluded_nodes": "n[1-"},
        {"required_nodes": "n[1-"},
        {"array_job_id": 1, "array_task_string": "x"},
        {"partition": "odd"},
    ],
)
def test_a_waiting_job_is_withheld_and_named(read, fields):
    partitions = [{"name": "odd", "maximums": {"time": "long"}}]
    found = read([node()], [pending(1, **fields), pending(2)], partitions)
    assert "cannot be read" in found.jobs["1"].withheld and not found.jobs["2"].withheld
    assert found.said.endswith("(1)")


@pytest.mark.parametrize(
    "fields", [{"start_time": "now"}, {"gres_detail": ["gpu:2("]}, {"job_resources": 7}]
)
def test_a_running_job_keeps_its_room(read, fields):
    job = running(1, {"n1": "gpu:a100:1(IDX:2)"}, cpus=4, memory=400, **fields)
    found = read([node(**BUSY)], [job, pending(2)])
    assert found.free("n1") == (28, 63600, [1000, 1000, 0, 1000])
    assert re.search(r"1 job whose room is held.*\(1\)", found.said)


@pytest.mark.parametrize("fields", [{"cpus": "many"}, {"gres": "gpu:9G"}, {"gres_used": "gpu("}])
def test_a_node_is_left_out_and_named(read, fields):
    found = read([node("odd", **fields), node()], [running(1, {"odd": ""})])
    assert list(found.machines) == ["n1"] and re.search(r"1 node left out.*\(odd\)", found.said)


def test_a_record_without_an_id_is_named_by_its_place(read):
    found = read([node()], [pending(), {"job_state": "PENDING"}, None])
    assert list(found.jobs) == ["1"] and "(jobs[1])" in found.said and "(jobs[2])" in found.said


@pytest.mark.parametrize("first", [0, 1, 10, 100])
def test_a_list_of_cpus_that_was_cut_short_is_made_up_from_the_total(read, first):
    ids = ",".join(map(str, range(first, first + 192, 2)))[:127]
    nodes = [node(name, cpus=384, alloc_cpus=0) for name in ("n1", "n2")]
    found = read(nodes, None, text=DETAILS.format(100, ids))
    assert [job.cpu_units for job in found.instance.running] == [96000, 4000]


def test_listed_threads_are_not_cpus_where_cores_are(read):
    nodes = [node("n1", threads=2), node("n2", threads=2, cores=8)]
    found = read(nodes, None, text=DETAILS.format(8, "0-7"))
    assert [job.cpu_units for job in found.instance.running] == [4000, 4000]


def test_no_one_value_of_the_text_refuses_the_dump(tmp_path):
    rng, values = random.Random(0), list(re.finditer(r"(?<==)\S+", TEXT))
    for value in rng.sample(values, 300):
        odd = TEXT[: value.start()] + rng.choice(ODD_WORDS) + TEXT[value.end() :]
        (tmp_path / "dump").write_text(odd)
        assert len(Imported(tmp_path / "dump").machines) >= 7


def test_no_one_value_of_the_json_refuses_the_dump(read):
    rng, odd_values = random.Random(0), [*ODD_WORDS, None, -1, 2**53, 1.5, True, [], [{}], {}]
    for _ in range(300):
        nodes = [node("n1", **BUSY), node("n2")]
        jobs = [running(1, {"n1": "gpu:a100:1(IDX:2)"}), pending(2), pending(3)]
        record = rng.choice([nodes[0], *jobs[:2]])
        keys = [*record, "time_limit", "deadline", "start_time", "array_job_id", "tres_per_job"]
        record[rng.choice(keys)] = rng.choice(odd_values)
        assert not read(nodes, jobs).jobs["3"].withheld
