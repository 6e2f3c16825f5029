"""A model as one SQL expression, for one part of a decision."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from whytree.core.analysis.export.flat_fields import flat_terms
from whytree.core.analysis.export.runnable.review import (
    UnseenValues,
    declined_regions,
    refused_regions,
    reviewed_regions,
    reviewed_segments,
)
from whytree.core.analysis.export.runnable.sql_formulas import with_derived_fields
from whytree.core.analysis.export.runnable.sql_terms import as_number, chained, identifier, literal, membership, number
from whytree.core.kit.feedback import InputError
from whytree.core.models.nodes import Nodes
from whytree.core.models.regions import Region
from whytree.core.policy.actions import action_of
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading

_FIXED_OUTPUTS = ("prediction", "probability", "leaf", "score", "action", "grade")  # each term adds one
_Arm: TypeAlias = tuple[str, str]  # a test, and its result
_Result: TypeAlias = Callable[[int], str]

# SQLite's parser runs out of stack near 16 nested CASEs, and the query around ours needs some. Below this depth a
# subtree is one flat CASE, with each leaf's whole rule.
_DEEPEST_NESTING = 8
_REFER = literal("refer")


class _Flagging(NamedTuple):
    """What a row gets in place of its leaf's result, if a split never saw its value."""

    unseen: UnseenValues
    result: str


def sql_outputs(decider: Decider) -> list[str]:
    """The parts of a decision that this model can give as SQL."""
    return [output for output in (*_FIXED_OUTPUTS, *flat_terms(decider)) if _why_absent(decider, output) is None]


def to_sql(decider: Decider, output: str = "prediction", readings: Mapping[str, Reading] | None = None) -> str:
    """An expression that gives one part of each row's decision. `readings` say which columns are declared inputs."""
    if why := _why_absent(decider, output):
        raise InputError(f"{why} Choose from {', '.join(sql_outputs(decider))}.", "output")
    readings = readings or {}
    decider = _with_plain_numbers(decider, readings)
    arms = list(_absent_columns(decider))
    if output == "prediction" or _goes_by_grade(output):  # these have no way to say that the row is referred
        arms += _arms(decider, refused_regions(decider, readings), "NULL")
    return with_derived_fields(decider, _case(decider, output, readings, arms)) + "\n"


def _case(decider: Decider, output: str, readings: Mapping[str, Reading], first: Iterable[_Arm] = ()) -> str:
    """The CASE for one output, which tries some arms `first`."""
    arms = list(first)
    if _goes_by_grade(output):
        arms.append((f"{_case(decider, 'action', readings)} = {literal('decline')}", "NULL"))
    if output == "prediction" and decider.rules:
        arms += _arms(decider, declined_regions(decider), literal(decider.classes[decider.unfavorable]))
    if output == "action":
        arms += _arms(decider, declined_regions(decider), literal("decline"))
        arms += _arms(decider, reviewed_regions(decider, readings), _REFER)
    rest = _card(decider, output) if decider.model.card else _tree(decider, output)
    return "\n".join(["CASE", *(f"  WHEN {test} THEN {result}" for test, result in arms), rest])


def _goes_by_grade(output: str) -> bool:
    """Whether an output is the grade or one of its terms, which a decline lacks."""
    return output == "grade" or output not in _FIXED_OUTPUTS


def _with_plain_numbers(decider: Decider, readings: Mapping[str, Reading]) -> Decider:
    """The same decider, in which no derived field or declared number has a range that could pass for yes and no.

    A yes/no column is read through its text, in which SQLite keeps only 15 digits.
    """
    names = {*decider.policy.derived, *(name for name, reading in readings.items() if reading.declared)}
    if not names:
        return decider

    def plain(columns: Iterable[Column]) -> tuple[Column, ...]:
        return tuple(replace(each, low=-math.inf) if each.name in names else each for each in columns)

    policy = replace(decider.policy, columns=plain(decider.policy.columns))
    return Decider(decider.model.with_columns(plain(decider.model.columns)), policy)


def _why_absent(decider: Decider, output: str) -> str | None:
    if output not in _FIXED_OUTPUTS and output not in flat_terms(decider):
        return f"There is no output {output!r}."
    if output == "probability" and not decider.classes:
        return "A regression gives no probability."
    if output == "action" and decider.favorable is None:
        return "A model with no favorable label takes no action."
    if output == "grade" and not decider.grades:
        return "This version has no grades."
    if output in ("leaf", "score") and output != decider.model.segment_kind:
        return "A tree gives a leaf, and a scorecard a score."
    return None


def _results(decider: Decider, output: str) -> _Result:
    """What gives each segment's result."""
    reviewed = reviewed_segments(decider)

    def prediction(segment: int) -> str:
        terms = [literal(decider.prediction_at(segment))]
        for feature, slope, center in decider.model.slopes(segment):
            terms.append(f"COALESCE({number(slope)} * ({as_number(decider.columns[feature])} - {number(center)}), 0)")
        return chained(terms, "+")

    def probability(segment: int) -> str:
        label = decider.decisions[segment] if decider.favorable is None else decider.favorable
        return number(decider.model.values.item(segment, label))

    def action(segment: int) -> str:
        return literal(action_of(decider.favorable_at(segment), reviewed[segment], False) or "")

    if _goes_by_grade(output):
        return _by_grade(decider, output)
    by_output: dict[str, _Result] = {"prediction": prediction, "probability": probability, "action": action}
    return by_output.get(output, str)


def _by_grade(decider: Decider, output: str) -> _Result:
    """What gives each segment's grade, or one of that grade's terms."""
    term = flat_terms(decider).get(output)
    results = {grade.name: grade.name for grade in decider.grades} if term is None else term.by_grade

    def result(segment: int) -> str:
        reached = decider.grade_at(segment)
        return literal(results[reached.name]) if reached and reached.name in results else "NULL"

    return result


def _tree(decider: Decider, output: str) -> str:
    """The arms of the CASE that a tree gives, and its END."""
    (tree,) = decider.model.trees
    result_of = _results(decider, output)
    if tree[0].is_leaf:
        return f"  WHEN 1 = 1 THEN {result_of(0)}\nEND"
    flagging = _Flagging(UnseenValues(decider.columns, tree), _REFER) if output == "action" else None
    return _subtree(decider, tree, result_of, flagging, 0, 0).removeprefix("CASE\n")


def _card(decider: Decider, output: str) -> str:
    """The arms of the CASE that a scorecard gives, and its END."""
    model = decider.model
    score = _score(decider)
    result_of = _results(decider, output)
    if output == "score":
        return f"  WHEN 1 = 1 THEN {score}\nEND"
    segments = model.segments.tolist()
    if output == "probability":  # as a table, since the engines' exponentials differ in the last digits
        table = "".join(f"    WHEN {model.score_at(segment)} THEN {result_of(segment)}\n" for segment in segments)
        return f"  WHEN 1 = 1 THEN CASE {score}\n{table}  END\nEND"
    arms = []
    for tree in model.trees if output == "action" else ():
        if (unseen := UnseenValues(decider.columns, tree)).at:
            flagged = _subtree(decider, tree, lambda _: "0", _Flagging(unseen, "1"), 0, 1)
            arms.append(f"  WHEN {flagged} = 1 THEN {_REFER}")
    results = np.array([result_of(segment) for segment in segments])
    for at in (np.flatnonzero(results[1:] != results[:-1]) + 1)[::-1]:
        arms.append(f"  WHEN {score} >= {model.score_at(segments[at])} THEN {results[at]}")
    return "\n".join([*arms, f"  {'ELSE' if arms else 'WHEN 1 = 1 THEN'} {results[0]}", "END"])


def _score(decider: Decider) -> str:
    """A scorecard's base points, plus one CASE for each tree."""
    model = decider.model
    assert model.card is not None
    terms = [str(model.card.base_points)]
    for tree, points in zip(model.trees, model.card.points, strict=True):
        terms.append(_subtree(decider, tree, list(map(str, points)).__getitem__, None, 0, 1))
    return f"({chained(terms, '+')})"


def _absent_columns(decider: Decider) -> Iterator[_Arm]:
    """Arms that give NULL where a column is absent. SQLite would read its quoted name as text, and decide on that."""
    for column in (decider.columns[feature] for feature in decider.used_features):
        if column.name in decider.policy.derived:
            continue
        # A column may really hold its own name, as a category or as a number.
        if column.name not in column.categories and not re.fullmatch(r"[-+\d.e :]+", column.name):
            yield f"CAST({identifier(column.name)} AS TEXT) = {literal(column.name)}", "NULL"


def _arms(decider: Decider, regions: Iterable[Region], result: str) -> list[_Arm]:
    return [(_within(decider, region), result) for region in regions]


def _within(decider: Decider, region: Region) -> str:
    return chained([membership(decider.columns[feature], allowed) for feature, allowed in region.items()], "AND")


def _subtree(
    decider: Decider, tree: Nodes, result_of: _Result, flagging: _Flagging | None, node: int, nesting: int
) -> str:
    """The CASE for the rows that reach `node`, which lies inside `nesting` others."""
    if tree[node].is_leaf:
        return result_of(node)
    if nesting < _DEEPEST_NESTING:
        # ELSE is the fallback branch, which takes whatever the split never saw.
        column = decider.columns[tree[node].feature]
        children = list(tree[node].children)
        children.sort(key=lambda child: child == tree[node].fallback_child)
        arms = [
            (membership(column, tree.edge(child)), _subtree(decider, tree, result_of, flagging, child, nesting + 1))
            for child in children
        ]
        if flagging and node in flagging.unseen.at:
            arms.insert(0, (membership(column, flagging.unseen.at[node]), flagging.result))
    else:
        arms = _arms(decider, flagging.unseen.under(node), flagging.result) if flagging else []
        arms += [(_within(decider, region), result_of(leaf)) for leaf, region in tree.leaf_regions(node)]
    indent = "  " * nesting
    whens = [f"{indent}  WHEN {test} THEN {result}" for test, result in arms[:-1]]
    return "\n".join(["CASE", *whens, f"{indent}  ELSE {arms[-1][1]}", f"{indent}END"])
