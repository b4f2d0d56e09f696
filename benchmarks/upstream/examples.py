"""The GPU examples in a checkout: its YAML files, and its charts as `helm` renders them."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

Object = dict[str, Any]

# By the name of a checkout, the folders of its examples. The rest installs or tests the project.
FOLDERS = {
    "dra-driver-nvidia-gpu": ("demo/specs",),
    "kueue": ("site/static/examples",),
    "KAI-Scheduler": ("docs", "examples"),
    "kuberay": ("ray-operator/config/samples",),
    "lws": ("docs/examples", "config/samples"),
    "gpu-recipes": (".",),
}
_ASKS_FOR_GPU = re.compile(r"""(nvidia\.com/mig-[\w.-]+|\bgpu(-fraction|-memory)?)['"]?:""")
_NAMES_A_GPU = re.compile(r"\b(gpu|mig)\.(nvidia|example)\.com|deviceclass\.resource\.kubernetes")
_VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}|\$(\w+)")
_COMPANIONS = ("ResourceClaim", "ResourceClaimTemplate", "DeviceClass", "PodGroup", "Topology")


class Example(NamedTuple):
    name: str
    objects: list[Object]
    fault: str = ""
    """Why no cluster of today could run it as it stands."""


def values_under(data: Any, key: str) -> Iterator[Any]:
    """At any depth."""
    if isinstance(data, dict):
        if data.get(key) is not None:
            yield data[key]
        data = list(data.values())
    for value in data if isinstance(data, list) else ():
        yield from values_under(value, key)


def examples_in(checkout: Path) -> Iterator[Example]:
    for folder in FOLDERS.get(checkout.name, (".",)):
        charts = {path.parent for path in (checkout / folder).rglob("Chart.yaml")}
        for path in sorted((checkout / folder).rglob("*.y*ml")):
            if charts.isdisjoint(path.parents):
                yield from _example(str(path.relative_to(checkout)), path.read_text(), path.parent)
        yield from _of_charts(charts, checkout)


def _example(name: str, text: str, folder: Path | None = None) -> Iterator[Example]:
    """Nothing, unless it has something that makes pods and asks for a GPU."""
    objects = _objects(text)
    if objects is None:
        if _ASKS_FOR_GPU.search(text):
            yield Example(name, [], "not YAML")
        return
    makers = [each for each in objects if makes_pods(each)]
    if folder:
        objects += _companions(objects, folder)
    text = yaml.safe_dump(objects if any(values_under(makers, "resourceClaims")) else makers)
    if _ASKS_FOR_GPU.search(text) or _NAMES_A_GPU.search(text):
        yield Example(name, objects, _fault_of_claims(objects))


def _fault_of_claims(objects: list[Object]) -> str:
    if any(each.get("apiVersion") == "resource.k8s.io/v1alpha2" for each in objects):
        return "claims in an API that Kubernetes has removed"
    templates = [e["metadata"] for e in objects if e["kind"] == "ResourceClaimTemplate"]
    for found in filter(makes_pods, objects):
        own = found["metadata"].get("namespace")
        for name in values_under(found, "resourceClaimTemplateName"):
            spaces = {each.get("namespace") for each in templates if each["name"] == name}
            if own and spaces and not spaces & {own, None}:
                return "a claim template in another namespace than its pod"
    return ""


def makes_pods(found: Object) -> bool:
    keys = ("containers", "extraPodSpec", "runtimeRef")
    is_workload = found["kind"] not in ("CustomResourceDefinition", "DaemonSet")
    return is_workload and any(any(values_under(found, key)) for key in keys)


def _objects(text: str) -> list[Object] | None:
    with suppress(yaml.YAMLError):
        return [
            each for each in yaml.safe_load_all(text) if isinstance(each, dict) and "kind" in each
        ]
    return None


def _companions(objects: list[Object], folder: Path) -> list[Object]:
    """The claims, classes and groups that it names, from the other files of its folder."""

    def key(found: Object) -> tuple[str, str]:
        return found["kind"], (found.get("metadata") or {}).get("name", "")

    words, own = set(re.findall(r"[\w.-]+", yaml.safe_dump(objects))), set(map(key, objects))
    if not any(map(makes_pods, objects)) or not any(
        word.lower().startswith(("resourceclaim", "pod-group", "kai.")) for word in words
    ):
        return []
    others = (_objects(path.read_text()) or () for path in sorted(folder.glob("*.y*ml")))
    named = (each for found in others for each in found if each["kind"] in _COMPANIONS)
    return list({key(e): e for e in named if key(e)[1] in words and key(e) not in own}.values())


def _of_charts(charts: set[Path], checkout: Path) -> Iterator[Example]:
    """Once for each README that installs a chart, and the others with their default values."""
    installed = set()
    for readme in sorted(checkout.rglob("*.md")) if charts else ():
        for chart, options in _installations(readme, checkout, charts).items():
            installed.add(chart)
            name = f"{readme.relative_to(checkout)} ({chart.name})"
            yield from _rendered(name, chart, options)
    for chart in sorted(charts - installed):
        yield from _rendered(str(chart.relative_to(checkout)), chart, [])


def _installations(readme: Path, checkout: Path, charts: set[Path]) -> dict[Path, list[str]]:
    """The options of the first `helm install` of each chart. No other word of it is used."""
    known = {"REPO_ROOT": str(checkout), "RECIPE_ROOT": str(readme.parent)}
    found: dict[Path, list[str]] = {}
    text = re.sub(r"\\\s*\n", " ", readme.read_text())
    for command in re.findall(r"^\s*helm\s+install (.*)", text, re.MULTILINE):
        filled = _VARIABLE.sub(lambda m: known.get(m[1] or m[2], "example"), command)
        with suppress(ValueError):
            words, options = shlex.split(filled), []
            for flag, value in pairwise(words):
                if flag in ("-f", "--values"):
                    path = (readme.parent / value).resolve()
                    options += ["-f", str(path)] if path.is_relative_to(checkout) else []
                elif flag in ("--set", "--set-string", "--set-file"):
                    options += ["--set", value]
            for chart in charts.intersection((readme.parent / word).resolve() for word in words):
                found.setdefault(chart, options)
    return found


def _rendered(name: str, chart: Path, options: list[str]) -> Iterator[Example]:
    if not any(_ASKS_FOR_GPU.search(path.read_text()) for path in chart.rglob("*.y*ml")):
        return
    if not shutil.which("helm"):
        yield Example(name, [], "a chart, and helm is not installed")
        return
    command = ["helm", "template", "example", str(chart), *options]
    offline = os.environ | {"KUBECONFIG": os.devnull}
    done = subprocess.run(command, capture_output=True, text=True, env=offline)
    if done.returncode:
        yield Example(name, [], "a chart that helm does not render")
    else:
        yield from _example(name, done.stdout)
