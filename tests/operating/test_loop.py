"""A pipeline's rounds: new jobs, finished ones and failures; and frames that go round."""

import pandas
import pytest
from typer.testing import CliRunner

import fragpack
from fragpack import InputError, apply, from_records, running_frame, solve, waiting_frame
from fragpack.cli.app import app

pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")
MACHINES = pandas.DataFrame(
    {"name": [1, 2, 3], "cpus": 32, "memory_gib": 256, "gpus": 4, "gpu_type": "A", "vram": "80Gi"}
).assign(rack=["r1", "r1", "r2"])
JOBS = [
    {"name": 17, "cpus": 0.5, "memory_gib": 22.35, "gpus": 1 / 3, "duration": "10m", "team": "x"},
    {"name": "chat", "cpus": 1, "memory_gib": 1, "vram": "20Gi", "count": 2, "max_per_machine": 1},
    {
        "name": "train",
        "cpus": 8,
        "memory_gib": 64,
        "gpus_per_node": 2,
        "nodes": 2,
        "same_label": "rack",
    },
    {"name": "whale", "cpus": 99, "memory_gib": 1, "gpus": 1, "priority": 3, "duration": "1h"},
]


def first_round(now="2026-03-02 08:00"):
    rows = [{k.removesuffix("_per_node"): v for k, v in row.items()} for row in JOBS]
    columns = {
        "gpus": "gpus_per_node",
        "cpus": "cpus_per_node",
        "memory_gib": "memory_gib_per_node",
    }
    cluster = from_records(MACHINES, rows, now=now, columns=columns)
    return cluster, solve(cluster, "greedy")


def test_the_frame_has_human_units_and_the_given_ids():
    frame = running_frame(*first_round()).set_index("job")
    assert list(frame.index) == [17, "chat-0", "chat-1", "train-0", "train-1"]
    assert list(frame.submission) == [17, "chat", "chat", "train", "train"]
    row = frame.loc[17]
    assert (row.machine, row.cpus, row.memory_gib, row.gpus) == (1, 0.5, 22.35, 0.333)
    assert row.duration_hours == pytest.approx(1 / 6)
    assert row.started == pandas.Timestamp("2026-03-02 08:00Z")


@pytest.mark.parametrize("now", ["2026-03-02 08:00", 600])
def test_frames_are_the_next_rounds_instance(now):
    cluster, plan = first_round(now)
    frames = waiting_frame(cluster, plan), running_frame(cluster, plan)
    again, after = from_records(MACHINES, *frames, now=now), apply(cluster, plan)
    assert again.model_dump(exclude={"groups"}) == after.model_dump(exclude={"groups"})
    assert sorted(again.groups, key=str) == sorted(after.groups, key=str)


def test_empty_frames_go_round_too():
    cluster = from_records(MACHINES, [])
    assert from_records(MACHINES, waiting_frame(cluster), running_frame(cluster)) == cluster


def test_a_plans_table_can_be_the_running_jobs():
    cluster = from_records(MACHINES, [JOBS[0], JOBS[3]])
    frame = fragpack.plan_frame(cluster, solve(cluster, "greedy"))
    assert list(frame.memory_gib) == [22.35, 1]
    [job] = from_records(MACHINES, [], frame).running
    assert (job.id, job.memory_units, job.gpu_units, job.slots) == ("17", 22886, 333, [0])


def test_jobs_finish_by_their_own_ids_and_those_can_be_used_again():
    cluster = apply(*first_round(), finished=[17, "train", "whale"], now="2026-03-02 09:00")
    assert ([job.id for job in cluster.running], cluster.jobs) == (["chat-0", "chat-1"], [])
    again = apply(cluster, None, jobs=[{"name": "train", "gpus_per_node": 1, "nodes": 3}])
    assert {group.id: group.min_placed for group in again.groups} == {"chat": 0, "train": 3}
    with pytest.raises(InputError, match="finished: unknown job 'chats'; did you mean 'chat'"):
        apply(cluster, None, finished="chats")


def test_new_jobs_join_their_teams_quota_and_their_group():
    quotas = [{"team": "x", "gpus": 1}, {"team": "x", "gpus": 1, "gpu_type": "A"}]
    cluster = from_records(MACHINES, JOBS[:2], quotas=quotas)
    rows = [
        {"name": "more", "gpus": 1, "team": "X", "group": "chat"},
        {"name": "y", "gpus": 1, "team": "y"},
    ]
    after = apply(cluster, None, jobs=pandas.DataFrame(rows))
    assert [job.quotas for job in after.jobs[-2:]] == [["x", "x/A"], ["y"]]
    assert (after.quotas[:2], after.groups) == (cluster.quotas, cluster.groups)


def test_a_failed_machines_jobs_wait_again_with_their_gangs():
    cluster = apply(*first_round())
    after = apply(cluster, None, failed=[2])
    assert {job.id for job in after.jobs} == {"whale", "chat-1", "train-0", "train-1"}
    assert "2" not in {row.machine for row in solve(after, "greedy").placements}
    assert apply(after, None, repaired=[2]).machines == cluster.machines


def test_a_failed_card_stops_only_its_own_jobs():
    cluster = apply(*first_round())
    after = apply(cluster, None, failed=[(1, 0)])
    on_it = {job.id for job in cluster.running if (job.machine, job.slots) == ("1", [0])}
    assert {job.id for job in after.jobs} == {"whale", *on_it} and "17" in on_it
    assert after.machines[0].gpu_slots == [0, 1000, 1000, 1000]
    assert apply(after, None, repaired="1:0").machines == cluster.machines
    with pytest.raises(InputError, match="failed: no slot '4': machine '1' has 4 slots"):
        apply(cluster, None, failed=[(1, 4)])


def test_a_round_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for record, name in zip(first_round(), ("i.json", "p.json"), strict=True):
        fragpack.save(record, name)
    (tmp_path / "new.csv").write_text("name;cpus;memory;gpus\nnext;2;1,5Gi;1\n")
    options = ["--add", "new.csv", "--finished", "17", "--failed", "3", "--now", "2026-03-02 08:10"]
    result = CliRunner().invoke(app, ["apply", "i.json", "p.json", *options, "-o", "n.json"])
    assert result.stdout == "Wrote n.json: 4 running, 2 pending\n"
    after = fragpack.load("n.json")
    assert (after.jobs[-1].memory_units, after.now - fragpack.load("i.json").now) == (1536, 600)


def test_new_jobs_need_no_names_and_may_count_whole_gpus():
    cluster = from_records(MACHINES, [{"gpus": 1, "count": 2}])
    for rows in ([{"gpus": 1}], [{"cpu_units": 1}], [{"id": "a", "gpu_count": 2}]):
        cluster = apply(cluster, None, jobs=rows)
    assert [job.id for job in cluster.jobs] == ["job-1-0", "job-1-1", "job-2", "job-3", "a"]
    assert cluster.jobs[-1].gpu_size == 2000


def test_quotas_and_ranks_may_come_before_any_job():
    ranks = ["prod", "batch"]
    cluster = from_records(MACHINES, [], quotas=[{"team": "v", "gpus": 1}], ranks=ranks)
    rows = [{"gpus": 1, "count": 2, "team": "v", "qos": "prod"}]
    with pytest.raises(InputError, match=r"column 'qos': 'prod' is a name.* list all the names"):
        apply(cluster, None, jobs=rows)
    after = apply(apply(cluster, None, jobs=rows, ranks=ranks), None, jobs=JOBS[3:], ranks=ranks)
    assert [job.rank for job in after.jobs] == [1, 1, 0]
    assert len(solve(after, "greedy").placements) == 1


def test_a_plans_frame_agrees_with_that_of_the_running_jobs():
    cluster, plan = first_round()
    frame, running = fragpack.plan_frame(cluster, plan), running_frame(cluster, plan)
    columns = ["job", "machine", "gpus", "gpu_memory_gib"]
    placed = frame[frame.action == "place"][columns]
    assert sorted(map(str, placed.values.tolist())) == sorted(
        map(str, running[columns].astype(object).values.tolist())
    )
    again = {job.id: job for job in from_records(MACHINES, [], frame).running}
    assert (again["chat-0"].gpu_units, again["chat-0"].gpu_memory) == (0, 20 * 1024)
    assert "17" in [row["job"] for row in fragpack.plan_records(cluster, plan)]


def test_headroom_says_that_it_counts_reserved_room(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    running = [{"name": "r", "machine": 1, "gpus": 1, "duration": "1h", "started": "47h30m"}]
    old = [{"name": "old", "gpus": 4, "duration": "1h", "arrival": "1h"}]
    cluster = from_records(MACHINES[:1], old, running, now="48h")
    fragpack.save(cluster, "i.json")
    fragpack.save(solve(cluster, "greedy"), "p.json")
    result = CliRunner().invoke(app, ["headroom", "i.json", "p.json", "--gpus", "1"])
    assert "includes room that the plan keeps for old" in result.stdout
