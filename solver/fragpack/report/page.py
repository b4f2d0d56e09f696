"""Results as one self-contained page, or as plots. Both need the `report` extra."""

from typing import TYPE_CHECKING

from fragpack.formats.files import StrPath, write_atomically
from fragpack.model.errors import require_path
from fragpack.report import require_report_extra
from fragpack.report.result_kinds import Result, subjects_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_report(path: StrPath, *results: Result, title: str | None = None) -> None:
    """Write a page that works offline. `results` is one of:

    - an instance, then its plans, one by one or as a mapping from names to plans;
    - a comparison;
    - a defragmentation;
    - a forecast;
    - a sizing;
    - one replay or several;
    - a sweep.
    """
    require_path("path", path)
    require_report_extra()
    from fragpack.report.html.render import page_html

    write_atomically(path, page_html(subjects_of(results), title))


def plot(*results: Result) -> "dict[str, Figure]":
    """The plots that `write_report` draws for the same results, as matplotlib figures by name.

    Plans give "components", "progress" and "losses"; a forecast gives "timeline" and "load";
    a sizing gives "growth"; replays give "curves"; a sweep gives
    "spread", and "curves" if it replayed. A plot with nothing to show is left out. Where there
    are several instances, the instance comes first in the name: "small/progress".
    """
    require_report_extra()
    from fragpack.report.plots import plots_of

    by_instance = {
        name: plots for subject in subjects_of(results) for name, plots in plots_of(subject).items()
    }
    return {
        f"{instance}/{name}" if len(by_instance) > 1 else name: figure
        for instance, plots in by_instance.items()
        for name, figure in plots.items()
    }
