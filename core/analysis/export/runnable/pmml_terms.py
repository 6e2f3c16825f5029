"""Elements, predicates and expressions of PMML, as text. A tree may be too deep for an XML library's writer."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias
from xml.sax.saxutils import escape, quoteattr

from whytree.core.analysis.export.runnable.review import UnseenValues
from whytree.core.kit.feedback import InputError
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Categories, Constraint, Region
from whytree.core.schema.columns import Column, Label, label_key, plain_number

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SAFE_IN_ARRAY = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')  # engines read an array's escapes and spaces differently

_Choice: TypeAlias = tuple[Sequence[tuple[Constraint, int | str]], int | str]
"""At a node: tests of its feature, each with an expression or the node to go on to, and what the other rows get."""


class _Test(NamedTuple):
    """A comparison of a value that is present. Predicates and functions have the same names for them."""

    operator: str
    values: Sequence[str | float]


def written(value: Label) -> str:
    """A label or number as text that XML can hold."""
    text = label_key(plain_number(value) if isinstance(value, float) else value)
    if _NOT_IN_XML.search(text):
        raise InputError(f"XML cannot hold the control character in {text!r}. Use another format.", "format")
    return text


def start(name: str, /, **attributes: Label | None) -> str:
    """An element's opening tag. An attribute that is None is left out."""
    given = "".join(f" {key}={quoteattr(written(value))}" for key, value in attributes.items() if value is not None)
    return f"<{name}{given}>"


def element(name: str, /, *children: str, **attributes: Label | None) -> str:
    """A whole element, on one line."""
    opening = start(name, **attributes)
    return f"{opening}{''.join(children)}</{name}>" if children else f"{opening[:-1]}/>"


def block(name: str, children: Iterable[str], /, **attributes: Label | None) -> str:
    """An element with each child on a line of its own."""
    return "\n".join([start(name, **attributes), *children, f"</{name}>"])


def data_type(values: Iterable[Label]) -> str:
    """The PMML type that holds all of some values."""
    types = set(map(type, values))
    if types == {int}:
        return "integer" if all(abs(int(value)) < 2**31 for value in values) else "double"
    if types == {bool}:
        return "boolean"
    return "double" if types <= {int, float} else "string"


def _tests(column: Column, allowed: Constraint) -> list[_Test]:
    """Comparisons that all hold for just the values that are allowed."""
    if isinstance(allowed, Categories):
        listed = allowed.bits ^ ((1 << len(column.categories)) - 1) if allowed.unseen else allowed.bits
        names = [column.categories[at] for at in Categories(listed, False, False).positions]
        return [_Test("isNotIn" if allowed.unseen else "isIn", names)] if names else []
    if allowed.only:
        return [_Test("isIn", sorted(allowed.only))]
    bounds = (("greaterThan", allowed.low), ("lessOrEqual", allowed.high))
    tests = [_Test(operator, [bound]) for operator, bound in bounds if math.isfinite(bound)]
    if allowed.excluded:
        tests.append(_Test("isNotIn", allowed.excluded))
    return tests


def predicate(column: Column, allowed: Constraint) -> str:
    """A predicate that is true where the column's value is allowed, and otherwise false or unknown."""
    options = [simple(column.name, "isMissing")] if allowed.missing else []
    if allowed.has_values:
        tests = [_predicate(column.name, test) for test in _tests(column, allowed)]
        options.append(compound("and", tests or [simple(column.name, "isNotMissing")]))
    return compound("or", options or ["<False/>"])


def simple(name: str, operator: str, value: Label | None = None) -> str:
    """A predicate that compares one field."""
    return element("SimplePredicate", field=name, operator=operator, value=value)


def compound(operator: str, parts: Sequence[str]) -> str:
    """Some predicates, joined by "and" or "or"."""
    return parts[0] if len(parts) == 1 else element("CompoundPredicate", *parts, booleanOperator=operator)


def _predicate(name: str, test: _Test) -> str:
    operator, values = test
    if operator not in ("isIn", "isNotIn"):
        return simple(name, operator, values[0])
    if len(values) > 1 and all(isinstance(value, str) and _SAFE_IN_ARRAY.fullmatch(value) for value in values):
        array = element("Array", _content(" ".join(f'"{written(value)}"' for value in values)), type="string")
        return element("SimpleSetPredicate", array, field=name, booleanOperator=operator)
    each, joined = ("equal", "or") if operator == "isIn" else ("notEqual", "and")
    return compound(joined, [simple(name, each, value) for value in values])


def constant(value: Label, kind: str | None = None) -> str:
    """An expression for a fixed value."""
    return element("Constant", _content(written(value)), dataType=kind or data_type([value]))


def _content(text: str) -> str:
    """Text between tags. One engine drops the spaces beside an entity such as &amp;, so a section is used instead."""
    if escape(text) == text and "\r" not in text:
        return text
    return "<![CDATA[{}]]>".format(text.replace("]]>", "]]]]><![CDATA[>").replace("\r", "]]>&#13;<![CDATA["))


def reference(name: str) -> str:
    """An expression for the value of a field."""
    return element("FieldRef", field=name)


def apply(function: str, *arguments: str) -> str:
    """An expression that calls one of PMML's functions."""
    if function in ("and", "or") and len(arguments) < 2:
        return arguments[0] if arguments else constant(function == "and")
    return element("Apply", *arguments, function=function)


def holds(column: Column, allowed: Constraint) -> str:
    """An expression that is true where the column's value is allowed, and false elsewhere: never missing."""
    value = reference(column.name)
    if not allowed.has_values:
        return apply("isMissing", value) if allowed.missing else constant(False)
    tests = (apply(operator, value, *map(constant, values)) for operator, values in _tests(column, allowed))
    return apply("if", apply("isMissing", value), constant(allowed.missing), apply("and", *tests))


def within(columns: Sequence[Column], region: Region) -> str:
    """An expression that is true where a row lies in the region."""
    return apply("and", *(holds(columns[feature], allowed) for feature, allowed in region.items()))


def first_of(cases: Sequence[tuple[str, str]], otherwise: str) -> str:
    """The result of the first (test, result) whose test holds."""
    opened = "".join(f'<Apply function="if">{test}{result}' for test, result in cases)
    return f"{opened}{otherwise}{'</Apply>' * len(cases)}"


def by_leaf(columns: Sequence[Column], tree: Nodes, result_of: Callable[[int], str]) -> str:
    """An expression for the result of the leaf that a row reaches."""

    def choice(node: int) -> _Choice:
        if tree[node].is_leaf:
            return [], result_of(node)
        last = tree[node].fallback_child
        return [(tree.edge(child), child) for child in tree[node].children if child != last], last

    return _descend(columns, tree, choice)


def flagged(columns: Sequence[Column], tree: Nodes) -> list[str]:
    """An expression for whether a row meets a split that never saw its value, unless none can."""
    unseen = UnseenValues(columns, tree)

    def choice(node: int) -> _Choice:
        here = [(unseen.at[node], constant(True))] if node in unseen.at else []
        below = ((tree.edge(child), child) for child in tree[node].children if child in unseen.ahead)
        return [*here, *below], constant(False)

    return [_descend(columns, tree, choice)] if unseen.at else []


def _descend(columns: Sequence[Column], tree: Nodes, choice: Callable[[int], _Choice]) -> str:
    """An expression that walks down a tree, taking at each node the `choice` that fits the row."""
    parts: list[str] = []
    stack: list[int | str] = [0]
    while stack:
        if isinstance(node := stack.pop(), str):
            parts.append(node)
            continue
        cases, otherwise = choice(node)
        stack += ["</Apply>" * len(cases), otherwise]
        for values, result in reversed(cases):
            stack += [result, f'\n<Apply function="if">{holds(columns[tree.tested[node]], values)}']
    return "".join(parts)
