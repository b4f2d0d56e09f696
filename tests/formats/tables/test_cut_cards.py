"""Geometries, profiles and starts: into tables, out of them, and back."""

import csv
import io
import json
import re

import openpyxl
import pytest

import fragpack
from fragpack import InputError, InputWarning, Plan, from_records, import_tables
from fragpack.formats.plan_table import plan_csv

pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")

CUT = "name,cpus,gpus,gpu_type,geometry\ncut,64,2,A100,A100-80GB"
MIXED = "name,cpus,gpus,gpu_type,vram,mig\ncut,64,8,A100,80Gi,yes\nwhole,64,4,a100,80Gi,no"
JOB = "name,cpus,profile\nj,1,1g.10gb"
HALVES = {"halves": {"slices": 2, "profiles": {"Half": {"size": 1, "starts": [0, 1]}}}}


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def read(machines=CUT, jobs=JOB, **others):
    others = {name: rows(v) if isinstance(v, str) else v for name, v in others.items()}
    return from_records(machines and rows(machines), rows(jobs), **others)


def solved(instance):
    return fragpack.solve(instance, method="greedy")


def hosts_of(instance):
    return {spot.job: spot.machine for spot in solved(instance).placements}


def spots(instance):
    return {job.id: (job.profile, job.machine, job.slots, job.starts) for job in instance.running}


@pytest.mark.parametrize(
    ("header", "cells", "geometry"),
    [
        ("geometry", "a100-80gb", "A100-80GB"),
        ("MIG geometry", "NVIDIA H100 NVL", "H100-94GB"),
        ("GPU type,MIG", "NVIDIA A100-SXM4-80GB,Yes", "A100-80GB"),
        ("gpu_type,mig.mode.current", "NVIDIA A30,Enabled", "A30"),
        ("gpu_type,vram,mig", "A100,40 GB,x", "A100-40GB"),
        ("gpu_type,vram,mig", "H100,94,1", "H100-94GB"),
        ("gpu_type,vram,mig", "H100,81559,true", "H100-80GB"),
        ("gpu_type,geometry", "A100-PCIE-40GB,A100", "A100-40GB"),
        ("gpu_type,offers", "H200,7x1g.18gb", "H200"),
        ("gpu_type,MIG mode", "A100,Disabled", None),
        ("gpu_type,mig", "L4,[N/A]", None),
        ("geometry,mig", "A30,no", None),
    ],
)
def test_a_geometry_as_people_type_it(header, cells, geometry):
    assert read(f"cpus,gpus,{header}\n8,1,{cells}", "cpus\n").machines[0].geometry == geometry


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("gpu_type,mig", "A100,yes", "'mig': 'A100' may be cut as A100-40GB or A100-80GB"),
        ("gpu_type,vram,mig", "A100,64Gi,yes", "neither A100-40GB nor A100-80GB"),
        ("gpu_type,mig", "L4,yes", "none is built in for 'L4'"),
        ("mig", "yes", "the row has no GPU type"),
        ("gpu_type,mig", "A100-SXM4-40GB-MIG-1g.5gb,yes", "names an instance"),
        ("gpu_type,mig", "A30,4x1g.6gb", "goes under offers"),
        ("count,geometry", "3,A10-80GB", "'geometry': .* did you mean 'A100-80GB'"),
        ("geometry,offers", "A30,2g.12gb@1", "'offers': .* starts only at 0 or 2"),
        ("geometry,offers", "A30,1g.6gb 1g.5gb", "offers '1g.5gb' .* nearest are 1g.6gb"),
        ("geometry,offers", "A30,3x2g.12gb", "do not fit together on one A30"),
        ("geometry,offers", "A30,1g.6gb|any|any", "has 2 cards, but offers for 3"),
        ("mig,offers", "no,1g.6gb", "has offers, but no geometry"),
    ],
)
def test_a_doubtful_machine_is_refused(header, cells, message):
    with pytest.raises(InputError, match=f"machines: record 0, column.*{message}"):
        read(f"cpus,gpus,{header}\n8,2,{cells}")


@pytest.mark.parametrize(
    ("cell", "offers"),
    [
        ("2 x 3g.40gb", [[("3g.40gb", 0), ("3g.40gb", 4)]] * 2),
        ("3G.40GB, 4g.40gb | any", [[("4g.40gb", 0), ("3g.40gb", 4)], None]),
        ("empty; mig-1g.10gb@3", [[], [("1g.10gb", 3)]]),
        ('[null, [["2g.20gb", 2]]]', [None, [("2g.20gb", 2)]]),
    ],
)
def test_layouts_that_exist(cell, offers):
    assert from_records([rows(CUT)[0] | {"offers": cell}], []).machines[0].offers == offers


@pytest.mark.parametrize(
    ("header", "cells", "cards"),
    [
        ("profile", "1G.10GB", 1),
        ("MIG profile,gpus", "mig-1g.10gb,0", 1),
        ("mig,gpus", "nvidia.com/mig-1g.10gb,2", 2),
        ("gres", "gpu:1g.10gb:1", 1),
        ("gres", "gpu:nvidia_a100_1g.10gb:2", 2),
        ("gpu_type,gpus", "1g.10gb,1", 1),
    ],
)
def test_a_profile_as_people_type_it(header, cells, cards):
    instance = read(MIXED, f"name,{header}\nj,{cells}")
    [job] = instance.jobs
    assert (job.profile, job.gpu_count, job.gpu_units) == ("1g.10gb", cards, 0)
    assert hosts_of(instance) == {"j": "cut"}


def test_a_profile_keeps_its_least_card_memory():
    assert read(MIXED, "profile,min_gpu_memory\n1g.10gb,80Gi").jobs[0].min_gpu_memory == 81920


def test_columns_that_mean_something_else_are_still_not_read():
    with pytest.warns(InputWarning, match="not read") as caught:
        instance = read("cpus,gpus,offers\n8,1,three", "gpus,profile\n1,large")
    assert len(caught) == 2
    assert instance.jobs[0].gpu_units == 1000


def test_slices_may_still_be_counted_as_cards():
    [job] = read("cpus,gres\n8,gpu:1g.10gb:7", "gres\ngpu:1g.10gb:1").jobs
    assert (job.profile, job.gpu_type, job.gpu_units) == (None, "1g.10gb", 1000)


def test_profiles_need_machines_that_say_whether_they_are_cut():
    with pytest.warns(InputWarning), pytest.raises(InputError, match="a MIG geometry"):
        read("cpus,gpus\n8,1")
    with pytest.warns(InputWarning, match="no machine is cut into a 1g.6gb"):
        read(jobs="profile\n1g.6gb")
    with pytest.warns(InputWarning, match="no job has a profile"):
        read(MIXED, "gpus\n1")


def test_a_type_that_is_partly_cut_serves_all_that_name_it():
    instance = read(
        MIXED,
        "name,cpus,gpus,gpu_type,profile,team\nslice,1,,A100,1g.10gb,t\ncard,1,1,A100,,t",
        quotas="team,gpus,gpu_type\nt,4,\nt,1.125,A100",
    )
    assert [machine.gpu_type for machine in instance.machines] == ["A100/mig", "A100"]
    assert hosts_of(instance) == {"slice": "cut", "card": "whole"}
    assert (instance.quotas[1].id, instance.quotas[1].gpu_type) == ("t/A100", ["A100", "A100/mig"])


def test_a_type_with_two_geometries():
    machines = "name,cpus,gpus,gpu_type,vram,mig\nold,8,1,A100,40Gi,y\nnew,8,1,A100,80Gi,y"
    jobs = "name,gres\na,gpu:a100_3g.20gb:1\nb,gpu:a100_80gb_1g.10gb:1"
    instance = read(machines, jobs)
    assert instance.jobs[1].gpu_type == "A100/mig/A100-80GB"
    assert hosts_of(instance) == {"a": "old", "b": "new"}


def test_cut_cards_do_not_count_when_whole_gpus_are_spread():
    with pytest.warns(InputWarning, match="more than the 4 GPUs of a machine"):
        instance = read(MIXED, "name,gpus,profile\nbig,8,\nwide,8,1g.10gb")
    assert [job.gpu_count for job in instance.jobs] == [4, 4, 8]


def test_alternatives_services_and_workload_types():
    instance = read(
        MIXED,
        "name,alternative,gpus,profile\nj,1,1,\nj,2,,3g.40gb",
        services="name,demand,profile,throughput\ns,10,1g.10gb,4\ns,,2G.20GB,9",
        workload_types="profile,probability\nmig-4g.40gb,1",
    )
    shapes = [*instance.jobs[0].shapes, *instance.services[0].shapes]
    assert [shape.profile for shape in shapes] == [None, "3g.40gb", "1g.10gb", "2g.20gb"]
    assert instance.workload_types[0].profile == "4g.40gb"
    waiting = fragpack.waiting_frame(instance)
    assert from_records(rows(MIXED), waiting).jobs[0].shapes == instance.jobs[0].shapes


def test_a_nested_profile_replaces_the_jobs_share():
    job = {"name": "j", "gpu_share": 0.5, "shapes": [{}, {"profile": "1g.10gb"}]}
    shapes = from_records(rows(MIXED), [job]).jobs[0].shapes
    assert [(each.gpu_units, each.profile) for each in shapes] == [(500, None), (None, "1g.10gb")]


def running(text):
    return read(running=f"name,machine,profile,slots,starts,count\n{text}")


def test_open_starts_are_assumed_around_those_that_are_stated():
    with pytest.warns(InputWarning, match="slots or starts of 2 jobs .* assumed"):
        instance = running("a,CUT,4g.40gb,,,\nb,cut,3g.40gb,1,,\nc,cut,1g.10gb,0,0,")
    assert [spot[2:] for spot in spots(instance).values()] == [([1], [0]), ([1], [4]), ([0], [0])]


def test_copies_that_fit_only_with_the_large_ones_apart():
    with pytest.warns(InputWarning, match="10 jobs"):
        found = spots(running("big,cut,3g.40gb,,,2\nsmall,cut,1g.10gb,,,8"))
    assert len(found) == 10
    assert [found[f"big-{n}"][2:] for n in (0, 1)] == [([0], [4]), ([1], [4])]


@pytest.mark.parametrize(
    ("row", "column", "cause"),
    [
        ("b,cut,1g.11gb,0,0,,2", "profile", "unknown profile '1g.11gb'; the nearest are 1g.10gb"),
        ("b,cut,2g.20gb,1,1,,", "starts", "a 2g.20gb can start only at 0, 2 or 4"),
        ("b,cut,2g.20gb,,1,,", "starts", "starts at 1, where no card can have a 2g.20gb"),
        ("b,cut,1g.10gb,0,5,,", "starts", "has a 1g.10gb at 5 on slot 0, which overlaps 'a'"),
        ("b,cut,1g.10gb,0 1,0,,", "starts", "needs one start for each"),
        ("b,cut,1g.10gb,2,0,,", "slots", "the machine has 2"),
        ("b,cut,1g.10gb,,,0.5,", "profile", "give no share of a GPU"),
        ("b,cut,7g.80gb,,,,2", "profile", "found no room for all 3 instances"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_column(tmp_path, row, column, cause):
    held = f"name,machine,profile,slots,starts,gpus,count\na,cut,3g.40gb,0,4,,\n{row}"
    tables = {"machines.csv": CUT, "jobs.csv": JOB, "running.csv": held}
    for name, text in tables.items():
        (tmp_path / name).write_text(text + "\n")
    with pytest.raises(InputError, match=f"running.csv: line 3, column '{column}': .*{cause}"):
        import_tables(*(tmp_path / name for name in tables))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheets = {
        "machines": [["name", "cpus", "gpus", "GPU type", "MIG"], ["m", 8, 1, "A30", True]],
        "jobs": [["name", "Profile"], ["j", "2g.12gb"]],
        "running": [["name", "node", "Profile", "slots", "starts"], ["r", "m", "1g.6gb", 0, 1.0]],
    }
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    book.save(tmp_path / "book.xlsx")
    assert solved(import_tables(tmp_path / "book.xlsx")).placements[0].starts == [2]


def test_a_plan_and_its_frames_come_back():
    instance = read(MIXED, "name,gpus,profile\na,2,3g.40gb\nb,0.5,\nc,,7g.80gb\nd,8,7g.80gb")
    plan = solved(instance)
    after = fragpack.apply(instance, plan)
    assert "a" in spots(after)
    waiting = fragpack.waiting_frame(instance, plan)
    frames = (fragpack.running_frame(instance, plan), fragpack.plan_frame(instance, plan))
    for table in (*frames, rows(plan_csv(instance, plan))):
        again = from_records(rows(MIXED), waiting, table)
        assert spots(again) == spots(after)
        assert [(j.id, j.profile, j.gpu_count) for j in again.jobs] == [("d", "7g.80gb", 8)]


def test_a_plan_without_units_comes_back_with_its_moves():
    machines = [{"id": "m", "cpu_units": 8, "gpu_slots": [100], "geometry": "A30"}]
    held = {"id": "r", "machine": "m", "slots": [0], "starts": [1], "profile": "1g.6gb"}
    new = {"id": "j", "profile": "2g.12gb", "gpu_count": 1}
    instance = from_records(machines, [new], [held | {"movable": True}])
    plan = Plan(
        moves=[{"job": "r", "machine": "m", "slots": [0], "starts": [3]}],
        placements=[{"job": "j", "machine": "m", "slots": [0], "starts": [0]}],
    )
    records = fragpack.plan_records(instance, plan)
    cells = [(row["gpu_units"], row["starts"], row["from_starts"]) for row in records]
    assert cells == [(25, [3], [1]), (50, [0], None)]
    assert spots(from_records(machines, [], records)) == spots(fragpack.apply(instance, plan))


def test_without_profiles_nothing_mentions_them(tmp_path):
    instance = read("name,cpus,gpus\nm,8,1", "name,gpus\nj,1")
    plan = solved(instance)
    fragpack.save(plan, tmp_path / "plan.json")
    fragpack.save(after := fragpack.apply(instance, plan), tmp_path / "after.json")
    texts = [(tmp_path / name).read_text() for name in ("plan.json", "after.json")]
    texts += [plan_csv(instance, plan), *fragpack.running_frame(after).columns]
    assert not re.search("profile|starts|geometr|offers", " ".join(texts))


@pytest.mark.parametrize(
    "new",
    [
        {"name": "n", "MIG": "1G.10GB", "gpu_type": "A100"},
        {"name": "n", "gres": "gpu:a100_1g.10gb:1"},
        {"id": "n", "profile": "mig-1g.10gb"},
        {"id": "n", "profile": "1g.10gb", "gpu_count": 1},
    ],
)
def test_jobs_with_profiles_arrive(new):
    assert hosts_of(fragpack.apply(read(MIXED), None, jobs=[new])) == {"j": "cut", "n": "cut"}


@pytest.mark.parametrize("name", ["own.json", "own.yaml"])
def test_geometries_of_ones_own_are_read_joined_and_saved(tmp_path, name):
    machines = "name,cpus,gpus,geometry,offers\nm,8,2,HALVES,Half@1"
    instance = read(machines, "name,profile\nj,half", geometries=HALVES)
    instance = fragpack.apply(instance, solved(instance), jobs=[{"name": "n", "profile": "HALF"}])
    assert solved(instance).placements[0].starts == [1]
    fragpack.save(instance, tmp_path / name)
    assert fragpack.load(tmp_path / name) == instance
    text = (tmp_path / name).read_text().replace('"', "")
    assert "  halves: {slices: 2, profiles: {Half: {size: 1, starts: [0, 1]}}}\n" in text
    assert "offers: [[[Half, 1]], [[Half, 1]]]" in text


def test_a_file_of_jobs_adds_to_the_clusters_geometries(tmp_path):
    machine = {"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [2], "geometry": "halves"}
    files = {
        "cluster.json": {"geometries": HALVES, "machines": [machine]},
        "jobs.json": {
            "geometries": {"more": HALVES["halves"]},
            "jobs": [{"id": "j", "profile": "Half"}],
        },
    }
    for name, data in files.items():
        (tmp_path / name).write_text(json.dumps(data))
    assert hosts_of(fragpack.load(*(tmp_path / name for name in files))) == {"j": "m"}


CATALOGUE = """kind,cpus,gpus,gpu_type,gpu_memory_per_gpu,mig,price
whole,8,1,A100,80Gi,no,10
cut,8,1,A100,80Gi,yes,10"""


def test_a_catalogue_offers_one_type_whole_and_cut():
    demand = read(None, "gpus,gpu_type,profile,count\n1,A100,,1\n,A100,3g.40gb,4")
    sizing = fragpack.size(demand, rows(CATALOGUE), time_limit=5)
    bought = sorted((each.gpu_type, each.geometry) for each in sizing.instance.machines)
    assert bought == [("A100", None), *[("A100/mig", "A100-80GB")] * 2]
    assert not sizing.plan.unplaced


def test_a_catalogue_does_not_part_a_type_from_those_who_name_it():
    demand = read(None).replace(jobs=[{"id": "j", "profile": "1g.10gb", "gpu_type": "A100"}])
    with pytest.raises(InputError, match="'A100/mig'; add that to the gpu_type of 'j'"):
        fragpack.read_catalogue(rows(CATALOGUE), demand)
