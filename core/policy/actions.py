"""The three actions that a decision can take. They are what is counted, compared and audited."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from whytree.core.kit.arrays import Bools, Ints

Action: TypeAlias = Literal["approve", "refer", "decline"]

ACTIONS: tuple[Action, ...] = ("decline", "refer", "approve")
"""From the worst for the applicant to the best. An array of actions holds positions in this tuple."""
DECLINE, REFER, APPROVE = range(len(ACTIONS))


def action_of(passes: bool | None, needs_review: bool, declined_by_rule: bool) -> Action | None:
    """One applicant's action. `passes` says whether the prediction is the favorable label, and is None with none."""
    if passes is None:
        return None
    if declined_by_rule:
        return "decline"
    if needs_review:
        return "refer"
    return "approve" if passes else "decline"


@dataclass(frozen=True, eq=False)
class Screening:
    """What is settled about each of some rows before a cutoff is chosen."""

    segments: Ints
    declined: Bools  # by a rule
    referred: Bools  # by a rule, or for a value that the model never saw, and not declined

    @property
    def cleared(self) -> Bools:
        """The rows whose action the cutoff and the refer band decide."""
        return ~(self.declined | self.referred)

    def actions(self, by_segment: Ints) -> Ints:
        """Each row's action, given the action that each segment's score earns."""
        return np.select([self.declined, self.referred], [DECLINE, REFER], by_segment[self.segments]).astype(np.int8)
