"""The page in real browsers: with a mouse, by keyboard and on a phone."""

import base64
import re

import pytest
from selenium.webdriver import Keys

from choice_cases import chosen
from cut_cases import many_cut, recut
from page_steps import (
    DESKTOP,
    PHONE,
    SHOWN,
    cut_elements,
    layers,
    legend,
    names,
    search,
    show_before,
)
from report_cases import (
    A1,
    A2,
    B2,
    backlog,
    eight_plans,
    fleet,
    many_machines,
    rented,
    sized,
    sized_for_waits,
    timed_replays,
)
from small_cases import HOSTILE, busy


def test_the_map_shows_the_plan_and_the_cluster_before_it(page, visit):
    visit(busy, title=HOSTILE)
    assert layers(page, "n1") == ["running 60%", "moved 40%", "placed 30%", "free 35%", "lost 35%"]
    assert page.each("img", "node.naturalWidth > 0") == [True] * 3
    show_before(page)
    assert layers(page, "n1") == ["running 60%", "free 20%", "lost 20%", "free 100%"]
    assert (len(page.texts(".slot .moved")), legend(page)[1]) == (1, "to be moved")


def test_the_map_finds_shapes_and_replicas_in_each_view(page, visit):
    visit(chosen)
    assert search(page, "train") == "Gang train: train-0 is on a1. train-1 is on a2."
    *found, short = search(page, "chat").removeprefix("Service chat: ").split(". ")
    assert short == "Service chat is short (cluster full): wants 1 GPU."
    assert sorted(found) == ["chat-0 is on a3", "chat-1 is on b1", "old is on a3"]
    page.hover(page.find(".card[aria-label='b1']"))
    assert "chat-1\nnewly placed · shape 1 · serves 100" in page.find("#tip").text
    page.choose("colour", "Colour by service")
    assert legend(page)[:2] == ["chat", "no service"]
    show_before(page)
    waiting = "is still waiting in this view. In the view “plan” it"
    assert search(page, "train") == f"train {waiting} is on 2 machines."
    assert search(page, "tune") == f"tune {waiting} is on b1."
    assert search(page, "whale").startswith(f"whale {waiting} is unplaced (too big)")
    assert search(page, "chat-1") == "Not in this view: chat-1 is in the view “plan”."


def test_shapes_and_services_fit_a_phone_and_lead_to_the_map(page, visit):
    visit(chosen, PHONE)
    assert cut_elements(page) == []
    page.find("#shapes .find").click()
    assert page.texts("[role=status]") == ["Gang train: train-0 is on a1. train-1 is on a2."]


def test_the_page_of_a_history_has_what_a_budget_meeting_asks(page, visit):
    visit(sized_for_waits, PHONE)
    assert page.texts(".lead b") == [
        "The target is missed. Nearest to it: buy 2 machines for 800,000."
    ]
    assert page.texts("section h2") == [
        *("What to buy", "Jobs that never start", "What more or less money gives"),
        *("As demand grows", "Waits by job size", "What stands idle", "What this assumes"),
    ]
    assert page.texts("#left-out td")[0] == SHOWN
    assert page.each("img", "node.naturalWidth > 0") == [True] * 2
    assert cut_elements(page) == []


def test_names_stay_text(page, visit):
    visit(busy, title=HOSTILE)
    assert page.texts("h1") == [SHOWN]
    assert names(page) == ["n1", SHOWN]
    assert page.texts("#moves td")[:3] == ["1. mover", f"{SHOWN} [1]", "n1 [0]"]
    page.hover(page.find(".card", -1))
    assert f"job {SHOWN}" in page.find("#tip").text
    assert search(page, "job </") == f"job {SHOWN} is on {SHOWN}."
    assert search(page, "whale") == f"whale is unplaced (too big): {SHOWN}."
    assert not any(text.startswith("[red]") for text in page.texts("b"))
    assert len(page.texts("script")) == 2


def test_machines_group_by_rack_and_jobs_take_the_colours_of_team_rank_or_gang(page, visit):
    visit(fleet)
    assert page.texts(".machines h3") == [
        f"rack {SHOWN} 2 machines, 62.5% allocated",
        "rack a 2 machines, 50.0% allocated",
    ]
    page.choose("label", "Group by GPU type")
    assert [title.split()[0] for title in page.texts(".machines h3")] == ["H100", "T4"]
    assert names(page) == ["…1…", "…2…", "…3…", "…4…"]
    assert layers(page, A2) == ["cordoned 100%"] * 2
    assert "free but cordoned" in legend(page)
    colour = "getComputedStyle(node).backgroundColor"
    for tag, key in (("team", SHOWN), ("rank", "rank 2"), ("gang", "train")):
        page.choose("colour", f"Colour by {tag}")
        *train, note = page.each(".slot .job", colour)[:5]
        assert legend(page)[0] == key
        assert set(train) == {page.each(".legend i", colour)[0]} != {note}


def test_the_tables_tell_of_evictions_gangs_and_causes_and_lead_to_the_map(page, visit):
    visit(fleet)
    assert page.texts("#evictions td") == ["spot", "ads", "0", "1", A1, "train"]
    assert page.texts("#gangs td") == ["train", SHOWN, "2", "2", "placed", f"a (1), {SHOWN} (1)"]
    page.find(".tile a[href='#unplaced']").click()
    assert page.is_on_screen("#unplaced .reason table")
    causes = ["wide", "wants 4 GPUs", "hungry", "wants 99 CPUs", "heavy", "wants 999 of memory"]
    assert page.texts("#unplaced .reason td") == causes
    page.find("#gangs a").click()
    assert (names(page), len(page.texts(".slot .hit"))) == (["…3…", "…1…"], 4)
    assert "found by the search" in legend(page)
    assert page.texts(".machines h3 span") == [
        f"2 machines, {n}% allocated, 1 shown" for n in (62.5, 50.0)
    ]


def test_a_search_says_where_a_job_is_and_why_it_is_hidden(page, visit):
    visit(fleet)
    assert search(page, "NOTE-1") == f"note-1 is on {B2}."
    assert search(page, "spot") == f"spot is evicted from {A1}, to make room for train-0."
    assert (search(page, "a"), names(page)) == ("2 machines with rack a.", ["…1…", "…2…"])
    assert (search(page, "nobody")[:14], names(page)) == ("Nothing found:", [])
    page.choose("type", "H100")
    assert search(page, "note-1") == f"note-1 is on {B2} (T4), which the GPU type filter hides."
    assert search(page, "note") == f"25 jobs on {B2}, which the GPU type filter hides."
    assert (
        search(page, "node-4") == f"{B2} is a machine of type T4, which the GPU type filter hides."
    )
    show_before(page)
    search(page, "")
    assert "to be evicted" in legend(page)
    later = f"In the view “plan” it is on {A1}."
    assert search(page, "train-0") == f"train-0 is still waiting in this view. {later}"


def test_every_job_of_a_full_machine_can_be_reached_on_a_phone(page, visit):
    visit(fleet, PHONE)
    assert cut_elements(page) == []
    search(page, "note-24")
    page.press(Keys.TAB)
    page.run("addEventListener('scroll', () => (window.scrolled = true)); scrollBy(0, 20)")
    page.wait_for("window.scrolled")
    assert page.is_on_screen("#tip")
    assert page.texts("#tip td")[0].startswith("note-24")
    assert "and 19 more jobs" in page.find("#tip").text
    page.press(Keys.ENTER)
    assert page.is_on_screen("dialog")
    assert len(page.texts("dialog tbody tr")) == 25
    page.press(Keys.END)
    page.wait_for("document.querySelector('dialog').scrollTop > 0")
    page.press(Keys.ESCAPE)
    assert (page.texts("dialog[open]"), page.focused()) == ([], B2)
    page.tap(page.find(".card"))
    page.wait_for("document.querySelector('dialog').open")
    page.tap(page.find("dialog .close"))
    page.wait_for("!document.querySelector('dialog').open")


def test_a_large_cluster_is_merged_and_can_be_filtered(page, visit):
    visit(many_machines)
    assert names(page) == ["× 100", "× 95", "× 5"]
    assert (search(page, "job"), len(names(page))) == ("390 jobs on 195 machines.", 60)
    assert page.texts(".cards .more")[0] == "Show more (70 machines left)"
    page.find(".cards .more").click()
    assert (len(names(page)), page.focused()) == (130, "t4-30")
    search(page, "")
    page.choose("type", "T4")
    assert names(page) == ["× 100"]
    page.find("[name=merge]").click()
    assert len(names(page)) == 100


def test_the_keyboard_passes_opens_and_closes_groups_or_skips_the_map(page, visit):
    visit(many_machines)
    page.run("arguments[0].focus()", page.find("[name=merge]"))
    stops = []
    for keys in [Keys.TAB] * 3 + [Keys.ENTER, Keys.TAB, Keys.SHIFT + Keys.TAB]:
        page.press(*keys)
        stops.append(page.focused().removesuffix(" machines alike"))
    assert stops == ["100", "95", "5", "5", "a100-95", "5"]
    assert names(page)[3:] == [f"a100-{number}" for number in range(95, 100)]
    page.press(Keys.SPACE)
    assert len(names(page)) == 3
    page.find(".skip").send_keys(Keys.ENTER)
    page.wait_for("document.activeElement.previousElementSibling?.id === 'map'")


def test_after_going_back_the_map_agrees_with_its_controls(page, visit, report_of):
    visit(fleet)
    show_before(page)
    search(page, "spot")
    page.driver.get(report_of(busy, HOSTILE).as_uri())
    page.driver.back()
    page.wait_for("document.querySelector('.found')?.textContent")
    assert page.each("[type=search], [name=view]:checked", "node.value") == ["0", "spot"]
    assert (page.texts(".found"), names(page)) == ([f"spot is on {A1}."], ["…1…"])


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
@pytest.mark.parametrize(("results", "winner"), [(eight_plans, "auto"), (timed_replays, "greedy")])
def test_the_winner_is_first_nothing_is_cut_and_plots_can_be_read(
    page, visit, results, winner, size
):
    visit(results, size)
    assert f"The best is {winner}," in page.texts(".lead")[0]
    assert page.texts("td")[0] == f"{winner} (best)"
    assert cut_elements(page) == []
    images = page.each("img", "[node.currentSrc, node.width]")
    assert images
    for source, width in images:
        svg = base64.b64decode(source.split(",")[1]).decode()
        points = float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
        assert smallest * width / points >= 9.5


def test_a_purchase_can_be_read_on_a_phone(page, visit):
    visit(sized, PHONE)
    assert page.texts(".lead b") == ["Buy 3 machines for 2,900,000."]
    assert page.texts("td")[:4] == [SHOWN, "2", "1,250,000", "2,500,000"]
    assert page.texts("#left-out td")[0] == f"whale {SHOWN}"
    assert len(page.texts("img")) == 1
    assert len(names(page)) == 3
    assert cut_elements(page) == []


def test_a_forecasts_sentences_are_not_squeezed_on_a_phone(page, visit):
    visit(backlog, PHONE)
    assert page.texts("h2")[2:5] == ["Jobs that never start", "Longest waits", "All jobs, by start"]
    assert min(page.each("td.long", "node.offsetWidth")) >= 160
    assert cut_elements(page) == []


def test_a_machines_details_are_in_cores_gib_and_gpus(page, visit):
    visit(rented)
    page.hover(page.find(".card"))
    assert page.texts("#tip b") == ["big · GPU · cards of 80 GiB"]
    usage, free = page.texts("#tip > div")[:2]
    assert usage == "CPU 1.5 of 8 cores, memory 512 MiB of 64 GiB"
    assert free.startswith("1.75 GPUs free, ")
    assert page.texts("#tip th")[2] == "GPU"
    assert page.texts("#tip td") == [
        *("chatrunning · 20 GiB of card memory · team t", "0", "0.25 GPUs", "1.5 cores", "512 MiB")
    ]


def test_a_cut_card_has_its_instances_at_their_starts(page, visit):
    visit(recut)
    first = ["placed 50%", "moved 12.5%", "free 12.5%", "running 12.5%", "lost 12.5%"]
    second = ["free 12.5%", "lost 12.5%", "placed 25%", *["free 12.5%"] * 2, *["lost 12.5%"] * 2]
    assert layers(page, "m") == first + second
    assert page.texts("#moves td")[1:4] == ["m [0] at slice 1", "m [0] at slice 4", "100 (1g.10gb)"]
    assert page.texts("#slices td")[4:] == ["4g.40gb", "0", "1", "m [1]: two in the way at 0"]
    show_before(page)
    assert layers(page, "m")[1] == "moved 12.5%"


def test_profiles_and_starts_are_in_the_details_and_the_search_on_a_phone(page, visit):
    visit(recut, PHONE)
    assert cut_elements(page) == []
    assert search(page, "two") == "two is on m [1] at slice 2, as a 2g.20gb."
    found = (
        "Profile 4g.40gb: four is on m [0] at slice 0, as a 4g.40gb. late is unplaced (fragmented)."
    )
    assert (search(page, "4G.40gb"), layers(page, "m")[0]) == (found, "hit 50%")
    page.tap(page.find(".card"))
    page.wait_for("document.querySelector('dialog').open")
    assert page.texts("dialog h2") == ["m · A100/mig · cut as A100-80GB"]
    assert "Free: slices 5, 7 of slot 0; slices 0, 1, 4–7 of slot 1" in page.texts("dialog div")
    assert page.texts("dialog small")[:2] == [
        "newly placed at slice 0 · profile 4g.40gb",
        "moved at slice 4 · profile 1g.10gb",
    ]


def test_cut_machines_merge_only_if_they_are_cut_alike(page, visit):
    visit(many_cut)
    assert names(page) == ["× 100", "× 60"]
    free = ["free 12.5%"] * 4
    assert layers(page, "100 machines alike") == ["running 50%", *free]
    assert layers(page, "60 machines alike") == [*free, "running 50%"]
    page.choose("colour", "Colour by profile")
    assert legend(page)[:2] == ["3g.40gb", "free"]
