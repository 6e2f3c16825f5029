"""What each cutoff would approve, and what it would earn."""

from dataclasses import dataclass

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.policy.policy import Decider

MOST_CUTOFFS = 500


@dataclass(frozen=True)
class CutoffFigures:
    """`bad_rate` is among the approved. `profit` is for each applicant, approved or not."""

    cutoff: float
    approval_rate: float
    bad_rate: float | None
    profit: float | None
    score: int | None  # in a scorecard, the lowest that the cutoff approves


def cutoff_table(
    decider: Decider, X: Floats, y: Ints, weight: Floats | None, gain: float | None, loss: float | None
) -> list[CutoffFigures]:
    """A line for each probability that the model gives, ascending. Rows that a rule declines are never approved."""
    model, favorable = decider.model, decider.favorable
    segments, reached = model.segments, model.apply(X)
    if model.card:  # most of the scores that a card could give lie beyond anyone's
        segments = segments[(segments >= reached.min()) & (segments <= reached.max())]
    cutoffs, firsts = np.unique(model.values[segments, favorable], return_index=True)
    places = np.searchsorted(cutoffs, model.values[reached, favorable])
    weight = np.ones(len(y)) if weight is None else weight / weight.max()
    share = weight / weight.sum() * ~decider.declined(X)
    good, bad = (
        np.bincount(places, share * side, len(cutoffs))[::-1].cumsum()[::-1]
        for side in (y == favorable, y != favorable)
    )
    shown = np.arange(len(cutoffs))
    if len(shown) > MOST_CUTOFFS:  # evenly by approval rate
        shown = np.unique(np.searchsorted(-(good + bad), np.linspace(-1, 0, MOST_CUTOFFS)).clip(max=shown[-1]))
    return [
        CutoffFigures(
            cutoff,
            min(repaid + lost, 1.0),
            lost / (repaid + lost) if repaid + lost else None,
            None if gain is None or loss is None else gain * repaid - loss * lost,
            model.score_at(segment),
        )
        for cutoff, repaid, lost, segment in zip(
            *(each[shown].tolist() for each in (cutoffs, good, bad, segments[firsts])), strict=True
        )
    ]
