"""The look that all plots share, set on each figure so that the user's own settings are kept."""

import codecs
import hashlib
import io
import math
from collections.abc import Iterable
from itertools import cycle
from typing import Any, BinaryIO

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import Formatter

from fragpack.report.formatting import printable
from fragpack.wording import score, scores

INK = "#1c2733"
MUTED = "#5b6876"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#8593a3"
_OTHER_COLOURS = (
    GREEN,
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#000000",
    "#b8a600",
    "#5d3a9b",
    "#8c564b",
)
_FIXED_COLOURS = {"before": GREY, "greedy": ORANGE}
_MAX_LABEL = 40
# In inches: what a phone shows without shrinking the text.
_NARROW_WIDTH = 3.7
_LEGEND_ROW = 0.21
_SPACING = {"wspace": 0.08, "hspace": 0.1}
_POINTS_PER_INCH = 72
_WIDE_LETTER = "W"
_PAGE_FONT = "<style>text{font-family:system-ui,sans-serif!important}</style>"


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def svg(self) -> str:
        data = io.BytesIO()
        self.savefig(data, format="svg", backend=f"module://{__name__}")
        return data.getvalue().decode().replace("</svg>", f"{_PAGE_FONT}</svg>")

    def _repr_svg_(self) -> str:
        return self.svg()


class FigureCanvas(FigureCanvasSVG):
    """A class of this name makes the module a backend of matplotlib, for `Plot.svg`."""

    def print_svg(self, filename: BinaryIO, **_: Any) -> None:
        self.figure.dpi = _POINTS_PER_INCH
        width, height = self.figure.get_size_inches() * _POINTS_PER_INCH
        text = codecs.getwriter("utf-8")(filename)
        renderer = _PageRenderer(width, height, text, metadata={"Date": None})  # type: ignore[no-untyped-call]
        self.figure.draw(renderer)
        renderer.finalize()  # type: ignore[no-untyped-call]


class _PageRenderer(RendererSVG):
    """Keeps text as text, and writes the same SVG each time.

    Matplotlib offers both only as settings of the whole process, which other threads share.
    """

    def _draw_text_as_path(self, *arguments: Any) -> None:
        self._draw_text_as_text(*arguments)  # type: ignore[no-untyped-call]

    def _make_id(self, type: str, content: object) -> str:
        return type + hashlib.sha256(f"fragpack{content}".encode()).hexdigest()[:10]

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        # Measuring a letter that our font lacks would warn, though the reader's fonts draw it.
        font = get_font(findfont(prop))
        measured = "".join(c if font.get_char_index(ord(c)) else _WIDE_LETTER for c in s)
        return super().get_text_width_height_descent(measured, prop, ismath)  # type: ignore[no-untyped-call]


def new_plot(
    width: float, height: float, rows: int = 1, columns: int = 1, *, narrow: bool
) -> tuple[Plot, list[Axes]]:
    """A narrow plot has its panels one below the other."""
    if narrow:
        width, height, rows, columns = _NARROW_WIDTH, height * columns, rows * columns, 1
    plot = Plot(figsize=(width, height), layout="constrained")
    panels = list(plot.subplots(rows, columns, squeeze=False, gridspec_kw=_SPACING).flat)
    for axes in panels:
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color("#c5ccd4")
        axes.tick_params(length=0, labelsize=9, labelcolor=MUTED, pad=5)
        axes.set_axisbelow(True)
    return plot, panels


class _Figures(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return score(round(x, 9))

    def format_ticks(self, values: list[float]) -> list[str]:
        return scores(*(round(value, 9) for value in values))


def name_axis(axes: Axes, which: str, title: str, *, grid: bool = True) -> None:
    """Give the "x" or "y" axis a title, which states its unit, and readable figures."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_label_text(title, fontsize=9, color=MUTED)
    axis.set_major_formatter(_Figures())
    narrow = which == "x" and axes.figure.bbox.width <= _NARROW_WIDTH * axes.figure.dpi + 1
    axis.get_major_locator().set_params(nbins=3 if narrow else 5)  # type: ignore[call-arg]
    if grid:
        axis.grid(color="#e7ebef")


def add_legend(plot: Plot, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    width, height = plot.get_size_inches()
    # An entry takes about 0.6 inches for its mark, and 0.075 for each letter.
    columns = max(1, int(width / (0.6 + 0.075 * max(map(len, labels), default=0))))
    plot.set_size_inches(width, height + _LEGEND_ROW * (math.ceil(len(labels) / columns) - 1))
    plot.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9
    )


def label(name: str, line_length: int = _MAX_LABEL + 1) -> str:
    """A name that matplotlib neither reads as mathematics nor hides from a legend."""
    text = printable(name)
    if len(text) > _MAX_LABEL:
        text = f"{text[: _MAX_LABEL // 2]}…{text[-_MAX_LABEL // 2 :]}"
    text = "\n".join(text[at : at + line_length] for at in range(0, len(text), line_length))
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def colours(names: Iterable[str], best: str | None = None) -> dict[str, str]:
    """Blue goes to the best, or without one to the first that has no fixed colour."""
    others = cycle(_OTHER_COLOURS if best else (BLUE, *_OTHER_COLOURS))
    return {
        name: BLUE if name == best else _FIXED_COLOURS.get(name) or next(others) for name in names
    }
