"""Finding something on a page, in long tables and on the map, and finding the way back."""

import pytest
from selenium.webdriver import Keys

from choice_cases import chosen
from page_steps import DESKTOP, PHONE, SHOWN, cut_elements, legend, names, search
from report_cases import gangs, long_forecast, many_gangs

on_both_screens = pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])


def search_table(page, section, query):
    page.run("arguments[0].focus(); arguments[0].select()", page.find(f"{section} .pager input"))
    page.type(query or Keys.BACKSPACE)
    return page.texts(f"{section} td:first-child")


def top_of(page, element):
    return page.run("return arguments[0].getBoundingClientRect().top", element)


def test_every_job_of_a_forecast_can_be_found_with_its_arrival(page, visit):
    visit(long_forecast)
    assert page.texts("#all .count") == ["1–20 of 607"]
    assert search_table(page, "#all", "J599") == ["j599"]
    assert page.texts("#all th")[:4] == ["Job", "Arrival", "Start", "Wait"]
    assert page.texts("#all td")[1:4] == ["5,990", "5,990", "0"]
    assert search_table(page, "#all", "pair-1") == ["pair (2 members)"]
    assert search_table(page, "#all", "slow") == ["slow", "pair (2 members)"]
    assert search_table(page, "#all", "whale-4") == ["whale-4"]
    assert page.texts("#all td")[2:4] == ["never", "-"]
    assert search_table(page, "#all", "nobody") == []
    assert page.texts("#all .count") == ["None of 607 rows has that"]
    assert len(search_table(page, "#all", "")) == 20


def test_a_forecast_names_its_longest_waits(page, visit):
    visit(long_forecast)
    assert page.texts(".tile a[href='#longest']") == ["the longest is 499, for pair"]
    assert page.texts("#longest td")[:4] == ["pair (2 members)", "7,001", "7,500", "499"]
    assert "a wait counts from its arrival" in page.texts("p.hint")[0]


@pytest.mark.parametrize(("size", "rows"), [(PHONE, 10), (DESKTOP, 20)], ids=["phone", "desktop"])
def test_pages_of_rows_keep_the_focus_and_the_place(page, visit, size, rows):
    visit(long_forecast, size)
    page.run("arguments[0].focus()", turner := page.find("#all [aria-label='Next page']"))
    top = top_of(page, turner)
    page.press(Keys.ENTER)
    assert page.texts("#all td:first-child") == [f"j{rows + n}" for n in range(1, rows + 1)]
    assert (page.focused(), top_of(page, turner)) == ("Next page", pytest.approx(top, abs=1))
    page.press(Keys.TAB)
    for _ in range(2):
        page.press(Keys.ENTER)
        assert (page.texts("#all .count"), page.focused()) == (["601–607 of 607"], "Last page")
    assert top_of(page, turner) == pytest.approx(top, abs=1)
    assert page.run("return document.body.scrollHeight / innerHeight") < 6
    assert cut_elements(page) == []


def test_printing_has_every_row(page, visit):
    visit(many_gangs)
    for event, rows in (("beforeprint", 60), ("afterprint", 20)):
        page.run("dispatchEvent(new Event(arguments[0]))", event)
        assert sum(page.each("#gangs tbody tr", "node.offsetHeight > 0")) == rows


@on_both_screens
def test_back_returns_to_the_name_that_was_followed(page, visit, size):
    visit(many_gangs, size)
    whole_map = names(page)
    page.run("arguments[0].click()", page.find("#gangs [aria-label='Next page']"))
    for at in (3, 7):
        page.hover(link := page.find("#gangs .find", at))
        top, name = top_of(page, link), link.text
        link.click()
        assert page.texts(".found")[0].startswith(f"Gang {name}: {name}-0 is on m-")
        assert page.is_on_screen(".found")
        assert page.run("return document.activeElement.id") == "map"
        page.driver.back()
        page.wait_for("document.activeElement.matches('.find')")
        assert (page.focused(), top_of(page, link)) == (name, pytest.approx(top, abs=1))
        assert names(page) == whole_map
    page.driver.forward()
    page.wait_for("document.activeElement.id === 'map'")
    assert len(names(page)) == 2
    assert page.is_on_screen(".found")


@pytest.mark.parametrize(
    ("query", "found", "machines"),
    [
        ("four", "Gang four: 4 jobs on e-0, e-1, e-2, e-3.", 4),
        ("lab", "Quota lab: 4 jobs on e-0, e-1, e-2, e-3.", 4),
        ("late", "Gang late: 4 jobs; each is unplaced (cluster full): wants 8 GPUs", 0),
        ("l4", "1 machine with GPU type L4.", 1),
        ("h10", "5 machines with GPU type H100.", 5),
        ("west", "2 machines with rack west-1.", 2),
        ("rack east-1", "4 machines with rack east-1.", 4),
        ("w-1", "w-1 is a machine of type L4.", 1),
        ("t-1", "part-1 is on e-1. 6 machines with rack east-1, west-1.", 6),
    ],
)
def test_a_search_says_what_it_found_and_where_or_why_nowhere(page, visit, query, found, machines):
    visit(gangs)
    assert search(page, query).startswith(found)
    assert len(names(page)) == machines


def test_a_job_without_gpu_is_marked_in_its_cpu_and_memory(page, visit):
    visit(gangs)
    assert search(page, "prep") == "prep is on w-1, with no GPU."
    assert page.each(".meter .hit", "node.offsetHeight > 2 && node.offsetWidth > 9") == [True] * 2
    assert "found by the search" in legend(page)


def test_a_service_without_replicas_is_found_with_its_cause(page, visit):
    visit(chosen)
    page.find("#services .find").click()
    assert page.texts(".found")[0].startswith(f"Service {SHOWN} is short (")


def test_a_racks_figures_are_of_all_its_machines_under_a_filter(page, visit):
    visit(gangs)
    assert page.texts(".machines h3")[1] == "rack west-1 2 machines, 50.0% allocated"
    page.choose("type", "L4")
    assert page.texts(".machines h3") == ["rack west-1 2 machines, 50.0% allocated, 1 shown"]
