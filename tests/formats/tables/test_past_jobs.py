"""Tables of past jobs, and the keys that say what is known of a job's time."""

import csv
import io

import pytest

from fragpack import (
    InputError,
    InputWarning,
    Instance,
    apply,
    from_records,
    import_tables,
    solve,
    waiting_frame,
)
from fragpack.model.units import STANDARD

pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")
NOW = 1_800_000_000
KNOWN = {"estimate": 5400, "reported_start": NOW + 60, "queue_place": 0, "withheld_until": ["b"]}
MACHINE = {"id": "m", "cpu_units": 8000, "memory_units": 1024, "gpu_slots": [1000]}


def read(text):
    return from_records(None, list(csv.DictReader(io.StringIO(text)))).jobs


def test_a_lone_trace_is_a_history_whose_large_jobs_are_gangs(tmp_path):
    path = tmp_path / "trace.csv"
    path.write_text("job_id,submission_time,duration,num_gpu\na,5,100,16\nb,9,50,2\n")
    with pytest.warns(InputWarning, match="spread over several"):
        instance = import_tables(path)
    jobs = [(j.id, j.arrival, j.duration, j.gpu_count) for j in instance.jobs]
    assert jobs == [("a-0", 5, 100, 8), ("a-1", 5, 100, 8), ("b", 9, 50, 2)]
    assert (instance.machines, instance.groups[0].min_placed) == ([], 2)


def test_a_lone_table_of_machines_still_asks_for_jobs(tmp_path):
    (path := tmp_path / "machines.csv").write_text("name,cpus,gpus,creation_time\nm,8,1,5\n")
    with pytest.raises(InputError, match="give a table of jobs too"):
        import_tables(path)


@pytest.mark.parametrize("header", ["estimate,reported_start", "Time limit,start_time"])
def test_a_limit_and_a_real_start(header):
    first, second = read(
        f"gpus,submitted,runtime,{header}\n"
        "1,2027-01-15 08:00,1h,1-00:00:00,2027-01-15 08:01\n1,2027-01-15 08:00,1h,UNLIMITED,"
    )
    assert (first.duration, first.estimate, first.reported_start) == (3600, 86400, NOW + 60)
    assert (second.estimate, second.reported_start) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "gpus,estimate\n1,500",
        "gpus,time_limit_hours\n1,2",
        "gpus,duration,start_time\n1,1h,2027-01-15 08:01",
        "gpus,duration,time_limit\n1,1h,90",
        "gpus,duration,estimate\n1,1h,$40",
        "gpus,arrival,duration,start\n1,5,60,2027-01-15 08:01",
    ],
)
def test_a_column_in_doubt_is_named_and_not_read(text):
    with pytest.warns(InputWarning, match="not read"):
        [job] = read(text)
    assert (job.estimate, job.reported_start) == (None, None)


@pytest.mark.parametrize("form", ["frame", "csv", "records"])
def test_what_is_known_of_a_job_survives_a_frame(form, tmp_path):
    jobs = [{"id": "a", "gpu_units": 1000, "withheld": "after b"} | KNOWN, {"id": "b"}]
    frame = waiting_frame(Instance(units=STANDARD, machines=[MACHINE], jobs=jobs, now=NOW))
    frame.to_csv(tmp_path / "jobs.csv", index=False)
    given = {"frame": frame, "csv": tmp_path / "jobs.csv", "records": jobs}[form]
    empty = Instance(units=STANDARD, machines=[MACHINE], jobs=[], now=NOW)
    after = apply(empty, solve(empty, method="greedy"), jobs=given)
    assert after.jobs[0].model_dump(include=set(KNOWN)) == KNOWN


@pytest.mark.parametrize("form", [list, str])
def test_closures_survive_a_table(form):
    closures = [{"start": 5, "end": 9, "name": "repair"}]
    [machine] = from_records([MACHINE | {"closures": form(closures)}], []).machines
    assert machine.model_dump()["closures"] == closures
    assert from_records([machine], []).machines[0].closures == machine.closures
    with pytest.raises(InputError, match="column 'closures': expected a list"):
        from_records([MACHINE | {"closures": "Monday"}], [])
