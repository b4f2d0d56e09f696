"""Saving loses neither a result nor a file of the user's."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import fragpack
from small_cases import machine


@pytest.fixture
def spoil(run, tmp_path, monkeypatch):
    """Replace the folder `out` by a file once a command has checked it and is reading."""
    load = fragpack.load

    def load_and_spoil(*paths):
        Path("out").touch()
        return load(*paths)

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(fragpack, "load", load_and_spoil)


def copies(errors):
    return [Path(path) for path in re.findall(r"saved as (.+) instead", errors)]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("solve -m greedy -o out/a.json", {"a.json": '"placements"'}),
        ("solve -m greedy --report out/a.html", {"a.html": "<html"}),
        ("defrag -m greedy -o out/a.yaml", {"a.yaml": "moves:", "a.instance.yaml": "machines:"}),
        (
            "replay -m greedy -o out/a.json --save-instance out/b.json",
            {"a.json": '"placements"', "b.json": '"machines"'},
        ),
        ("sweep --methods greedy -o out/a.csv", {"a.csv": "instance,method"}),
    ],
)
def test_a_folder_replaced_by_a_file(run, spoil, command, kept):
    errors = run(f"{command} halves.json", 2).stderr
    assert f"error: out/{next(iter(kept))}: cannot write: Not a directory" in errors
    assert [copy.name for copy in copies(errors)] == list(kept)
    assert all(kept[copy.name] in copy.read_text() for copy in copies(errors))


def test_it_says_so_if_the_temporary_folder_fails_too(run, spoil, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "out")
    errors = run("solve halves.json -m greedy -o out/a.json", 2).stderr
    assert "nor could a.json be saved in the temporary folder: Not a directory" in errors


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(("options", "placed"), [("-o -", [2]), ("--json", [])])
def test_a_full_disk_under_standard_output(run, tmp_path, options, placed):
    command = [sys.executable, "-m", "fragpack", "solve", "halves.json", "-m", "greedy"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            command + options.split(),
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": str(tmp_path)},
        )
    assert done.returncode == 2
    assert done.stderr.startswith("error: standard output: cannot write: No space left")
    assert [len(fragpack.load_plan(copy).placements) for copy in copies(done.stderr)] == placed


def test_a_signal_during_the_write_does_not_lose_the_plan(run, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    run("solve halves.json -m greedy -o plan.json")
    assert len(fragpack.load_plan("plan.json").placements) == 2


DEFRAG = "defrag halves.json -m greedy -o prod.json"
SIZE = "size halves.json kinds.json --work-limit 0.1 -o prod.json"
# Each command that names an output by itself, that name, and the option that replaces it.
each_default_name = pytest.mark.parametrize(
    ("command", "name", "option"),
    [
        (DEFRAG, "prod.instance.json", "--save-instance"),
        (SIZE, "prod.instance.json", "--save-instance"),
        ("report halves.json plan.json", "report.html", "-o"),
    ],
    ids=["defrag", "size", "report"],
)


@pytest.fixture
def ready(run):
    run("solve halves.json -m greedy -o plan.json")
    Path("kinds.json").write_text(json.dumps({"machines": [machine("new", price=1)]}))


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@each_default_name
def test_a_file_of_the_users_is_replaced_only_if_they_name_it(run, ready, command, name, option):
    Path(name).write_bytes(Path("halves.json").read_bytes())
    before = files()
    assert run(command, 2).stderr == (
        f"error: {name}: not replaced, as `fragpack {command.split()[0]}` has no receipt "
        f"for it\n  move or delete it, or choose the name with {option}\n"
    )
    assert files() == before
    run(f"{command} {option} {name}")
    assert files()[name] != before[name]


@each_default_name
def test_a_command_replaces_its_own_output_until_that_is_edited(run, ready, command, name, option):
    run(command)
    Path("halves.json").write_text(Path("halves.json").read_text().replace("whale", "orca"))
    run("solve halves.json -m greedy -o plan.json")
    run(command)
    assert b"orca" in files()[name]
    Path(name).write_bytes(files()[name].replace(b"orca", b"seal"))
    before = files()
    assert option in run(command, 2).stderr
    assert files() == before


def test_another_commands_output_is_not_replaced(run, ready):
    run(SIZE)
    before = files()
    assert "prod.instance.json: not replaced" in run(DEFRAG, 2).stderr
    assert files() == before


def test_a_file_with_the_name_of_the_receipt_is_not_replaced(run):
    Path(".prod.instance.json.receipt").write_text("two GPUs, paid")
    before = files()
    assert ".prod.instance.json.receipt: not replaced" in run(DEFRAG, 2).stderr
    assert files() == before


def test_a_file_that_comes_during_the_search_is_kept_and_so_is_the_result(run, spoil, monkeypatch):
    load = fragpack.load

    def load_and_write(*paths):
        Path("prod.instance.json").write_text("mine")
        return load(*paths)

    monkeypatch.setattr(fragpack, "load", load_and_write)
    [copy] = copies(run(DEFRAG, 2).stderr)
    assert Path("prod.instance.json").read_text() == "mine"
    assert fragpack.check(load(copy), fragpack.load_plan("prod.json"))


def test_a_sweep_leaves_other_files_in_its_store_alone(run):
    Path("run.json").write_text("mine")
    before = files()
    run("sweep halves.json --methods greedy --store .")
    assert before.items() < files().items()
