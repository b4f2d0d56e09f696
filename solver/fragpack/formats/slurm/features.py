"""A job's `--constraint`: features joined by `&` and `|`, from left to right unless bracketed."""

import re
from collections.abc import Iterator, Mapping

Hosts = frozenset[int]

_MAX_BRACKETS = 100
_NAME = r"[^&|,()\[\]*!\s]+"
_TERM = rf"[(\[]*{_NAME}[)\]]*"
_EXPRESSION = re.compile(rf"{_TERM}(?:[&|,]{_TERM})*")
_ONE_OF = re.compile(rf"((?:{_NAME}[&,])*)\[({_NAME}(?:\|{_NAME})*)\]((?:[&,]{_NAME})*)")


def is_modelled(constraint: str, node_count: int) -> bool:
    """Counts, as in `a*2`, are not; nor are square brackets around more than plain choices."""
    opened, closed = (len(re.findall(marks, constraint)) for marks in (r"[(\[]", r"[)\]]"))
    if not _EXPRESSION.fullmatch(constraint) or opened != closed or opened > _MAX_BRACKETS:
        return False
    return node_count == 1 or "[" not in constraint or bool(choices(constraint))


def choices(constraint: str) -> list[str]:
    """The features of `[a|b]`, of which all the job's nodes must have the same one."""
    found = _ONE_OF.fullmatch(constraint)
    return found[2].split("|") if found else []


def matching(constraint: str, having: Mapping[str, Hosts]) -> Hosts:
    return _evaluate(iter(re.findall(rf"{_NAME}|\S", constraint)), having)


def _evaluate(tokens: Iterator[str], having: Mapping[str, Hosts]) -> Hosts:
    result, operator = Hosts(), "|"
    for token in tokens:
        if token in (")", "]"):
            break
        if token in ("&", ",", "|"):
            operator = token
            continue
        operand = _evaluate(tokens, having) if token in ("(", "[") else having.get(token, Hosts())
        result = result | operand if operator == "|" else result & operand
    return result
