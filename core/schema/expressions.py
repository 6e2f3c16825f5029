"""The text of a formula, and the tree of operations that it stands for. docs/reference/policy.md has the language.

Python's parser finds the structure. It sees only operators and brackets, since every name and number is masked first,
and nothing is ever compiled or run.
"""

import ast
import math
import re
from collections.abc import Iterator
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

LONGEST_FORMULA = 1000
DEEPEST_BRACKETS = 10
MOST_OPERATIONS = 100

Operator: TypeAlias = Literal["+", "-", "*", "/", "min", "max"]

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>`(?:[^`]|``)+`|[^\W\d]\w*)|(?P<mark>\S)"
)
_MARKS = "+-*/(),"
_OPERATORS: dict[type, Operator] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_FUNCTIONS: dict[str, Operator] = {"min": "min", "max": "max"}
_LANGUAGE = "A formula has numbers, column names, + - * /, brackets, min and max."
_BACKQUOTES = "A name that is not one plain word goes in backquotes, as in `loan amount`."


class FormulaError(ValueError):
    """A mistake in a formula. `at` is the position of the character at fault, from 0."""

    def __init__(self, why: str, at: int) -> None:
        super().__init__(why)
        self.at = at


class Name(NamedTuple):
    """A column that a formula uses, and where the text names it."""

    name: str
    at: int


class Operation(NamedTuple):
    """An operation on two values, and where the text has its operator. A minus sign is a subtraction from 0."""

    operator: Operator
    left: "Expression"
    right: "Expression"
    at: int


Expression: TypeAlias = float | Name | Operation


def parse(text: str) -> Expression:
    """The expression that a formula's text stands for. Raises `FormulaError`."""
    if len(text) > LONGEST_FORMULA:
        raise FormulaError(f"It is over the limit of {LONGEST_FORMULA:,} characters.", LONGEST_FORMULA)
    tokens = {token.start(): token for token in _TOKEN.finditer(text)}
    if not tokens:
        raise FormulaError("It is empty. Give a formula such as loan / income.", 0)
    _check_tokens(list(tokens.values()))
    masked = [" "] * len(text)
    for start, token in tokens.items():
        masked[start] = token["mark"] or "x"
    try:
        # The brackets let the text start with spaces, and they move every position by one.
        tree = ast.parse(f"({''.join(masked)})", mode="eval")
    except SyntaxError as error:
        raise FormulaError(f"This cannot be read. {_LANGUAGE}", max((error.offset or 2) - 2, 0)) from None
    return _Reader(tokens).read(tree.body)


def names_in(expression: Expression) -> Iterator[Name]:
    """Each use of a column, from left to right."""
    if isinstance(expression, Name):
        yield expression
    elif isinstance(expression, Operation):
        yield from names_in(expression.left)
        yield from names_in(expression.right)


def count_operations(expression: Expression) -> int:
    if not isinstance(expression, Operation):
        return 0
    return 1 + count_operations(expression.left) + count_operations(expression.right)


def _check_tokens(tokens: list[re.Match[str]]) -> None:
    """Refuse the mistakes of which Python's parser would say nothing useful, and a formula that is too large."""
    opened: list[int] = []
    operations = 0
    expects_value = True
    for token in tokens:
        mark = token["mark"]
        at = token.start()
        _check_token(token, expects_value=expects_value)
        if mark == "(":
            opened.append(at)
            if len(opened) > DEEPEST_BRACKETS:
                raise FormulaError(f"Brackets may be nested {DEEPEST_BRACKETS} deep, and no more.", at)
        elif mark == ")":
            if not opened:
                raise FormulaError("This bracket closes none.", at)
            opened.pop()
        elif mark and (operations := operations + 1) > MOST_OPERATIONS:
            raise FormulaError(f"It is over the limit of {MOST_OPERATIONS} operations.", at)
        expects_value = mark not in (None, ")")
    if expects_value:
        raise FormulaError("A number or a column must follow this.", tokens[-1].start())
    if opened:
        raise FormulaError("This bracket is never closed.", opened[-1])


def _check_token(token: re.Match[str], *, expects_value: bool) -> None:
    mark = token["mark"]
    at = token.start()
    if mark is None:
        if not expects_value:
            raise FormulaError(f"An operator is missing before this. {_BACKQUOTES}", at)
    elif mark == "`":
        raise FormulaError("This backquote is never closed, or has no name after it.", at)
    elif mark not in _MARKS:
        raise FormulaError(f"{mark!r} has no meaning here. {_LANGUAGE} {_BACKQUOTES}", at)
    elif expects_value and mark not in "(+-":
        raise FormulaError(f"A number or a column must come before {mark!r}. {_LANGUAGE}", at)
    elif mark == "," and re.search(r"(?<![\w`])[0-9]+$", token.string[:at]) and token.string[at + 1 :][:1].isdigit():
        why = "Write a number with a decimal point and no separators, as 1000 or 0.5, and put a space after a comma."
        raise FormulaError(why, at)


class _Reader:
    """Turns Python's tree of a masked formula into an expression. `tokens` are by their position in the text."""

    def __init__(self, tokens: dict[int, re.Match[str]]) -> None:
        self._tokens = tokens

    def read(self, node: ast.expr) -> Expression:
        at = max(node.col_offset - 1, 0)
        if isinstance(node, ast.Name):
            return self._value(at)
        if isinstance(node, ast.BinOp):
            operator = _OPERATORS[type(node.op)]
            return Operation(operator, self.read(node.left), self.read(node.right), self._mark_after(node.left))
        if isinstance(node, ast.UnaryOp):
            operand = self.read(node.operand)
            if isinstance(node.op, ast.UAdd):
                return operand
            return 0.0 - operand if isinstance(operand, float) else Operation("-", 0.0, operand, at)
        if isinstance(node, ast.Call):
            return self._call(node, at)
        assert isinstance(node, ast.Tuple)  # the tokens allow nothing else
        raise FormulaError("A comma belongs only between the values of min or max.", self._mark_after(node.elts[0]))

    def _value(self, at: int) -> float | Name:
        token = self._tokens[at]
        if name := token["name"]:
            return Name(name[1:-1].replace("``", "`") if name.startswith("`") else name, at)
        if math.isinf(number := float(token["number"])):
            raise FormulaError("This number is too large.", at)
        return number

    def _call(self, node: ast.Call, at: int) -> Expression:
        name = self._tokens[at]["name"] if isinstance(node.func, ast.Name) else None
        if name is None:
            raise FormulaError("An operator is missing before this bracket.", self._mark_after(node.func, "("))
        if (operator := _FUNCTIONS.get(name.lower())) is None:
            raise FormulaError(f"{name!r} is followed by a bracket, but the only functions are min and max.", at)
        if len(node.args) < 2:
            raise FormulaError(f"{operator} takes two values or more, with commas between them.", at)
        return reduce(lambda left, right: Operation(operator, left, right, at), map(self.read, node.args))

    def _mark_after(self, node: ast.expr, marks: str = "+-*/,") -> int:
        """The position of the first of some marks that follows a node."""
        end = (node.end_col_offset or 1) - 1
        return next(at for at, token in self._tokens.items() if at >= end and (token["mark"] or "x") in marks)
