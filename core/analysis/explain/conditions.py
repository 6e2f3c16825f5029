"""Constraints as the API states them: an operator, an operand and a sentence."""

import math
from dataclasses import replace

from whytree.core.analysis.explain.phrases import Phrases, operand_of
from whytree.core.analysis.explain.results import Condition, ConditionOperator, Operand
from whytree.core.models.regions import Categories, Constraint, Interval
from whytree.core.schema.columns import Column, plain_number


def comparison(column: Column, constraint: Constraint) -> tuple[ConditionOperator, Operand]:
    """The operator and operand that test a value which is present, and known to the column."""
    if isinstance(constraint, Categories):
        if constraint.unseen and constraint.bits.bit_count() == len(column.categories):
            return "is_present", None
        names = [column.categories[at] for at in constraint.positions]
        return ("in", names) if names or not constraint.missing else ("is_missing", None)
    if not constraint.has_values:
        return "is_missing", None
    if constraint.only:
        return "in", [plain_number(code) for code in sorted(constraint.only)]
    bounds = [operand_of(column, bound) for bound in (constraint.low, constraint.high) if math.isfinite(bound)]
    if len(bounds) == 1:
        return "<=" if math.isfinite(constraint.high) else ">", bounds[0]
    return ("between", bounds) if bounds else ("is_present", None)  # type: ignore[return-value]


def branch_condition(phrases: Phrases, column: Column, edge: Constraint, trained: Constraint) -> Condition:
    """One branch of a split. It lists the categories that the node saw, and may take those that no sibling lists."""
    found = _condition(
        phrases, column, trained, edge, mention_missing=trained.missing, mention_unseen=_is_open(trained)
    )
    # Beside a branch of codes, the amounts are the values that no branch lists.
    if found.excluded_codes:
        return replace(found, operator="in", operand=[], includes_unseen=True)
    return found


def rule_condition(
    phrases: Phrases, column: Column, allowed: Constraint, trained: Constraint, *, complete: bool
) -> Condition:
    """One feature of a region. It lists every known category that belongs, and may take those that are not known.

    Nearly every region takes some value only because its branches are the largest. The text mentions those, which
    are rare and always flagged for review, only if `complete`.
    """
    return _condition(
        phrases,
        column,
        allowed,
        allowed,
        mention_missing=(allowed if complete else trained).missing,
        mention_unseen=_is_open(allowed if complete else trained),
    )


def _is_open(constraint: Constraint) -> bool:
    """Whether it takes categories that training never saw."""
    return isinstance(constraint, Categories) and constraint.unseen


def _condition(
    phrases: Phrases,
    column: Column,
    listed: Constraint,
    allowed: Constraint,
    *,
    mention_missing: bool,
    mention_unseen: bool,
) -> Condition:
    """A condition that names the values in `listed`, and takes the missing and unseen ones that `allowed` does."""
    wording = phrases.wording
    operator, operand = comparison(column, listed)
    phrase = wording.missing if operator == "is_missing" else phrases.values(column, listed)
    if mention_missing and operator != "is_missing":
        phrase = wording.or_else.format(phrase=phrase, other=wording.missing)
    if mention_unseen and operator != "is_present" and operand != []:
        phrase = wording.or_else.format(phrase=phrase, other=wording.unseen)
    unseen = not isinstance(allowed, Interval) and allowed.unseen
    excluded = [plain_number(code) for code in allowed.excluded] if isinstance(allowed, Interval) else []
    return Condition(
        column.name, operator, operand, allowed.missing, unseen, phrases.condition(column, phrase), excluded
    )
