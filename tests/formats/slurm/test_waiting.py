"""Begin times, dependencies and suspended jobs, as a forecast has them. Times are in hours."""

import pytest

from fragpack import forecast
from slurm_records import HOUR, NOW, node, number, pending, reservation, running

NODES = [node(cpus=64)]


def runs(id, hours, **fields):
    """It started an hour ago, and has so many hours left."""
    times = {"start_time": NOW - HOUR, "time_limit": 60 * (hours + 1)}
    return running(id, {"n1": fields.pop("gres", "")}, **times | fields)


def depends(id, text, **fields):
    return pending(id, dependency=text, time_limit=60, **{"state_reason": "Dependency"} | fields)


def task(array, id):
    return {"array_job_id": number(array), "array_task_id": number(id)}


@pytest.mark.parametrize("key", ["eligible_time", "start_time"])
def test_a_job_arrives_at_its_begin_time_and_holds_nothing_until_then(read, key):
    sizes = {"cpus": 64, "time_limit": 180}
    late = pending(1, state_reason="BeginTime", priority=900, **sizes, **{key: NOW + 2 * HOUR})
    assert read(NODES, [late]).starts() == {"1": 2}
    found = read(NODES, [late, pending(2, **sizes)])
    assert found.starts() == {"1": 3, "2": 0} and not found.allows({"1": "n1"})


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("afterok:1(unfulfilled)", 2),
        ("afterany:1(unfulfilled),afterok:2(unfulfilled)", 5),
        ("afterok:3(unfulfilled)", 3),
        ("afterok:2(unfulfilled)?afterany:1(unfulfilled)", 2),
        ("afterok:8(failed)?afterany:3(unfulfilled)", 3),
        ("after:1+90(unfulfilled)", 0.5),
        ("after:1+240(unfulfilled),afterok:1(unfulfilled)", 3),
        ("afterok:10_*(unfulfilled)", 4),
        ("afterok:10_2(unfulfilled)", 1),
        ("afterok:11(unfulfilled)", 4),
        ("aftercorr:10_*(unfulfilled)", 4),
        ("afterok:2(unfulfilled)?afterok:3(unfulfilled)", "unknown"),
        ("after:3(unfulfilled)", "unknown"),
        ("afternotok:1(unfulfilled)", "unknown"),
        ("afterok:1(failed)", "unknown"),
        ("afterok:1(unfulfilled),afterok:77(unfulfilled)", "unknown"),
        ("afterok:4(unfulfilled)", "unknown"),
        ("afterok:9(unfulfilled)", "unknown"),
        ("afterok", "unknown"),
    ],
)
def test_dependencies(read, text, start):
    jobs = [
        *(runs(1, 2), runs(2, 5), depends(3, "afterok:1(unfulfilled)"), pending(4, priority=0)),
        runs(11, 4, **task(10, 1)),
        pending(10, array_job_id=10, array_task_string="2-3", time_limit=60),
        depends(9, text),
    ]
    assert read(NODES, jobs).starts()["9"] == start


def test_a_gang_waits_for_a_gang_and_for_a_job_with_shapes(read):
    wide = {"node_count": 2, "cpus": 2, "tasks": 2}
    jobs = [
        running(1, {"n1": "", "n2": ""}, start_time=NOW, time_limit=60),
        depends(2, "afterok:1(unfulfilled)", cpus=8, tasks=8),
        depends(3, "afterok:2(unfulfilled)", **wide),
        depends(4, "afterok:3(unfulfilled)"),
    ]
    found = read([node("n1"), node("n2")], jobs)
    assert found.jobs["2"].shapes and found.starts() == {"2": 1, "3": 2, "4": 3}


def test_each_task_waits_for_its_counterpart(read):
    later = depends(20, "aftercorr:10_*(unfulfilled)", array_job_id=20, array_task_string="1-3")
    found = read(NODES, [runs(11, 4, **task(10, 1)), runs(12, 2, **task(10, 2)), later])
    assert found.starts() == {"20_1": 4, "20_2": 2, "20_3": "unknown"}


def test_an_array_that_was_cut_short_has_no_known_end(read):
    array = pending(10, array_job_id=10, array_task_string="1,3,1...", time_limit=60)
    assert read(NODES, [array, depends(9, "afterok:10_*")]).starts()["9"] == "unknown"


def test_a_dependency_lifts_no_other_cause(read):
    text = "afterok:1(unfulfilled)"
    others = [{"priority": 0}, {"licenses": "a:1"}, {"state_reason": "DependencyNeverSatisfied"}]
    jobs = [runs(1, 2), *(depends(id, text, **each) for id, each in enumerate(others, 2))]
    assert set(read(NODES, jobs).starts().values()) == {"unknown"}


def test_singletons_take_turns_and_leave_no_name(read):
    own, text = {"name": "secret", "user_id": 7}, "singleton(unfulfilled)"
    jobs = [
        *(runs(1, 2, **own), runs(2, 8, name="secret", user_id=8), runs(3, 9, name="b", user_id=7)),
        *(depends(5, text, **own), depends(4, text, **own), depends(6, text, name="c", user_id=7)),
    ]
    found = read(NODES, jobs)
    assert found.starts() == {"4": 2, "5": 3, "6": "unknown"}
    assert "secret" not in found.instance.model_dump_json()


def suspended(id, hours, **fields):
    state = {"job_state": ["SUSPENDED"], "suspend_time": NOW - HOUR, "pre_sus_time": HOUR}
    return runs(id, hours, start_time=NOW - 2 * HOUR, **state | fields)


def test_a_suspended_job_resumes_when_the_job_that_took_its_cpus_ends(read):
    jobs = [
        suspended(1, 3, cpus=32, memory=30000, gres="gpu:a100:1(IDX:0)"),
        runs(2, 2, cpus=32),
        runs(3, 9, start_time=NOW - 5 * HOUR, cpus=8, time_limit=14 * 60),
        pending(4, cpus=24, time_limit=60),
        pending(5, cpus=25, time_limit=60, priority=1),
    ]
    found = read([node(cpus=64, alloc_cpus=40, gres_used="gpu:a100:1(IDX:0)")], jobs)
    assert found.free("n1") == (24, 33800, [0, 1000, 1000, 1000]) and found.said == ""
    assert found.starts() == {"4": 0, "5": 5}


def test_suspended_jobs_that_do_not_fit_together_resume_in_turn(read):
    jobs = [suspended(1, 3, cpus=64), suspended(2, 1, cpus=64), runs(3, 2, cpus=64), pending(4)]
    assert read(NODES, jobs).starts() == {"4": 6}


def test_a_job_that_an_operator_suspended_keeps_its_memory_for_an_unknown_time(read):
    large = pending(3, memory_per_cpu=40000, priority=1)
    jobs = [suspended(1, 3, cpus=64, memory=30000, priority=0), pending(2, cpus=64, time_limit=5)]
    assert read(NODES, [*jobs, large]).starts() == {"2": 0, "3": "unknown"}


def test_room_that_no_listed_job_holds_has_an_unknown_end(read):
    found = read([node(alloc_cpus=32)], [pending(1, time_limit=60), pending(2, cpus=33)])
    assert [row.outlook for row in forecast(found.instance).jobs] == ["unknown", "never"]


def timed(id, hours, **fields):
    return pending(id, tres_per_node="gres/gpu:4", time_limit=60 * hours, **fields)


@pytest.mark.parametrize(("named", "starts"), [("n1", [1, 0]), ("", [0, 0])])
def test_a_job_has_the_tier_of_the_partition_that_holds_all_its_nodes(read, named, starts):
    nodes = [node("n1", partitions=["main", "urgent"]), node("n2")]
    jobs = [
        timed(1, 5, required_nodes="n1", priority=200),
        timed(2, 1, partition="urgent,main", required_nodes=named),
    ]
    found = read(nodes, jobs, [{"name": "main"}, {"name": "urgent", "priority": {"tier": 2}}])
    assert [found.starts()[id] for id in "12"] == starts


def test_held_jobs_are_in_the_order_of_their_nice_values(read):
    held = {"priority": 0, "state_reason": "JobHeldUser"}
    found = read([node()], [timed(1, 1, nice=1000, **held), timed(2, 1, **held)], plan_held=True)
    assert found.starts() == {"1": 1, "2": 0}


@pytest.mark.parametrize("state", ["DRAIN", "REBOOT_ISSUED", "POWERING_DOWN"])
def test_a_node_that_is_closed_now_may_come_back(read, state):
    jobs = [timed(1, 1), pending(2, cpus=64)]
    assert read([node(state=["IDLE", state])], jobs).starts() == {"1": "unknown", "2": "never"}


def test_a_job_that_needs_both_types_of_a_nodes_cards_is_withheld(read):
    found = read([node(gres="gpu:v100:2,gpu:t4:2")], [timed(1, 1)])
    assert found.starts() == {"1": "unknown"} and "one of its types of card" in found.said


def test_a_job_that_misses_its_deadline_is_withheld_or_named(read):
    jobs = [timed(1, 2, deadline=NOW + HOUR), timed(2, 1), timed(3, 1, deadline=NOW + HOUR + 60)]
    found = read([node()], jobs)
    assert found.starts() == {"1": "unknown", "2": 0, "3": 1}
    assert any(line.endswith("as starting: 3") for line in forecast(found.instance).warnings)


def test_what_may_start_a_job_sooner_is_named(read):
    magnetic = reservation("own", "n1", 0, 9, "MAGNETIC")
    said = read([node()], [timed(1, 4, time_minimum=20)], reservations=[magnetic]).said
    assert "--time-min" in said and "magnetic" in said
