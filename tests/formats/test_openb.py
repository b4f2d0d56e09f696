import pytest

from fragpack.formats.openb import import_openb
from fragpack.model import InputError, Job, Weights

NODES = "sn,cpu_milli,memory_mib,gpu,model\nplain,32000,1024,0,\ngpu,64000,2048,2,T4\n"
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time
share,1000,10,1,460,T4|A10|T4,LS,5,100,7
pending,2000,20,2,1000,,BE,30,50,
cpu,3000,30,0,0,,BE,20,,
"""


@pytest.fixture
def read(tmp_path):
    def read(nodes, pods):
        (tmp_path / "nodes.csv").write_text(nodes)
        (tmp_path / "pods.csv").write_text(pods)
        return import_openb(tmp_path / "nodes.csv", tmp_path / "pods.csv")

    return read


def test_nodes_pods_and_times(read):
    instance = read(NODES, PODS)
    assert [(m.gpu_slots, m.gpu_type) for m in instance.machines] == [
        ([], None),
        ([1000] * 2, "T4"),
    ]
    assert instance.jobs == [
        Job(
            id="share",
            cpu_units=1000,
            memory_units=10,
            gpu_units=460,
            gpu_type=["A10", "T4"],
            arrival=5,
            duration=93,
        ),
        Job(
            id="pending",
            cpu_units=2000,
            memory_units=20,
            gpu_units=1000,
            gpu_count=2,
            arrival=30,
            duration=20,
        ),
        Job(id="cpu", cpu_units=3000, memory_units=30, arrival=20),
    ]
    assert (instance.now, instance.weights, len(instance.workload_types)) == (30, Weights(), 3)


def test_a_list_without_optional_columns_saved_by_a_spreadsheet(read):
    instance = read(NODES, "Pods\nName;CPU Milli;Memory MiB;Num GPU;GPU Milli\na;12.000;1;1;500\n")
    assert instance.jobs == [Job(id="a", cpu_units=12000, memory_units=1, gpu_units=500)]


@pytest.mark.parametrize(
    ("nodes", "pods", "message"),
    [
        (PODS, NODES, "nodes.csv: no column 'sn'; the trace's node list comes first"),
        (NODES, PODS + "a,1,,1,1\n", "pods.csv: line 5, column 'memory_mib': is blank"),
        (NODES, PODS + "a,-1,1,1,1\n", "pods.csv: line 5, column 'cpu_milli': expected a whole"),
        (NODES + "gpu,1,1,1,T4\n", PODS, "nodes.csv: line 4: duplicate id 'gpu'"),
        (NODES + "big,1,1,999999999,T4\n", PODS, "nodes.csv: line 4.*the limit is 128"),
    ],
)
def test_bad_lists(read, nodes, pods, message):
    with pytest.raises(InputError, match=message):
        read(nodes, pods)
