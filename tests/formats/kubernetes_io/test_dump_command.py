"""The manual's command asks for every kind that is read, and only for those that are served."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from control_plane import IS_INSTALLED, ControlPlane
from fragpack.formats.kubernetes import dump
from fragpack.formats.kubernetes.manifests.kinds import KINDS
from kubernetes_objects import node

MANUAL = (Path(__file__).parents[3] / "docs" / "kubernetes.md").read_text()
COMMAND = re.search(r"kinds='.*?> dump\.json", MANUAL, re.DOTALL)[0]


def plural(kind):
    return re.sub("ys$", "ies", re.sub("sss$", "sses", f"{kind.lower()}s"))


def test_it_names_every_kind_that_is_read():
    listed = set(COMMAND.split("'")[1].split())
    grouped = [*dump._KINDS_BY_GROUP, *((k.name, k.group) for k in KINDS if k.group != "apps")]
    assert {f"{plural(kind)}.{group}" for kind, group in grouped} <= listed
    others = {plural(kind) for kind in (*dump._BUILT_IN_KINDS, *dump._KINDS_OF_ANY_GROUP)}
    assert others <= {name.partition(".")[0] for name in listed}


@pytest.mark.skipif(
    not IS_INSTALLED and not os.environ.get("FRAGPACK_REQUIRE_KUBERNETES"),
    reason="no control plane; .ci/install-kubernetes installs one",
)
def test_it_works_on_a_cluster_that_lacks_most_of_them(tmp_path):
    with ControlPlane(tmp_path) as cluster:
        cluster.create(node())
        command = ["sh", "-e", "-c", f'{COMMAND}\necho "$served"']
        done = subprocess.run(
            command, cwd=tmp_path, env=cluster.environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr) == (0, "")
    served = set(done.stdout.strip().split(","))
    assert {"pods", "poddisruptionbudgets.policy", "resourceslices.resource.k8s.io"} <= served
    assert "Node" in {
        each["kind"] for each in json.loads((tmp_path / "dump.json").read_text())["items"]
    }
