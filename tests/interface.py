"""Describes the public interface of the installed fragpack.

`python tests/interface.py CHECKOUT FOLDER` freezes in FOLDER what the manual in CHECKOUT promises.
Results are described by the way to them, as in `sweep().runs.seed`: their classes are internal.
"""

import contextlib
import hashlib
import inspect
import json
import re
import shutil
import sys
import tempfile
import typing
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path

import typer.main

import fragpack
from fragpack.cli.app import app
from manual import examples_in, run_command

PUBLIC = {name: getattr(fragpack, name) for name in fragpack.__all__}
# Between them, these print every key of `--json` that the manual names. They run in order.
JSON_COMMANDS = """
solve instances/fleet.yaml --work-limit 0.3 -o fleet-plan.json
solve instances/untidy.json --work-limit 0.1 -o plan.json
check instances/fleet.yaml fleet-plan.json
compare instances/fleet.yaml --methods greedy
explain instances/untidy.json plan.json embed-3
explain instances/untidy.json plan.json train
inspect instances/untidy.json
headroom instances/untidy.json
apply instances/untidy.json plan.json -o next.json
defrag instances/untidy.json --admit train --max-moves 2 --work-limit 0.3
defrag instances/untidy.json --drain b1 --method greedy
forecast instances/backlog.yaml
size instances/backlog.yaml instances/catalogue.csv --growth 1 --work-limit 0.3
replay instances/backlog.yaml --mode timed --method horizon
sweep instances/backlog.yaml --methods greedy --replay --processes 1
""".strip().splitlines()


def plain(value):
    value = value.value if isinstance(value, Enum) else value
    return repr(float(value) if type(value) is int else value)


def parameters(function):
    """Each one's name, whether it has a position, and its default, in order."""
    return {
        name: {"kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": plain(each.default)})
        for name, each in inspect.signature(function).parameters.items()
    }


def classes_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("fragpack"):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


def hints(thing):
    try:
        return typing.get_type_hints(thing)
    except NameError:  # A type of an optional library, which is imported late.
        return {}


def members(kind):
    """By name, the type of each field and property of a class, and each method itself."""
    found = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items() if base.__module__.startswith("fragpack") else ():
            if not name.startswith(("_", "model_")):
                getter = getattr(member, "fget", getattr(member, "func", None))
                found[name] = hints(getter).get("return") if getter else member
    if is_dataclass(kind):
        found |= {field.name: hints(kind).get(field.name) for field in fields(kind)}
    return found | {name: f.annotation for name, f in getattr(kind, "model_fields", {}).items()}


def reachable(kind, within=()):
    """Each member and its path, down through the classes that have no public name."""
    for name, member in members(kind).items():
        yield name, member
        for inner in classes_in(member):
            if inner not in (kind, *within, *PUBLIC.values()):
                yield from ((f"{name}.{path}", m) for path, m in reachable(inner, (kind, *within)))


def library():
    """The signatures of functions and methods, the attributes, and the defaults of fields."""
    functions = {"ClusterState": parameters(fragpack.ClusterState)}
    attributes, defaults = {}, {}
    for name, thing in PUBLIC.items():
        if inspect.isclass(thing):
            owner, kinds = name, [thing]
        else:
            functions[name] = parameters(thing)
            returned = classes_in(hints(thing).get("return"))
            owner, kinds = f"{name}()", [kind for kind in returned if kind not in PUBLIC.values()]
        for kind in kinds:
            for path, member in reachable(kind):
                if inspect.isfunction(member):
                    functions[f"{owner}.{path}"] = parameters(member)
                elif not isinstance(member, classmethod | staticmethod):
                    attributes.setdefault(owner, []).append(path)
        for key, field in getattr(thing, "model_fields", {}).items():
            if not field.is_required():
                default = field.get_default(call_default_factory=True)
                is_record = hasattr(default, "model_dump")
                defaults[f"{name}.{key}"] = "record" if is_record else plain(default)
    return {"functions": functions, "attributes": attributes, "defaults": defaults}


def commands(command, name="fragpack"):
    """Each command's arguments, by position, and its flags."""
    found, position = {name: {}}, 0
    for each in command.params:
        facts = {"default": plain(each.default), "required": each.required}
        facts["many"] = bool(each.multiple or each.nargs == -1)
        kinds = classes_in(hints(inspect.unwrap(command.callback)).get(each.name))
        facts["choices"] = [choice.value for kind in kinds for choice in kind]
        if each.param_type_name == "argument":
            position += 1
            found[name][f"argument {position}"] = facts
        else:
            facts["takes_value"] = not each.is_flag
            found[name] |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found


def key_paths(data):
    """Such as `outcomes.goal.met`. Lists add no step."""
    if isinstance(data, list):
        for item in data:
            yield from key_paths(item)
    elif isinstance(data, dict):
        for key, value in data.items():
            yield key
            yield from (f"{key}.{path}" for path in key_paths(value))


def json_keys(instances):
    keys = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(instances, "instances")
        for command in JSON_COMMANDS:
            printed = json.loads(run_command(f"fragpack {command} --json"))
            keys.setdefault(command.split()[0], set()).update(key_paths(printed))
    return {name: sorted(paths) for name, paths in keys.items()}


def describe(instances):
    return {
        "names": fragpack.__all__,
        **library(),
        "commands": commands(typer.main.get_command(app)),
        "json": json_keys(instances),
    }


def shown_in(pages, interface):
    """Without the attributes and keys that those pages never name, or the methods never called."""
    text = "\n".join(pages)
    words = set(re.findall(r"\w+", text))
    called = set(re.findall(r"\.(\w+)[(`]", text))

    def named(paths):
        return sorted(path for path in paths if words.issuperset(path.split(".")))

    return interface | {
        "functions": {
            name: signature
            for name, signature in interface["functions"].items()
            if name in PUBLIC or name.rpartition(".")[2] in called
        },
        "attributes": {name: named(paths) for name, paths in interface["attributes"].items()},
        "json": {name: named(paths) for name, paths in interface["json"].items()},
    }


def digest(file):
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def one_entry_a_line(interface):
    parts = []
    for title, part in interface.items():
        if isinstance(part, dict):
            lines = ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in part.items())
            parts.append(f' "{title}": {{\n{lines}\n }}')
        else:
            parts.append(f' "{title}": {json.dumps(part)}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def freeze(checkout, folder):
    files = [*checkout.glob("*.md"), *checkout.glob("docs/*.md"), *checkout.glob("instances/*.md")]
    pages = {file.relative_to(checkout).as_posix(): file.read_text() for file in sorted(files)}
    del pages["docs/contributing.md"]  # It is about the inside.
    instances = checkout / "instances"
    inputs = {
        file.relative_to(instances).as_posix(): digest(file)
        for file in sorted(instances.rglob("*.*"))
        if file.suffix != ".md"
    }
    sections = []
    for name, text in pages.items():
        if blocks := [f"```{e.language}\n{e.code.rstrip()}\n```\n" for e in examples_in(text)]:
            sections += [f"# {name}\n", *blocks]
    interface = shown_in(pages.values(), describe(instances)) | {"inputs": inputs}
    folder.mkdir(parents=True)
    (folder / "interface.json").write_text(one_entry_a_line(interface))
    (folder / "examples.md").write_text("\n".join(sections))


if __name__ == "__main__":
    freeze(*(Path(argument).resolve() for argument in sys.argv[1:]))
