import csv
import io
import os
from contextlib import redirect_stdout

import pytest

from fragpack.formats.csv_output import csv_text
from fragpack.formats.files import require_writable, write_atomically
from fragpack.model import InputError


def test_replacing_keeps_the_mode_and_the_link(tmp_path):
    target, link = tmp_path / "plan", tmp_path / "latest"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "plan").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match="plan: cannot write: No space"):
        write_atomically(tmp_path / "plan", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_missing_folder_is_made_only_when_writing(tmp_path):
    path = tmp_path / "a" / "b" / "plan"
    require_writable(path)
    assert not list(tmp_path.iterdir())
    write_atomically(path, "new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "Is a dir"), ("new/", "Is a dir"), ("file/plan", "Not a dir")]
)
def test_unwritable_paths_are_refused_early(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=cause):
        require_writable(f"{tmp_path}/{name}")


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:  # noqa: PTH123
        write_atomically(pipe, "plan")
        assert reader.read() == b"plan"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output(name):
    with redirect_stdout(io.StringIO()) as output:
        write_atomically(name, "é")
    assert output.getvalue() == "é"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_csv_text_is_never_a_formula(text):
    rows = list(csv.reader(io.StringIO(csv_text([{"a": text, "b": -1.5, "c": None}]), newline="")))
    assert rows == [["a", "b", "c"], [f"'{text}", "-1.5", ""]]


def test_csv_quotes_text_that_another_separator_would_split():
    assert csv_text([["job"], ["a;=1"]]) == 'job\n"a;=1"\n'
