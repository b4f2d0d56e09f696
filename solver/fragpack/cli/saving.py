"""Saving a command's results, so that a failed write loses none of them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fragpack.cli.signals import uninterrupted

if TYPE_CHECKING:
    from fragpack.model import Instance, Plan


def save_all(*results: "tuple[Instance | Plan | None, str | None]") -> None:
    """Save each record that has a path. One that fails does not keep the next from being saved."""
    from fragpack.formats.files import WriteError
    from fragpack.formats.native import save

    errors = []
    with uninterrupted():
        for record, path in results:
            if record is not None and path is not None:
                try:
                    save(record, path)
                except WriteError as error:
                    errors.append(error)
    if errors:
        failure = WriteError("\n".join(map(str, errors)))
        failure.unwritten = tuple(file for error in errors for file in error.unwritten)
        raise failure


def rescue(unwritten: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    """Write each file to the temporary folder, and say where it is."""
    import tempfile

    from fragpack.formats.files import is_standard_output

    for path, content in unwritten:
        name = "output" if is_standard_output(path) else Path(path).name
        try:
            copy = Path(tempfile.mkdtemp(prefix="fragpack-")) / name
            copy.write_bytes(content)
        except OSError as error:
            yield f"nor could {name} be saved in the temporary folder: {error.strerror}"
        else:
            yield f"saved as {copy} instead"
