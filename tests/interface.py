"""Describes the public interface of the installed fragpack. Run it to freeze a release's."""

import inspect
import json
import typing
from dataclasses import fields, is_dataclass
from enum import Enum

import typer.main

import fragpack
from fragpack.cli.app import app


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


def library():
    """The public functions, the public classes, and the classes of all that those return."""
    functions, attributes, defaults = {}, {}, {}
    waiting = [(name, getattr(fragpack, name)) for name in fragpack.__all__]
    for name, thing in waiting:
        if name in functions or name in attributes:
            continue
        if not inspect.isclass(thing):
            functions[name] = parameters(thing)
            waiting += [(kind.__name__, kind) for kind in classes_in(hints(thing).get("return"))]
            continue
        types = {field.name: field.type for field in fields(thing)} if is_dataclass(thing) else {}
        for key, field in getattr(thing, "model_fields", {}).items():
            types[key] = field.annotation
            if not field.is_required():
                default = field.get_default(call_default_factory=True)
                defaults[f"{name}.{key}"] = (
                    "record" if hasattr(default, "model_dump") else plain(default)
                )
        for base in reversed(thing.__mro__):
            for key, member in vars(base).items() if base.__module__.startswith("fragpack") else ():
                if not key.startswith(("_", "model_")):
                    getter = getattr(member, "fget", getattr(member, "func", None))
                    types.setdefault(key, getter and hints(getter).get("return"))
                    if inspect.isfunction(member):
                        waiting.append((f"{name}.{key}", member))
        if name == "ClusterState":
            waiting.append((f"{name}.__init__", thing.__init__))
        attributes[name] = sorted(types)
        waiting += [(kind.__name__, kind) for each in types.values() for kind in classes_in(each)]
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


def describe():
    return {
        "names": fragpack.__all__,
        **library(),
        "commands": commands(typer.main.get_command(app)),
    }


if __name__ == "__main__":
    parts = []
    for title, part in describe().items():
        if isinstance(part, dict):
            lines = ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in part.items())
            parts.append(f' "{title}": {{\n{lines}\n }}')
        else:
            parts.append(f' "{title}": {json.dumps(part)}')
    print("{\n" + ",\n".join(parts) + "\n}")
