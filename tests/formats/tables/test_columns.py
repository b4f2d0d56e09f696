"""What columns and cells mean, through `from_records`, which shares the reading with files."""

import json
from pathlib import Path

import numpy
import pandas
import pytest

from fragpack.formats.native import load
from fragpack.formats.tables import from_records
from fragpack.model import InputError, InputWarning

MACHINE = {"name": "n", "cpus": 64, "memory": "256Gi", "gpus": 4, "gpu_type": "A100"}
RICH = MACHINE | {"labels": "zone=a rack=r1", "resources": "example.com/NIC=4"}
FROZEN = Path(__file__).parents[1] / "format1" / "instance.json"
pytestmark = pytest.mark.filterwarnings("error")


def job(cells, **options):
    return from_records([RICH], [{"name": "j", "cpus": 1} | cells], **options).jobs[0]


@pytest.mark.parametrize(
    ("cells", "fields"),
    [
        ({"cpus": "500m"}, {"cpu_units": 500}),
        ({"cpus": "2 vCPUs"}, {"cpu_units": 2000}),
        ({"memory": "64Gi"}, {"memory_units": 65536}),
        ({"memory": "64 GB"}, {"memory_units": 61035}),
        ({"Memory (GiB)": 1.5}, {"memory_units": 1536}),
        ({"mem_mib": "65,536"}, {"memory_units": 65536}),
        ({"memoryGiB": "512Mi"}, {"memory_units": 512}),
        ({"gpus": 4}, {"gpu_units": 1000, "gpu_count": 4}),
        ({"GPUs needed": 2}, {"gpu_units": 1000, "gpu_count": 2}),
        ({"Memory required (GiB)": 2}, {"memory_units": 2048}),
        ({"gpus": 0.29}, {"gpu_units": 290, "gpu_count": 1}),
        ({"gpus": "1/3"}, {"gpu_units": 333, "gpu_count": 1}),
        ({"gpus": "25 %"}, {"gpu_units": 250, "gpu_count": 1}),
        ({"gpus": "none"}, {"gpu_units": 0, "gpu_count": 0}),
        ({"gpus": 2, "gpu_share": 0.75}, {"gpu_units": 750, "gpu_count": 2}),
        ({"num_gpu": 1, "gpu_milli": 460}, {"gpu_units": 460, "gpu_count": 1}),
        ({"GPU": "a100", "GPU count": 2}, {"gpu_type": "A100", "gpu_count": 2}),
        ({"gpu_type": "Any"}, {"gpu_type": []}),
        ({"duration": "1h30m"}, {"duration": 5400}),
        ({"duration": "1-02:00:30"}, {"duration": 93630}),
        ({"Runtime (min)": 1.5}, {"duration": 90}),
        ({"arrival": "1970-01-02T01:00:00+01:00"}, {"arrival": 86400}),
        ({"arrival": "13/01/1970"}, {"arrival": 12 * 86400}),
        ({"arrival": "02.01.1970 00:01"}, {"arrival": 86460}),
        ({"arrival": "1/13/1970 12:01 am"}, {"arrival": 12 * 86400 + 60}),
        ({"arrival": "1970/01/02"}, {"arrival": 86400}),
        ({"arrival": "02-Jan-1970"}, {"arrival": 86400}),
        ({"arrival": "January 2, 1970"}, {"arrival": 86400}),
        ({"arrival": "Fri Jan  2 00:00:00 UTC 1970"}, {"arrival": 86400}),
        ({"arrival": "Fri, 02 Jan 1970 01:00:00 +0100"}, {"arrival": 86400}),
        ({"arrival": "1970-01-02 01:00 GMT+1"}, {"arrival": 86400}),
        ({"arrival": "1.001.002"}, {"arrival": 1001002}),
        ({"selector": "zone=a|b, rack=r1"}, {"selector": {"zone": ["a", "b"], "rack": "r1"}}),
        ({"resource:example.com/NIC": 2}, {"resources": {"example.com/NIC": 2}}),
        ({"tolerations": "['spot', 'gpu']"}, {"tolerations": ["spot", "gpu"]}),
        ({"name": "NA"}, {"id": "NA"}),
        ({"name": "'=x"}, {"id": "=x"}),
    ],
)
def test_cells(cells, fields):
    assert job(cells).model_dump(include=set(fields)) == fields


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"gpus": 1.5}, "record 0: 1.5 GPUs is not a whole number of cards"),
        ({"gpus_per_node": 10**9}, "the limit is 128"),
        ({"gpus": -1}, "column 'gpus': must be at least 0"),
        ({"gpus": float("inf")}, "expected a number"),
        ({"gpus": True}, "expected a number"),
        ({"memory": 64}, "has 64 without a unit, but machines: 'memory' has one"),
        ({"memory": "64 GX"}, "unknown unit"),
        ({"gpu_units": 50}, "'gpu_units' is in units of your own"),
        ({"cores": 2}, "columns 'cpus' and 'cores' both mean cpus"),
        ({"duration": "1:30"}, "may be hours or minutes"),
        ({"duration": "1h", "deadline": 90}, "'deadline' has 90 without a unit"),
        ({"arrival": "01/02/2026"}, "day or the month first"),
        ({"arrival": "Mon 01/02/2026"}, "day or the month first"),
        ({"arrival": "2026-01-02 08:00 CST"}, "expected a date such as"),
        ({"arrival": "2026-02-30"}, "expected a date such as"),
        ({"arrival": "March 2026"}, "expected a number"),
        ({"arrival": "2026-01-02", "deadline": "2h"}, "'deadline' has '2h', but .* has dates"),
        ({"deadline": "2026-01-02"}, "say when the batch starts"),
        ({"name": None}, "'name' is blank"),
        ({"GPUs for each worker": 2}, "give --column 'GPUs for each worker=gpus'"),
        ({"gpu_type": "A100", "gpus": None}, "the row gives no number of GPUs"),
        ({"memory": "n/a"}, "column 'memory': 'n/a' does not say how much"),
    ],
)
def test_ambiguous_and_bad_cells_are_named(cells, message):
    with pytest.raises(InputError, match=message):
        job(cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            {"gpus": 1, "gpu_type": "A-100"},
            "no machine has the GPU type 'A-100'; did you mean 'A100'",
        ),
        ({"gpus": 1, "gpu_type": "NVIDIA A100 80GB"}, "did you mean 'A100'"),
        ({"priorty": 2}, "column 'priorty' is not read; did you mean 'priority'"),
        ({"memory": "-"}, "column 'memory': blank, so read as 0"),
    ],
)
def test_doubts_are_warnings(cells, message):
    with pytest.warns(InputWarning, match=message):
        assert job(cells).id == "j"


def test_renamed_columns():
    found = job(
        {"Speicher": 2, "Owner": "x"}, columns={"speicher": "memory_gib", "Owner": "ignore"}
    )
    assert found.memory_units == 2048


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Speicher": "memry"}, "did you mean 'memory'"),
        ({"memory": "Speicher"}, "the header comes first"),
        ({"Spiecher": "memory"}, "no table has a column 'Spiecher'; did you mean 'Speicher'"),
    ],
)
def test_bad_renaming(columns, message):
    with pytest.raises(InputError, match=message):
        job({"Speicher": "2Gi"}, columns=columns)


@pytest.mark.parametrize(
    ("whole", "quarter"), [("1 GB", "250 MB"), ("89.4Gi", "22.35Gi"), (1, 0.25), (2**40, 2**38)]
)
def test_four_quarters_of_a_machines_memory_fit_it(whole, quarter):
    instance = from_records([MACHINE | {"memory": whole}], [{"memory": quarter}])
    assert instance.machines[0].memory_units // instance.jobs[0].memory_units == 4


def test_machine_columns():
    cells = {"count": 2, "Rack": "r1", "labels": "a=1 b=2", "taints": "x;y", "cordoned": "Yes"}
    machine = from_records([MACHINE | cells], []).machines[1]
    assert (machine.id, machine.taints, machine.schedulable) == ("n-1", ["x", "y"], False)
    assert machine.labels == {"rack": "r1", "a": "1", "b": "2"}


def test_running_jobs_get_slots_where_they_name_none():
    running = [
        {"name": "half", "node": "N", "gpus": 0.5},
        {"name": "pair", "node": "n", "gpus": 2},
        {"name": "given", "node": "n", "gpus": 2, "gpu_share": 0.5, "slots": "1-2"},
    ]
    assert [job.slots for job in from_records([MACHINE], [], running).running] == [
        [1],
        [0, 3],
        [1, 2],
    ]
    with pytest.raises(InputError, match="running: record 3: found no room for job 'more'"):
        from_records([MACHINE], [], [*running, {"name": "more", "node": "n", "gpus": 1}])


def test_gangs_and_groups():
    jobs = [
        {"name": "a", "gpus": 1, "count": 3, "gang": "yes"},
        {"name": "b", "gpus": 1, "gang": "no"},
        {"name": "c", "gpus": 1, "gang": "g"},
        {"name": "d", "gpus": 1, "gang": "g"},
        {"name": "e", "gpus": 1, "group": "team"},
    ]
    groups = from_records([MACHINE], jobs).groups
    assert {group.id: group.min_placed for group in groups} == {"a": 3, "g": 2, "team": 0}


def test_now_is_the_latest_arrival_unless_given():
    jobs = [{"gpus": 1, "arrival": "1970-01-02"}, {"gpus": 1, "arrival": "1970-01-03"}]
    assert from_records([MACHINE], jobs).now == 2 * 86400
    assert from_records([MACHINE], jobs, now="1970-01-04").now == 3 * 86400


@pytest.mark.parametrize(
    "wrap", [list, pandas.DataFrame, lambda rows: pandas.DataFrame(rows).convert_dtypes()]
)
def test_native_records_and_frames_give_the_instance_that_the_file_does(wrap):
    data = json.loads(FROZEN.read_text())
    tables = [wrap(data.pop(kind)) for kind in ("machines", "jobs", "running", "workload_types")]
    with pytest.warns(InputWarning, match="H100"):
        assert from_records(*tables, **data) == load(FROZEN)


def test_a_frame_with_an_index_numpy_values_and_timestamps():
    jobs = pandas.DataFrame(
        {
            "name": [1, 2],
            "gpus": numpy.array([0.1, numpy.nan], numpy.float32),
            "arrival": pandas.to_datetime(["1970-01-02", None]),
        }
    )
    first, second = from_records([MACHINE], jobs.set_index("name")).jobs
    assert (first.id, first.gpu_units, first.arrival) == ("1", 100, 86400)
    assert (second.gpu_units, second.arrival) == (0, None)


def test_the_account_tells_each_column_and_unit():
    lines = []
    job({"RAM": "1 GB", "Owner": "x"}, account=lines.append, columns={"Owner": "ignore"})
    lines = [" ".join(line.split()) for line in lines]
    assert {"RAM -> memory (GB = 10^9 bytes)", "Owner -> not read", "unit of memory: MiB"} <= set(
        lines
    )


def test_an_amount_under_a_second_header_is_not_lost():
    machines = [{"name": "m", "count": 2, "cpus": 8, "memory": "8Gi", "gpus": 8}]
    jobs = [{"name": "wide", "nodes": 2, "gpus_total": 16}, {"name": "small", "gpus": 1}]
    with pytest.raises(InputError, match="'gpus' and 'gpus_total' both mean gpus"):
        from_records(machines, jobs)
