"""What a protected attribute does when it is one of the model's features, a rule tests it, or a formula uses it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from whytree.core.analysis.statistics.intervals import Interval, wilson
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.policy.actions import APPROVE, DECLINE
from whytree.core.policy.grades import NO_GRADE
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import contained
from whytree.core.schema.columns import ABSENT

MOST_VALUES = 256
_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class DirectUse:
    """What a protected attribute does as a feature, in a rule or in a formula.

    Each row is decided again with every other value of the attribute that the population holds, and nothing else
    changed but the fields derived from it. `changed` counts the rows whose action, grade or predicted number differs
    for some value. For `regraded` of them, only the grade does. For regression, `to_favorable` and `to_unfavorable`
    are null.

    If `exhaustive` is false, the counts are lower bounds: there were over 256 values to try, or the rows lack an
    input that a rule needs. `splits`, `rules` and `formulas` say where the attribute is used.
    """

    feature: str
    splits: list[int]  # the nodes that test it
    changed: int  # rows whose action, grade or predicted number differs for some value
    changed_share: float
    changed_share_interval: Interval
    to_favorable: int | None
    to_unfavorable: int | None
    exhaustive: bool  # false if the counts are lower bounds: there were too many values to try, or an input is absent
    rules: list[str] = field(default_factory=list)  # the names of those that test it, even through a formula
    formulas: dict[str, str] = field(default_factory=dict)  # of the fields derived from it that a split or rule tests
    formula_splits: int = 0  # how many of the model's splits test those
    regraded: int = 0  # of `changed`, the rows whose action never changes, though their grade does


def direct_use(decider: Decider, X: Floats, feature: int, *, progress: Progress = no_progress) -> DirectUse:
    """Count the rows of `X` whose decision would change with another value of one feature."""
    model = decider.model
    values = _values_to_try(decider, X[:, feature], feature) if feature in decider.used_features else np.empty(0)
    through = decider.used_through(feature)
    rules = [bound for bound in decider.rules if not bound.region.keys().isdisjoint([feature, *through])]
    is_absent = any((X[:, at] == ABSENT).any() for bound in rules for at in bound.region)
    exhaustive = len(values) <= MOST_VALUES and not is_absent
    if len(values) > MOST_VALUES:
        values = values[np.linspace(0, len(values) - 1, MOST_VALUES).astype(np.intp)]
    changed = regraded = to_favorable = to_unfavorable = 0
    for done, block in blocks_of(X) if len(values) else ():
        progress(done, "changing protected attributes")
        before, grades_before = _decided(decider, block)
        differs, crosses, other_grade = np.zeros((3, len(block)), np.bool_)
        was_favorable = before == APPROVE
        for value in values:
            block[:, feature] = value
            decider.derivation.rework_from(feature, block)
            after, grades_after = _decided(decider, block)
            other_grade |= grades_after != grades_before
            differs |= after != before
            if decider.favorable is not None:
                crosses |= (after == APPROVE) != was_favorable
        changed += int((differs | other_grade).sum())
        regraded += int((other_grade & ~differs).sum())
        to_favorable += int((crosses & ~was_favorable).sum())
        to_unfavorable += int((crosses & was_favorable).sum())
    share = changed / len(X)
    return DirectUse(
        feature=decider.columns[feature].name,
        splits=model.splits_on(feature),
        changed=changed,
        changed_share=share,
        changed_share_interval=wilson(share, len(X)) if len(values) else (0.0, float(is_absent)),
        to_favorable=None if decider.favorable is None else to_favorable,
        to_unfavorable=None if decider.favorable is None else to_unfavorable,
        exhaustive=exhaustive,
        rules=[bound.rule.name for bound in rules],
        formulas=decider.formulas_using(feature),
        formula_splits=sum(len(model.splits_on(at)) for at in through),
        regraded=regraded,
    )


def _decided(decider: Decider, X: Floats) -> tuple[np.ndarray, Ints | int]:
    """Each row's action, or with no favorable label its prediction, and its grade.

    Of many classes, each refusing one is an action apart.
    """
    if decider.favorable is None:
        return decider.predict(X), NO_GRADE
    screening = decider.screen(X)
    actions = screening.actions(decider.segment_actions)
    grades = decider.grades_of(screening.segments, actions) if decider.grades else NO_GRADE
    if len(decider.classes) > 2:
        actions = np.where(actions == DECLINE, -1 - decider.predict(X), actions)
    return actions, grades


def blocks_of(X: Floats) -> Iterator[tuple[float, Floats]]:
    """Copies of the rows, few enough at a time to stay in cache, each with the share of rows that came before."""
    step = max(_BLOCK_CELLS // X.shape[1], 1)
    for start in range(0, len(X), step):
        yield start / len(X), np.array(X[start : start + step], order="F")


def _values_to_try(decider: Decider, values: Floats, feature: int) -> Floats:
    """The population's values, keeping one of any that no split or rule tells apart, or both ends for a linear leaf."""
    model = decider.model
    column = decider.columns[feature]
    distinct = np.unique(values[np.isfinite(values)])
    if column.type == "categorical" or decider.used_through(feature):  # a formula may tell any two values apart
        return distinct
    codes = np.isin(distinct, column.codes)
    cells = np.searchsorted(model.thresholds(feature), distinct) + np.cumsum(codes | np.roll(codes, 1))
    for held in (contained(bound.region[feature], distinct) for bound in decider.rules if feature in bound.region):
        cells += np.cumsum(held != np.roll(held, 1))
    kept = np.diff(cells, prepend=-1) > 0
    if feature in model.linear_features:
        kept |= np.diff(cells, append=-1) != 0
    return distinct[kept]
