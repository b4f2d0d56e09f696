"""No job is dated to 1970, however the time is written."""

from datetime import UTC, datetime, timedelta

import pytest

from fragpack import InputError, apply, from_records, solve

HOSTS = [{"cpus": 8, "gpus": 4}]
EIGHT = datetime(2026, 3, 2, 8, tzinfo=UTC)
DATED = from_records(HOSTS, [], now=EIGHT)


@pytest.mark.parametrize("now", ["2026-03-02 08:00", EIGHT, EIGHT.timestamp(), "1772438400"])
def test_the_first_date_starts_the_clock(now):
    instance = from_records(HOSTS, [{"gpus": 4, "count": 2, "duration": "2h", "deadline": "4h"}])
    after = apply(instance, solve(instance, "greedy"), now=now, drop_finished=True)
    [runs], [waits] = after.running, after.jobs
    assert runs.started == waits.arrival == waits.deadline - 4 * 3600 == EIGHT.timestamp()


@pytest.mark.parametrize("now", ["10m", "0:10:00", timedelta(minutes=10)])
def test_a_length_advances_a_clock_of_dates(now):
    assert apply(DATED, None, now=now).now == DATED.now + 600


def test_clocks_do_not_mix():
    with pytest.raises(InputError, match=r"10 min is before the instance's now \(2026-03-02 08:00"):
        apply(DATED, None, now=600)
    with pytest.raises(InputError, match="nothing tells how much time has passed"):
        apply(from_records(HOSTS, [{"gpus": 1}], now="10m"), None, now=EIGHT)


@pytest.mark.parametrize("key", ["arrival", "deadline"])
@pytest.mark.parametrize("way", [lambda rows: rows, lambda rows: from_records(None, rows)])
def test_a_new_jobs_moments_are_dates_on_a_clock_of_dates(key, way):
    with pytest.raises(InputError, match=f"job 'j' has the {key} 4 h, .* write it as a date"):
        apply(DATED, None, jobs=way([{"name": "j", "gpus": 1, key: "4h"}]))


def test_an_imports_account_gives_now_as_a_date():
    lines = []
    from_records(HOSTS, [{"gpus": 1, "arrival": EIGHT}], account=lines.append)
    assert "  now: 2026-03-02 08:00 UTC, the latest arrival" in lines
