"""What a protected attribute does when it is itself one of the model's features, or a rule tests it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from whytree.core.analysis.statistics.intervals import Interval, wilson
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.policy.actions import APPROVE, DECLINE
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import contained

MOST_VALUES = 256
_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class DirectUse:
    """Each row is decided again with every other value of the attribute that the population holds, and nothing else
    changed. For regression, `to_favorable` and `to_unfavorable` are null."""

    feature: str
    splits: list[int]  # the nodes that test it
    changed: int  # rows whose action, or predicted number, differs for some value
    changed_share: float
    changed_share_interval: Interval
    to_favorable: int | None
    to_unfavorable: int | None
    exhaustive: bool  # false if there were too many values to try, so that the counts are lower bounds
    rules: list[str] = field(default_factory=list)  # the names of those that test it


def direct_use(decider: Decider, X: Floats, feature: int, *, progress: Progress = no_progress) -> DirectUse:
    """Count the rows of `X` whose decision would change with another value of one feature."""
    model = decider.model
    values = _values_to_try(decider, X[:, feature], feature) if feature in decider.used_features else np.empty(0)
    exhaustive = len(values) <= MOST_VALUES
    if not exhaustive:
        values = values[np.linspace(0, len(values) - 1, MOST_VALUES).astype(np.intp)]
    changed = to_favorable = to_unfavorable = 0
    for done, block in blocks_of(X) if len(values) else ():
        progress(done, "changing protected attributes")
        before = _decided(decider, block)
        differs, crosses = np.zeros((2, len(block)), np.bool_)
        was_favorable = before == APPROVE
        for value in values:
            block[:, feature] = value
            after = _decided(decider, block)
            differs |= after != before
            if decider.favorable is not None:
                crosses |= (after == APPROVE) != was_favorable
        changed += int(differs.sum())
        to_favorable += int((crosses & ~was_favorable).sum())
        to_unfavorable += int((crosses & was_favorable).sum())
    share = changed / len(X)
    return DirectUse(
        feature=decider.columns[feature].name,
        splits=model.splits_on(feature),
        changed=changed,
        changed_share=share,
        changed_share_interval=wilson(share, len(X)) if len(values) else (0.0, 0.0),
        to_favorable=None if decider.favorable is None else to_favorable,
        to_unfavorable=None if decider.favorable is None else to_unfavorable,
        exhaustive=exhaustive,
        rules=[bound.rule.name for bound in decider.rules if feature in bound.region],
    )


def _decided(decider: Decider, X: Floats) -> np.ndarray:
    """Each row's action, or with no favorable label its prediction. Of many classes, each refusing one is apart."""
    if decider.favorable is None:
        return decider.predict(X)
    actions = decider.actions(X)
    return actions if len(decider.classes) == 2 else np.where(actions == DECLINE, -1 - decider.predict(X), actions)


def blocks_of(X: Floats) -> Iterator[tuple[float, Floats]]:
    """Copies of the rows, few enough at a time to stay in cache, each with the share of rows that came before."""
    step = max(_BLOCK_CELLS // X.shape[1], 1)
    for start in range(0, len(X), step):
        yield start / len(X), np.array(X[start : start + step], order="F")


def _values_to_try(decider: Decider, values: Floats, feature: int) -> Floats:
    """The population's values, keeping one of any that no split or rule tells apart, or both ends for a linear leaf."""
    model = decider.model
    column = decider.columns[feature]
    distinct = np.unique(values[~np.isnan(values)])
    if column.type == "categorical":
        return distinct
    codes = np.isin(distinct, column.codes)
    cells = np.searchsorted(model.thresholds(feature), distinct) + np.cumsum(codes | np.roll(codes, 1))
    for held in (contained(bound.region[feature], distinct) for bound in decider.rules if feature in bound.region):
        cells += np.cumsum(held != np.roll(held, 1))
    kept = np.diff(cells, prepend=-1) > 0
    if feature in model.linear_features:
        kept |= np.diff(cells, append=-1) != 0
    return distinct[kept]
