"""A result whose output cannot be written is saved in the temporary folder."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import fragpack
from fragpack.formats import native


@pytest.fixture
def spoil(run, tmp_path, monkeypatch):
    """Replace the folder `out` by a file once a command has checked it and is reading."""
    load = native.load

    def load_and_spoil(*paths):
        Path("out").touch()
        return load(*paths)

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr(native, "load", load_and_spoil)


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
