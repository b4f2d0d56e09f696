"""The `fragpack` program: its commands, and how errors and warnings reach the terminal."""

import errno
import gc
import io
import logging
import math
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer

from fragpack.cli import (
    exporting,
    forecasting,
    importing,
    kubernetes,
    operating,
    simulating,
    sizing,
    slurm,
    solving,
)
from fragpack.cli.options import INSTANCE_PATH
from fragpack.cli.saving import rescue
from fragpack.cli.usage import CommandsByJob, use_plain_usage
from fragpack.cli.waiting import showing_work
from fragpack.report import REPORT_PACKAGES
from fragpack.report.formatting import printable

BAD_INPUT = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
BROKEN_PIPE = 141
# `timeout` signals the process and then its group, and the repeat would cut the clean-up short.
_REPEAT_SECONDS = 1.0


class _Program(CommandsByJob):
    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Each command takes the program's own `--verbose` too."""
        command = super().get_command(ctx, cmd_name)
        if command is None:
            return None
        verbose = next(param for param in self.params if "--verbose" in param.opts)
        subcommands = getattr(command, "commands", {}).values()
        for each in (command, *subcommands):
            if verbose not in each.params:
                each.params.append(verbose)
        return command

    def invoke(self, ctx: Any) -> Any:
        try:
            with _plain_errors(ctx.meta), _plain_warnings(), showing_work():
                result = super().invoke(ctx)
                sys.stdout.flush()
                return result
        except KeyboardInterrupt:
            _fail("interrupted", INTERRUPTED)
        except BrokenPipeError:
            _discard_standard_output()
            raise typer.Exit(BROKEN_PIPE) from None
        except OSError as error:
            disk_is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            if not disk_is_full or error.filename:  # Only standard output has no file name.
                raise
            _discard_standard_output()
            _fail(f"standard output: cannot write: {error.strerror}", BAD_INPUT)


def _discard_standard_output() -> None:
    """Python flushes again as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain_errors(noted: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        from fragpack.formats.files import WriteError, is_standard_output, source_name
        from fragpack.model.errors import InputError, UnsolvableError

        if not isinstance(error, InputError):
            raise
        if isinstance(error, UnsolvableError) and INSTANCE_PATH in noted:
            _fail(f"{source_name(noted[INSTANCE_PATH])}: {error}", BAD_INPUT)
        unwritten = error.unwritten if isinstance(error, WriteError) else ()
        if any(is_standard_output(path) for path, _ in unwritten):
            _discard_standard_output()
        _fail("\n".join([str(error), *rescue(unwritten)]), BAD_INPUT)
    except ModuleNotFoundError as error:
        if error.name not in (*REPORT_PACKAGES, "distributed"):
            raise
        packages = " ".join(REPORT_PACKAGES) if error.name in REPORT_PACKAGES else error.name
        _fail(f"this needs {error.name}: pip install {packages}", BAD_INPUT)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *_: object, **__: object) -> None:
        _tell("warning", str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def _fail(message: str, status: int) -> NoReturn:
    _tell("error", message)
    raise typer.Exit(status)


def _tell(kind: str, message: str) -> None:
    # Later lines are indented, so that a name cannot pass for a message of its own.
    print(f"{kind}:", "\n  ".join(map(printable, message.split("\n"))), file=sys.stderr)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        with _plain_warnings():  # A core that is not compiled warns, and says what to do.
            from fragpack.engine import COMPILED

        print(f"fragpack {version('fragpack')} (core {'compiled' if COMPILED else 'interpreted'})")
        raise typer.Exit


def _show_logs(asked: bool) -> None:
    if asked:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("fragpack").setLevel(logging.DEBUG)


app = typer.Typer(
    name="fragpack",
    cls=_Program,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def _program(
    _version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            help="Show the version, and whether the core is compiled.",
        ),
    ] = False,
    _verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            callback=_show_logs,
            expose_value=False,
            help="Log the searches and the solvers to standard error.",
        ),
    ] = False,
) -> None:
    """Place GPU jobs on a cluster, down to the slot, so that what stays free is still useful."""


for _command in (
    solving.solve,
    solving.check,
    solving.compare,
    solving.report,
    operating.explain,
    operating.inspect,
    operating.headroom,
    operating.apply,
    operating.defrag,
    forecasting.forecast,
    sizing.size,
    simulating.replay,
    simulating.sweep,
):
    app.command()(_command)
importing.register(app)
kubernetes.register(importing.importers)
exporting.register(app)
slurm.register(importing.importers)
use_plain_usage(app)


def main() -> None:
    _tune_process()
    try:
        app()
    finally:
        gc.freeze()  # Python's exit would otherwise search every record for cycles.


def _tune_process() -> None:
    """Settings that a program may choose for itself, and a library may not."""
    _interrupt_on_sigterm()
    # Records have no cycles, and the default threshold doubles the time to load a large file.
    gc.set_threshold(2_000_000)
    # A search that returns from compiled code waits this long for a thread that runs Python.
    sys.setswitchinterval(3e-4)
    # Our arrays are too small to gain from BLAS threads, which spin on the search's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Dask's client logs a traceback when it loses the scheduler, which `sweep` says in one line.
    logging.getLogger("distributed.client").disabled = True
    if sys.stdout is None:  # The caller has closed it.
        sys.stdout = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _interrupt_on_sigterm() -> None:
    """Make SIGTERM do what Ctrl-C does, unless the parent has chosen to ignore it."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _REPEAT_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, interrupt)
