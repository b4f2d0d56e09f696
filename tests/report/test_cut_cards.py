"""Cut cards in the terminal's map and listings."""

import pytest

import fragpack
from cut_cases import FOUR, ONE, THREE, blocked, cut, recut, running, wanting
from fragpack import Instance, Plan, Reservation
from fragpack.model.phrases import IN_UNITS
from fragpack.operating.summary import summarize
from fragpack.report.content.choices import Chosen
from fragpack.report.content.forecast import TimelineView, forecast_sentence
from fragpack.report.content.reservations import reservations_listing
from fragpack.report.occupancy import occupancy
from fragpack.report.terminal.capacity import print_headroom, print_inspection
from fragpack.report.terminal.defrag import print_defragmentation
from fragpack.report.terminal.explanation import print_explanation
from fragpack.report.terminal.plans import print_plan
from fragpack.report.terminal.slot_map import print_slot_map
from shown_text import lines_of
from small_cases import HOSTILE, busy


def test_a_plan_is_drawn_and_listed_with_starts_and_profiles():
    instance, plan = recut()
    lines = lines_of(print_plan, instance, plan, summarize(instance, plan))
    assert "m 4███████1▓··1▒×× ··××2███····×××× 0% 0%" in lines
    assert {"Job Machine Slots Starts Profile", "two m 1 2 2g.20gb", "mover m 0 4 1g.10gb"} < {
        *lines
    }


def test_the_lost_slices_add_up_to_the_estimate():
    use = occupancy(*recut())[0]
    assert [100 * sum(card) for card in use.lost_slices] == [fill.lost for fill in use.slots]


def test_many_cards_run_on_and_a_failed_one_is_blank():
    hosts = [cut(gpu_slots=[800, 0, 800, 800], schedulable=False)]
    instance = blocked(
        machines=hosts, running=[running("r", THREE, 4, 3)], workload_types=[], jobs=[]
    )
    lines = lines_of(print_slot_map, instance, Plan(placements=[]))
    assert lines[3:5] == [f"m (cordoned) {'/' * 16} {'/' * 16} 0% 0%", "[3] ////////3▒▒▒▒▒▒▒"]


@pytest.mark.parametrize("name", [HOSTILE, "\x1b", "大"])
def test_a_profiles_name_cannot_break_the_map(name):
    geometries = {"own": {"slices": 2, "profiles": {name: {"size": 1, "starts": [0, 1]}}}}
    instance = Instance(
        machines=[cut(geometry="own")],
        running=[running("r", name, 1)],
        jobs=[],
        geometries=geometries,
    )
    assert lines_of(print_slot_map, instance, Plan(placements=[]))[3] == "m ··|▒ 0% 0%"


def test_moves_and_explanations_have_starts():
    result = fragpack.defrag(blocked(), work_limit=0.5)
    spot = f"m [0] at slice {result.plan.moves[0].starts[0]}"
    assert f"r m [0] at slice 1 {spot} 1g.10gb" in lines_of(print_defragmentation, result)
    explanation = fragpack.explain(result.instance, result.plan, "r")
    lines = lines_of(print_explanation, explanation, Chosen([], []))
    assert lines[0] == f"r moves to {spot}, as a 1g.10gb"
    assert [line.startswith(spot) for line in lines if "in the plan" in line] == [True]


def test_reservations_and_forecasts_have_starts():
    kept = Reservation(job="a", machine="m", slots=[0, 1], starts=[4, 0], start=5)
    assert reservations_listing([kept], IN_UNITS).rows[0][1] == "m [0, 1] at slices 4, 0"
    held, jobs = [running("r", ONE, 1, duration=5)], [wanting("a", FOUR, duration=1)]
    forecast = fragpack.forecast(blocked(running=held, jobs=jobs))
    assert [lane.where for lane in TimelineView(forecast).lanes] == ["m [0] at slice 0"]
    assert forecast_sentence(forecast.jobs[0], IN_UNITS).endswith("time 5, on m [0] at slice 0")


def test_shapes_and_replicas_run_as_their_profiles():
    instance = Instance(
        machines=[cut(cards=2)],
        jobs=[{"id": "a", "shapes": [{"profile": THREE, "gpu_count": 2}]}],
        services=[{"id": "s", "demand": 1, "shapes": [{"profile": ONE, "throughput": 1}]}],
    )
    plan = fragpack.solve(instance, "greedy")
    lines = lines_of(print_plan, instance, plan, summarize(instance, plan))
    assert {"a 0 2 slots of 3g.40gb on A100/mig", "s 0 1g.10gb on A100/mig 1 1"} < {*lines}


def test_whole_cards_are_told_nothing_of_slices():
    instance, plan = busy()
    lines = [
        *lines_of(print_plan, instance, plan, summarize(instance, plan)),
        *lines_of(print_inspection, fragpack.inspect(instance, plan), 5),
        *lines_of(print_headroom, fragpack.headroom(instance), instance.units),
    ]
    words = ("slice", "profile", "starts", "misaligned")
    assert [line for line in lines if any(word in line.lower() for word in words)] == []
