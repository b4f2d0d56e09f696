"""Reservations close their nodes, and admit the jobs that name them."""

import json
import time
from datetime import datetime

import pytest

from fragpack import InputError, forecast
from slurm_records import HOUR, NOW, node, pending, reservation, running

NODES = [node("n1"), node("n2")]
FOR_MAINTENANCE = "ReqNodeNotAvail, Reserved for maintenance"
TEXT = """\
ReservationName=my works StartTime={start} EndTime={end} Duration=02:00:00
   Nodes=n[1-2] NodeCnt=2 CoreCnt=64 Features=(null) PartitionName=(null) Flags={flags}
{cores}   TRES=cpu=64
   Users=root Groups=(null) Accounts=(null) Licenses=(null) State={state} BurstBuffer=(null)
"""


def text(start=NOW + HOUR, end=NOW + 3 * HOUR, flags="MAINT", cores="", state="INACTIVE"):
    return TEXT.format(**locals())


def job(id, hours, **fields):
    return pending(id, cpus=32, time_limit=int(60 * hours), **fields)


def spans(found, machine="n1"):
    hours = [[(time - NOW) / HOUR for time in c.span] for c in found.machines[machine].closures]
    return list(map(tuple, hours))


def test_a_job_runs_before_a_maintenance_or_waits_for_its_end(read):
    jobs = [job(1, 0, state_reason=FOR_MAINTENANCE), job(2, 1.5), job(3, 1)]
    found = read(NODES, jobs, text=text())
    assert found.starts() == {"1": 3, "2": 3, "3": 0}
    assert not found.allows({"2": "n1"}) and found.said == ""
    as_json = read(NODES, jobs, reservations=[reservation("my works", "n[1-2]", 1, 3, "MAINT")])
    assert as_json.instance == found.instance


@pytest.mark.parametrize("reason", [FOR_MAINTENANCE, "Reservation"])
@pytest.mark.parametrize("given", [None, "No reservations in the system\n"])
def test_without_that_dump_the_job_is_told_what_to_dump(read, reason, given):
    found = read(NODES, [job(1, 9, state_reason=reason)], text=given)
    assert "scontrol show reservation" in found.jobs["1"].withheld
    assert forecast(found.instance).jobs[0].outlook == "unknown"


def test_unavailable_nodes_may_mean_a_maintenance(read):
    jobs = [job(1, 9, state_reason="ReqNodeNotAvail, UnavailableNodes:n3")]
    found = read(NODES, jobs)
    assert "may mean a maintenance" in found.said and found.pins({"1": "n1"})[0] == {}
    found = read(NODES, jobs, reservations=[])
    assert found.said == "" and found.pins({"1": "n1"})[0] == {"1": "n1"}


def test_only_a_reservation_that_has_begun_explains_a_closed_node(read):
    states = ["MAINTENANCE", "RESERVED"], ["RESERVED"], ["MAINT"], ["RESERVED"], ["DRAIN"]
    nodes = [node(f"n{k}", state=["IDLE", *state]) for k, state in enumerate(states)]
    given = [
        reservation("works", "n0,n4", -1, 2, "MAINT"),
        reservation("course", "n[1-2]", -1, 1),
        reservation("later", "n3", 4, 5),
    ]
    found = read(nodes, [job(1, 9), job(2, 9)], reservations=given)
    assert [name for name, each in found.machines.items() if each.schedulable] == ["n0", "n1"]
    assert found.starts() == {"1": 1, "2": 2}


def test_an_active_reservation_shows_that_its_start_has_passed(read):
    found = read([node(state=["IDLE", "MAINT"])], [job(1, 0.5)], text=text(state="ACTIVE"))
    assert found.instance.now == NOW + HOUR and found.starts() == {"1": 3}


@pytest.mark.parametrize(
    ("flag", "starts"),
    [
        ("HOURLY", [0, 1, 2, 3]),
        ("DAILY", [0, 24, 48, 72]),
        ("WEEKDAY", [0, 72, 96, 120]),
        ("WEEKEND", [0, 24, 48, 192]),
        ("WEEKLY", [0, 168, 336, 504]),
    ],
)
def test_a_series_is_written_out_and_nothing_is_promised_after_it(read, flag, starts):
    friday = (datetime(2027, 1, 22, 12).timestamp() - NOW) / HOUR
    given = [reservation("works", "n1", friday, friday + 0.5, flag)]
    found = read(NODES[:1], [job(1, 24 * 30)], reservations=given)
    assert [(start - friday, end - friday) for start, end in spans(found)[:4]] == [
        (start, start + 0.5) for start in starts
    ]
    assert found.starts() == {"1": "unknown"}


def test_a_series_follows_the_local_clock(read, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        found = read(NODES, text=text("2027-03-27T08:00:00", "2027-03-27T09:00:00", "DAILY"))
    time.tzset()
    first, second = spans(found)[:2]
    assert second[0] - first[0] == 23


@pytest.mark.parametrize(
    ("fields", "span", "said"),
    [
        ({"cores": "     NodeName=n1 CoreIDs=0-3\n"}, (1, 3), "some cores only"),
        ({"flags": "TIME_FLOAT"}, (1, float("inf")), "floating start"),
        ({"start": "Tomorr"}, (float("-inf"), float("inf")), "cannot be read: StartTime"),
        ({"end": 10**11 + 1, "flags": "DAILY"}, (float("-inf"), float("inf")), "out of range"),
    ],
)
def test_what_is_not_modelled_closes_more_and_admits_no_job(read, fields, span, said):
    found = read(NODES, [job(1, 1, resv_name="my works")], text=text(**fields))
    assert spans(found) == spans(found, "n2") == [span] and said in found.said
    assert "not one of whole nodes" in found.jobs["1"].withheld


@pytest.mark.parametrize("nodes", ["ALL", "n[1", 7])
def test_a_reservation_of_all_or_unreadable_nodes_closes_all(read, nodes):
    found = read(NODES, reservations=[reservation("works", nodes, 1, 2)])
    assert spans(found) == spans(found, "n2") != []


def test_a_cut_record_is_refused(read):
    with pytest.raises(InputError, match=r"more.txt: the record at line 1: .* truncated"):
        read(NODES, text=text()[:70])


def test_jobs_run_in_the_reservation_that_they_name_while_it_surely_lasts(read):
    named = {"resv_name": "course", "state_reason": "Reservation", "priority": 1}
    jobs = [job(1, 9), job(2, 9), *(job(id, 1, **named) for id in (3, 4, 5))]
    found = read(NODES, jobs, reservations=[reservation("course", "n2", 2, 4)])
    assert found.starts() == {"3": 2, "4": 3, "5": "unknown", "1": 0, "2": 4}
    assert found.eligible("3") == ["n2"] and "not sure to start" in found.jobs["5"].withheld


def test_a_job_that_runs_may_use_up_a_reservation(read):
    jobs = [running(1, {"n2": ""}, start_time=NOW, time_limit=300), job(2, 1, resv_name="course")]
    found = read(NODES, jobs, reservations=[reservation("course", "n2", -1, 4)])
    assert "not sure to start" in found.jobs["2"].withheld


@pytest.mark.parametrize(
    ("own", "other", "start"),
    [
        ("", "", "unknown"),
        ("OVERLAP", "", 0),
        ("OVERLAP", "MAINT", "unknown"),
        ("MAINT", "MAINT", 0),
    ],
)
def test_reservations_that_overlap(read, own, other, start):
    given = [reservation("own", "n1", -1, 4, own), reservation("other", "n1", 1, 9, other)]
    assert read(NODES, [job(1, 2, resv_name="own")], reservations=given).starts() == {"1": start}


def test_an_error_beside_reservations_is_only_a_warning(read):
    reply = {"reservations": [reservation("works", "n1", 1, 2)], "errors": [{"error": "slow"}]}
    found = read(NODES, text=json.dumps(reply))
    assert spans(found) == [(1, 2)] and "slow" in found.said
