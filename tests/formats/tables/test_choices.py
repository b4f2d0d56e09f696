"""Alternatives, lists of nodes, split totals and services in tables, and the way back out."""

import csv
import io
import json
from datetime import datetime

import openpyxl
import pandas
import pytest
from typer.testing import CliRunner

import fragpack
from fragpack import InputError, InputWarning, Instance, Plan, from_records, import_tables
from fragpack.cli.app import app
from fragpack.formats.arrivals import read_arrivals
from fragpack.formats.catalogue import read_catalogue
from fragpack.formats.plan_table import plan_csv
from fragpack.model.variants import in_each_shape

HOSTS = """name,count,cpus,memory_gib,gpus,gpu_type,vram_gib,zone
big,2,96,1024,8,H100,80,a
small,4,32,256,4,L4,24,b
"""
SERVICES = """service,demand,survive,cpus,gpus,gpu_type,throughput,cost,team,rank
chat,100,zone,4,1,h100,60,,web,2
embed,5,,1,0.5,,2.5,,,
chat,,,,2,L4,25,3,,
"""
GIB = 1024
pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def read(jobs="", machines=HOSTS, **options):
    tables = {kind: rows(options.pop(kind)) for kind in ("running", "services") if kind in options}
    return from_records(rows(machines), rows(jobs), **tables, **options)


def shapes(owner, *fields):
    """Each as its machines, the cards on each, its cost, and these fields."""
    return [
        (v.machine_count, v.gpu_count, v.stated_shape.cost, *(getattr(v, name) for name in fields))
        for v in in_each_shape(owner)
    ]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for row in csv.reader(io.StringIO(text)):
            sheet.append(row)
    book.save(path)
    return path


class TestAlternatives:
    def test_marked_rows_are_shapes_in_the_marked_order(self):
        tune, other = read(
            "name,alternative,cpus_per_node,gpus_per_node,gpu_type,nodes,priority,selector\n"
            "tune,10,,4,l4,2,,\nother,,1,1,,,,\ntune,2,8,8,H100,,3,zone=a\n"
        ).jobs
        assert shapes(tune, "cpu_units", "gpu_type", "selector", "priority") == [
            (1, 8, 0, 8000, "H100", {"zone": "a"}, 3),
            (2, 4, 1, 8000, "L4", {}, 3),
        ]
        assert (other.id, other.shapes) == ("other", None)

    @pytest.mark.parametrize(
        ("marks", "cards"),
        [
            ("2 1 0", [3, 2, 1]),
            ("2.0 3.0 1.0", [3, 1, 2]),
            ("2nd 1st 3rd", [2, 1, 3]),
            ("C a B", [2, 3, 1]),
            ("yes yes yes", [1, 2, 3]),
            ("x - x", [2, 1, 3]),
            ("yes no yes", [2, 1, 3]),
            ("y n y", [2, 1, 3]),
            ("small large medium", [1, 2, 3]),
        ],
    )
    @pytest.mark.parametrize("header", ["alternative", "Shape", "option"])
    def test_marks(self, header, marks, cards):
        lines = (f"a,{mark},{count}\n" for count, mark in enumerate(marks.split(), 1))
        [job] = read(f"name,{header},gpus\n{''.join(lines)}").jobs
        assert [shape.gpu_count for shape in job.shapes] == cards

    def test_names_and_marks_match_in_any_case_and_form(self):
        [job] = read("name,option,gpus\nTUNE,\uff12,2\ntune,1,1").jobs
        assert (job.id, shapes(job)) == ("tune", [(1, 1, 0), (1, 2, 1)])

    def test_a_later_alternative_by_itself_gets_a_warning(self):
        with pytest.warns(InputWarning, match="record 1, .*no other row has its name"):
            read("name,alternative,gpus\ntune,1,1\ntuen,2,2")

    def test_stated_costs_replace_the_order_of_preference(self):
        a, b = read("name,shape,gpus,cost\na,1,1,2.5\na,2,2,\nb,1,1,0\nb,2,0,\n").jobs
        assert shapes(a) == [(1, 1, 2.5), (1, 2, 0)]
        assert shapes(b) == [(1, 1, 0), (1, 0, 0)]

    def test_a_shape_and_a_cost_of_other_meanings_are_not_read(self):
        with pytest.warns(InputWarning, match="is not read") as notes:
            instance = read("name,shape,gpus,cost,split\na,VM.GPU,1,12,train\nb,VM.GPU,2,9,test\n")
        assert len(notes) == 3
        assert not instance.has_choices

    def test_cells_of_the_whole_job_reach_every_shape(self):
        instance = read("name,alternative,gpus_total,workers\na,1,8,2\na,2,4,\n")
        assert [shapes(job) for job in instance.jobs] == [[(1, 4, 0), (1, 2, 1)]] * 2
        assert [(group.id, group.min_placed) for group in instance.groups] == [("a", 2)]

    @pytest.mark.parametrize(
        ("jobs", "message"),
        [
            ("name,gpus\na,1\na,2", "duplicate id 'a'"),
            ("name,alternative,gpus\na,,1\na,,2", "duplicate id 'a'"),
            ("name,alternative,gpus\na,1,1\na,,2\na,,3", "record 2, .*not marked"),
            ("name,alternative,gpus\na,1,1\na,1,2", "record 1, .*is also '1'"),
            ("alternative,gpus\n1,1\n2,2", "needs a column of names"),
            (
                "name,shape,gpus,rank\na,1,1,2\na,2,2,3",
                "record 1, column 'rank': '3', but record 0",
            ),
            ("name,shape,gpus,team\na,1,1,x\na,2,2,y", "column 'team': 'y', but record 0"),
            ("name,shape,gpus,arrival\na,1,1,2\na,2,2,3", "column 'arrival': '3', but record 0"),
            ("name,shape,gpus,cost\na,1,1,2\na,2,2,-1", "column 'cost': must be at least 0"),
            ("name,shape,gpus,nodes\nb,,1,\na,1,1,1\na,2,2,0", "record 2, column 'nodes'"),
            ("name,shape,gpus_per_node,nodes,group\na,1,1,,g\na,2,2,2,", "cannot also be in 'g'"),
            (
                "name,shape,gpus\n" + "".join(f"a,{n},1\n" for n in range(65)),
                "65 shapes; the limit",
            ),
        ],
    )
    def test_errors(self, jobs, message):
        with pytest.raises(InputError, match=message):
            read(jobs)

    def test_a_list_of_shapes_in_a_record_is_for_each_machine(self):
        listed = [{"gpus": 16, "nodes": 2}, {"gpus": 2, "cpus": 1, "cost": 4}, {}]
        [job] = from_records(rows(HOSTS), [{"cpus": 2, "gpus": 12, "shapes": listed}]).jobs
        assert job.id == "job-1"
        assert shapes(job, "cpu_units") == [(2, 16, 0, 2000), (1, 2, 4, 1000), (1, 12, 0, 2000)]

    @pytest.mark.parametrize(
        ("listed", "message"),
        [
            ([], "expected 1 to 64 shapes"),
            ([1], "a dictionary for each shape"),
            ([{"priority": 2}], "cannot have the key 'priority'"),
            ([{"gpus_per_node": 2}], "'gpus_per_node' and 'gpus' both mean gpus"),
        ],
    )
    def test_errors_in_a_list_of_shapes(self, listed, message):
        with pytest.raises(InputError, match=f"record 0, column 'shapes': .*{message}"):
            from_records(rows(HOSTS), [{"name": "a", "gpus": 1, "shapes": listed}])


class TestNodes:
    @pytest.mark.parametrize(
        ("cell", "counts"),
        [
            *((cell, [2, 3, 4]) for cell in ("2-4", "2 – 4", "2 to 4", "2..4", range(2, 5))),
            *((cell, [2, 4]) for cell in ("2,4", "2 OR 4", "2|4", "2; 4", "[2, 4]", [2, 4, 2])),
            ("4-2", [4, 3, 2]),
            ("8, 1-2, or 4", [8, 1, 2, 4]),
            ("32,64,128", [32, 64, 128]),
        ],
    )
    def test_each_count_is_a_shape_and_the_first_is_preferred(self, cell, counts):
        [job] = from_records(rows(HOSTS), [{"gpus_per_node": 4, "nodes": cell}]).jobs
        assert shapes(job) == [(count, 4, cost) for cost, count in enumerate(counts)]

    @pytest.mark.parametrize(("cell", "count"), [("2,0", 2), ("1,024", 1024), ("3-3", 3), (2.0, 2)])
    def test_one_count_is_a_plain_job(self, cell, count):
        instance = from_records(rows(HOSTS), [{"gpus_per_node": 4, "nodes": cell}])
        assert (len(instance.jobs), instance.has_choices) == (count, False)

    @pytest.mark.parametrize("header", ["cpus_total,gpus_total", "cpus,gpus"])
    def test_totals_are_divided_for_each_count(self, header):
        first, second = read(f"{header},nodes\n64,32,4 or 8 or 2\n1,16,2 or 4").jobs
        assert shapes(first, "cpu_units") == [(4, 8, 0, 16000), (8, 4, 1, 8000), (2, 16, 2, 32000)]
        assert (second.id, shapes(second)) == ("job-2", [(2, 8, 0), (4, 4, 1)])

    def test_amounts_that_may_be_either_get_a_warning(self):
        with pytest.warns(InputWarning, match="are read as for each"):
            [job] = read("gpus,gpu_type,nodes\n8,H100,2-3").jobs
        assert shapes(job) == [(2, 8, 0), (3, 8, 1)]

    @pytest.mark.parametrize(
        ("cell", "message"),
        [
            *((cell, "is a date") for cell in ("4-Feb", "Feb-04", "02. Apr", "2/4/2026")),
            (datetime(2026, 2, 4), "is a date"),
            ("64,128", "one number or a list"),
            ("1-999999999", "999,999,999 numbers of nodes; the limit is 64"),
            ("999999 or 999998", "the limit is 1,000,000"),
            *((cell, "a range such as") for cell in (2.4, "0-2", "2-", "2+", "02-04", [])),
        ],
    )
    def test_errors(self, cell, message):
        with pytest.raises(InputError, match=message):
            from_records(rows(HOSTS), [{"gpus_per_node": 4, "nodes": cell}])

    def test_a_list_and_decimal_commas(self):
        with pytest.raises(InputError, match="may be a list, or have a decimal comma"):
            read('cpus_per_node,nodes\n"1,5","2,4"')
        with pytest.raises(InputError, match=r"may be 1\.024 or 1024"):
            read('cpus_per_node,nodes\n"1,024","2,4"', columns={"nodes": "machine_count"})


class TestSplit:
    def test_gpus_are_split_for_each_kind_of_machine(self):
        [job] = read("cpus,memory_gib_per_node,gpus,split\n32,8,16,yes").jobs
        assert shapes(job, "cpu_units", "memory_units") == [
            (2, 8, 0, 16000, 8 * GIB),
            (4, 4, 1, 8000, 8 * GIB),
        ]

    @pytest.mark.parametrize("header", ["vram", "gpu_memory_total"])
    def test_memory_is_split_over_cards_and_machines(self, header):
        large, exact = read(f"cpus,{header}\n8,140Gi\n8,48Gi", split=True).jobs
        assert shapes(large, "gpu_memory", "cpu_units") == [
            (1, 2, 0, 70 * GIB, 8000),
            (2, 3, 1, 140 * GIB // 6, 4000),
        ]
        assert shapes(exact, "gpu_memory") == [(1, 1, 0, 48 * GIB), (1, 2, 1, 24 * GIB)]

    def test_decimal_sizes_fit_exactly(self):
        instance = read(machines="cpus,gpus,vram\n8,8,80GB")
        [job] = read_arrivals([{"name": "a", "vram": "160GB"}], instance, split=True).jobs
        assert (job.gpu_count, job.gpu_memory) == (2, instance.machines[0].gpu_memory)

    def test_cpus_may_take_more_machines_than_the_gpus_do(self):
        [job] = read("cpus,gpus\n128,4", split=True).jobs
        assert shapes(job, "cpu_units") == [(2, 2, 0, 64000), (4, 1, 1, 32000)]

    def test_the_option_leaves_other_rows_as_they_are(self):
        jobs = (
            "name,gpus,gpu_type,nodes,group,split\n"
            "no,8,,,,no\nhalf,0.5,,,,\nfits,4,,,,\ntyped,16,L4,,,\nwide,1,,2,,\nmember,8,,,g,\n"
        )
        assert read(jobs, split=True) == read(jobs.replace("16,L4,,,", "16,L4,,,yes"))

    def test_warnings(self):
        with pytest.warns(InputWarning, match="do not divide evenly"):
            [job] = read("gpus,split\n13,yes").jobs
        assert shapes(job) == [(2, 7, 0), (4, 4, 1)]
        with pytest.warns(InputWarning, match="record 0: .* so it is not split"):
            [job] = from_records(None, [{"vram": "140Gi"}], split=True).jobs
        assert (job.gpu_count, job.gpu_memory) == (1, 140 * GIB)

    @pytest.mark.parametrize("header", ["nodes", "workers", "gpus_per_node"])
    def test_a_row_that_gives_its_layout_cannot_be_split(self, header):
        with pytest.raises(InputError, match=f"only a total .* but the row has '{header}'"):
            read(f"vram,{header},split\n1Gi,2,yes")

    def test_too_big_names_the_option_which_then_places_the_job(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "m.csv").write_text(HOSTS)
        (tmp_path / "j.csv").write_text("name,vram\nllm,140Gi\n")

        def plan(*options):
            command = ["import", "csv", "m.csv", "j.csv", "-o", "i.json", *options]
            assert CliRunner().invoke(app, command).exit_code == 0
            return fragpack.solve(fragpack.load("i.json"), method="greedy")

        [unplaced] = plan().unplaced
        assert (unplaced.reason, unplaced.detail.split()[-1]) == ("too_big", "--split")
        assert [(p.job, p.shape, len(p.slots)) for p in plan("--split").placements] == [
            ("llm", 0, 2)
        ]


class TestServices:
    def test_a_row_for_each_service_and_shape(self):
        running = "name,machine,gpus,service,throughput\nold,big-0,1,chat,55.5\n"
        instance = read(services=SERVICES, running=running)
        chat, embed = instance.services
        assert (chat.demand, chat.survive, chat.rank, chat.quotas) == (100, "zone", 2, ["web"])
        assert shapes(chat, "gpu_type", "cpu_units", "throughput") == [
            (1, 1, 0, "H100", 4000, 60),
            (1, 2, 3, "L4", 4000, 25),
        ]
        assert shapes(embed, "gpu_units", "throughput") == [(1, 1, 0, 500, 2.5)]
        assert (instance.running[0].service, instance.running[0].throughput) == ("chat", 55.5)

    def test_without_services_the_column_is_something_else(self):
        with pytest.warns(InputWarning, match="'service' is not read"):
            instance = read(running="name,machine,gpus,service\nold,big-0,1,web\n")
        assert instance.running[0].service is None

    @pytest.mark.parametrize(
        ("services", "message"),
        [
            ("name,gpus,throughput\na,1,1", "no column for demand"),
            ("name,gpus,demand,throughput\na,1,,1", "record 0: 'demand' is blank"),
            ("name,gpus,demand,throughput\na,1,0,1", "column 'demand'.*more than 0"),
            ("name,gpus,demand,throughput\na,1,5,1\na,2,,", "record 1: 'throughput' is blank"),
            ("name,gpus,demand,rps\na,1,5,1\nb,1,5,1\na,2,,0", "record 2, column 'rps'.*than 0"),
            ("name,gpus,demand,throughput\na,1,5,1\na,2,6,2", "'6', but record 0"),
            ("name,gpus,demand,throughput,nodes\na,1,5,1,2", "record 0: .*replica runs on one"),
            ("name,gpus,demand,throughput,survive\na,1,5,1,yes", "the name of a label"),
            ("name,gpus,demand,throughput\njob,1,5,1", "has the id of a job"),
        ],
    )
    def test_errors(self, services, message):
        with pytest.raises(InputError, match=f"^services: .*{message}"):
            read("name,gpus\njob,1", services=services)

    def test_a_workbook(self, tmp_path):
        book = workbook(tmp_path / "b.xlsx", machines=HOSTS, Services=SERVICES)
        assert import_tables(book) == read(services=SERVICES)
        workbook(book, machines=HOSTS, jobs="name,gpus\na,1", services="name,owner\ndns,ann")
        with pytest.warns(InputWarning, match="the sheet of services is not read"):
            assert not import_tables(book).services
        workbook(book, machines=HOSTS, jobs="name,gpus\na,1", services=SERVICES + "x,-1,,1,1,,1")
        with pytest.raises(InputError, match="must be at least 0"):
            import_tables(book)

    def test_services_arrive_in_every_form(self, tmp_path):
        whole = read("name,gpus\na,1", services=SERVICES)
        (table := tmp_path / "s.csv").write_text(SERVICES)
        dumps = [service.model_dump(exclude_unset=True) for service in whole.services]
        (native := tmp_path / "s.json").write_text(json.dumps({"services": dumps}))
        book = workbook(tmp_path / "b.xlsx", jobs="name,gpus\na,1", services=SERVICES)
        alone = [table, native, pandas.read_csv(table), rows(SERVICES), dumps, whole.services]
        for source in alone:
            new = read_arrivals(source, read())
            assert (new.jobs, new.services) == ([], whole.services)
        for source in (book, whole, [*rows(SERVICES), {"name": "a", "gpus": 1}]):
            new = read_arrivals(source, read())
            assert (new.jobs, new.services) == (whole.jobs, whole.services)

    def test_arrivals_are_converted_in_every_shape(self):
        other = read("name,shape,cpus,gpus\na,1,2,1\na,2,4,0.5", services=SERVICES)
        coarse = read(units={"cpu": "core", "gpu": "0.01 GPU"})
        new = read_arrivals(other, coarse)
        assert shapes(new.jobs[0], "cpu_units", "gpu_units") == [
            (1, 1, 0, 2, 100),
            (1, 1, 1, 4, 50),
        ]
        assert shapes(new.services[1], "cpu_units", "gpu_units") == [(1, 1, 0, 1, 50)]

    def test_two_files_join_their_services(self, tmp_path):
        whole = read(services=SERVICES)
        fragpack.save(whole.replace(services=whole.services[:1]), cluster := tmp_path / "c.json")
        embed = whole.services[1].model_dump(exclude_unset=True)
        (batch := tmp_path / "j.json").write_text(json.dumps({"services": [embed]}))
        assert fragpack.load(cluster, batch) == whole
        batch.write_text(json.dumps({"services": [embed | {"demand": 0}]}))
        with pytest.raises(InputError, match=r"j\.json: services\[0\]\.demand"):
            fragpack.load(cluster, batch)


class TestSpread:
    def test_rules_go_to_the_group(self):
        jobs = (
            "name,gpus,count,group,spread,apart_labels\n"
            "a,1,3,,zone,\nb,1,,g,zone=2,zone\nc,1,,g,,\nd,1,2,,no,\n"
        )
        assert [group.model_dump(exclude_defaults=True) for group in read(jobs).groups] == [
            {"id": "a", "spread": {"label": "zone", "max_skew": 1}},
            {"id": "g", "spread": {"label": "zone", "max_skew": 2}, "apart_labels": ["zone"]},
        ]

    def test_a_label_that_no_machine_has_gets_a_warning(self):
        with pytest.warns(InputWarning, match="the label 'rack', which no machine has"):
            read("gpus,count,apart_labels\n1,2,rack")

    @pytest.mark.parametrize(
        ("cells", "message"),
        [
            ("yes,", "the name of a label"),
            ("zone|rack,", "expected one label"),
            ("zone=0,", "must be more than 0"),
            ("zone,2", "cannot have spread"),
        ],
    )
    def test_errors(self, cells, message):
        with pytest.raises(InputError, match=message):
            read(f"gpus_per_node,spread,nodes\n1,{cells}")


class TestOutputs:
    JOBS = (
        "name,alternative,cpus_per_node,gpus_per_node,gpu_type,nodes,same_label,count,spread\n"
        "tune,1,2,16,H100,,zone,,\ntune,2,4,4,,2,,,\nidle,,1,8,H100,3 or 4,,,\nweb,,1,0,,,,2,zone\n"
    )

    @pytest.fixture
    def instance(self):
        return read(self.JOBS, services=SERVICES)

    @pytest.fixture
    def plan(self):
        spots = [
            {"job": f"tune-{n}", "machine": f"small-{n}", "slots": [0, 1, 2, 3], "shape": 1}
            for n in (0, 1)
        ]
        replica = {"job": "chat-0", "machine": "big-0", "slots": [3], "shape": 0, "service": "chat"}
        return Plan(
            placements=[*spots, replica],
            unplaced=[{"job": id, "reason": "full"} for id in ("idle", "web-0", "web-1")],
            fallbacks=[{"job": "tune", "shape": 1, "reason": "too_big", "detail": "16 GPUs"}],
            shortfalls=[{"service": "embed", "reason": "quota"}],
        )

    def test_the_plans_table(self, instance, plan):
        keys = ("job", "action", "shape", "members", "service", "throughput", "reason", "gpus")
        records = fragpack.plan_records(instance, plan)
        assert [tuple(map(record.get, keys)) for record in records] == [
            ("tune-0", "place", 1, 2, None, None, "too_big", 4),
            ("tune-1", "place", 1, 2, None, None, "too_big", 4),
            ("chat-0", "place", 0, 1, "chat", 60, None, 1),
            ("idle", "unplaced", None, 3, None, None, "full", 8),
            ("web-0", "unplaced", None, None, None, None, "full", 0),
            ("web-1", "unplaced", None, None, None, None, "full", 0),
            ("embed", "short", None, None, "embed", None, "quota", None),
        ]
        assert [record["submission"] for record in records[:2]] == ["tune", "tune"]

    def test_the_plans_table_is_read_back_as_running_jobs(self, instance, plan):
        for table in (fragpack.plan_frame(instance, plan), rows(plan_csv(instance, plan))):
            after = from_records(rows(HOSTS), [], table, services=rows(SERVICES))
            assert [
                (j.id, j.machine, j.cpu_units, j.slots, j.group, j.service, j.throughput)
                for j in after.running
            ] == [
                ("tune-0", "small-0", 4000, [0, 1, 2, 3], "tune", None, None),
                ("tune-1", "small-1", 4000, [0, 1, 2, 3], "tune", None, None),
                ("chat-0", "big-0", 4000, [3], None, "chat", 60),
            ]

    def test_frames_are_read_back(self):
        running = "name,machine,gpus,service,throughput\nold,big-0,1,chat,55.5\n"
        instance = read(self.JOBS, services=SERVICES, running=running)
        frames = fragpack.waiting_frame(instance), fragpack.running_frame(instance)
        texts = [rows(frame.to_csv(index=False)) for frame in frames]
        fields = ("cpu_units", "gpu_units", "gpu_type", "same_label")
        for tables in (frames, texts):
            again = from_records(rows(HOSTS), *tables, services=rows(SERVICES))
            assert [shapes(job, *fields) for job in again.jobs] == [
                shapes(job, *fields) for job in instance.jobs
            ]
            assert again.groups == instance.groups
            assert (again.running[0].service, again.running[0].throughput) == ("chat", 55.5)

    def test_frames_after_a_plan_are_read_back(self, instance, plan):
        frames = fragpack.waiting_frame(instance, plan), fragpack.running_frame(instance, plan)
        again = from_records(rows(HOSTS), *frames, services=rows(SERVICES))
        after = fragpack.apply(instance, plan)
        assert shapes(again.jobs[0]) == [(3, 8, 0), (4, 8, 1)]
        assert {g.id: g for g in again.groups} == {g.id: g for g in after.groups}
        assert [(j.id, j.group, j.service, j.throughput, j.quotas) for j in again.running] == [
            ("tune-0", "tune", None, None, []),
            ("tune-1", "tune", None, None, []),
            ("chat-0", None, "chat", 60, ["web"]),
        ]

    def test_alternatives_are_added_to_an_instance(self, instance, tmp_path):
        (path := tmp_path / "jobs.csv").write_text(self.JOBS)
        added = fragpack.apply(read(), None, jobs=path)
        assert (added.jobs, added.groups) == (instance.jobs, instance.groups)

    def test_records_of_the_instance_format_are_read_back(self):
        wide = {"gpu_count": 8, "machine_count": 2, "cost": 5}
        native = Instance(
            machines=[{"id": "m", "cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * 4}],
            jobs=[{"id": "a", "gpu_units": 100, "shapes": [{"cpu_units": 2}, wide, {}]}],
            services=[{"id": "s", "demand": 9, "shapes": [{"gpu_units": 50, "throughput": 4}]}],
        )
        fields = ("cpu_units", "gpu_units", "throughput")
        for jobs in (native.jobs, fragpack.waiting_frame(native)):
            again = from_records(native.machines, jobs, services=native.services)
            assert shapes(again.jobs[0], *fields) == shapes(native.jobs[0], *fields)
            assert shapes(again.services[0], *fields) == shapes(native.services[0], *fields)

    def test_an_instance_is_saved_with_what_it_states(self, instance, tmp_path):
        fragpack.save(instance, path := tmp_path / "i.json")
        assert fragpack.load(path) == instance
        assert "gpu_count" not in json.loads(path.read_text())["jobs"][0]


@pytest.mark.parametrize(("column", "message"), [("memory", "memory"), ("vram", "gpu_memory")])
def test_a_catalogue_must_state_what_shapes_and_services_ask_for(column, message):
    kinds = [{"kind": "k", "cpus": 8, "gpus": 8, "price": 1}]
    for tables in (
        {"jobs": f"name,shape,gpus,{column}\na,1,1,0\na,2,2,1Gi"},
        {"services": f"name,demand,throughput,gpus,{column}\na,1,1,1,1Gi"},
    ):
        with pytest.raises(InputError, match=f"the jobs ask for {message}"):
            read_catalogue(kinds, read(**tables))
