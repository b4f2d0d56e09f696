"""Tables of quotas with parents, guarantees, reserves and caps on extra resources."""

import csv
import io

import openpyxl
import pandas
import pytest

from fragpack import (
    InputError,
    InputWarning,
    Quota,
    from_records,
    import_tables,
    running_frame,
    solve,
    waiting_frame,
)

HOSTS = "name,cpus,gpus,gpu_type,resource:efa\nh1,96,8,H100,4\nh2,96,8,A100,4"
JOBS = "name,gpus,team\nj,1,vision"
NATIVE_HOSTS = [{"id": "m", "cpu_units": 8, "gpu_slots": [100] * 4}]
pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def read(quotas, jobs=JOBS):
    return from_records(rows(HOSTS), rows(jobs), quotas=rows(quotas))


@pytest.mark.parametrize(
    "header",
    [
        "team,parent,guarantee,reserved,gpus",
        "Project,Department,Deserved GPUs,Reserve,GPU limit",
        "queue,cohort,nominalQuota,reserved_gpus,max",
        "name,Parent queue,min,GPUs reserved,gpu_quota",
        "queue,organization,Guaranteed (GPUs),reserve,max_gpus",
    ],
)
def test_the_headers_that_people_use(header):
    table = f"{header}\nResearch,,12,,16\nvision,RESEARCH,8,0.5,\nspeech,research,0,,4"
    expected = [
        Quota(id="Research", guarantee=12_000, gpu_units=16_000),
        Quota(id="vision", parent="Research", guarantee=8000, reserved=500),
        Quota(id="speech", parent="Research", guarantee=0, gpu_units=4000),
    ]
    assert read(table).quotas == expected
    frame = pandas.read_csv(io.StringIO(table))
    assert from_records(rows(HOSTS), rows(JOBS), quotas=frame).quotas == expected


def test_headers_that_meant_a_cap_or_a_name_still_do():
    assert read("department,gpu_quota\nvision,4").quotas == [Quota(id="vision", gpu_units=4000)]
    with pytest.warns(InputWarning, match="'gpu_limit' is not read"):
        assert read("team,gpu_limit,gpu_quota\nvision,8,4").quotas[0].gpu_units == 4000


def test_departments_need_no_rows_if_none_has_one():
    assert read("team,department\nvision,Lab\nspeech,lab").quotas == [
        Quota(id="vision", parent="Lab"),
        Quota(id="speech", parent="Lab"),
        Quota(id="Lab"),
    ]


def test_a_job_counts_against_every_row_of_its_department():
    instance = read(
        "team,parent,gpus,gpu_type\nlab,,8,\nlab,,2,H100\nvision,lab,,\nspeech,lab,1,h100",
        "name,gpus,gpu_type,team\nj,4,H100,vision",
    )
    assert [quota.parent for quota in instance.quotas] == [None, None, "lab", "lab/H100"]
    assert [row.reason for row in solve(instance, "greedy").unplaced] == ["quota"]


def test_caps_on_extra_resources():
    assert read("team,resource:efa\nvision,0\nspeech,").quotas == [
        Quota(id="vision", resources={"efa": 0}),
        Quota(id="speech"),
    ]
    with pytest.warns(InputWarning, match="caps the resource 'efas'.*did you mean 'efa'"):
        read("team,resource:efas\nvision,2")


def test_the_keys_of_the_instance_format_keep_their_units():
    quota = {"id": "a", "guarantee": 200, "reserved": 50}
    assert from_records(NATIVE_HOSTS, [], quotas=[quota]).quotas == [Quota(**quota)]
    known = {"units": {"gpu": "0.01 GPU"}}
    with pytest.raises(InputError, match="'guarantee' may count GPUs, or units"):
        from_records(NATIVE_HOSTS, [], quotas=[quota], **known)
    for same in (quota | {"gpu_units": None}, {"id": "a", "min": 2, "reserved_gpus": 0.5}):
        assert from_records(NATIVE_HOSTS, [], quotas=[same], **known).quotas == [Quota(**quota)]
    with pytest.raises(InputError, match="'min'"):
        from_records(NATIVE_HOSTS, [], quotas=[{"id": "a", "min": 2}])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("team,parent\nx,\na,b\nb,A", "3, column 'parent': .*cycle of parents: 'a' -> 'b' -> 'a'"),
        ("team,parent\nlab,\na,labs", "3, column 'parent': .*unknown parent 'labs'; did you"),
        ("team,department\nlab,\na,lab\nb,labs", "4, column 'department': .*unknown parent"),
        ("team,min,max\na,8,4", "2, column 'min': .*guarantee of 8 GPUs, above its cap of 4"),
        ("team,reserve,gpus\na,8,4", "2, column 'reserve': .*reserve of 8 GPUs, above its cap"),
        ("team,min\na,25%", "2, column 'min': unknown unit in '25%'"),
        ("team,max\na,25%", "'max' has '25%' as a percentage"),
        ("team,deserved,guarantee\na,8,4", "both mean guarantee"),
        ("team,garantee\na,8", "seems to hold the guarantee"),
        ("team,parent,gpu_type\nx,,H100\nx,,A100\na,x,", "4, column 'parent': no row of 'x'"),
    ],
)
def test_a_fault_names_the_file_the_place_and_the_cause(tmp_path, table, message):
    for name, text in {"m.csv": HOSTS, "j.csv": JOBS, "q.csv": table}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"q\.csv.*{message}"):
        import_tables(tmp_path / "m.csv", tmp_path / "j.csv", quotas=tmp_path / "q.csv")


def test_a_workbook_with_a_faulty_tree_is_refused(tmp_path):
    def book(quotas):
        workbook = openpyxl.Workbook()
        for name, text in {"machines": HOSTS, "jobs": JOBS, "quotas": quotas}.items():
            sheet = workbook.create_sheet(name)
            for line in text.split():
                sheet.append(line.split(","))
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    assert import_tables(book("team,min\nvision,4")).quotas == [Quota(id="vision", guarantee=4000)]
    with pytest.raises(InputError, match="cycle of parents"):
        import_tables(book("team,parent\nvision,vision"))


def test_frames_keep_whether_a_job_reclaims():
    instance = read("team,min\nvision,8", "name,gpus,team,reclaims\na,1,vision,no\nb,1,vision,")
    waiting = from_records(rows(HOSTS), waiting_frame(instance)).jobs
    after = running_frame(instance, solve(instance, "greedy"))
    running = from_records(rows(HOSTS), [], running=after).running
    for jobs in (instance.jobs, waiting, running):
        assert {job.id: job.reclaims for job in jobs} == {"a": False, "b": True}


def test_markdown_fences_are_no_rows(tmp_path):
    tables = {"hosts.csv": HOSTS, "jobs.csv": JOBS, "quotas.csv": "team,gpus\nvision,4"}
    for name, text in tables.items():
        (tmp_path / name).write_text(f"```csv\n{text}\n```\n")
    hosts, jobs, quotas = (tmp_path / name for name in tables)
    assert import_tables(hosts, jobs, quotas=quotas).quotas == [Quota(id="vision", gpu_units=4000)]


def test_a_cohort_without_a_row_gets_a_hint():
    with pytest.raises(InputError, match=r"'cohort': .* unknown parent 'all'; give it a row"):
        read("team,cohort,gpus\nvision,all,4")
    assert read("team,cohort,gpus\nvision,all,4\nall,,").quotas[0].parent == "all"


@pytest.mark.parametrize("header", ["gpus", "max", "cpus", "resource:efa"])
def test_a_cap_of_minus_one_gets_a_hint(header):
    with pytest.raises(InputError, match="not '-1'; for no cap, leave the cell blank"):
        read(f"team,{header}\nvision,-1")


def test_guarantees_beyond_the_fleet_get_a_warning():
    header = "team,parent,guarantee,gpu_type\n"
    with pytest.warns(InputWarning, match="guarantees add up to 17 GPUs, and the machines have 16"):
        read(header + "vision,,9,\nspeech,,8,")
    with pytest.warns(InputWarning, match="guarantees of H100 add up to 9 GPUs, .* have 8"):
        read(header + "vision,,9,H100")
    read(header + "all,,16,\nvision,all,8,\nspeech,all,8,")
    read(header + "vision,,16,\nvision,,8,H100")
