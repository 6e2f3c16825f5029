"""A lender's rules, which decline or refer whatever the score. They are data, in the conditions that paths use."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Interval, Region, narrowed
from whytree.core.schema.columns import UNSEEN, Column, Label, days_of

Operator: TypeAlias = Literal["<=", "<", ">", ">=", "in", "not_in", "is_missing", "is_present", "unseen"]

MOST_RULES = 100
MOST_CONDITIONS = 10
MOST_LISTED = 1000
_OPERATORS = {  # by type of column, beside is_missing and is_present
    "categorical": ("in", "not_in", "unseen"),
    "date": ("<=", "<", ">", ">="),
    "numeric": ("<=", "<", ">", ">=", "in", "not_in"),
}
_LONGEST_TEXT = 1000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LAST_SECOND = 86399.5 / 86400  # dates count to the second
_ONLY_MISSING = Interval(math.inf, math.inf, True)


@dataclass(frozen=True)
class RuleCondition:
    """A test of one column. A missing value passes only `is_missing`, and a code is never compared with an amount."""

    feature: str = field(metadata={"description": "A column, input or derived field."})
    operator: Operator
    operand: Label | list[Label] | None = field(
        default=None,
        metadata={
            "description": "A number or date for a comparison, a list for `in` and `not_in`, and otherwise nothing."
        },
    )


# One of a lender's rules, which declines or refers an applicant whatever the score.
@dataclass(frozen=True)
class Rule:
    """A lender's rule, which declines or refers an applicant whatever the score."""

    name: str = field(metadata={"description": "What `rules_hit` calls it."})
    when: list[RuleCondition] = field(metadata={"description": "Conditions that must all hold."})
    action: Literal["decline", "refer"]
    reason: str | None = field(
        default=None,
        metadata={"description": "What the applicant is told. By default the rule's limits, or their own category."},
    )
    reason_code: str | None = field(default=None, metadata={"description": "Your code for that reason."})
    overridable: bool = field(
        default=True,
        metadata={"description": "If false, no review may approve what it declines. Only for a rule that declines."},
    )


class BoundRule(NamedTuple):
    """A rule, with the encoded values that it holds for, by position among some columns."""

    rule: Rule
    region: Region

    @property
    def declines(self) -> bool:
        return self.rule.action == "decline"

    def holds(self, row: Sequence[float]) -> bool:
        """Whether the rule holds for one encoded row."""
        for feature, allowed in self.region.items():  # noqa: SIM110, since all() takes twice as long
            if not allowed.contains(row[feature]):
                return False
        return True

    def holds_for_all_with(self, feature: int, value: float) -> bool:
        """Whether the rule holds for everyone who has this encoded value, whatever their others."""
        return self.region.keys() == {feature} and self.region[feature].contains(value)

    def rows(self, X: Floats) -> Bools:
        """Whether the rule holds for each encoded row."""
        return np.all([contained(allowed, X[:, feature]) for feature, allowed in self.region.items()], axis=0)


def check_sizes(rules: Sequence[Rule]) -> None:
    """Refuse rules that are too many, too long or named alike, or that refer and forbid a review to approve.

    The `InputError` names the rule and the field at fault.
    """
    if len(rules) > MOST_RULES:
        raise InputError(f"There are {len(rules):,} rules, and the limit is {MOST_RULES}.", "rules")
    for at, rule in enumerate(rules):
        for part, text in (("name", rule.name), ("reason", rule.reason), ("reason_code", rule.reason_code)):
            if text is not None and not is_storable_text(text, _LONGEST_TEXT):
                raise rule_error(rules, at, part, f"Give text of 1 to {_LONGEST_TEXT:,} characters, with no NUL.")
        if any(other.name == rule.name for other in rules[:at]):
            raise rule_error(rules, at, "name", "An earlier rule has this name. Give each its own.")
        if not 1 <= len(rule.when) <= MOST_CONDITIONS:
            raise rule_error(rules, at, "when", f"A rule needs from 1 to {MOST_CONDITIONS} conditions.")
        if rule.action == "refer" and not rule.overridable:
            why = "A rule that refers leaves the decision to a review. Make it decline, or let it be overridden."
            raise rule_error(rules, at, "overridable", why)


def is_storable_text(text: str, longest: int) -> bool:
    """Whether a text is neither blank nor too long, and holds nothing that a database would refuse."""
    return bool(text.strip()) and len(text) <= longest and not _UNSTORABLE.search(text)


def bind_rules(rules: Sequence[Rule], columns: Sequence[Column]) -> list[BoundRule]:
    """Check the rules against the columns, and give each the encoded values that it holds for.

    Raises as `check_sizes` does.
    """
    check_sizes(rules)
    positions = {column.name: at for at, column in enumerate(columns)}
    return [BoundRule(rule, _region(rules, at, columns, positions)) for at, rule in enumerate(rules)]


def rule_error(rules: Sequence[Rule], at: int, field: str, why: str) -> InputError:
    """The error for one field of the rule at position `at`."""
    where = f"rules[{at}].{field}"
    return InputError(f"{where}, in the rule {rules[at].name[:80]!r}: {why}", where)


def _region(rules: Sequence[Rule], at: int, columns: Sequence[Column], positions: Mapping[str, int]) -> Region:
    region: Region = {}
    for place, condition in enumerate(rules[at].when):
        if (feature := positions.get(condition.feature)) is None:
            raise rule_error(rules, at, f"when[{place}].feature", f"There is no column {condition.feature!r}.")
        try:
            region = narrowed(region, feature, constraint_of(columns[feature], condition))
        except InputError as error:
            raise rule_error(rules, at, f"when[{place}].{error.field}", str(error)) from None
        if region[feature].is_empty:
            why = f"No value of {condition.feature!r} meets all its conditions, so it would never hold."
            raise rule_error(rules, at, f"when[{place}]", why)
    return region


def constraint_of(column: Column, condition: RuleCondition) -> Constraint:
    """The encoded values that meet one condition. Raises `InputError` if it does not suit the column."""
    operator = condition.operator
    operand = condition.operand
    suited = _OPERATORS[column.type]
    if operator not in (*suited, "is_missing", "is_present"):
        kind = {"categorical": "categories", "date": "dates", "numeric": "numbers"}[column.type]
        raise InputError(
            f"{column.name!r} holds {kind}. Use {', '.join(suited)}, is_missing or is_present.", "operator"
        )
    if operator in ("is_missing", "is_present", "unseen"):
        if operand is not None:
            raise InputError(f"{operator} takes no operand.", "operand")
        if column.type != "categorical":
            return Interval(missing=False) if operator == "is_present" else _ONLY_MISSING
        bits = (1 << len(column.categories)) - 1 if operator == "is_present" else 0
        return Categories(bits, unseen=operator != "is_missing", missing=operator == "is_missing")
    if operator in ("in", "not_in"):
        if not isinstance(operand, list) or not 1 <= len(operand) <= MOST_LISTED:
            raise InputError(f"{operator} takes a list of 1 to {MOST_LISTED:,} values.", "operand")
        listed = frozenset(_encoded(column, value) for value in operand)
        if column.type != "categorical":
            return Interval(missing=False, only=listed) if operator == "in" else Interval(missing=False, without=listed)
        bits = sum(1 << int(position) for position in listed)
        if operator == "in":
            return Categories(bits, unseen=False, missing=False)
        return Categories(~bits % (1 << len(column.categories)), unseen=True, missing=False)
    if operand is None or isinstance(operand, list):
        raise InputError(f"{operator} takes one value.", "operand")
    bound = _encoded(column, operand)
    if operator in ("<", ">="):
        bound = _under(bound)
    elif column.type == "date" and "T" not in str(operand):  # a bare date stands for its whole day
        bound += _LAST_SECOND
    low, high = (-math.inf, bound) if "<" in operator else (bound, math.inf)
    return Interval(low, high, False, frozenset(column.codes))


def _encoded(column: Column, value: Label) -> float:
    if column.type == "categorical":
        if (position := column.encode(value)) == UNSEEN:
            advice = "If it is spelt right, declare it under inputs, or list the others under not_in."
            raise InputError(f"{value!r} is not a category of {column.name!r}. {advice}", "operand")
        return position
    try:
        if column.type == "date":
            return days_of(datetime.fromisoformat(value))  # type: ignore[arg-type]
        if math.isfinite(value):  # type: ignore[arg-type]
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = 'a date such as "2024-01-31"' if column.type == "date" else "a finite number"
    raise InputError(f"{column.name!r} is compared with {wanted}, not {value!r}.", "operand")


def contained(allowed: Constraint, values: Floats) -> Bools:
    """Whether each of some encoded values meets a constraint."""
    if isinstance(allowed, Categories):
        listed = [*allowed.positions, UNSEEN] if allowed.unseen else allowed.positions
        present = np.isin(values, listed)
    elif allowed.only is not None:
        present = np.isin(values, list(allowed.only))
    else:
        present = (values > allowed.low) & (values <= allowed.high) & ~np.isin(values, list(allowed.without))
    return present | (np.isnan(values) & allowed.missing)


def outside(column: Column, allowed: Constraint) -> list[Constraint]:
    """The values that `allowed` leaves out, as constraints that have no holes."""
    if isinstance(allowed, Categories):
        return [Categories(~allowed.bits % (1 << len(column.categories)), not allowed.unseen, not allowed.missing)]
    if allowed.only is not None:
        spans = [(low, _under(high)) for low, high in pairwise([-math.inf, *sorted(allowed.only), math.inf])]
    else:
        spans = [
            (-math.inf, allowed.low),
            (allowed.high, math.inf),
            *((_under(hole), hole) for hole in allowed.without),
        ]
    sides = [Interval(low, high, False) for low, high in spans if low < high]
    return [*sides] if allowed.missing else [*sides, _ONLY_MISSING]


def _under(value: float) -> float:
    return value if math.isinf(value) else math.nextafter(value, -math.inf)
