"""No column or cell that decides what fits is dropped, and no row changes how others are read."""

import csv
import io
import warnings

import pytest

import fragpack
from fragpack import InputError, InputWarning, from_records

pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")
HOSTS = "name,cpus,memory,gpus,rack\nn1,64,512Gi,8,r1\nn2,64,512Gi,8,r2"


def rows(text):
    return text and list(csv.DictReader(io.StringIO(text)))


def read(jobs, machines=HOSTS, **options):
    return from_records(rows(machines), rows(jobs), **options)


@pytest.mark.parametrize(
    ("jobs", "machines", "message"),
    [
        ("gpus\nn/a", HOSTS, "column 'gpus': 'n/a' does not say how much"),
        ("gpus,nodes\n8,2\n8,2+", HOSTS, "record 1, column 'nodes': expected a number"),
        ("gpus_per_node,nodes,gang\n8,2,g", HOSTS, "gang of its own"),
        ("memory,nodes\n64Gi,2\n600Gi,2", HOSTS, "record 1: asks for more than a machine has"),
        ("gpus,vram\n1,lots", HOSTS, "column 'vram': expected a number"),
        ("vram\n8Gi", HOSTS, "asks for gpu_memory, but machines does not state that of 'n1'"),
        ("memory\n4Gi", "cpus\n8", "asks for memory, but machines does not state that"),
        ("gpus\n1", "cpus\n8", "asks for gpus, but"),
        ("gpus,gpu_type\n1,H100", HOSTS, "asks for gpu_type, but"),
        ("cpus\n1", "cpus,Installed RAM (GB)\n8,64", "--column 'Installed RAM .GB.=memory_gb'"),
        ("cpus,memroy\n1,4Gi", HOSTS, "seems to hold the memory"),
        ("cpus,mem_per_cpu\n4,4Gi", HOSTS, "give the whole memory in a column"),
        ("gpus,rack\n1,r1", HOSTS, "--column 'rack=selector:rack'"),
        ("gpus,gang\n1,0\n1,0\n1,1\n1,1", HOSTS, "0 and 1 may be no and yes"),
        ("gpus,gang\n1,0\n1,0\n1,2", HOSTS, "0 and 1 may be no and yes"),
        ("cpus\n1", "cpus,gpus,gpu_type,vram\n8,1,X,80\n8,4,X,320", "'vram' may be the memory of"),
        ("cpus\n1", "cpus,price\n8,3\n8,4 or 5", "column 'price': expected a price"),
        ("gpus,min_gpu_mem\n1,40Gi", HOSTS, "--column 'min_gpu_mem=min_gpu_memory'"),
        ("gpus,card_memory\n1,40Gi", HOSTS, "--column 'card_memory=gpu_memory'"),
        ("gpus,accelerator\n1,A100", HOSTS, "--column 'accelerator=gpu_type'"),
        ("cpus,accelerator\n1,2", HOSTS, "--column 'accelerator=gpus'"),
        ("gpus,gpu_kind\n1,A100", HOSTS, "--column 'gpu_kind=gpu_type'"),
        ("gpus,min_nodes\n1,2", HOSTS, "--column 'min_nodes=machine_count'"),
        ("gpus,nodes\n16,2", f"{HOSTS}\nbig,64,512Gi,16,r1", "gpus_per_node' or with .*gpus_total"),
    ],
)
def test_the_cause_is_named(jobs, machines, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match=message):
        read(jobs, machines)


def test_a_resource_whose_column_is_not_read_is_an_error():
    with pytest.warns(InputWarning), pytest.raises(InputError, match="--column 'nic=resource:nic'"):
        read("cpus,resources\n1,nic=1", "cpus,nic\n8,2")


@pytest.mark.parametrize("header", ["gpu_util", "cpu_time", "memory_type", "cost_center"])
def test_no_unlikely_meaning_is_suggested(header):
    with pytest.warns(InputWarning, match=f"column '{header}' is not read$"):
        read("cpu_milli\n1", f"cpus,{header}\n8,4711")


@pytest.mark.parametrize(
    ("cells", "gangs"),
    [
        ("1 1 2 2", {"1": 2, "2": 2}),
        ("1 1", {"1": 2}),
        ("x x y y", {"x": 2, "y": 2}),
        ("1 1 0 7", {"1": 2, "7": 1}),
        ("yes no", {"job-1": 1}),
    ],
)
def test_a_gang_may_be_called_1(cells, gangs):
    instance = read("gpus,gang\n" + "\n".join(f"8,{cell}" for cell in cells.split()))
    assert {group.id: group.min_placed for group in instance.groups} == gangs


def test_ones_and_zeros_beside_copies_are_yes_and_no():
    groups = read("name,gpus,count,gang\na,1,2,1\nb,1,3,1\nc,1,4,0").groups
    assert {group.id: group.min_placed for group in groups} == {"a": 2, "b": 3}


def test_workers_keep_their_rack():
    instance = read("name,gpus,workers,same_label\ntrain,1,8,rack")
    assert [(g.id, g.min_placed, g.same_label) for g in instance.groups] == [("train", 8, "rack")]
    assert len({row.machine for row in fragpack.solve(instance, "greedy").placements}) == 1


def test_slurms_name_for_memory():
    instance = read("memory,count\n60Gi,2", "cpus,RealMemory\n64,64Gi")
    assert len(fragpack.solve(instance, "greedy").placements) == 1


def test_an_inventory():
    machines = read(
        "gres\ngpu:H100:2",
        "PARTITION,NODE_COUNT,CORES,MEMORY,GRES\n"
        'train,6,2x48,1024GB,gpu:h100:8(S:0-1)\nserve,10,2x16,256GB,"gpu:l40s:4,nic:2"\ncpu,1,8,1GB,(null)',
    ).machines
    assert (len(machines), sum(len(each.gpu_slots) for each in machines)) == (17, 88)
    first, other = machines[0], machines[6]
    assert (first.cpu_units, first.gpu_type, first.labels) == (
        96000,
        "h100",
        {"partition": "train"},
    )
    assert (other.cpu_units, other.resources) == (32000, {"nic": 2})


@pytest.mark.parametrize(
    ("machines", "each"), [(None, [8, 8, 6, 6, 4]), ("cpus,gpus\n64,4", [4] * 8)]
)
def test_a_job_that_is_larger_than_any_machine_is_spread(machines, each):
    table = "job_id,submission_time,num_gpu,cpus\na,5,16,32\nb,6,12,0\nc,7,4,0"
    with pytest.warns(InputWarning, match="spread over several .as in 1 more row"):
        instance = read(table, machines)
    assert [job.gpu_count for job in instance.jobs] == each and instance.now == 7
    assert sum(job.cpu_units for job in instance.jobs) == 32000
    assert read(table, machines, gpus_per_machine=16).jobs[0].gpu_count == 16
    assert read(table, machines, columns={"num_gpu": "gpus_per_node"}).jobs[0].gpu_count == 16


@pytest.mark.parametrize(
    "other",
    [
        {"gpu_type": "H100"},
        {"vram": "16GB"},
        {"rack": "r2"},
        {"taints": "reserved"},
        {"schedulable": False},
    ],
)
@pytest.mark.parametrize("nodes", [{}, {"nodes": 2}])
def test_a_machine_that_a_job_may_not_use_has_no_say_in_its_size(other, nodes):
    host = {"cpus": 64, "gpus": 4, "gpu_type": "L4", "vram": "24GB", "rack": "r1"}
    machines = [host | {"count": 4}, host | {"gpus": 8} | other]
    jobs = [{"gpus": 8, "gpu_type": "l4", "min_vram": "24GB", "selector": "rack=r1"} | nodes]
    with warnings.catch_warnings(action="ignore"):
        imported = from_records(machines, jobs)
        joined = fragpack.apply(from_records(machines, []), None, jobs=jobs)
    for instance in (imported, joined):
        assert [job.gpu_count for job in instance.jobs] == [4, 4]


@pytest.mark.parametrize(
    ("jobs", "each"),
    [
        ("gpus,gpu_memory_total\n4,280Gi", [70]),
        ("gpus,total_vram\n4,280Gi", [70]),
        ("gpus,vram_per_node\n4,280Gi", [70]),
        ("gpus,vram_per_gpu\n4,70Gi", [70]),
        ("gres,total_vram\ngpu:4,280Gi", [70]),
        ("gpus,total_min_vram\n4,280Gi", [70]),
        ("gpus_per_node,nodes,vram_per_node\n4,2,280Gi", [70, 70]),
        ("gpus_per_node,nodes,total_vram\n4,2,280Gi", [35, 35]),
        ("gpus,workers,total_vram\n2,2,280Gi", [70, 70]),
        ("gpus,total_vram\n16,640Gi", [40, 40]),
    ],
)
def test_the_memory_of_several_cards_is_divided(jobs, each):
    with warnings.catch_warnings(action="ignore"):
        instance = read(jobs, "cpus,gres,vram_per_node\n64,gpu:8,640Gi")
    assert instance.machines[0].gpu_memory == 80 * 1024
    assert [job.card_memory_needed / 1024 for job in instance.jobs] == each


def test_a_running_jobs_total_card_memory_is_divided_too():
    running = rows("machine,gpus,total_vram\nn,4,280Gi")
    instance = from_records(rows("name,cpus,gpus,vram\nn,8,8,80Gi"), [], running)
    assert instance.running[0].gpu_memory == 70 * 1024


def test_mib_are_not_taken_for_mb():
    kinds = rows("kind,cpus,memory,price\nk,64,512Gi,1000")
    assert fragpack.size(read("memory,count\n33500Mi,16", None), kinds, work_limit=0.2).buy == {
        "k": 2
    }


def test_a_price_lists_odd_rows_are_named_and_skipped():
    kinds = rows(
        "GPU Type,GPUs,GPU RAM,vCPUs,RAM,On-demand,Name\nX80,4,320Gi,48,512Gi,15.00,large\n"
        "X16,4,64Gi,48,192Gi,3.00,\nX80,1,80Gi,4-6,96Gi,4.10,small\nX48,2,96Gi,24,128Gi,,medium"
    )
    with pytest.raises(InputError, match="--column 'GPU RAM=gpu_memory_total'"):
        fragpack.read_catalogue(kinds)
    with pytest.warns(InputWarning, match="the row is skipped") as notes:
        [kind] = fragpack.read_catalogue(kinds, columns={"GPU RAM": "gpu_memory_total"}).machines
    assert (kind.id, kind.gpu_memory, kind.price, len(notes)) == ("large", 80 * 1024, 15, 3)


def test_what_is_free_is_not_counted_twice(tmp_path):
    running = [{"id": "r", "machine": "a", "cpu_units": 4}]
    instance = from_records([{"id": "a", "cpu_free": 4, "memory_free": 8}], [], running)
    with pytest.raises(InputError, match=r"gives as free \(cpu_free\) once more"):
        fragpack.solve(instance)
    with pytest.warns(InputWarning, match="saved as the whole capacity"):
        fragpack.save(instance, tmp_path / "i.json")
