"""What each cutoff would approve, refer and decline, and what it would earn."""

from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.policy.policy import Decider

MOST_CUTOFFS = 500


@dataclass(frozen=True)
class CutoffFigures:
    """One line of the table of cutoffs. The three rates are shares of all applicants, and add up to 1."""

    cutoff: float
    approval_rate: float
    referral_rate: float
    decline_rate: float
    bad_rate: float | None  # among the approved
    profit: float | None  # for each applicant, approved or not
    score: int | None  # in a scorecard, the lowest that the cutoff approves


def cutoff_table(
    decider: Decider, X: Floats, y: Ints, weight: Floats | None, gain: float | None, loss: float | None
) -> list[CutoffFigures]:
    """The table of cutoffs: a line for each probability that the model gives, ascending.

    Every line is under the decider's rules and refer band. `gain` and `loss` are those of one good and one bad loan.
    """
    model = decider.model
    favorable = decider.favorable
    screening = decider.screen(X)
    segments = model.segments
    reached = screening.segments
    if model.card:  # most of the scores that a card could give lie beyond anyone's
        segments = segments[(segments >= reached.min()) & (segments <= reached.max())]
    cutoffs, firsts = np.unique(model.values[segments, favorable], return_index=True)
    probability = model.values[reached, favorable]
    lines = np.searchsorted(cutoffs, probability)
    weight = np.ones(len(y)) if weight is None else weight / weight.max()
    share = weight / weight.sum()

    def reaching(rows: Bools) -> Floats:
        """By line, the share of all applicants who are among `rows` and reach its cutoff."""
        return np.bincount(lines, share * rows, len(cutoffs))[::-1].cumsum()[::-1]

    def under(rows: Bools) -> Floats:
        """By line, the share of all applicants who are among `rows` and fall short of its cutoff."""
        at_each = np.bincount(lines, share * rows, len(cutoffs))
        return np.append(0.0, at_each.cumsum()[:-1])

    cleared = screening.cleared
    good = reaching(cleared & (y == favorable))
    bad = reaching(cleared & (y != favorable))
    approved = good + bad
    in_band = probability >= (np.inf if decider.policy.refer_from is None else decider.policy.refer_from)
    referred = share[screening.referred].sum() + under(cleared & in_band)
    declined = share[screening.declined].sum() + under(cleared & ~in_band)
    return [
        CutoffFigures(
            cutoff=float(cutoffs[line]),
            approval_rate=min(float(approved[line]), 1.0),
            referral_rate=min(float(referred[line]), 1.0),
            decline_rate=min(float(declined[line]), 1.0),
            bad_rate=float(bad[line] / approved[line]) if approved[line] else None,
            profit=None if gain is None or loss is None else float(gain * good[line] - loss * bad[line]),
            score=model.score_at(segments[firsts[line]]),
        )
        for line in _lines_shown(reaching(np.ones(len(y), np.bool_)))
    ]


def _lines_shown(passing: Floats) -> list[int]:
    """All the lines, or of too many a choice that is spread evenly by the share who reach the cutoff."""
    if len(passing) <= MOST_CUTOFFS:
        return list(range(len(passing)))
    wanted = np.linspace(-1, 0, MOST_CUTOFFS)
    return np.unique(np.searchsorted(-passing, wanted).clip(max=len(passing) - 1)).tolist()
