"""The age check where age enters through a formula, so that no walk of the tree can make it.

Rows are decided again at many ages. That can show that the old do worse, and can never prove that they do not.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import reduce

import numpy as np

from whytree.core.analysis.fairness.age import AgeCheck, can_check_age, rules_against_age
from whytree.core.analysis.fairness.age_groups import age_groups
from whytree.core.analysis.fairness.direct_use import blocks_of
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Progress, no_progress
from whytree.core.policy.actions import APPROVE, DECLINE, Screening
from whytree.core.policy.policy import Decider
from whytree.core.schema.ages import age_form

_YEARS_TRIED = range(18, 101, 2)
_QUANTILES_TRIED = np.linspace(0, 1, 11)


def is_checked_as_derived(decider: Decider, feature: int) -> bool:
    """Whether a column bears on decisions only through one derived field that is plainly the age.

    The check of that field then speaks for the column, as it does for a date of birth from which age is worked out.
    """
    if feature in decider.tested_features:
        return False
    derivation = decider.derivation
    return any(
        set(decider.used_through(feature)) <= {at, *derivation.derived_from(at)}
        for at in derivation.derived_from(feature)
        if age_form(decider.columns[at].name) == "age" and can_check_age(decider.columns[at])
    )


def try_ages(
    decider: Decider, feature: int, X: Floats, older_from: float, *, progress: Progress = no_progress
) -> AgeCheck | None:
    """The failed check, if a rule stops the old, or some row does worse at an older age. Otherwise None."""
    column = decider.columns[feature]
    today = datetime.now()
    groups = age_groups(column, older_from, today)
    if groups is None:
        return None
    ages = {each.edge for years in (*_YEARS_TRIED, older_from) if (each := age_groups(column, years, today))}
    if len(held := X[np.isfinite(X[:, feature]), feature]):
        ages.update(np.quantile(held, _QUANTILES_TRIED, method="nearest").tolist())
    younger = [age for age in ages if groups.younger.contains(age)]
    older = [age for age in ages if groups.older.contains(age)]

    def actions_at(tried: Sequence[float], block: Floats) -> Iterator[Ints]:
        for age in tried:
            block[:, feature] = age
            decider.derivation.rework_from(feature, block)
            yield _actions_by_policy(decider, block)

    affected = 0
    for done, block in blocks_of(X):
        progress(done, "checking age")
        best_younger = reduce(np.maximum, actions_at(younger, block), np.full(len(block), DECLINE))
        worst_older = reduce(np.minimum, actions_at(older, block), np.full(len(block), APPROVE))
        affected += int((best_younger > worst_older).sum())
    rules = rules_against_age(decider, feature, groups)
    if not affected and not rules:
        return None
    formulas = {} if rules else decider.formulas_using(feature)  # beside such a rule, the rows show nothing of them
    return AgeCheck(column.name, older_from, False, None, affected, rules, groups.in_years, formulas)


def _actions_by_policy(decider: Decider, X: Floats) -> Ints:
    """Each row's action by its score and the rules. As in the exact check, an unfamiliar value refers nobody."""
    referred = np.zeros(len(X), np.bool_)
    for bound in decider.rules:
        if not bound.declines:
            referred |= bound.rows(X)
    declined = decider.declined(X)
    return Screening(decider.model.apply(X), declined, referred & ~declined).actions(decider.segment_actions)
