"""Reading files within a size limit, and writing them so that nobody sees half of one."""

import errno
import io
import json
import mmap
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fragpack.model.errors import InputError, InputWarning

StrPath = str | os.PathLike[str]
MIB = 2**20

# UnicodeDammit takes empty text for a failure, and logs it.
_EMPTY_FILES = tuple("".encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32"))


class WriteError(InputError):
    """A file could not be written. It holds the content, for a caller that has no other copy."""

    unwritten: tuple[tuple[str, bytes], ...] = ()
    """Each path, and what should have gone there."""


def source_name(path: StrPath) -> str:
    """How messages name a file."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def is_standard_output(path: StrPath) -> bool:
    return os.fspath(path) in ("-", "/dev/stdout", "/dev/fd/1")


def read_bytes(path: StrPath, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes. `-` is standard input."""
    source = source_name(path)
    try:
        if os.fspath(path) == "-":
            return _read_stream(sys.stdin.buffer, limit, source)
        with Path(path).open("rb") as file:
            require_size(size := os.fstat(file.fileno()).st_size, limit, source)
            return file.read() if size else _read_stream(file, limit, source)
    except OSError as error:
        raise InputError(f"{source}: cannot read: {error.strerror}") from error


def view_bytes(path: StrPath, limit: int) -> memoryview:
    """As `read_bytes`, but a plain file is mapped into memory, which saves copying it."""
    with suppress(OSError):  # Reading it names the fault.
        if os.fspath(path) != "-" and 0 < Path(path).stat().st_size <= limit:
            with Path(path).open("rb") as file:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return memoryview(read_bytes(path, limit))


def require_size(size: int, limit: int, source: str) -> None:
    if size > limit:
        raise InputError(f"{source}: larger than the limit of {limit // MIB:,} MiB")


def _read_stream(stream: BinaryIO, limit: int, source: str) -> bytes:
    # In pieces, because a pipe does not tell its size. `getvalue` makes no second copy.
    content = io.BytesIO()
    while content.write(stream.read(MIB)):
        require_size(content.tell(), limit, source)
        if stream.isatty():  # A terminal's input ends only once, at Ctrl-D.
            break
    return content.getvalue()


def decode(data: bytes, source: str) -> str:
    """Text as UTF-8, UTF-16 or UTF-32, or else, with a warning, as Windows-1252."""
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{source}: a compressed file or a workbook, where text was expected")
    if data in _EMPTY_FILES:
        return ""
    from bs4 import UnicodeDammit  # Late: it is slow to import, and large dumps need no decoding.

    # Latin-1 has the five bytes that Windows-1252 lacks.
    encodings = [json.detect_encoding(data), "windows-1252", "latin-1"]
    decoded = UnicodeDammit(data, user_encodings=encodings)
    text = str(decoded.unicode_markup)
    if "\0" in text:
        raise InputError(f"{source}: not a text file, or a damaged or truncated one")
    if decoded.original_encoding in ("windows-1252", "latin-1"):
        message = f"{source}: not UTF-8, so read as {decoded.original_encoding.title()}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return text


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace the file in one step, making its folder if need be. `-` is standard output."""
    data = content.encode() if isinstance(content, str) else content
    with _reporting_write_errors(path, data):
        if is_standard_output(path):
            _write_standard_output(data)
        elif _is_stream(Path(path)):
            Path(path).write_bytes(data)
        else:
            _raise_write_fault(path)
            _replace(Path(os.path.realpath(path)), data)


def require_writable(path: StrPath) -> None:
    """Raise now the error that writing the file would raise later. Nothing is created."""
    if is_standard_output(path):
        return
    with _reporting_write_errors(path):
        _raise_write_fault(path)


def _raise_write_fault(path: StrPath) -> None:
    if fault := _write_fault(path):
        raise OSError(fault, os.strerror(fault))


def _write_fault(path: StrPath) -> int | None:
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        return errno.EISDIR
    if Path(path).exists() and not os.access(path, os.W_OK):
        return errno.EACCES
    if _is_stream(Path(path)):
        return None
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        return errno.ENOTDIR
    return None if os.access(folder, os.W_OK | os.X_OK) else errno.EACCES


def _is_stream(path: Path) -> bool:
    """Pipes and devices are written in place: a rename would put a file where they were."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_standard_output(data: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:  # Notebooks and redirect_stdout take only text.
        sys.stdout.write(data.decode())
    sys.stdout.flush()


@contextmanager
def _reporting_write_errors(path: StrPath, data: bytes | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, BrokenPipeError) and is_standard_output(path):
            raise  # The reader has all that it wanted.
        name = "standard output" if is_standard_output(path) else os.fspath(path)
        failure = WriteError(f"{name}: cannot write: {error.strerror}")
        failure.unwritten = () if data is None else ((os.fspath(path), data),)
        raise failure from error
