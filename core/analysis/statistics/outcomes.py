"""Who has an outcome. Often only the approved do, since only they get a loan to repay."""

import numpy as np

from whytree.core.analysis.statistics.intervals import Count, ratio
from whytree.core.kit.arrays import Bools, Floats

_EVEN = 0.9  # the least ratio between the shares of the refused and the approved who have an outcome


def known_by_decision(favorable: Bools, outcome: Floats) -> tuple[Count, Count]:
    """How many have an outcome, of those who got the favorable decision and of the others."""
    known = ~np.isnan(outcome)
    return Count.of(known[favorable]), Count.of(known[~favorable])


def are_selected(known: tuple[Count, Count]) -> bool:
    """Whether having an outcome depends on the decision."""
    if not all(side.rows for side in known):
        return False
    rarer, commoner = sorted(known, key=lambda side: side.rate)
    interval = ratio(rarer, commoner).interval
    return interval is not None and (not rarer.hits or interval[1] < _EVEN)
