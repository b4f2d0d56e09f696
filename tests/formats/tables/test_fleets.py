"""Teams, ranks, jobs over several machines, and the layouts of public traces."""

import csv
import io
import re
import shlex
import warnings

import openpyxl
import pytest
from typer.testing import CliRunner

from fragpack import InputError, InputWarning, Quota, from_records, import_tables, load
from fragpack.cli.app import app

HOSTS = "name,cpus,memory_gib,gpus\nh1,96,1024,8\nh2,96,1024,8\n"
pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def read(jobs, machines=HOSTS, **options):
    tables = {kind: rows(options.pop(kind)) for kind in ("running", "quotas") if kind in options}
    return from_records(machines and rows(machines), rows(jobs), **tables, **options)


def demands(instance):
    return [(job.id, job.cpu_units, job.gpu_units, job.gpu_count) for job in instance.jobs]


@pytest.fixture
def following_hints(tmp_path, monkeypatch):
    """Import as a user would, who adds each option that an error suggests."""
    monkeypatch.chdir(tmp_path)

    def run(machines, jobs):
        (tmp_path / "m.csv").write_text(machines)
        (tmp_path / "j.csv").write_text(jobs)

        def attempt(options):
            command = ["import", "csv", "m.csv", "j.csv", "-o", "i.json", *options]
            with warnings.catch_warnings(action="always"):
                return CliRunner().invoke(app, command, catch_exceptions=False)

        def hints(text):
            return map(shlex.split, re.findall(r"--column '[^']+'|--ranks \S+[^\s;]", text))

        options = []
        if (result := attempt(options)).exit_code:
            options = next(hints(result.stderr.partition("error:")[2]))
            result = attempt(options)
        assert result.exit_code == 0, result.output
        instance = load("i.json")
        assert [hint for hint in hints(result.stderr) if attempt(options + hint).exit_code] == []
        return instance

    return run


def test_a_trace_that_gives_the_demand_of_a_whole_job(following_hints):
    instance = following_hints(
        HOSTS,
        "job_id,node_num,gpu_num,cpu_num,submit_time,duration,queue,gpu_time,qos\n"
        "7,2,16,128,2024-01-05 10:00:00+08:00,1800,45,28800,high\n"
        "8,1,4,32,2024-01-05 11:00:00+08:00,60,0,240,low\n",
    )
    assert demands(instance) == [
        ("7-0", 64000, 1000, 8),
        ("7-1", 64000, 1000, 8),
        ("8", 32000, 1000, 4),
    ]
    assert [(g.id, g.min_placed, g.max_per_machine) for g in instance.groups] == [("7", 2, 1)]
    assert instance.quotas == [], "this queue is the seconds waited"


def test_a_trace_with_a_cap_on_each_machine(following_hints):
    instance = following_hints(
        HOSTS,
        "instance_sn,app_name,cpu_request,cpu_limit,gpu_request,memory_request,max_instance_per_node\n"
        "a,web,8,8,1,60.0,2\nb,web,8,8,1,60.0,2\nc,etl,8,8,0,60.0,-1\nd,,8,8,0,60.0,1\n",
    )
    assert [job.group for job in instance.jobs] == ["web", "web", None, "d"]
    assert {group.id: group.max_per_machine for group in instance.groups} == {"web": 2, "d": 1}
    assert instance.jobs[0].memory_units == 60 * 1024


def test_a_trace_with_workers_and_no_memory(following_hints):
    instance = following_hints(
        "gpu_model,gpu_capacity_num,cpu_num,node_name\nA10,4,128,0\nA10,1,128,1\n",
        "job_name,organization,cpu_request,gpu_request,worker_num\n1,3,10,1,1\n2,4,4,0.5,2\n",
    )
    assert [(len(m.gpu_slots), m.memory_units) for m in instance.machines] == [(4, 0), (1, 0)]
    assert demands(instance) == [
        ("1", 10000, 1000, 1),
        ("2-0", 4000, 500, 1),
        ("2-1", 4000, 500, 1),
    ]
    assert [(g.id, g.min_placed, g.max_per_machine) for g in instance.groups] == [("2", 2, None)]
    assert [job.quotas for job in instance.jobs] == [["3"], ["4"], ["4"]]


@pytest.mark.parametrize(
    ("header", "nodes", "gpus", "each"),
    [
        ("gpus_per_node", 2, 4, 4),
        ("Total GPUs", 2, 4, 2),
        ("gpus", 64, 512, 8),
        ("gpus", 2, 3, 3),
    ],
)
def test_whose_gpus_they_are(header, nodes, gpus, each):
    jobs = read(f"name,nodes,{header}\na,{nodes},{gpus}").jobs
    assert [job.gpu_count for job in jobs] == [each] * nodes


def test_gpus_that_fit_either_way_are_for_each_machine_with_a_warning():
    with pytest.warns(InputWarning, match="read as for each; .* --column 'gpus=gpus_total'"):
        assert read("nodes,gpus\n2,8").jobs[0].gpu_count == 8
    assert read("nodes,gpus\n2,8", columns={"gpus": "gpus_total"}).jobs[0].gpu_count == 4


def test_ranks_as_numbers_or_names():
    assert [job.rank for job in read("cpus,rank\n1,5\n1,-1\n1,").jobs] == [5, -1, 0]
    named = "cpus,rank\n1,Batch\n1,prod\n1,spot"
    assert [job.rank for job in read(named, ranks="prod,batch,spot").jobs] == [1, 2, 0]
    with pytest.raises(InputError, match="record 2, column 'rank': 'spot' is not among the ranks"):
        read(named, ranks=["prod", "batch"])
    with pytest.raises(InputError, match="no table has a column rank"):
        read("cpus\n1", ranks=["prod"])


def test_jobs_may_be_preemptible():
    assert [job.preemptible for job in read("cpus,spot\n1,yes\n1,no").jobs] == [True, False]
    running = "name,node,cpus,Spot\na,h1,1,yes\nb,h1,1,on-demand\nc,h1,1,Spot\nd,h1,1,"
    jobs = read("cpus\n1", running=running).running
    assert [job.preemptible for job in jobs] == [True, False, True, False]


def test_a_table_of_quotas():
    instance = read(
        "gpus,team,department\n1,VISION,research\n1,speech,",
        "cpus,memory,gpus,gpu_type\n8,1Ti,8,H100",
        quotas="team,gpus,memory,gpu_type\nvision,400,,\nVision,0.5,,h100\nresearch,,2Gi,",
    )
    assert [job.quotas for job in instance.jobs] == [
        ["vision", "Vision/H100", "research"],
        ["speech"],
    ]
    assert instance.quotas == [
        Quota(id="vision", gpu_units=400_000),
        Quota(id="Vision/H100", gpu_units=500, gpu_type="H100"),
        Quota(id="research", memory_units=2048),
        Quota(id="speech"),
    ]


def test_quotas_that_would_bind_nobody_are_noticed():
    with pytest.raises(InputError, match="no table of jobs says whose each job is"):
        read("gpus\n1", quotas="team,gpus\nvision,8")
    with pytest.warns(InputWarning, match="no job is of 'vison'; did you mean 'vision'"):
        read("gpus,team\n1,vision", quotas="team,gpus\nvison,8")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("rank\nhigh\nlow", "--ranks high,low; the column is not read"),
        ("segment\nretail\nbanking", "column 'segment': expected name=value pairs"),
        ("queue\n60\n0", "holds numbers, such as seconds waited"),
        ("rank\n1\n2", "must share one rank.* not read: 'rank'"),
        ("gpu_num\n4\n4", "column 'gpu_num' is not read"),
    ],
)
def test_a_column_that_does_not_decide_what_fits_is_only_a_warning(columns, message):
    plain = ["name,gpus,gang", "a,1,g", "b,1,g"]
    table = "\n".join(map(",".join, zip(plain, columns.split("\n"), strict=True)))
    with pytest.warns(InputWarning, match=message):
        assert read(table) == read("\n".join(plain))


def test_a_column_that_was_named_must_be_read():
    with pytest.raises(InputError, match="column 'size': expected a number"):
        read("gpus,size\n1,big", columns={"size": "nodes"})


def test_a_workbook_may_have_a_sheet_of_quotas(tmp_path):
    def book(quotas):
        workbook = openpyxl.Workbook()
        for name, text in {"machines": HOSTS, "jobs": "gpus,team\n1,a", "quotas": quotas}.items():
            sheet = workbook.create_sheet(name)
            for line in text.split():
                sheet.append(line.split(","))
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    quotas = import_tables(book("team,gpus\na,4\nb,")).quotas
    assert quotas == [Quota(id="a", gpu_units=4000), Quota(id="b")]
    with pytest.warns(InputWarning, match="the sheet of quotas is not read"):
        assert import_tables(book("ask,finance")).quotas == [Quota(id="a")]


CARDS = "cpus,memory,gpus,gpu_type,gpu_memory\n8,8,1,T4,16Gi\n8,8,2,A100,40Gi\n8,8,2,A100,80Gi"


@pytest.mark.parametrize(
    ("job", "units", "count"),
    [
        ("gpu_memory\n8Gi", [500, 200, 100], 1),
        ("gpus,vram_gib,gpu_type\n2,20,a100", [None, 500, 250], 2),
        ("gpus,gpu_memory\n0.4,20Gi", [None, 500, 400], 1),
        ("gpus,min_gpu_memory\n2,50Gi", [None, None, 1000], 2),
        ("gpu_memory\n160Gi", [None, None, None], 1),
    ],
)
def test_gpu_memory_is_a_share_of_each_card_that_has_enough(job, units, count):
    instance = read(job, CARDS)
    [found], cards = instance.jobs, [machine.card for machine in instance.machines]
    taken = [found.units_on_card(card) if found.accepts_card(card) else None for card in cards]
    assert (taken, found.gpu_count) == (units, count)


def test_running_jobs_get_slots_by_their_gpu_memory():
    running = read("cpus\n1", CARDS, running="node,gpu_memory" + "\nmachine-2,15Gi" * 3).running
    assert [job.slots for job in running] == [[0], [0], [1]]


def test_machines_have_prices():
    assert read("cpus\n1", 'cpus,memory,Price (USD)\n8,8,"$1,200"').machines[0].price == 1200


def test_jobs_alone_for_sizing(tmp_path):
    (jobs := tmp_path / "jobs.csv").write_text("cpus,memory,gpus,gpu_type\n4,8Gi,1,A100\n")
    output = tmp_path / "jobs.json"
    result = CliRunner().invoke(app, ["import", "csv", "--jobs", str(jobs), "-o", str(output)])
    assert (result.exit_code, result.stderr) == (0, "")
    assert load(output) == import_tables(None, jobs) == read(jobs.read_text(), None)
    assert (load(output).machines, load(output).jobs[0].memory_units) == ([], 8192)
