from xml.etree import ElementTree

import matplotlib
import pytest

from fragpack.model import Instance, Plan
from fragpack.operating.compare import compare
from fragpack.report.page import plot, write_report
from fragpack.simulation.replay.results import Sample
from fragpack.simulation.replay.run import replay
from fragpack.simulation.sweep.results import Sweep, SweepRun
from small_cases import HOSTILE, busy, crowded, halves


def sample(load, allocation):
    counts = dict.fromkeys(("arrived", "fragmentation", "machines_in_use", "queued", "rejected"), 0)
    return Sample(time=None, load=load, allocation=allocation, **counts)


def sweep():
    def run(seed, end):
        samples, figures = [sample(0, 0), sample(1, end)], {"allocation": end}
        return SweepRun(**variant, seed=seed, samples=samples, figures=figures)

    variant = {"instance": "trace", "method": "greedy", "weights": {"activation": 0}}
    runs = [run(1, 0.8), run(2, 0.9), SweepRun(**variant, seed=3, error=HOSTILE)]
    return Sweep(replay=None, stop_reason="finished", planned=3, resumed=0, runs=runs)


def test_plan_plots_show_the_plans_figures():
    instance, plan = busy()
    plots = plot(instance, plan)
    assert list(plots) == ["components", "progress", "losses"]
    [components] = plots["components"].axes
    assert [bar.get_width() for bar in components.containers[0]] == [65, 3000, 5]
    lines = {line.get_label(): list(line.get_ydata()) for line in plots["progress"].axes[0].lines}
    assert (lines["best total"], lines["bound"]) == ([3200, 3070], [2763])


def test_a_search_that_changed_nothing_to_be_seen_has_no_plot():
    instance, plan = busy()
    flat = [step.model_copy(update={"total": 3070}) for step in plan.history]
    unproved = plan.model_copy(update={"history": flat, "lower_bound": None, "gap": None})
    assert "progress" not in plot(instance, unproved)


def test_without_a_batch_the_plan_is_set_beside_doing_nothing(tmp_path):
    instance, plan = busy()
    results = instance.replace(jobs=[]), Plan(placements=[], moves=plan.moves)
    after, before = plot(*results)["components"].axes[0].containers
    assert [bar.get_width() for bar in before] == [50, 0]
    assert [bar.get_width() for bar in after] == [0, 5]
    write_report(tmp_path / "page.html", *results)
    assert "90.0% lower than before" in " ".join((tmp_path / "page.html").read_text().split())


def test_every_axis_of_figures_states_its_unit():
    for figure in (*plot(*busy()).values(), *plot(sweep()).values()):
        for axes in figure.axes:
            titles = list(filter(None, (axes.get_xlabel(), axes.get_ylabel())))
            assert titles
            assert all(title.endswith(")") for title in titles)


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_the_users_settings_stay_as_they_are():
    instance, plan = busy()
    settings = matplotlib.rcParams.copy()
    svg = plot(instance, {HOSTILE: plan, "_計画": plan})["components"]._repr_svg_()
    text = "".join(ElementTree.fromstring(svg).itertext())
    assert HOSTILE.replace("\x1b", "\\x1b") in text
    assert "_計画" in text
    assert matplotlib.rcParams.copy() == settings


def test_curves_are_means_in_a_band_over_the_seeds():
    allocation = plot(sweep())["curves"].axes[0]
    [mean], [band] = allocation.lines, allocation.collections
    assert mean.get_label() == "greedy activation=0"
    assert list(mean.get_ydata()) == pytest.approx([0, 85])
    assert {y for x, y in band.get_paths()[0].vertices if x == 100} == {80, 90}


def test_a_sweeps_page_has_its_spread_and_its_failures(tmp_path):
    write_report(tmp_path / "page.html", sweep())
    page = (tmp_path / "page.html").read_text()
    assert "85.00% ± 7.07%" in page
    assert "seed 3 failed: &lt;/script&gt;" in page


@pytest.mark.parametrize(("mode", "maps"), [("fill", 1), ("timed", 0)])
def test_replays_are_drawn_by_method(tmp_path, mode, maps):
    replays = [replay(crowded(10), name, mode=mode) for name in ("greedy", "first-fit")]
    lines = plot(*replays)["curves"].axes[0].lines
    assert [line.get_label() for line in lines] == ["greedy", "first-fit"]
    write_report(tmp_path / "page.html", *replays)
    assert (tmp_path / "page.html").read_text().count('class="map"') == maps


def test_plots_of_several_instances_are_named_after_them():
    comparison = compare({"a": Instance(**halves()), "b": Instance(**halves())}, ["greedy"])
    assert list(plot(comparison)) == ["a/components", "b/components"]


def test_other_arguments_are_refused():
    with pytest.raises(TypeError, match="got Plan, Instance"):
        plot(*reversed(busy()))
