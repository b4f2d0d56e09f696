import pytest

from slurm_records import NOW, node, number, pending, reservation, running


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"state_reason": "JobHeldUser"}, "held"),
        ({"priority": 0}, "held"),
        ({"dependency": "afterok:4(unfulfilled)"}, "dependent"),
        ({"state_reason": "BeginTime"}, "BeginTime"),
        ({"state_reason": "QOSGrpGRES"}, "QOSGrpGRES"),
        ({"state_reason": "ReqNodeNotAvail, Reserved for maintenance"}, "show reservation"),
        ({"job_state": ["REQUEUE_HOLD"]}, "REQUEUE_HOLD"),
        ({"het_job_id": number(1)}, "heterogeneous"),
        ({"resv_name": "course"}, "show reservation"),
        ({"licenses": "solver:1"}, "--licenses"),
        ({"shared": ["user"]}, "--exclusive=user"),
        ({"core_spec": 2}, "--core-spec"),
        ({"flags": ["GRES_BINDING_ENFORCED"]}, "enforce-binding"),
        ({"contiguous": True, "node_count": 2}, "--contiguous"),
        ({"features": "a*1"}, "--constraint"),
        ({"features": "[a&b|c]", "node_count": 2}, "--constraint"),
        ({"segment_size": 2, "node_count": 4}, "--segment"),
        ({"tres_per_node": "gres/mps:50"}, "MPS"),
        ({"tres_per_node": "gres/gpu:a:1,gres/gpu:b:1"}, "several types"),
    ],
)
def test_withheld_jobs(read, fields, cause):
    found = read([node()], [pending(1, **fields), pending(2, thread_spec=32766)])
    assert [id for id, job in found.jobs.items() if cause not in (job.withheld or "")] == ["2"]
    assert found.jobs["2"].withheld is None and "1 job withheld" in found.said


def test_plan_held_lifts_only_the_hold(read):
    held = {"state_reason": "JobHeldUser", "priority": 0}
    jobs = [pending(1, **held), pending(2, dependency="afterok:1", **held)]
    found = read([node()], jobs, plan_held=True)
    assert [bool(job.withheld) for job in found.instance.jobs] == [False, True]


def test_the_batch_is_in_the_order_of_the_queue(read):
    priorities = {1: 4294901750, 2: 4294901759, 3: 7, 4: 4294901750}
    found = read([node()], [pending(id, priority=value) for id, value in priorities.items()])
    order = [(job.id, job.priority) for job in found.instance.jobs]
    assert order == [("2", 10), ("1", 5), ("4", 5), ("3", 1)]


def test_a_guessed_start_does_not_move_the_clock(read):
    job = pending(submit_time=NOW - 60, start_time=NOW + 999, time_limit=5, deadline=NOW + 900)
    found = read([node()], [job])
    job = found.jobs["1"]
    assert (found.instance.now, job.arrival, job.duration) == (NOW, NOW - 60, 300)
    assert job.deadline == NOW + 900


def test_an_array_is_written_out_and_keeps_its_limit(read):
    array = {"array_job_id": number(5), "array_max_tasks": number(3)}
    jobs = [
        running(6, {"n1": ""}, cpus=4, array_task_id=number(0), **array),
        pending(5, array_task_string="0,2-6:2%3", state_reason="JobArrayTaskLimit", **array),
    ]
    found = read([node()], jobs)
    assert list(found.jobs) == ["5_2", "5_4", "5_6", "5_0"]
    assert found.allows({"5_2": "n1", "5_4": "n1"})
    assert not found.allows({"5_2": "n1", "5_4": "n1", "5_6": "n1"})


def test_a_list_of_tasks_that_was_cut_loses_its_last_number(read):
    found = read([node()], [pending(5, array_job_id=5, array_task_string="1,14,1...")])
    assert list(found.jobs) == ["5_1", "5_14"] and "SLURM_BITSTR_LEN=0" in found.said


@pytest.mark.parametrize(
    "fields", [{"array_job_id": 1, "array_task_string": "0-99999999999"}, {"node_count": 10**9}]
)
def test_a_record_of_too_many_jobs_is_withheld(read, fields):
    found = read([node()], [pending(**fields), pending(2)])
    assert "limit" in found.jobs["1"].withheld and not found.jobs["2"].withheld


def test_the_queue_is_sorted_as_slurm_sorts_it(read):
    def each_of(**priorities):
        listed = [{"partition": name, "priority": value} for name, value in priorities.items()]
        return {"partition": "main,other", "priority_by_partition": listed}

    array = {"array_job_id": number(20), "submit_time": NOW}
    in_order = [
        pending(50, priority=1, resv_name="course"),
        pending(40, priority=2, partition="urgent"),
        pending(31, priority=300),
        pending(30, priority=999, **each_of(main=150, other=200, closed=999)),
        pending(29, submit_time=NOW - 1),
        pending(28, array_task_id=number(1), **array),
        pending(27, array_task_id=number(2), **array),
        pending(20, array_task_string="3-4", **array),
        pending(21, submit_time=NOW),
    ]
    found = read(
        [node(partitions=["main", "other", "urgent"])],
        [job | {"cpus": 32, "time_limit": 60} for job in reversed(in_order)],
        [{"name": "urgent", "priority": {"tier": 9}}],
        reservations=[reservation("course", "n1", -1, 1)],
    )
    ids = ["50", "40", "31", "30", "29", "20_1", "20_2", "20_3", "20_4", "21"]
    places = {id: place for place, id in enumerate(ids)}
    assert {job.id: job.queue_place for job in found.instance.jobs} == places == found.starts()


@pytest.mark.parametrize("method", ["slurm", "easy"])
def test_the_top_priority_leads_where_weights_are_too_coarse_to_say_so(read, method):
    jobs = [
        pending(k, priority=k, submit_time=NOW - 99 + k, cpus=32, time_limit=60)
        for k in range(1, 41)
    ]
    assert read([node()], jobs).starts(method) == {str(k): 40 - k for k in range(1, 41)}


def test_slurms_estimate_is_kept_for_the_job_or_task_that_it_is_of(read):
    jobs = [
        pending(1, start_time=NOW + 5),
        pending(2, start_time=NOW + 6, array_job_id=2, array_task_string="1-2"),
        pending(3),
        pending(4, start_time=NOW + 7, priority=0),
    ]
    reported = [job.reported_start for job in read([node()], jobs).instance.jobs]
    assert reported == [NOW + 5, NOW + 6, None, None, None]
