"""Writing files so that a reader never sees half of one."""

import os
import sys
import uuid
from pathlib import Path

from fragpack.model.errors import InputError

StrPath = str | os.PathLike[str]


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace the file in one step. `-` is standard output."""
    data = content.encode() if isinstance(content, str) else content
    if os.fspath(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)
