"""A large JSON dump is read item by item, with the result of reading it whole."""

import json
import os

import pytest

from fragpack.formats.kubernetes import import_kubernetes
from fragpack.formats.kubernetes.long_lists import (
    MIN_BYTES,
    IrregularList,
    is_long,
    long_list_items,
)
from fragpack.model import InputError
from kubernetes_objects import Imported, node, pod

ITEMS = [node(), *(pod(f"p{n}", {"cpu": 1}, on="n", labels={"a": '"}],é'}) for n in range(40))]
DUMP = {"apiVersion": "v1", "items": ITEMS, "kind": "List", "metadata": {"resourceVersion": ""}}
AS_KUBECTL = json.dumps(DUMP, indent=4) + "\n"


@pytest.fixture(scope="module")
def read_whole():
    return Imported(*ITEMS).instance


def lengthened(text):
    return text[0] + " " * MIN_BYTES + text[1:]


@pytest.fixture
def items_of(tmp_path):
    def items_of(text):
        (tmp_path / "dump").write_bytes(text.encode())
        return [item for item, _ in long_list_items(tmp_path / "dump")]

    return items_of


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [("a.json", MIN_BYTES, True), ("a.json", MIN_BYTES - 1, False), ("a.yaml", MIN_BYTES, False)],
)
def test_only_large_json_is_read_in_pieces(name, size, expected, tmp_path):
    (path := tmp_path / name).touch()
    os.truncate(path, size)
    assert is_long(path) == expected


def test_a_long_list_gives_the_same_instance(read_whole):
    assert Imported(text=lengthened(AS_KUBECTL)).instance == read_whole


@pytest.mark.parametrize(
    "text",
    [
        AS_KUBECTL,
        "\ufeff" + AS_KUBECTL.replace("\n", "\r\n"),
        json.dumps({"kind": "List", "metadata": {}, "items": ITEMS}, separators=(",", ":")),
        json.dumps(DUMP).replace('"Node"', '"Node"' + " " * 200_000),
        '{\n"kind": "List", "items": ' + json.dumps(ITEMS)[:-1] + "\n        ]}",
    ],
    ids=["kubectl", "windows", "compact", "a long item", "an indented end"],
)
def test_lists_are_read_in_pieces(text, items_of):
    assert items_of(text) == json.loads(AS_KUBECTL)["items"]


def test_what_kubectl_prints_is_read_in_batches(items_of):
    items = ITEMS * 40
    assert items_of(json.dumps(DUMP | {"items": items}, indent=4)) == items


def test_a_list_within_an_item_is_not_taken_for_items(items_of):
    inner = ",\n".join(['        {\n"a": 1\n        }'] * 20_000)
    with pytest.raises(IrregularList):
        items_of(AS_KUBECTL.replace('"kind": "Node"', f'"kind": "Node", "more": [\n{inner}]'))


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
    found = Imported(text=lengthened(text))
    assert (found.instance, found.warnings) == (read_whole, [])


@pytest.mark.parametrize("end", [9000, AS_KUBECTL.index(" }", 9000) + 2])
def test_a_truncated_dump_is_refused_unread(end, items_of):
    with_an_earlier_fault = AS_KUBECTL[:end].replace('"Node"', "'Node'")
    with pytest.raises(InputError, match="truncated"):
        items_of(with_an_earlier_fault)


def test_a_truncated_dump_without_indentation_is_refused_too(items_of):
    with pytest.raises(InputError, match="truncated"):
        items_of(json.dumps(DUMP)[:9000])


def test_a_missing_file_is_missing_whatever_its_name(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        import_kubernetes(tmp_path / "truncated.json")


def test_a_fault_in_the_middle_gets_its_line():
    with pytest.raises(InputError, match=r"line \d+, column \d+: not valid JSON"):
        Imported(text=lengthened(AS_KUBECTL.replace('"p30"', "'p30'")))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_other_encodings_are_read_whole(encoding, read_whole, tmp_path):
    (tmp_path / "dump").write_text(lengthened(json.dumps(DUMP, ensure_ascii=False)), encoding)
    assert import_kubernetes(tmp_path / "dump") == read_whole


def test_the_items_of_a_typed_list_need_no_kind():
    item = {key: value for key, value in node().items() if key != "kind"}
    text = lengthened(json.dumps({"kind": "NodeList", "items": [item]}))
    assert Imported(text=text)["n"].cpu_units == 64000


def test_a_damaged_item_is_named():
    damaged = pod("bad", {"cpu": "lots"}, metadata={"namespace": "ml"})
    with pytest.raises(InputError, match=r"items\[41\] \(Pod ml/bad\): spec.containers"):
        Imported(text=lengthened(json.dumps(DUMP | {"items": [*ITEMS, damaged]})))


def test_endless_nesting_is_refused():
    with pytest.raises(InputError, match="nested"):
        Imported(text=lengthened('{"items": [{"a": ' + "[" * 500_000 + "}"))
