"""Bookkeeping withholds nothing, and a user can say what else is bookkeeping."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from fragpack import load
from fragpack.cli.app import app
from kubernetes_objects import Imported, node, owned_by, pod

NEW = "kai.scheduler/new-mark"
RULE = "nvidia.com/nouse-gpuuuid"


def marked(*keys):
    fields = {"annotations": dict.fromkeys(keys, "1"), "metadata": owned_by("ReplicaSet")}
    return node(), pod(**fields), pod("r", on="n", **fields)


def withheld(found):
    return [bool(found[name].withheld) for name in "pr"]


@pytest.mark.parametrize(
    "key",
    [
        "provreq.kueue.x-k8s.io/anyParameter",
        "kueue.x-k8s.io/workload-slice-name",
        "kai.scheduler/skip-podgrouper",
        "kai.scheduler/numa-placement-predicted",
        "hami.io/device-scoring-weights",
        "volcano.sh/createdByJobTemplate",
        "volcano.sh/sla-waiting-time",
        "scheduling.koordinator.sh/bind-gang-group-id",
        "scheduling.koordinator.sh/reservation-allocated",
        "internal.scheduling.koordinator.sh/bind-gang-member-count",
        "yunikorn.apache.org/parentqueue",
    ],
)
def test_bookkeeping_withholds_nothing(key):
    found = Imported(*marked(key), strict=True)
    assert (withheld(found), found.is_pinned("r")) == ([False, False], False)


@pytest.mark.parametrize(
    ("key", "harmless", "is_withheld"),
    [
        (NEW, [], True),
        (NEW, [NEW], False),
        (NEW, NEW, False),
        (NEW, ["other", "kai.scheduler/*"], False),
        (NEW, ["kai.scheduler/new"], True),
        (RULE, ["*"], True),
        (RULE, [RULE], False),
    ],
)
def test_a_user_may_declare_a_mark_harmless(key, harmless, is_withheld):
    assert withheld(Imported(*marked(key), harmless=harmless)) == [is_withheld] * 2


def test_a_known_rule_is_not_offered_as_harmless():
    found = Imported(*marked(RULE))
    assert found.warned(RULE)
    assert not found.warned("--harmless")


def test_harmless_marks_are_text():
    with pytest.raises(TypeError, match="each of harmless must be"):
        Imported(node(), harmless=[1])


@pytest.mark.parametrize("key", [NEW, "kai.scheduler/a b;$(c) 'd'", "kai.scheduler/[x]*", "-gang"])
def test_the_option_in_the_warning_works_as_printed(key, tmp_path):
    dump, output = tmp_path / "dump.json", tmp_path / "instance.json"
    dump.write_text(json.dumps(marked(key)))
    option = re.search(r"add (--harmless .*)\): withheld", Imported(*marked(key)).warnings[0])[1]
    words = ["import", "kubernetes", str(dump), "-o", str(output), "--strict", *shlex.split(option)]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert not load(output).jobs[0].withheld
