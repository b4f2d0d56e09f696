"""The page in a real browser. Skipped where Chromium is not on the PATH."""

import shutil

import pytest

import fragpack
from fragpack.report.page import write_report
from small_cases import HOSTILE, busy, crowded

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SHOWN = HOSTILE.replace("\x1b", "\\x1b")

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report. Afterwards, require that it logged nothing and fetched only itself."""
    path, page = tmp_path / "report.html", browser.new_page(offline=True)
    messages, requests = [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def visit(*results, **settings):
        write_report(path, *results, **settings)
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert messages == []
    assert requests == [path.as_uri()]


def names(page):
    return page.locator(".card .name").all_text_contents()


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    return page.get_by_role("status").text_content()


def test_the_page_shows_the_plan(visit):
    page = visit(*busy())
    tiles = page.locator(".tile strong").all_text_contents()
    assert tiles == ["2", "1", "42.5%", "1", "0", "3,070", "10.00%"]
    heights = "nodes => nodes.map(node => `${node.className} ${node.style.height}`)"
    assert page.locator(".card").first.locator(".slot > div").evaluate_all(heights) == [
        "running 60%",
        "moved 40%",
        "placed 30%",
        "free 35%",
        "lost 35%",
    ]
    move = page.locator(".moves td").all_text_contents()
    assert move[:6] == ["1", "mover", SHOWN, "1", "n1", "0"]
    drawn = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth > 0)")
    assert drawn == [True] * 3
    page.get_by_role("button", name="before").click()
    assert page.locator(".slot .placed").count() == 0
    assert page.locator(".card").last.locator(".moved").count() == 1
    assert page.get_by_text("to be moved", exact=True).is_visible()


def test_names_stay_text(visit):
    instance, plan = busy()
    page = visit(instance, {HOSTILE: plan}, title=HOSTILE)
    assert page.locator("h1").text_content() == SHOWN
    assert names(page) == ["n1", SHOWN]
    page.locator(".card").last.hover()
    assert f"job {SHOWN}" in page.get_by_role("tooltip").text_content()
    assert search(page, "job </script><b>") == f"job {SHOWN} is on {SHOWN}."
    assert not any(text.startswith("[red]") for text in page.locator("b").all_text_contents())
    assert page.locator("script").count() == 2


def test_search_finds_jobs_and_machines(visit):
    page = visit(*busy())
    assert search(page, "MOVER") == "mover is on n1."
    assert (names(page), page.locator(".hit").count()) == (["n1"], 1)
    assert (search(page, "n1"), names(page)) == ("1 machine.", ["n1"])
    assert search(page, "whale") == "Unplaced: whale (too big)."
    assert (search(page, "nobody"), names(page)) == ("Nothing found.", [])
    assert (search(page, ""), len(names(page))) == ("", 2)


def test_a_large_cluster_is_grouped_and_can_be_filtered(visit):
    instance = crowded()
    page = visit(instance, fragpack.solve(instance, "first-fit"))
    assert names(page) == ["× 100", "× 95", "× 5"]
    page.locator(".card").last.click()
    assert names(page)[2:] == [f"a100-{number}" for number in range(95, 100)]
    assert search(page, "job-1") == "job-1 is on t4-0."
    assert (search(page, "job"), len(names(page))) == ("390 jobs on 195 machines.", 60)
    page.get_by_role("button", name="Show more (70 left)").click()
    assert len(names(page)) == 130
    search(page, "")
    page.get_by_label("GPU type").select_option("T4")
    assert names(page) == ["× 100"]
    page.get_by_label("Group alike").uncheck()
    assert len(names(page)) == 100
