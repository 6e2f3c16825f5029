"""Concerns about inputs that hold an applicant's age."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from whytree.core.analysis.fairness.age import OLDER_FROM, age_features, can_check_age, check_age
from whytree.core.analysis.fairness.age_in_formulas import is_checked_as_derived
from whytree.core.analysis.soundness.neighbours import OutOfSteps
from whytree.core.policy.policy import Decider
from whytree.service.readiness.cures import Cures
from whytree.service.readiness.faults import concern
from whytree.service.registry.schemas import Concern
from whytree.service.reports.rules import formulas_text

_MOST_LEAVES = 1_000
_MOST_REPORTS = 400  # of progress, which the check makes for each search and every few thousand steps


def age_concerns(decider: Decider, cures: Cures) -> Iterator[Concern]:
    """A concern for each age that the model scores or a formula uses, and for each with which a rule harms the old."""
    for feature in age_features(decider):
        if decider.favorable is None or feature not in decider.used_features:
            continue
        if is_checked_as_derived(decider, feature):
            continue
        name = decider.columns[feature].name
        holds = _spares_the_old(decider, feature)
        if holds is False:
            text = (
                f"Through {name!r}, an applicant of {OLDER_FROM} or over can get a worse decision than a younger one"
                " who is otherwise the same. Remove it from the model and its rules, or train again with the automatic"
                " search and its safeguards."
            )
            yield concern("age_counts_against", text, [name])
        elif formulas := decider.formulas_using(feature):
            text = (
                f"The age in {name!r} enters through {formulas_text(formulas)}. Whether that counts against the old"
                " cannot be read from the model. Run an audit, which decides each of its rows at many ages."
            )
            yield concern("age_in_formula", text, [name])
        elif feature in decider.model.used_features:
            found = f"Nobody gets a worse decision for being {OLDER_FROM} or over"
            if holds is None:
                found = "Whether that counts against the old could not be checked here"
            text = f"It scores age, in {name!r}. {found}. If your law or policy forbids using age, {cures.remove}."
            yield concern("age_scored", text, [name])


def _spares_the_old(decider: Decider, feature: int) -> bool | None:
    """Whether the age check holds. None if the column does not say who is older, or no quick search can tell."""
    if decider.model.n_leaves > _MOST_LEAVES or not can_check_age(decider.columns[feature]):
        return None
    reports = count()

    def progress(done: float, stage: str) -> None:
        if next(reports) > _MOST_REPORTS:
            raise OutOfSteps

    nobody = np.empty((0, len(decider.columns)))
    anyone = [column.low or 0.0 for column in decider.model.columns]
    try:
        check = check_age(decider, feature, nobody, anyone, progress=progress)
    except OutOfSteps:
        return None
    # A formula may undo what the splits do, or add to it. Nothing undoes a rule.
    return None if decider.used_through(feature) and not check.rules else check.holds
