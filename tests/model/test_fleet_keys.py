"""Ranks, quotas, gangs that run, and jobs over several machines."""

import json

import pytest

import fragpack
from fragpack import InputError, Instance, Plan
from fragpack.formats.native import json_schema

MACHINES = [{"id": "m", "count": 4, "cpu_units": 8, "memory_units": 8, "labels": {"rack": "r"}}]
GANG = {"groups": [{"id": "g", "min_placed": 3}]}
WIDE = {"id": "wide", "machine_count": 4, "cpu_units": 2, "rank": 3, "quotas": "team"}
TOPOLOGY = {"same_label": "zone", "near_labels": ["rack"], "segment": {"label": "rack", "size": 2}}


def member(name, **fields):
    return {"id": name, "group": "g"} | fields


@pytest.fixture
def load(tmp_path):
    def load(**fields):
        path = tmp_path / "fleet.json"
        path.write_text(json.dumps({"machines": MACHINES, "jobs": []} | fields))
        return fragpack.load(path)

    return load


def test_a_running_gang_may_have_lost_a_member(load):
    running = [member("a", machine="m-0", movable=True), member("b", machine="m-1")]
    instance = load(jobs=[{"id": "other", "cpu_units": 1}], running=running, **GANG)
    plan = fragpack.solve(instance, "greedy")
    assert [placement.job for placement in plan.placements] == ["other"]
    assert len(fragpack.apply(instance, plan).running) == 3
    moving = Plan(placements=plan.placements, moves=[{"job": "a", "machine": "m-2"}])
    assert "min_placed is 3" in str(fragpack.check(instance, moving).violations)


def test_a_quota_that_is_already_exceeded_is_no_error(load):
    running = [{"id": "r", "machine": "m-0", "cpu_units": 5, "quotas": ["team"]}]
    instance = load(running=running, quotas=[{"id": "team", "cpu_units": 1}])
    assert fragpack.check(instance, Plan(placements=[]))


FAULTS = {
    "jobs[0].quotas: job 'a' has unknown quota 'taem'; did you mean 'team'?": {
        "jobs": [{"id": "a", "quotas": ["taem"]}],
        "quotas": [{"id": "team"}],
    },
    "running[0].quotas: job 'a' has unknown quota 'x'": {
        "running": [{"id": "a", "machine": "m-0", "quotas": "x"}]
    },
    "quotas[1].id: duplicate id 'q'": {"quotas": [{"id": "q"}] * 2},
    "must share one rank, but 'r' has rank 0 and 'a' has rank 1": {
        "jobs": [member("a", rank=1)],
        "running": [member("r", machine="m-0")],
        **GANG,
    },
    "3 is more than the 2 jobs of group 'g'": {"jobs": [member("a", count=2)], **GANG},
    "has a segment of 2, which does not divide its 3 members": {
        "jobs": [{"id": "a", "machine_count": 3} | TOPOLOGY]
    },
    "groups[0].segment: group 'g' has a segment of 2": {
        "jobs": [member("a", count=3)],
        "groups": [{"id": "g", "min_placed": 3, "segment": TOPOLOGY["segment"]}],
    },
    "stands for a member 'a-1', and another job has that id": {
        "jobs": [{"id": "a", "machine_count": 2}, {"id": "a-1"}]
    },
    "stands for a member 'a-0', and another job has that id": {
        "jobs": [{"id": "a", "machine_count": 2}],
        "running": [{"id": "a-0", "machine": "m-0"}],
    },
    "stands for a group of that id": {"jobs": [{"id": "g", "machine_count": 2}], **GANG},
    "cannot also be in group 'g'": {"jobs": [member("a", machine_count=2)], **GANG},
    "runs on one machine": {"running": [{"id": "r", "machine": "m-0", "machine_count": 2}]},
    "the limit is 1,000,000": {"jobs": [{"id": "a", "machine_count": 10**12}]},
}


@pytest.mark.parametrize("message", FAULTS)
def test_errors_name_the_file_the_place_and_the_cause(load, message):
    with pytest.raises(InputError, match=r"fleet\.json: (jobs|running|groups|quotas)") as caught:
        load(**FAULTS[message])
    assert message in str(caught.value)


def test_machine_count_stands_for_a_gang(load):
    instance = load(jobs=[WIDE | TOPOLOGY], quotas=[{"id": "team"}])
    assert instance.jobs == [
        fragpack.Job(id=f"wide-{n}", cpu_units=2, rank=3, quotas=["team"], group="wide")
        for n in range(4)
    ]
    rules = {"min_placed": 4, "max_per_machine": 1, "same_gpu_type": True}
    assert instance.groups == [fragpack.Group(id="wide", **rules, **TOPOLOGY)]


def test_each_copy_is_a_gang_of_its_own(load):
    instance = load(jobs=[{"id": "a", "count": 2, "machine_count": 2}])
    assert [(job.id, job.group) for job in instance.jobs] == [
        ("a-0-0", "a-0"),
        ("a-0-1", "a-0"),
        ("a-1-0", "a-1"),
        ("a-1-1", "a-1"),
    ]


@pytest.mark.parametrize("name", ["saved.json", "saved.yaml"])
def test_the_expansion_happens_once(load, tmp_path, name):
    instance = load(jobs=[WIDE | TOPOLOGY], quotas=[{"id": "team", "gpu_units": 0}])
    fragpack.save(instance, tmp_path / name)
    assert fragpack.load(tmp_path / name) == instance
    assert Instance.model_validate(instance.model_dump(exclude_unset=True)) == instance
    assert instance.replace() == instance


def test_the_schemas_have_the_keys():
    instance, plan = json_schema(Instance), json_schema(Plan)
    records = {name: each.get("properties", {}).keys() for name, each in instance["$defs"].items()}
    assert records["Job"] >= {*WIDE, *TOPOLOGY, "withheld"}
    assert records["RunningJob"] >= {"preemptible", "evict_cost", "started"}
    assert records["Group"] >= {*TOPOLOGY, "same_gpu_type"}
    assert "disruptions" in records["Quota"]
    assert plan["properties"].keys() >= {"evictions", "stages"}
