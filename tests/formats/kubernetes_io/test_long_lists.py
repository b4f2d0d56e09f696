"""A large JSON dump is read item by item, with the result of reading it whole."""

import json

import pytest

from fragpack.formats.kubernetes import dump, import_kubernetes, long_lists
from fragpack.model import InputError
from kubernetes_objects import Imported, node, pod

ITEMS = [node(), *(pod(f"p{n}", {"cpu": 1}, on="n", labels={"a": '"}],é'}) for n in range(40))]
DUMP = {"apiVersion": "v1", "items": ITEMS, "kind": "List", "metadata": {"resourceVersion": ""}}
AS_KUBECTL = json.dumps(DUMP, indent=4) + "\n"


@pytest.fixture(scope="module")
def read_whole():
    return Imported(*ITEMS).instance


@pytest.fixture(autouse=True)
def small_sizes(read_whole, monkeypatch):
    monkeypatch.setattr(long_lists, "MIN_BYTES", 0)


@pytest.fixture
def no_other_reader(monkeypatch):
    monkeypatch.delattr(dump, "read_documents")


@pytest.mark.parametrize(
    "text",
    [
        AS_KUBECTL,
        "\ufeff" + AS_KUBECTL.replace("\n", "\r\n"),
        json.dumps({"kind": "List", "metadata": {}, "items": ITEMS}, separators=(",", ":")),
        json.dumps(DUMP | {"items": [ITEMS[0] | {"padding": "x" * 200_000}, *ITEMS[1:]]}),
        '{\n"kind": "List", "items": ' + json.dumps(ITEMS)[:-1] + "\n        ]}",
    ],
    ids=["kubectl", "windows", "compact", "a long item", "an indented end"],
)
def test_lists_are_read_in_pieces(text, read_whole, no_other_reader):
    assert Imported(text=text).instance == read_whole


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(DUMP | {"items": part}) for part in (ITEMS[:9], ITEMS[9:])),
        json.dumps(DUMP | {"items": [*ITEMS[:-1], ITEMS[-1] | {"size": 10**30}]}),
        json.dumps(DUMP | {"items": []}) + AS_KUBECTL,
        json.dumps(ITEMS),
    ],
    ids=["two lists", "a huge number", "an empty list", "an array"],
)
def test_anything_else_is_read_whole(text, read_whole):
    found = Imported(text=text)
    assert (found.instance, found.warnings) == (read_whole, [])


@pytest.mark.parametrize("end", [9000, AS_KUBECTL.index("}", 9000) + 1])
def test_a_truncated_dump_is_refused_unread(end, no_other_reader, monkeypatch):
    monkeypatch.delattr(long_lists, "_RawList")
    with pytest.raises(InputError, match="truncated"):
        Imported(text=AS_KUBECTL[:end])


def test_a_truncated_dump_without_indentation_is_refused_too(no_other_reader):
    with pytest.raises(InputError, match="truncated"):
        Imported(text=json.dumps(DUMP)[:9000])


def test_a_missing_file_is_missing_whatever_its_name(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        import_kubernetes(tmp_path / "truncated.json")


def test_a_fault_in_the_middle_gets_its_line():
    with pytest.raises(InputError, match=r"line \d+, column \d+: not valid JSON"):
        Imported(text=AS_KUBECTL.replace('"p30"', "'p30'"))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_other_encodings_are_read_whole(encoding, read_whole, tmp_path):
    (tmp_path / "dump").write_text(json.dumps(DUMP, ensure_ascii=False), encoding)
    assert import_kubernetes(tmp_path / "dump") == read_whole


def test_the_items_of_a_typed_list_need_no_kind(no_other_reader):
    item = {key: value for key, value in node().items() if key != "kind"}
    assert Imported(text=json.dumps({"kind": "NodeList", "items": [item]}))["n"].cpu_units == 64000


def test_a_damaged_item_is_named(no_other_reader):
    damaged = pod("bad", {"cpu": "lots"}, metadata={"namespace": "ml"})
    with pytest.raises(InputError, match=r"items\[41\] \(Pod ml/bad\): spec.containers"):
        Imported(text=json.dumps(DUMP | {"items": [*ITEMS, damaged]}))


def test_endless_nesting_is_refused():
    with pytest.raises(InputError, match="nested"):
        Imported(text='{"items": [{"a": ' + "[" * 500_000 + "}")
