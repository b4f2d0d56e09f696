"""Where the compiled kernels are kept, and compiling them without holding up a solve.

Compiling takes longer than most solves and cannot be interrupted, so a process of its own does
it, once for each installation. That process finishes even if the solve ends first.
"""

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

Kernel = Literal["pricing", "annealing"]
_PACKAGE = Path(__file__).resolve().parent
# These halve the compile time, and the kernels run as fast.
_COMPILER_SETTINGS = {"NUMBA_OPT": "1", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_DISABLE_JIT": "0"}


class KernelsUnavailableError(RuntimeError):
    """The kernels cannot be compiled here."""


@cache
def cache_folder() -> Path:
    """A private, writable folder for this very code, Python, Numba and processor."""
    sources = sorted(_PACKAGE.glob("kernels/*.py"))
    stamps = [(str(path), path.stat().st_mtime, path.stat().st_size) for path in sources]
    setting = (stamps, sys.version, version("numba"), version("numpy"), _processor())
    name = hashlib.sha256(repr(setting).encode()).hexdigest()[:16]
    user = os.getuid() if hasattr(os, "getuid") else 0
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    roots = [os.environ.get("FRAGPACK_CACHE_DIR"), Path(caches, "fragpack")]
    for root in [*filter(None, roots), None]:
        try:
            folder = Path(root or Path(tempfile.gettempdir(), f"fragpack-{user}")).absolute() / name
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            # The cache holds code, so a folder that another user made is not to be trusted.
            if folder.stat().st_uid == user and (root or folder.parent.stat().st_uid == user):
                return folder
        except OSError:
            continue
    raise KernelsUnavailableError("no writable folder for compiled code; set FRAGPACK_CACHE_DIR")


def _processor() -> str:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        return platform.machine()


def is_compiled(kernel: Kernel) -> bool:
    """Whether the kernel's files are all there, as they were when it was compiled."""
    try:
        return _marker(kernel).read_text() == _listing(kernel) != ""
    except OSError:
        return False


def compile_afresh(kernel: Kernel, run_it: Callable[[], object]) -> None:
    for path in _files(kernel):
        path.unlink()
    run_it()
    _marker(kernel).write_text(_listing(kernel))


def _marker(kernel: Kernel) -> Path:
    return cache_folder() / f"{kernel}.ready"


def _files(kernel: Kernel) -> list[Path]:
    """Numba names them after the kernel's module."""
    return sorted(cache_folder().glob(f"*/{kernel}.*.nb[ci]"))


def _listing(kernel: Kernel) -> str:
    return "\n".join(f"{path.name} {path.stat().st_size}" for path in _files(kernel))


class Compiler:
    """Tells whether a kernel is ready, and starts compiling if nobody else has."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._found: set[Kernel] = set()

    def ready(self, kernel: Kernel) -> bool:
        """Never waits. Raises `KernelsUnavailableError` if waiting would not help."""
        with self._lock:
            ended = self._process is not None and self._process.poll() is not None
            if kernel in self._found or is_compiled(kernel):
                self._found.add(kernel)
                return True
            if ended:
                raise KernelsUnavailableError(f"compiling failed; see {cache_folder() / 'log'}")
            if self._process is None:
                self._start()
            return False

    def _start(self) -> None:
        with (cache_folder() / "log").open("a") as log:
            if sys.platform != "win32":
                import fcntl

                # The child inherits the lock with the file, and holds it for as long as it lives.
                try:
                    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return
            search_path = os.pathsep.join(filter(None, [str(_PACKAGE.parent), *sys.path[1:]]))
            folders = {"PYTHONPATH": search_path, "FRAGPACK_CACHE_DIR": str(cache_folder().parent)}
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "fragpack_heuristics.kernels"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | _COMPILER_SETTINGS | folders,
                start_new_session=True,
            )
        threading.Thread(target=self._process.wait, daemon=True).start()
