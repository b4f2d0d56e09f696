"""Headlines and figures that a reader could take for something else, in real browsers."""

from fragpack.report.terminal.defrag import print_defragmentation
from fragpack.report.terminal.plans import print_comparison
from page_steps import PHONE, cut_elements, legend, show_before
from report_cases import baselines, gangs, half_drained, timed_sweep, topped_up
from shown_text import lines_of


def tiles(page):
    parts = (page.texts(f".tile {part}") for part in ("dt", "strong", "strong + *"))
    return {title: (figure, note) for title, figure, note in zip(*parts, strict=True)}


def test_a_timed_sweep_has_waits_by_size_with_the_longest(page, visit):
    visit(timed_sweep, PHONE)
    assert page.texts("h3 + .table th")[-1] == "Longest"
    assert page.texts("h3 + .table tr:last-child td") == ["1 GPU", "first-fit", "2", *["80"] * 3]
    assert cut_elements(page) == []


def test_a_comparisons_headline_and_tiles_are_of_the_terminals_winner(page, visit):
    visit(baselines)
    verdict = "The best is first-fit, with the lowest total."
    assert page.texts(".lead b") == [verdict] == lines_of(print_comparison, *baselines())[-1:]
    assert "For reference, greedy would do better" in page.texts(".lead")[0]
    name, _, _, stranded, *_ = page.texts("#plans td")
    assert (name, stranded) == ("first-fit (best)", tiles(page)["GPUs stranded"][0])
    assert page.texts("#plans td:first-child")[1:] == ["greedy", "best-fit"]


def test_half_a_drain_is_no_success_and_before_is_the_cluster_as_it_was(page, visit):
    visit(half_drained)
    headline = "Drain not complete: 1 of 2 drained, with 2 moves"
    assert page.texts(".findings .yellow")[0] == headline
    assert lines_of(print_defragmentation, *half_drained())[0] == headline
    assert tiles(page)["Whole GPUs free"] == ("5", "9 before")
    assert page.texts(".card.closed") == ["a1", "b1"]
    show_before(page)
    assert page.texts(".card.closed") == []
    assert "free but cordoned" not in legend(page)


def test_a_jobs_amounts_are_whole_and_have_units(page, visit):
    visit(gangs)
    page.find(".card").click()
    assert page.texts("dialog td")[1:] == ["0–7", "8,000 units", "2 units", "8 units"]


def test_bought_machines_are_marked(page, visit):
    visit(topped_up, PHONE)
    marks = page.each(".card .name", "getComputedStyle(node, '::before').content")
    assert marks == ["none"] * 2 + ['"to buy"'] * 2
    assert page.texts(".machines h3 span") == ["4 machines, 2 to buy, 100.0% allocated"]
    page.find(".card", -1).click()
    assert page.texts("dialog h2") == ["new-1 · GPU · to buy"]
