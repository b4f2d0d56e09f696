"""The program as a process: start-up, pipes, terminals, errors and warnings."""

import contextlib
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command

import fragpack
from fragpack.cli import options
from fragpack.cli.app import app
from fragpack.engine import COMPILED
from fragpack.model import options as model_options
from fragpack.operating.compare import DEFAULT_METHODS
from small_cases import halves

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and pseudo-terminals")

PROGRAM = [sys.executable, "-m", "fragpack"]


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fragpack", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"pydantic", "numpy", "rich", "ortools", "matplotlib", "yaml"}
    assert "solve" in result.stdout


def test_the_options_repeat_the_librarys_values(run):
    assert options.METHODS == model_options.METHODS
    assert options.DEFAULT_TIME_LIMIT == model_options.DEFAULT_TIME_LIMIT
    assert options.DEFAULT_BATCH_TIME_LIMIT == model_options.DEFAULT_BATCH_TIME_LIMIT
    assert ",".join(DEFAULT_METHODS) in "".join(run("compare --help").stdout.split())


def test_version_says_whether_the_core_is_compiled(run):
    core = "compiled" if COMPILED else "interpreted"
    assert run("--version").stdout == f"fragpack {version('fragpack')} (core {core})\n"


def test_version_says_what_to_do_about_a_core_that_is_not_compiled():
    script = (
        "import sys; sys.modules['fragpack_heuristics.core._compiled'] = None\n"
        "from fragpack.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"fragpack {version('fragpack')} (core interpreted)\n"
    assert re.fullmatch("warning: .*install a C compiler.*\n", result.stderr)


def test_usage_reads_as_in_the_manual(run):
    assert "fragpack solve INSTANCE [JOBS] [OPTIONS]" in run("solve --help").stdout


def test_help_lists_each_command_once_under_its_job(run):
    shown = run("--help").stdout.split("Show this message and exit.")[1]
    assert sorted(re.findall(r"^  (\w+)  ", shown, re.M)) == sorted(get_command(app).commands)
    assert re.search(r"^Plan ahead:\n  forecast .*?^  size ", shown, re.M | re.S)
    assert "..." not in shown


def test_every_command_takes_verbose(run):
    for name, command in get_command(app).commands.items():
        for subcommand in getattr(command, "commands", [""]):
            assert "--verbose" in run(f"{name} {subcommand} --help").stdout


def test_verbose_logs_to_standard_error_alone(run):
    command = [*PROGRAM, "solve", "halves.json", "-m", "greedy", "--json", "--verbose"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "greedy" in result.stderr
    assert json.loads(result.stdout)["placed"] == 2


def test_errors_escape_control_characters(run):
    errors = run(["solve", "a\x1b[2J\nerror: b"], 2).stderr
    assert errors.startswith("error: a\\x1b[2J\n  error: b")


def test_input_warnings_are_plain_lines(run):
    text = json.dumps(halves()).replace("whale", "café")
    Path("old.json").write_bytes(text.encode("cp1252"))
    errors = run("solve old.json -m greedy").stderr
    assert errors == "warning: old.json: not UTF-8, so read as Windows-1252\n"


def test_a_missing_extra_is_explained_before_the_search(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    result = run("solve halves.json -o plan.json --report plan.html", 2)
    assert "pip install jinja2 matplotlib" in result.stderr
    assert not Path("plan.json").exists()


@posix
@pytest.mark.parametrize(
    "form",
    [
        "solve -m greedy --report page.html",
        "solve -m greedy --json",
        "solve -m greedy -o -",
        "defrag -m greedy --report page.html",
        "replay -m greedy --report page.html",
        "sweep --methods greedy --processes 1 --report page.html",
    ],
)
def test_a_closed_pipe_ends_quietly(run, form):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, *form.split(), "halves.json"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.returncode == 141
    # A sweep logs its progress there.
    assert all(b" runs" in line for line in result.stderr.splitlines())
    assert Path("page.html").exists() == ("--report" in form)


@posix
def test_progress_shows_on_a_terminal_and_stays_out_of_the_results(run):
    screen, terminal = os.openpty()
    fragpack.save(fragpack.generate(60, running=0.3, seed=1), "hard.json")
    command = [*PROGRAM, "solve", "hard.json", "--work-limit", "1.5", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["machines"] == 60
    assert re.search(rb"searching  [\d.]+ s  best [\d,]+ \(\w+", shown)


@posix
def test_any_command_that_is_silent_for_long_shows_that_it_is_at_work(run):
    screen, terminal = os.openpty()
    command = [*PROGRAM, "inspect", "-", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, stderr=terminal) as process:
        shown = os.read(screen, 4096)  # It waits for its input until the line has shown.
        printed, _ = process.communicate(json.dumps(halves()).encode())
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.fullmatch(rb"(\rworking  [\d.]+ s)+\r +\r", shown) and json.loads(printed)


def test_an_ascii_terminal_gets_an_ascii_map(run):
    Path("cafe.json").write_text(json.dumps(halves()).replace("whale", "caf\\u00e9"))
    command = [*PROGRAM, "solve", "cafe.json", "-m", "greedy"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert b"########## .........." in printed
    assert b"caf\\xe9" in printed
