"""Writing a command's files, so that neither a result nor a file of the user's is lost."""

import hashlib
import shlex
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fragpack

_RECEIPT_START = b"written by fragpack "


@dataclass(frozen=True)
class DefaultFile:
    """An output whose name the command chose, so a file of that name may be anyone's.

    The command leaves a hidden receipt beside it, with a digest of what it wrote. It replaces
    only a file that matches its receipt.
    """

    path: str
    command: str
    option: str
    """The option with which the user can name the file."""

    def __str__(self) -> str:
        return self.path

    def refusal(self) -> str | None:
        """Why the file may not be written, if it may not."""
        file, receipt_file = Path(self.path), self._receipt_file
        receipt = _content(receipt_file)
        if receipt_file.exists() and not receipt.startswith(_RECEIPT_START):
            in_the_way = receipt_file
        elif file.exists() and receipt != self._receipt():
            in_the_way = file
        else:
            return None
        return (
            f"{in_the_way}: not replaced, as `fragpack {self.command}` has no receipt for it\n"
            f"move or delete it, or choose the name with {self.option}"
        )

    def write(self, write_to: Callable[[str], None]) -> None:
        """Looks again first, since a file may have come while the command ran."""
        from fragpack.formats.files import WriteError, write_atomically

        if refusal := self.refusal():
            copy = _temporary_path(Path(self.path).name)
            write_to(str(copy))
            raise WriteError(f"{refusal}\nsaved as {copy} instead")
        write_to(self.path)
        with suppress(WriteError):  # Without a receipt the next run refuses, which loses nothing.
            write_atomically(self._receipt_file, self._receipt())

    @property
    def _receipt_file(self) -> Path:
        file = Path(self.path)
        return file.with_name(f".{file.name}.receipt")

    def _receipt(self) -> bytes:
        digest = hashlib.sha256(_content(Path(self.path))).hexdigest()
        return _RECEIPT_START + f"{self.command}, with SHA-256 {digest}\n".encode()


def _content(file: Path) -> bytes:
    """Empty if it cannot be read, or is a pipe, which reading would wait for."""
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        return b""


def instance_beside(plan: str | None, command: str) -> DefaultFile | None:
    """Where a plan's instance goes by default: next to the plan, if that is an ordinary file."""
    if plan is None or plan == "-" or plan.startswith("/dev/") or not Path(plan).name:
        return None
    path = Path(plan).with_suffix(f".instance{Path(plan).suffix or '.json'}")
    return DefaultFile(str(path), command, "--save-instance")


def say_which_instance(plan: str, instance: str | DefaultFile | None) -> None:
    """For a plan that is legal only for another instance than the one that was given."""
    from fragpack.report.terminal.console import open_console, plain

    advice = "also keep its instance: --save-instance FILE"
    if instance is not None:
        command = shlex.join(["fragpack", "check", str(instance), plan])
        advice = f"use the instance saved with it: {command}"
    hint = plain(f"To check, export or report this plan, {advice}")
    open_console(stderr=True).print(hint, soft_wrap=True)


def write_output(file: str | DefaultFile, write_to: Callable[[str], None]) -> None:
    if isinstance(file, DefaultFile):
        file.write(write_to)
    else:
        write_to(file)


def save_all(
    *results: "tuple[fragpack.Instance | fragpack.Plan | None, str | DefaultFile | None]",
) -> None:
    """Save each record that has a file. One that fails does not keep the next from being saved."""
    from fragpack.formats.files import WriteError

    errors = []
    with uninterrupted():
        for record, file in results:
            if record is None or file is None:
                continue
            try:
                write_output(file, partial(fragpack.save, record))
            except WriteError as error:
                errors.append(error)
    if errors:
        failure = WriteError("\n".join(map(str, errors)))
        failure.unwritten = tuple(file for error in errors for file in error.unwritten)
        raise failure


def rescue(unwritten: Iterable[tuple[str, bytes]]) -> Iterator[str]:
    """Write each file to the temporary folder, and say where it is."""
    from fragpack.formats.files import is_standard_output

    for path, content in unwritten:
        name = "output" if is_standard_output(path) else Path(path).name
        try:
            copy = _temporary_path(name)
            copy.write_bytes(content)
        except OSError as error:
            yield f"nor could {name} be saved in the temporary folder: {error.strerror}"
        else:
            yield f"saved as {copy} instead"


def _temporary_path(name: str) -> Path:
    """In a new folder, so that nothing is replaced."""
    return Path(tempfile.mkdtemp(prefix="fragpack-")) / name


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish writing a result despite one signal. A second one still ends a stuck write."""
    before: dict[int, Any] = {}

    def restore(*_: object) -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                before[number] = handler
                signal.signal(number, restore)
    try:
        yield
    finally:
        restore()
