"""Where a command's results go: files, standard output and the page."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import BadParameter

from fragpack.cli.saving import DefaultFile

if TYPE_CHECKING:
    from rich.console import Console

    from fragpack.report.result_kinds import Result


def require_outputs(*outputs: str | DefaultFile | None, inputs: Iterable[str | None] = ()) -> None:
    """Refuse before the work starts whatever would fail, or destroy a file, after it."""
    from fragpack.formats.files import is_standard_output, require_writable
    from fragpack.model.errors import InputError

    taken: dict[Path | None, str] = {
        Path(path).resolve(): "an input" for path in inputs if path and Path(path).is_file()
    }
    for output in outputs:
        if output is None:
            continue
        path = str(output)
        require_writable(path)
        target = None if is_standard_output(path) else Path(path).resolve()
        if role := taken.get(target):
            raise InputError(f"{path}: cannot write: it is also {role}")
        if isinstance(output, DefaultFile) and (refusal := output.refusal()):
            raise InputError(refusal)
        taken[target] = "the other output"


class Outputs:
    """Made before the work starts, as it refuses outputs that clash or cannot be written."""

    def __init__(
        self,
        *files: str | DefaultFile | None,
        inputs: Iterable[str | None],
        report: str | None,
        as_json: bool = False,
        as_csv: bool = False,
    ) -> None:
        from fragpack.formats.files import is_standard_output
        from fragpack.report import require_report_extra

        self._report, self._as_json, self._as_csv = report, as_json, as_csv
        self._piped = any(file and is_standard_output(str(file)) for file in (*files, report))
        if as_json and as_csv:
            raise BadParameter("give --json or --csv, not both")
        if self._piped and (as_json or as_csv):
            raise BadParameter("standard output cannot take both a file and --json or --csv")
        require_outputs(*files, report, inputs=inputs)
        if report is not None:
            require_report_extra()

    def show(
        self,
        tables: "Callable[[Console], None]",
        *,
        json: Callable[[], Any],
        csv: Callable[[], str] = str,
        page: "Sequence[Result]",
        title: str | None = None,
    ) -> None:
        """Print the form that was asked for. Then write the page, even if `| head` cut it short."""
        from fragpack.report.terminal.console import open_console, print_json

        try:
            if self._as_json:
                print_json(json())
            elif self._as_csv:
                print(csv(), end="")
            else:
                tables(open_console(stderr=self._piped))
        finally:
            if self._report is not None and page:
                from fragpack.report.page import write_report

                write_report(self._report, *page, title=title)


def show_answer(
    tables: "Callable[[Console], None]", json: Callable[[], Any], as_json: bool
) -> None:
    """For a command that has no page, and prints no CSV."""
    Outputs(inputs=(), report=None, as_json=as_json).show(tables, json=json, page=())
