"""Validating data as a model, with messages that name the file, the path and the cause."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, ValidationError

from fragpack.model.errors import InputError, near_match
from fragpack.model.fields import FieldError, Location, path_text

_Model = TypeVar("_Model", bound=BaseModel)

_MAX_SHOWN = 5
_UNION_TAGS = ("<one>", "<many>")
_UNITS = (
    "amounts are whole numbers in units of your choice, so use a smaller unit throughout "
    "(with slots of 1000, half a GPU is 500; in thousandths of a core, half a core is 500)"
)
_OBJECT = "expected an object with keys, not {value}"
_CAUSES = {
    "int_from_float": "{value} is not a whole number; " + _UNITS,
    "int_parsing": "expected a whole number without a unit, not {value}",
    "int_type": "expected a whole number, not {value}",
    "int_parsing_size": "{value} is too large",
    "float_parsing": "expected a number, not {value}",
    "float_type": "expected a number, not {value}",
    "finite_number": "{value} is not a finite number",
    "greater_than": "must be more than {gt}, not {value}",
    "greater_than_equal": "must be at least {ge:,.0f}, not {value}",
    "less_than_equal": "{value} is above the limit of {le:,.0f}",
    "string_type": "expected text, not {value}",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "too_long": "has {actual_length} entries; the limit is {max_length:,}",
    "bool_type": "expected true or false, not {value}",
    "bool_parsing": "expected true or false, not {value}",
    "list_type": "expected a list, not {value}",
    "tuple_type": "expected a list, not {value}",
    "dict_type": _OBJECT,
    "dataclass_type": _OBJECT,
    "model_type": _OBJECT,
    "literal_error": "expected {expected}, not {value}",
    "value_error": "{error}",
}


def validate(
    model_class: type[_Model], data: Any, source: str | Callable[[Location], str]
) -> _Model:
    """Build the model, or raise an `InputError` with a line for each of the first few faults.

    `source` names the file. For data from several, it is a function that names a place in `data`.
    """
    try:
        return model_class.model_validate(data)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    # A misspelt key is also a missing one, and the spelling is the more useful message.
    faults.sort(key=lambda fault: fault["type"] == "missing")
    lines = []
    for fault in faults[:_MAX_SHOWN]:
        location, cause = _explain(model_class, fault)
        place = place_in(source, location) if isinstance(source, str) else source(location)
        lines.append(f"{place}{_record_id(data, location, cause)}: {cause}")
    if len(faults) > _MAX_SHOWN:
        lines.append(f"and {len(faults) - _MAX_SHOWN:,} more")
    raise InputError("\n".join(lines))


def place_in(source: str, location: Location) -> str:
    """A file and a path in it, as messages begin."""
    return f"{source}: {path_text(location)}" if location else source


def _explain(model_class: type[BaseModel], fault: Mapping[str, Any]) -> tuple[Location, str]:
    location = tuple(step for step in fault["loc"] if step not in _UNION_TAGS)
    if isinstance(error := fault.get("ctx", {}).get("error"), FieldError):
        return (*location, *error.location), error.cause
    if fault["type"] == "missing":
        return location[:-1], f"the key {location[-1]!r} is missing"
    if fault["type"] == "extra_forbidden":
        *parent, key = location
        known = _keys_at(model_class, parent)
        hint = near_match(key, known) or f"; the keys here are {', '.join(known)}"
        return tuple(parent), f"unknown key {key!r}{hint}"
    template = _CAUSES.get(fault["type"])
    if template is None:
        return location, fault["msg"]
    return location, template.format(value=_shown(fault["input"]), **fault.get("ctx", {}))


def _shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return reprlib.repr(value)


def _keys_at(model_class: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in model_class.model_fields:
            model_class = _model_in(model_class.model_fields[step].annotation) or model_class
    keys: list[str] = []
    for name, field in model_class.model_fields.items():
        alias = field.validation_alias
        keys += map(str, alias.choices) if isinstance(alias, AliasChoices) else [name]
    return keys


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if inner := get_args(annotation):
        return next(filter(None, map(_model_in, inner)), None)
    return (
        annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
    )


def _record_id(data: Any, location: Location, cause: str) -> str:
    """The id of the record at fault: people search for ids, and do not count records."""
    try:
        record_id = data[location[0]][location[1]]["id"]
    except (LookupError, TypeError):
        return ""
    is_worth_adding = (
        isinstance(record_id, str | int) and record_id != "" and repr(record_id) not in cause
    )
    return f" (id {record_id!r})" if is_worth_adding else ""
