"""Whether an applicant can gain by making one of the model's derived features go missing."""

import math
from collections.abc import Iterator

from whytree.core.policy.policy import Decider


def parts_that_empty(decider: Decider, feature: int, answer: float) -> Iterator[str]:
    """The parts in which `answer`, a 0 or NaN, makes a derived feature missing while nothing stops the applicant."""
    derivation = decider.derivation
    for part in derivation.parts_of([feature]):
        column = decider.columns[part]
        if column.type != "numeric" and not math.isnan(answer):
            continue
        # Any ordinary applicant will do. Unequal values keep a difference of two parts from being 0.
        row = [(each.high or 1.0) + at / 1000 for at, each in enumerate(decider.columns)]
        row[part] = answer
        derivation.rework(row)
        if math.isnan(row[feature]) and not _is_stopped(decider, part, row):
            yield column.name


def _is_stopped(decider: Decider, part: int, row: list[float]) -> bool:
    """Whether everyone with this row's value of `part` is referred or declined, by a rule or as out of range."""
    settled = {part, *(at for at in decider.derivation.derived_from(part) if math.isnan(row[at]))}
    if any(bound.region.keys() <= settled and bound.holds(row) for bound in decider.rules):
        return True
    is_code = row[part] in decider.columns[part].codes
    return not is_code and any(at == part and row[part] < least for at, least, _ in decider.plausible)
