"""A change that touches every loan, such as a recession.

Such a change need not move every applicant's chance alike. If a quarter of the good loans turn bad, the safest
applicants' odds move most, and a search by segment would blame them. So the change is fitted in each of a few forms,
and the form that explains the outcomes best stands for it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from whytree.core.kit.arrays import Floats

_SUREST = 1e-3  # no chance counts as nearer to 0 or 1, or one surprising row would outweigh all the others
_NEWTON_STEPS = 8


class BookChange(NamedTuple):
    """A change to every loan, as fitted to the outcomes."""

    expected: Floats  # by row, what the outcome is expected to be after the change
    gain: float  # how much better that explains the outcomes, on the scale of the search's other places


def change_in_rates(before: Floats, happened: Floats, weight: Floats) -> BookChange:
    """The best of three forms: a share of the good loans turn, a share of the bad ones do, or all the odds move."""
    before = before.clip(_SUREST, 1 - _SUREST)
    stated = np.average(before, weights=weight)
    actual = np.clip(np.average(happened, weights=weight), _SUREST, 1 - _SUREST)
    forms = [
        before * actual / stated,
        1 - (1 - before) * (1 - actual) / (1 - stated),
        _with_odds_moved(before, weight, actual),
    ]

    def deviance(chance: Floats) -> float:
        chance = chance.clip(_SUREST, 1 - _SUREST)
        return -2 * float(weight @ np.log(np.where(happened == 1, chance, 1 - chance)))

    best = min(forms, key=deviance)
    return BookChange(best.clip(0, 1), deviance(before) - deviance(best))


def _with_odds_moved(chance: Floats, weight: Floats, mean: float) -> Floats:
    """Each chance with its odds multiplied by the one factor that gives them this mean."""
    log_odds = special.logit(chance)
    for _ in range(_NEWTON_STEPS):
        slope = np.average(chance * (1 - chance), weights=weight)
        log_odds += np.clip((mean - np.average(chance, weights=weight)) / slope, -1, 1)
        chance = special.expit(log_odds)
    return chance


def change_in_amounts(before: Floats, happened: Floats, weight: Floats) -> BookChange:
    """The better of two forms: every amount moves by the same sum, or by the same factor."""
    forms = [before + np.average(happened - before, weights=weight)]
    if size := weight @ before**2:
        forms.append(before * (weight @ (before * happened)) / size)

    def squared_error(expected: Floats) -> float:
        return float(weight @ (happened - expected) ** 2)

    best = min(forms, key=squared_error)
    return BookChange(best, squared_error(before) - squared_error(best))
