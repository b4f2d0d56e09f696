"""Reading files within a size limit, and writing them so that nobody sees half of one."""

import codecs
import errno
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fragpack.model.errors import InputError, InputWarning

StrPath = str | os.PathLike[str]
MIB = 2**20

# UTF-32 comes first, because its mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}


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
            require_size(os.fstat(file.fileno()).st_size, limit, source)
            return _read_stream(file, limit, source)
    except OSError as error:
        raise InputError(f"{source}: cannot read: {error.strerror}") from error


def require_size(size: int, limit: int, source: str) -> None:
    if size > limit:
        raise InputError(f"{source}: larger than the limit of {limit // MIB:,} MiB")


def _read_stream(stream: BinaryIO, limit: int, source: str) -> bytes:
    # In pieces, because a pipe does not tell its size.
    pieces, size = [], 0
    while piece := stream.read(16 * MIB):
        pieces.append(piece)
        size += len(piece)
        require_size(size, limit, source)
    return b"".join(pieces)


def decode(data: bytes, source: str) -> str:
    """Text from UTF-8, UTF-16 or UTF-32, or else, with a warning, from Windows-1252."""
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{source}: a compressed file or a workbook, where text was expected")
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise InputError(f"{source}: damaged or truncated text: {error.reason}") from None
        text = data.decode("cp1252", errors="replace")
        encoding = "cp1252"
    if "\0" in text:
        raise InputError(f"{source}: not a text file")
    if encoding == "cp1252":
        warnings.warn(f"{source}: not UTF-8, so read as Windows-1252", InputWarning, stacklevel=2)
    return text


def _encoding_of(data: bytes) -> str:
    for encoding, marks in _BYTE_ORDER_MARKS.items():
        if data.startswith(marks):
            return encoding
    zero_at = data[:1] == b"\0", data[1:2] == b"\0"
    return {(False, True): "utf-16-le", (True, False): "utf-16-be"}.get(zero_at, "utf-8")


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace the file in one step, making its folder if need be. `-` is standard output."""
    data = content.encode() if isinstance(content, str) else content
    if is_standard_output(path):
        _write_standard_output(data)
        return
    with _reporting_write_errors(path):
        if _is_stream(Path(path)):
            Path(path).write_bytes(data)
        else:
            require_writable(path)
            _replace(Path(os.path.realpath(path)), data)


def require_writable(path: StrPath) -> None:
    """Raise now the error that writing the file would raise later. Nothing is created."""
    if is_standard_output(path):
        return
    with _reporting_write_errors(path):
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
def _reporting_write_errors(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot write: {error.strerror}") from error
