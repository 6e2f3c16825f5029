"""Concerns about inputs that hold an applicant's age."""

from collections.abc import Iterator
from datetime import datetime
from itertools import count

import numpy as np

from whytree.core.analysis.fairness.age import OLDER_FROM, age_features, can_check_age, check_age
from whytree.core.analysis.fairness.age_groups import age_groups
from whytree.core.analysis.fairness.age_in_formulas import is_checked_as_derived
from whytree.core.analysis.soundness.neighbours import OutOfSteps
from whytree.core.policy.policy import Decider
from whytree.service.readiness.cures import Cures
from whytree.service.readiness.faults import concern
from whytree.service.registry.schemas import Concern
from whytree.service.reports.rules import formulas_text

_OF_AGE = 21  # the latest that a law commonly lets a person borrow
_MOST_LEAVES = 1_000
_MOST_REPORTS = 400  # of progress, which the check makes for each search and every few thousand steps


def age_concerns(decider: Decider, cures: Cures) -> Iterator[Concern]:
    """A concern for each age that the model scores, that a formula uses, or by which a rule stops adults."""
    if decider.favorable is None:
        return
    spared = {
        feature: _spares_the_old(decider, feature)
        for feature in age_features(decider)
        if feature in decider.used_features and not is_checked_as_derived(decider, feature)
    }
    for feature, holds in spared.items():
        name = decider.columns[feature].name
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
            sentences = [f"It scores age, in {name!r}."]
            if all(spared.values()):  # another column may hold age too
                sentences.append(f"Nobody gets a worse decision for being {OLDER_FROM} or over.")
            elif holds is None:
                sentences.append("Whether that counts against the old could not be checked here.")
            sentences.append(f"If your law or policy forbids using age, {cures.remove}.")
            yield concern("age_scored", " ".join(sentences), [name])
        elif rules := _rules_on_adults(decider, feature):
            text = (
                f"A rule stops some applicants of {_OF_AGE} or over by their age, in {name!r}: {', '.join(rules)}."
                " If your law or policy forbids using age, remove the test."
            )
            yield concern("age_in_rule", text, [name])


def _rules_on_adults(decider: Decider, feature: int) -> list[str]:
    """The quoted names of the rules that test age, but for those that only stop people too young to borrow."""
    column = decider.columns[feature]
    adults = age_groups(column, _OF_AGE, datetime.now())
    return [
        f"“{bound.rule.name}”"
        for bound in decider.rules
        if adults and feature in bound.region and (bound.region[feature] & adults.older).has_values
    ]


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
