"""The tables of cases in Go tests, as Python data."""

import ast
import operator
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

try:
    import tree_sitter_go
    from tree_sitter import Language, Node, Parser
except ImportError:
    raise SystemExit("Reading Go needs: pip install tree-sitter tree-sitter-go") from None

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Call(NamedTuple):
    """`receiver.name(arguments)`. The receiver is an earlier call, or the name of a package."""

    receiver: Any
    name: str
    arguments: list[Any]

    def chain(self) -> list["Call"]:
        """A builder's calls, from the first to this one."""
        return [*self.receiver.chain(), self] if isinstance(self.receiver, Call) else [self]


def read_table(path: Path, of_type: str, constants: Mapping[str, Any]) -> Any:
    """The first literal whose type starts so.

    Structs and maps become dicts, and slices lists. A name becomes its value among `constants`,
    or else itself, without its package. A struct that is a key becomes a tuple of its values.
    """
    try:
        root = Parser(Language(tree_sitter_go.language())).parse(path.read_bytes()).root_node
    except OSError as error:
        raise SystemExit(f"{path}: {error.strerror}") from None
    if root.has_error:
        raise SystemExit(f"{path}: not valid Go")
    for node in _literals(root):
        if _text(node).startswith(of_type):
            try:
                return _value(node, constants)
            except ValueError as error:
                raise SystemExit(f"{path}: {error}") from None
    raise SystemExit(f"{path}: no literal of the type {of_type}")


def _literals(node: Node) -> Iterator[Node]:
    if node.type == "composite_literal":
        yield node
    for child in node.named_children:
        yield from _literals(child)


def _text(node: Node) -> str:
    return node.text.decode()


def _value(node: Node, constants: Mapping[str, Any]) -> Any:
    def values(parent: Node) -> list[Any]:
        return [_value(each, constants) for each in parent.named_children if not each.is_extra]

    field = node.child_by_field_name
    match node.type, field("operator") and _text(field("operator")):
        case "int_literal" | "float_literal" | "interpreted_string_literal", _:
            return ast.literal_eval(_text(node))
        case "true" | "false", _:
            return node.type == "true"
        case "identifier" | "field_identifier", _:
            return constants.get(_text(node), _text(node))
        case ("literal_element", _) | ("unary_expression", "&" | "*"):
            return values(node)[0]
        case "unary_expression", "-":
            return -values(node)[0]
        case "binary_expression", sign if sign in _OPERATORS:
            return _OPERATORS[sign](*values(node))
        case "selector_expression", _:
            receiver, name = values(node)
            return Call(receiver, name, []) if isinstance(receiver, Call) else name
        case "call_expression", _ if field("function").type == "selector_expression":
            return Call(*values(field("function")), values(field("arguments")))
        case "composite_literal", _:
            return _value(field("body"), constants)
        case "keyed_element", _:
            key, value = values(node)
            return tuple(key.values()) if isinstance(key, dict) else key, value
        case "literal_value", _:
            is_list = any(child.type == "literal_element" for child in node.named_children)
            return values(node) if is_list else dict(values(node))
    raise ValueError(f"line {node.start_point.row + 1}: cannot read this {node.type}")
