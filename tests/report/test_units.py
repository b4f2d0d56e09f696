"""The terminal, the page and the plots speak in an instance's units."""

import html
import json
import re

import pytest

import fragpack
from fragpack.model import Instance
from fragpack.model.units import UNKNOWN, Units
from manual import run_command
from report_cases import INSTANCES, rented
from small_cases import HOSTILE, job, machine

RESERVATION = "wide big [0, 1] 2026-01-01 02:05 UTC 2 h 5 min"


@pytest.fixture(scope="module")
def solved():
    return rented()


@pytest.fixture
def printed(solved, tmp_path, monkeypatch):
    """The lines of a command, in a folder with `in.json` and `plan.json`."""
    monkeypatch.chdir(tmp_path)
    for record, name in zip(solved, ("in.json", "plan.json"), strict=True):
        fragpack.save(record, name)
    return lambda command: [
        " ".join(line.split()) for line in run_command(f"fragpack {command}").splitlines()
    ]


def words_of(*results, folder):
    fragpack.write_report(folder / "page.html", *results)
    body = re.sub(r"(?s)<(script|style).*?</\1>", "", (folder / "page.html").read_text())
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_solve_shows_money_and_reservations_and_what_its_proof_rests_on(printed):
    lines = printed("solve in.json --method cpsat --work-limit 1")
    assert lines[0].endswith("1 of 2 machines in use, priced at $16.37 an hour")
    assert RESERVATION in lines
    assert "price an hour $16.37 $16.37 -" in lines
    assert "t 0 0 0 0 1.5 of 8 cores, 512 MiB of 2 GiB of memory" in lines
    assert any(re.match(r"price \S+ per \$1 \$16.37 an hour \$16.37 an", line) for line in lines)
    claims = [line for line in lines if "no plan" in line.lower()]
    assert claims
    assert all("plan that keeps the reservations" in line for line in claims)
    assert lines[-1].startswith("Status: optimal among plans that keep the reservations;")


def test_without_prices_or_reservations_neither_is_mentioned(printed):
    text = "\n".join(printed(f"solve {INSTANCES}/deadlines.json -m greedy -o p.json"))
    text += "\n".join(printed(f"check {INSTANCES}/deadlines.json p.json"))
    assert text.count("lateness 20 per minute") == 2
    assert not re.search("price|reserv", text)


def test_explain_lists_the_reservations(printed):
    lines = printed("explain in.json plan.json long")
    assert lines[0] == "long is unplaced: reserved"
    assert lines[2].endswith("can run at 2026-01-01 02:06 UTC")
    assert RESERVATION in lines


def test_compare_says_why_a_lower_total_does_not_win(printed):
    lines = printed("compare in.json --methods first-fit,greedy")
    assert "Price an hour Reservations" in lines[1]
    assert lines[-1].endswith(
        "greedy, with the lowest total of the plans that keep the reservations."
    )


def test_inspect_and_headroom(printed):
    assert printed("inspect in.json")[0].startswith("2.75 of 3 GPUs are free;")
    shape = printed("headroom in.json --gpus 0.5 --min-gpu-memory 40Gi --cpus 500m --memory 2Gi")[1]
    assert shape == "Shape: 0.5 of a GPU (cards of 40 GiB or more), 0.5 cores, 2 GiB of memory"
    rows = printed("headroom in.json")
    assert any(row.startswith("20 GiB of card memory on a GPU 1.5 cores 512 MiB") for row in rows)


def test_what_has_no_unit_stays_in_units(printed):
    assert printed(f"inspect {INSTANCES}/rules.yaml")[0].startswith("996 of 1,056 GPU units are")
    shape = printed(f"headroom {INSTANCES}/rules.yaml --like notebook")[1]
    assert shape == "Shape: GPU 1 × 12 (L4), 2 cores, 8 GiB of memory"


def test_json_keeps_the_instances_own_numbers(printed):
    data = json.loads("".join(printed("inspect in.json --json")))
    assert (data["total"]["free"], data["units"]["gpu"]) == (2750, "0.001 GPU")


def test_check_names_the_jobs_that_start_before_they_arrive(printed):
    early = Instance(machines=[machine("m")], jobs=[job("soon", 100, arrival=5)], now=0)
    fragpack.save(early, "early.json")
    printed("replay early.json --method greedy -o all.json")
    line = "It takes every job to have arrived, and starts 1 job before it arrives: soon"
    assert printed("check early.json all.json")[1] == line


def test_defrag_says_what_it_saves(printed):
    instance = Instance(
        units=Units(gpu="0.01 GPU", currency="EUR", period="month"),
        machines=[machine("n", count=2, price=1499.5)],
        running=[job(f"j{n}", 50, machine=f"n-{n}", slots=[0]) for n in range(2)],
        jobs=[],
    )
    fragpack.save(instance, "spread.json")
    lines = printed("defrag spread.json --method cpsat --work-limit 1")
    assert lines[1] == "The machines in use cost 1,499.50 EUR a month less than without moves."
    assert any("0 GPUs 2,999.00 EUR" in line for line in lines)


def test_forecasts_replays_and_sweeps_count_hours_from_0(printed):
    backlog = INSTANCES / "backlog.yaml"
    lines = printed(f"forecast {backlog}")
    assert "Wait to come mean 1 h 47 min, longest 3 h" in lines
    assert any(line.startswith("export 40 min 40 min") for line in lines)
    lines += printed(f"replay {backlog} --mode timed --method horizon")
    assert "40 min 7 100.0% 0 GPUs 2 5" in lines
    lines += printed(f"sweep {backlog} --mode timed --methods horizon --processes 1")
    assert any(line.startswith("horizon 1 77.96% 1 1 h 47 min 3 h") for line in lines)
    assert "time unit" not in " ".join(lines)


def test_the_page(solved, tmp_path):
    page = words_of(*solved, folder=tmp_path)
    for words in (
        "Their price an hour $16.37",
        f"Reservations Room reserved for On From In {RESERVATION}",
        "optimal among plans that keep the reservations",
        "1.5 of 8 cores",
        "1 per 0.001 GPU",
    ):
        assert words in page
    assert "GPU units" not in page


def test_a_move_of_a_job_with_only_card_memory_takes_gpus(solved, tmp_path):
    instance = solved[0].replace(jobs=[], patience=False)
    result = fragpack.defrag(instance, drain="big", any_gpu_type=True, work_limit=1)
    assert "1. chat big [0] small [0] 0.833 1" in words_of(result, folder=tmp_path)


def test_a_currency_is_text(tmp_path):
    kinds = {"machines": [machine("kind", price=2.5)]}
    units = Units(currency=HOSTILE, period="day")
    instance = Instance(units=units, machines=[], jobs=[job("j", 100)])
    result = fragpack.size(instance, kinds, growth=1, work_limit=1)
    shown = HOSTILE.upper().replace("\x1b", "\\x1b")
    assert f"Buy 1 machine for 2.50 {shown} a day" in words_of(result, folder=tmp_path)
    assert "</SCRIPT>" not in (tmp_path / "page.html").read_text()


def test_axes_name_their_units(solved):
    def titles(*results):
        plots = fragpack.plot(*results).values()
        return {title for p in plots for a in p.axes for title in (a.get_xlabel(), a.get_ylabel())}

    backlog = fragpack.load(INSTANCES / "backlog.yaml")
    assert "Expected loss (GPUs)" in titles(*solved)
    for instance, time, gpu in (
        (backlog, "hours", "GPUs"),
        (backlog.replace(units=UNKNOWN), "time units", "GPU units"),
    ):
        assert f"From now ({time})" in titles(fragpack.forecast(instance))
        replayed = fragpack.replay(instance, "horizon", mode="timed")
        assert {f"From the start ({time})", f"Fragmentation ({gpu})"} <= titles(replayed)
    [timeline] = fragpack.plot(fragpack.forecast(backlog))["timeline"].axes
    assert timeline.get_xlim() == pytest.approx((0, 241 / 60))


def test_a_notebook_shows_dates_and_what_optimal_means(solved):
    shown = solved[1]._repr_html_()
    assert "among plans that keep its reservations" in shown
    assert "<td>2026-01-01 02:05 UTC</td>" in shown
