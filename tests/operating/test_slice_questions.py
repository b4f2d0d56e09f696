"""Reasons, `explain`, `inspect`, `headroom` and a plan's figures where cards are cut."""

import random

import pytest
from typer.testing import CliRunner

import fragpack
from cut_cases import FOUR, ONE, THREE, TWO, WHOLE, blocked, cut, recut, running, wanting
from fragpack import InputError, InputWarning, Instance, Job, Plan
from fragpack.cli.app import app
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from fragpack.operating.capacity import shape_of
from fragpack.operating.gpus import GpuScale
from fragpack.operating.summary import summarize
from small_cases import job, machine

MISALIGNED = (
    "1 card has enough slices free, but misaligned: on slot 0 of 'm' it may start only at 0, "
    "and 'r' is in the way; defrag may make room"
)
ON_OFFER = "the profiles on offer are 1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb"
FIXED = [[ONE, 0], [THREE, 4]]


def reasons(instance):
    return [(row.reason, row.detail) for row in fragpack.solve(instance, "greedy").unplaced]


def excluded(instance, name="a"):
    return fragpack.explain(instance, fragpack.solve(instance, "greedy"), name).excluded


def test_a_misaligned_card_is_named_and_defrag_mends_it():
    assert reasons(blocked()) == [("fragmented", f"wants a 4g.40gb instance, {MISALIGNED}")]
    assert excluded(blocked()) == {"misaligned": 1}
    assert fragpack.defrag(blocked(), work_limit=0.5).plan.unplaced == []


@pytest.mark.parametrize(("cards", "code"), [(1, "cluster_full"), (2, "fragmented")])
def test_too_few_slices_are_not_misaligned(cards, code):
    held = [running(f"{p}{s}", p, at, s) for s in range(cards) for p, at in ((FOUR, 0), (ONE, 4))]
    instance = blocked(machines=[cut(cards=cards)], running=held)
    lack = f"the best card has 3 of the 4 slices free, {3 * cards} are free in all"
    assert reasons(instance) == [(code, f"wants a 4g.40gb instance, {lack}")]
    assert excluded(instance) == {"gpu": 1}


def test_slices_decide_and_not_units_that_were_rounded_down():
    held = [running(f"r{at}", ONE, at) for at in range(7)]
    assert reasons(blocked(machines=[cut(gpu_slots=[15])], running=held))[0][0] == "cluster_full"


@pytest.mark.parametrize("offers", [[FIXED], [[[ONE, 0]], [[WHOLE, 0]]]])
def test_free_slices_that_a_card_does_not_offer_are_no_case_for_defrag(offers):
    instance = blocked(
        machines=[cut(cards=len(offers), offers=offers)],
        running=[running("r", ONE, 0)],
        jobs=[wanting("a", ONE)],
    )
    [(code, detail)] = reasons(instance)
    assert (code, detail.endswith("not where the profile is offered")) == ("cluster_full", True)
    assert excluded(instance) == {"offers": 1}
    [survey] = fragpack.inspect(instance).slices
    assert (survey.misaligned, survey.not_offered) == (0, len(offers))


def test_offers_that_overlap_can_be_misaligned():
    instance = blocked(machines=[cut(offers=[[[FOUR, 0], [ONE, 1], [ONE, 6]]])])
    assert reasons(instance)[0][1].endswith(MISALIGNED)


@pytest.mark.parametrize(
    ("hosts", "others"),
    [
        ([cut(offers=[FIXED])], "the profiles on offer are 1g.10gb, 3g.40gb"),
        ([machine("m")], "no machine has a geometry"),
    ],
)
def test_a_profile_that_no_machine_offers_is_excluded(hosts, others):
    names = (FOUR, "1g.5gb", "2g.10gb")
    instance = Instance(machines=hosts, jobs=[wanting(name, name) for name in names])
    assert reasons(instance) == [
        ("excluded", f"wants the profile {name}, which no machine offers; {others}")
        for name in names
    ]


def test_a_plain_job_is_told_that_the_cards_are_cut():
    hosts, jobs = [cut(), machine("cpu", [])], [job("a", 100)]
    all_cut = ("excluded", f"has no profile, but every card is cut; {ON_OFFER}")
    assert reasons(Instance(machines=hosts, jobs=jobs)) == [all_cut]
    hosts.append(machine("whole", schedulable=False))
    assert "1 by cards that are cut" in reasons(Instance(machines=hosts, jobs=jobs))[0][1]


def test_a_job_on_several_cards_counts_their_starts():
    jobs = [wanting("a", FOUR, gpu_count=2), wanting("b", FOUR, gpu_count=3)]
    two, three = reasons(blocked(machines=[cut(cards=2)], jobs=jobs))
    assert two[1].endswith(f"the best machine has a free start on 1, 1 in all; {MISALIGNED}")
    assert three[0] == "too_big"
    assert three[1].endswith("on each of 3 GPUs, the best machine offers it on 2")


@pytest.mark.parametrize(
    ("fields", "code"),
    [({"cpu_units": 9}, "short_of_cpu"), ({"machine_count": 2}, "gang_incomplete")],
)
def test_another_cause_mentions_misaligned_cards_too(fields, code):
    held = [running("r", ONE, 1), {"id": "hog", "cpu_units": 8, "machine": "n"}]
    instance = blocked(
        machines=[cut(), cut("n")], running=held, jobs=[wanting("a", FOUR, **fields)]
    )
    reason, detail = reasons(instance)[0]
    assert (reason, detail.endswith(MISALIGNED)) == (code, True)


def test_a_job_is_not_in_the_way_of_its_own_first_shape():
    shapes = [{"profile": FOUR}, {"profile": TWO}]
    instance = blocked(jobs=[{"id": "a", "shapes": shapes}])
    [fallback] = fragpack.solve(instance, "greedy").fallbacks
    assert fallback.detail.endswith(MISALIGNED)


@pytest.mark.parametrize("seed", range(30))
def test_reasons_and_headroom_agree_with_a_count_by_hand(seed):
    draw, profiles = random.Random(seed), BUILT_IN_GEOMETRIES["A100-80GB"].profiles
    taken = {(name, slot): set() for name in "mn" for slot in range(2)}

    def free_starts(card, name):
        own = profiles[name]
        return [at for at in own.starts if taken[card].isdisjoint(own.slices_from(at))]

    held = []
    for at, card in enumerate([*taken] * 2):
        if starts := free_starts(card, name := draw.choice([ONE, ONE, TWO, THREE])):
            taken[card].update(profiles[name].slices_from(start := draw.choice(starts)))
            held.append(running(f"r{at}", name, start, card[1], card[0], movable=at % 2 == 0))
    jobs = [wanting(f"j{at}", draw.choice(list(profiles))) for at in range(8)]
    instance = Instance(machines=[cut("m", 2), cut("n", 2)], running=held, jobs=jobs)
    plan = fragpack.solve(instance, "greedy")
    wants = {each.id: each.profile for each in instance.jobs}
    for row in plan.placements:
        taken[row.machine, *row.slots].update(profiles[wants[row.job]].slices_from(*row.starts))
    assert plan.unplaced
    for row in plan.unplaced:
        size = profiles[name := wants[row.job]].size
        usable = sum(bool(free_starts(card, name)) for card in taken)
        misaligned = sum(8 - len(each) >= size for each in taken.values()) - usable
        survey = fragpack.headroom(instance, Job(id="j", profile=name), plan)[0].slices
        assert (survey.usable, survey.misaligned) == (usable, misaligned)
        if not usable:
            free = sum(8 - len(each) for each in taken.values())
            assert row.reason == ("fragmented" if free >= size else "cluster_full")
            assert (f", {misaligned} card" in row.detail) == (misaligned > 0)


def test_each_start_is_a_spot_of_its_own():
    instance = blocked(running=[running("r", ONE, 1, movable=True)], jobs=[], workload_types=[])
    spots = fragpack.explain(instance, Plan(placements=[]), "r", top=9).spots
    assert sorted((spot.starts, spot.alike) for spot in spots) == [([at], 0) for at in range(7)]


def test_inspect_lists_only_profiles_in_demand_that_are_blocked():
    [survey] = fragpack.inspect(blocked(workload_types=[])).slices
    assert (survey.profile, survey.usable, survey.example.in_the_way) == (FOUR, 0, ["r"])
    assert fragpack.inspect(blocked(running=[])).slices == []
    assert fragpack.inspect(blocked(machines=[cut(schedulable=False)])).slices == []


def test_a_profile_and_a_share_replace_each_other_in_a_shape():
    instance = blocked(machines=[cut(), machine("whole")], jobs=[wanting("a", FOUR), job("b", 50)])
    shapes = [
        shape_of(instance, "a", {"gpu_count": 2}),
        shape_of(instance, "a", {"gpu_units": 30}),
        shape_of(instance, "b", {"profile": ONE}),
    ]
    assert [(s.profile, s.gpu_units, s.gpu_count) for s in shapes] == [
        (FOUR, 0, 2),
        (None, 30, 1),
        (ONE, 0, 1),
    ]
    with pytest.raises(InputError, match="give no gpus; gpu_count says how many"):
        shape_of(instance, None, {"profile": ONE}, {"gpus": "2"})
    with pytest.warns(InputWarning, match="1g.5gb, which no machine offers"):
        shape_of(instance, None, {"profile": "1g.5gb"})
    with pytest.raises(InputError, match=r"the nearest are 4g\.40gb"):
        fragpack.headroom(instance, Job(id="j", profile="4g.41gb"))


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("headroom --like a", 0, MISALIGNED),
        ("headroom --profile 3g.40gb", 0, "Room for 1 more job, on 1 machine"),
        ("headroom --profile 4g.41gb", 2, "unknown profile '4g.41gb'; the nearest are 4g.40gb"),
        ("headroom --gpu-count 1", 0, "Cards are cut on 1 machine: try --profile."),
        ("headroom", 0, "m [0]: r in the way at 0"),
        ("inspect", 0, "m [0]: r in the way at 0"),
        ("inspect --json", 0, '"misaligned": 1'),
    ],
)
@pytest.mark.filterwarnings("default::fragpack.InputWarning")
def test_commands(arguments, status, said, tmp_path):
    fragpack.save(blocked(), path := tmp_path / "cut.json")
    result = CliRunner().invoke(app, [*arguments.split(), str(path)])
    assert (result.exit_code, said in result.output) == (status, True), result.output


def test_instances_count_as_their_share_of_a_card():
    summary = summarize(*recut())
    assert (summary.tally.gpus_served, summary.tally.gpus_asked) == (0.75, 1.25)
    assert (summary.before.whole_gpus_free, summary.after.whole_gpus_free) == (3, 2)
    scale = GpuScale(blocked())
    assert scale.of(Job(id="j", profile="2g.10gb", gpu_count=2)) == 0.5
    assert scale.fewest_units(Job(id="j", profile=THREE, gpu_count=2)) == 800


def test_an_idle_card_is_whole_only_if_it_is_offered_whole():
    instance = Instance(machines=[cut(cards=3, offers=[None, FIXED, [[WHOLE, 0]]])], jobs=[])
    assert summarize(instance, Plan(placements=[])).after.whole_gpus_free == 2


def test_a_gpu_served_may_be_the_smallest_card_of_its_type():
    hosts = [cut(), cut("small", gpu_slots=[80])]
    assert GpuScale(Instance(machines=hosts, jobs=[])).smallest == 80
