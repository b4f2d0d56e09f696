"""The past jobs of `sacct`, as text and as JSON."""

import json
import time
from pathlib import Path

import pytest

from fragpack import InputError, Instance, Machine, import_tables, load, replay, save
from slurm_records import Imported, node, number, reservation

SAMPLE = Path(__file__).parents[3] / "instances/history"
T = 1_800_000_000
TRES = "billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=32G,node=1"


def row(id=1, **cells):
    times = {"Submit": T, "Eligible": T + 10, "Start": T + 60, "End": T + 3660}
    spans = {"Elapsed": "01:00:00", "Timelimit": "04:00:00"}
    plain = {"JobID": id, "Partition": "main", "State": "COMPLETED"} | times | spans
    return {k: str(v) for k, v in (plain | {"AllocTRES": TRES} | cells).items() if v is not None}


def parsable(*rows, mark="|", end=""):
    return "".join(mark.join(cells) + end + "\n" for cells in (rows[0], *map(dict.values, rows)))


def fixed(*rows, **widths):
    widths = {name: widths.get(name, 10) for name in rows[0]}

    def cell(name, text):
        is_cut = len(text) > widths[name] and name != "Elapsed"
        return (text[: widths[name] - 1] + "+" if is_cut else text).rjust(widths[name]) + " "

    lines = [{n: n for n in widths}, {n: "-" * width for n, width in widths.items()}, *rows]
    return "".join("".join(map(cell, line, line.values())) + "\n" for line in lines)


@pytest.fixture
def history(tmp_path):
    def read(*dumps, nodes=(), **options):
        texts = [parsable(*each) if isinstance(each, list) else each for each in dumps]
        texts += [json.dumps({"nodes": nodes})] if nodes else []
        for at, text in enumerate(texts):
            (tmp_path / f"{at}.txt").write_text(text, encoding="utf-8")
        imported = Imported(*(tmp_path / f"{at}.txt" for at in range(len(texts))), **options)
        # The import does not validate the jobs together, so every test does.
        save(imported.instance, tmp_path / "saved.json")
        assert load(tmp_path / "saved.json").model_dump() == imported.instance.model_dump()
        return imported

    return read


def test_a_job_arrives_when_eligible_and_keeps_its_limit_and_its_real_start(history):
    found = history([row(User="ada", Account="ada-lab", JobName="secret")])
    [job] = found.instance.jobs
    assert (job.arrival, job.reported_start) == (T + 10, T + 60)
    assert (job.duration, job.estimate) == (3600, 14400)
    assert (job.cpu_units, job.memory_units, job.selector) == (8000, 32768, {})
    assert (job.gpu_units, job.gpu_count, job.gpu_type) == (1000, 2, "a100")
    assert (found.instance.now, found.instance.machines, found.said) == (T + 10, [], "")
    assert not any(name in found.instance.model_dump_json() for name in ("ada", "secret"))


ROWS = [row(), row("1.batch", Timelimit=""), row(2, Elapsed="10-00:00:00", Timelimit="12-00:00:00")]


@pytest.mark.parametrize(
    "text",
    [
        parsable(*ROWS, end="|"),
        parsable(*ROWS, mark="\t"),
        parsable(*ROWS, mark="^|^"),
        parsable(*ROWS, mark=","),
        parsable(*(each | {"ReqTRES": "billing=1,cpu=1"} for each in ROWS), mark=","),
        parsable(*({k: f'"{v}"' for k, v in each.items()} for each in ROWS), mark=","),
        parsable(*({k.upper(): v for k, v in reversed(each.items())} for each in ROWS)),
        parsable(*({"JobName": 'a|"b'} | each for each in ROWS)),
        parsable(*ROWS).replace("32G", "32768M").replace("\n", "\r\n"),
        "\ufeff$ sacct -P -o JobID,Start,End\n\n" + parsable(*ROWS[:2]) + parsable(*ROWS),
        fixed(*ROWS, AllocTRES=70),
    ],
)
def test_every_layout_gives_the_same_history(history, text):
    found = history(text)
    assert (found.instance, found.said) == (history(ROWS).instance, "")
    assert {id: job.duration for id, job in found.jobs.items()} == {"1": 3600, "2": 864_000}


def test_dates_are_in_the_local_zone(history):
    text = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(T + 30))
    assert history([row(Start=text)]).jobs["1"].reported_start == T + 30


@pytest.mark.parametrize(
    ("cells", "arrival", "duration", "estimate"),
    [
        ({"Eligible": "Unknown", "Timelimit": "UNLIMITED"}, T, 3600, None),
        ({"Eligible": T + 61, "Timelimit": "Partition_Limit"}, T + 60, 3600, None),
        ({"Elapsed": None, "Timelimit": None, "TimelimitRaw": 90}, T + 10, 3600, 5400),
        ({"Elapsed": None, "ElapsedRaw": 70, "Submit": None}, T + 10, 70, 14400),
        ({"Elapsed": "00:00:00", "State": "FAILED"}, T + 10, 1, 14400),
        ({"Elapsed": "05:00", "State": "RUNNING", "End": "Unknown"}, T + 10, 300, 14400),
        ({"Elapsed": "900-00:00:00", "State": "RUNNING", "End": "Unknown"}, T + 10, 14400, 14400),
    ],
)
def test_times(history, cells, arrival, duration, estimate):
    found = history([row(**cells)])
    job = found.jobs["1"]
    assert (job.arrival, job.duration, job.estimate) == (arrival, duration, estimate)
    assert ("running" in found.said) == (cells.get("State") == "RUNNING")


def test_jobs_that_never_ran_are_counted(history):
    nothing = {"Elapsed": "00:00:00", "AllocTRES": ""}
    found = history(
        [
            row(),
            row("2_[0-8:2,11%4]", State="PENDING", Start="Unknown", **nothing),
            row(3, State="CANCELLED by 7", Start="None", **nothing),
            row(4, State="CANCELLED by 7", End=T + 60, **nothing),
        ]
    )
    assert (list(found.jobs), found.said) == (["1"], "8 jobs never ran: left out")


def test_each_run_of_a_requeued_job_counts_and_overlapping_dumps_count_once(history):
    again = {"Submit": T + 4000, "Start": T + 5000}
    early = [row(State="REQUEUED"), row(**again, State="RUNNING", End="Unknown", Elapsed="00:10")]
    found = history(early, [row(**again, End=T + 8600)])
    runs = {id: (job.arrival, job.duration) for id, job in found.jobs.items()}
    assert runs == {"1": (T + 10, 3600), "1/2": (T + 4000, 3600)}
    assert found.said == "1 job started more than once: each run is a job (1)"


def test_a_job_on_several_nodes_is_a_gang_with_the_same_totals(history):
    found = history([row("7_3", AllocTRES="cpu=9,gres/gpu=7,mem=1.50G,node=2")])
    parts = {id: (j.cpu_units, j.memory_units, j.gpu_count) for id, j in found.jobs.items()}
    assert parts == {"7_3-0": (5000, 768, 4), "7_3-1": (4000, 768, 3)}
    [group] = found.instance.groups
    assert (group.id, group.min_placed, group.max_per_machine) == ("7_3", 2, 1)
    assert group.same_gpu_type


def test_the_components_of_a_heterogeneous_job_are_one_gang(history):
    two = "cpu=2,mem=2G,node=2"
    rows = [row("8+0"), row("8+1", AllocTRES=two), row(8, AllocTRES=two, Start=T + 99)]
    groups = history(rows).instance.groups
    sizes = [(group.id, group.min_placed, group.same_gpu_type) for group in groups]
    assert sizes == [("8", 3, False), ("8/3", 2, False)]


@pytest.mark.parametrize(
    ("gres", "count", "types"),
    [
        ("gres/gpu=2,gres/gpumem=80G,gres/gpuutil=90", 2, None),
        ("gres/gpu:a100=2", 2, "a100"),
        ("gres/gpu:t4=1,gres/gpu:v100=2,gres/gpu=3", 3, ["t4", "v100"]),
        ("gres/gpu:t4=1,gres/gpu=3", 3, None),
        ("gres/shard=2", 1, None),
    ],
)
def test_gpus(history, gres, count, types):
    rows = [row(AllocTRES=f"cpu=1,{gres},node=1")]
    job = history(rows).jobs["1"]
    assert (job.gpu_count, job.gpu_units, job.gpu_type) == (count, 1000, types)
    assert history(rows, any_gpu_type=True).jobs["1"].gpu_type is None


def test_shards_are_parts_of_the_nodes_cards(history):
    rows = [row(AllocTRES="cpu=1,gres/shard=3,node=1")]
    assert history(rows, nodes=[node(gres="gpu:l4:2,shard:8")]).jobs["1"].gpu_units == 750
    assert "a whole card" in history(rows).said


@pytest.mark.parametrize(
    ("asked", "each"), [("4000Mc", 16000), ("16Gn", 16384), ("16G", 8192), ("0n", 0), ("0?", 0)]
)
def test_memory_comes_from_the_request_if_need_be(history, asked, each):
    found = history([row(AllocTRES="cpu=8,node=2", ReqMem=asked)])
    assert [job.memory_units for job in found.instance.jobs] == [each, each]
    assert "AccountingStorageTRES=gres/gpu" in found.said


@pytest.mark.parametrize(
    "cells",
    [
        {"Start": "Ystday 10:00"},
        {"Submit": "9" * 30},
        {"Elapsed": "soon"},
        {"JobID": "secret"},
        {"AllocTRES": ""},
        {"AllocTRES": None},
        {"AllocTRES": "cpu=1,node=999999999"},
        {"AllocTRES": "cpu=1,gres/gpu=999,node=1"},
    ],
)
def test_an_odd_record_is_named_and_left_out(history, cells):
    found = history([row(), row(2, **cells)])
    assert list(found.jobs) == ["1"]
    assert found.said.startswith("1 record left out")
    assert found.said.endswith(("(line 3)", "(job 2)"))
    assert "secret" not in found.said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (parsable(row(AllocTRES=None, Start=None)), "lacks Start, AllocTRES"),
        (parsable(row(JobID=None)), "lacks JobID"),
        (fixed(row()), "line 3: sacct cut AllocTRES short, to 'billing=8\\+'"),
        (fixed(row("12345678_100"), AllocTRES=70), "cut JobID short"),
        (parsable(row()).partition("\n")[2], "has no header"),
        (parsable(row(Start="None")), r"no job that ran \(1 job never did\)"),
        (parsable(row(Start="10:00")), "line 2: Start is no time"),
    ],
)
def test_a_dump_that_cannot_serve_gets_the_command(history, text, cause):
    with pytest.raises(InputError, match=rf"0.txt: .*{cause}.* sacct -aXDP .*,AllocTRES`"):
        history(text)


def test_the_limit_on_jobs_counts_nodes(history):
    wide = [row(number, AllocTRES="cpu=60000,node=60000") for number in range(1, 18)]
    with pytest.raises(InputError, match=r"17 jobs ran, which count as 1,020,000, .* Give"):
        history(wide)


def test_past_and_present_jobs_do_not_mix(history):
    with pytest.raises(InputError, match="not both"):
        history([row()], "No jobs in the system")


def test_reservations_do_not_bind_a_history(history):
    works = json.dumps({"reservations": [reservation("works", "n1", 0, 1)]})
    found = history([row()], works, nodes=[node("n1")])
    assert "reservations or topology: they are not used" in found.said
    assert not found.machines["n1"].closures


def record(id, *, is_new, task=None, offset=None):
    wrap = number if is_new else lambda value: value
    tres = [("cpu", None, 8), ("mem", "", 32768), ("node", None, 1), ("energy", "", -2)]
    tres += [("gres", "gpu", 2), ("gres", "gpu:a100", 2)]
    times = {"submission": T, "eligible": T + 10, "start": T + 60, "end": T + 9999, "elapsed": 3600}
    return {
        "job_id": id,
        "partition": "main",
        "state": {"current": ["COMPLETED"] if is_new else "COMPLETED"},
        "time": times | {"limit": wrap(240)},
        "array": {"job_id": 0 if task is None else 5, "task_id": wrap(task)},
        "het": {"job_id": 0 if offset is None else 9, "job_offset": wrap(offset)},
        "tres": {"allocated": [{"type": t, "name": n, "id": 1, "count": c} for t, n, c in tres]},
        "steps": [{"time": {"start": wrap(T)}}],
    }


@pytest.mark.parametrize("is_new", [False, True])
def test_json_gives_what_the_text_does(history, is_new):
    parts = {1: {}, 6: {"task": 0}, 9: {"offset": 0}, 10: {"offset": 1}}
    jobs = [record(id, is_new=is_new, **part) for id, part in parts.items()]
    found = history(json.dumps({"jobs": [*jobs, {"job_id": 11, "time": 3}]}))
    assert found.instance == history([row(), row("5_0"), row("9+0"), row("9+1")]).instance
    assert found.said.endswith("(jobs[4])")


def test_an_error_of_slurms_is_passed_on(history):
    reply = {"meta": {"command": ["sacct"]}, "errors": [{"error": "Too much data"}]}
    jobs = [record(1, is_new=True)]
    assert "jobs may be missing" in history(json.dumps(reply | {"jobs": jobs})).said
    with pytest.raises(InputError, match="holds only Slurm's error 'Too much data'"):
        history(json.dumps(reply | {"jobs": []}))


def test_nodes_are_free_and_bind_by_partition_while_bought_ones_serve_all(history):
    busy = {"state": ["ALLOCATED", "DRAIN"], "gres_used": "gpu:a100:2(IDX:0-1)", "alloc_cpus": 32}
    nodes = [node("n1", "gpu:a100:2", **busy), node("n2", partitions=["other"])]
    found = history([row(), row(2)], nodes=nodes)
    instance = found.instance
    assert (instance.running, found.said) == ([], "")
    assert replay(instance, "easy", mode="timed").waiting.max == 3600
    sizes = {"cpu_units": 8000, "memory_units": 32768, "gpu_slots": [1000] * 2}
    bought = instance.new_machines.set_up(Machine(id="new", gpu_type="a100", **sizes))
    larger = instance.replace(machines=[*instance.machines, bought])
    assert replay(larger, "easy", mode="timed").waiting.max == 0


def test_jobs_of_nodes_that_are_gone_are_named(history):
    rows = [row(Partition="retired"), row(2, AllocTRES="cpu=1,gres/gpu:k80=1,node=1")]
    found = history(rows, nodes=[node()])
    assert found.jobs["1"].selector == {}
    assert "'retired', which no node is in: any node will do (1)" in found.said
    assert "no node of the partition can hold: a replay rejects such a job (2)" in found.said


def test_the_sample_replays_on_its_nodes():
    instance = Imported(SAMPLE / "sacct.txt", SAMPLE / "nodes.txt").instance
    assert Instance.model_validate(instance.model_dump()).jobs == instance.jobs
    rows = replay(instance, "easy", mode="timed").rows("sizes")
    assert sum(each["rejected"] for each in rows) == 0 < sum(each["jobs"] for each in rows)


@pytest.mark.parametrize(
    "text", [parsable(row()), parsable(row(AllocTRES=None, ReqMem="32G")), fixed(row())]
)
def test_the_reader_of_tables_sends_it_here(tmp_path, text):
    (tmp_path / "jobs.txt").write_text(text)
    with pytest.raises(InputError, match="output of sacct; read it with `fragpack import slurm`"):
        import_tables(None, tmp_path / "jobs.txt")
