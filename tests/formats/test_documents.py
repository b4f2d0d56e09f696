import io
import json
import os

import pytest

from fragpack.formats.documents import MAX_JSON_BYTES, MAX_YAML_BYTES, read_documents
from fragpack.formats.files import decode
from fragpack.model import InputError, InputWarning


@pytest.fixture
def read(tmp_path):
    def read(content, name="file"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_documents(path)

    return read


UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("form", ['{"id": "%s"}\r\n', "id: %s\r\n", "{id: %s}"])
@pytest.mark.parametrize("name", ["é", "узел 😀 €5 – –", "日本語", "Ã©"])
def test_a_byte_order_mark_names_the_encoding(read, form, name, encoding):
    assert read(f"\ufeff{form % name}".encode(encoding)) == [{"id": name}]


@pytest.mark.parametrize("encoding", UNICODE[1:])
def test_wide_text_needs_no_byte_order_mark(read, encoding):
    assert read("id: é".encode(encoding)) == [{"id": "é"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_an_empty_file_logs_nothing(read, encoding, caplog):
    assert (read("".encode(encoding)), caplog.records) == ([], [])


@pytest.mark.parametrize("name", ["é", "±", "größe", "€5", "ñññ!"])
def test_windows_1252_is_read_with_a_warning(read, name):
    with pytest.warns(InputWarning, match="Windows-1252"):
        assert read(f"id: {name}\n".encode("cp1252")) == [{"id": name}]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_one_letter_at_the_end_of_a_long_file_decides_the_encoding(read, encoding):
    words = ["a" * 999] * 400 + ["±"]
    assert read(json.dumps(words, ensure_ascii=False).encode(encoding)) == [words]


@pytest.mark.parametrize(
    "text",
    ["", "name\n\x1b[31mred\n", "a\x7f\x85", "Ã©Â", "# coding: latin_1\nid: é", "name\n日本語"],
)
@pytest.mark.filterwarnings("error")
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode(), "file") == text


@pytest.mark.parametrize("start", ["", '<?xml encoding="koi8-r"?>'])
def test_a_byte_that_windows_1252_lacks_leads_to_no_other_encoding(start):
    with pytest.warns(InputWarning, match="Latin-1"):
        assert decode(start.encode() + b"gr\x81n \xe9", "file") == f"{start}gr\x81n é"


@pytest.mark.parametrize("text", ['{"a": 1}\n{"a": 2}\n', "---\na: 1\n---\n# nothing\n---\na: 2\n"])
def test_several_documents(read, text):
    assert read(text) == [{"a": 1}, {"a": 2}]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a: 1")))
    assert read_documents("-") == [{"a": 1}]


@pytest.mark.parametrize(
    "text", ["no", "on", "010", "0x1F", "1e3", "1.10", "1:30", "2026-01-02", "1_0"]
)
def test_yaml_keeps_doubtful_scalars_as_text(read, text):
    assert read(f"{text}: {text}") == [{text: text}]


def test_yaml_types_and_merges(read):
    text = "a: &a {p: 1, q: -2.5, r: true, s: ~, t: '3'}\nb: {p: 2, <<: *a}"
    first = {"p": 1, "q": -2.5, "r": True, "s": None, "t": "3"}
    assert read(text) == [{"a": first, "b": first | {"p": 2}}]


def alias_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 [x]", *levels])


def alias_chain():
    return "\n".join(["l0: &l0 [x]", *(f"l{n}: &l{n} [*l{n - 1}]" for n in range(1, 200))])


REFUSALS = {
    "duplicate key": ('{"jobs": [{"id": 1, "id": 2}]}', r"jobs\[0\]: duplicate key 'id'"),
    "duplicate YAML key": ("a: 1\nb: 2\na: 3", "line 3, column 1: duplicate key 'a'"),
    "NaN": ('{"a": [1, NaN]}', r"a\[1\]: NaN is not a finite number"),
    "overflow": ('{"a": 1e999}', "a: 1e999 is not a finite number"),
    "YAML infinity": ("a: -.inf", "not a finite number"),
    "long number": ("[" + "1" * 5000 + "]", "thousands of digits"),
    "trailing comma": ('{"a": 1,}', "a comma before a closing bracket"),
    "comment": ('{"a": 1, // one\n"b": 2}', "comments are not allowed"),
    "deep": ("[" * 100_000, "too many levels"),
    "deep YAML": ("a:\n" + "- " * 5000, "100 levels"),
    "deep aliases": (alias_chain(), "100 levels"),
    "alias bomb": (alias_bomb(), "aliases expand past"),
    "alias cycle": ("a: &a [*a]", "no complete anchor"),
    "tag": ("a: !!python/name:os.getcwd", "tag .* is not supported"),
    "template": ("a: {{ value }}", "template"),
    "tab": ("a:\n\tb: 1\n", "there is a tab"),
    "cut YAML": ('a: "b', "truncated"),
    "gzip": (b"\x1f\x8b\x08", "compressed"),
    "cut UTF-16": ("a: b".encode("utf-16")[:-1], "truncated"),
    "binary": (b"abc\x00\x01", "not a text file"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"file: .*{cause}"):
        read(content)


def test_nesting_up_to_the_limit_is_read(read):
    text = "[" * 100 + "1" + "]" * 100
    assert read(text) == read(f"# YAML\n{text}") == [json.loads(text)]


def test_json_cut_anywhere_is_called_truncated(read):
    text = json.dumps({"a": [-1.5e-9, True, None, 'x"é'], "b": {}}, indent=1)
    for end in range(1, len(text)):
        with pytest.raises(InputError, match="truncated"):
            read(text[:end], "cut.json")


def test_the_size_limit_of_json(tmp_path):
    (path := tmp_path / "file").touch()
    os.truncate(path, MAX_JSON_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 4,096 MiB"):
        read_documents(path)


def test_the_size_limit_of_yaml(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a" * (MAX_YAML_BYTES + 1))))
    with pytest.raises(InputError, match=r"JSON may be larger\): larger than the limit of 256 MiB"):
        read_documents("-")


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match="nothing: cannot read: No such file"):
        read_documents(tmp_path / "nothing")
