"""A version's cutoff and the start of its refer band, as they are printed and typed."""

from whytree.core.policy.policy import Decider
from whytree.service.web.console.filters import cutoff_of
from whytree.service.web.console.typed import read_cutoff, score_in


def threshold_text(decider: Decider, probability: float | None) -> str:
    """A cutoff or the start of a band as the table of cutoffs prints it, which for a scorecard is a score."""
    if probability is None:
        return ""
    model = decider.model
    under = int((model.values[:, decider.favorable] < probability).sum())
    score = model.score_at(under)
    return cutoff_of(probability, decider) if score is None else str(score)


def read_threshold(decider: Decider, typed: str) -> float:
    """The probability that a typed cutoff or start of a band means. A scorecard's may be typed as a score."""
    model = decider.model
    if model.card and (score := score_in(typed)) is not None:
        lowest = model.segment_number(0)
        highest = model.segment_number(len(model.values) - 1)
        if not lowest <= score <= highest:
            raise ValueError(f"The card's scores run from {lowest} to {highest}. For a chance, add a percent sign.")
        return float(model.values[model.segment_numbered(score), decider.favorable])
    return read_cutoff(typed, model.card.scale if model.card else None)
