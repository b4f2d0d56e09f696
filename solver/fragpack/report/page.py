"""Writing results as one self-contained page."""

from fragpack.formats.files import StrPath


def write_report(path: StrPath, *results: object, title: str | None = None) -> None:
    """Write a page that works offline. Needs the `report` extra.

    write_report("report.html", instance, plan, ...)   # also a defragmentation's plan
    write_report("report.html", comparison)
    write_report("report.html", replay, ...)
    write_report("report.html", sweep)

    A command first calls `cli.options.require_outputs(output, report=report)`.
    """
    raise NotImplementedError
