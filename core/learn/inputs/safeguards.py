"""The limits on a model's shape that keep it from rewarding what no lender may.

docs/reference/training.md states the five safeguards.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Turn:
    """The one place where a feature with no direction may turn. Values are encoded, or ranks for ordered categories."""

    at: float
    peak: bool  # the score rises up to `at` and then falls; otherwise it falls and then rises
    # In a valley, all values up to `low` score alike, as do all from `high` on, so that no thin end earns a reward.
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Safeguards:
    """What a model keeps for every applicant, beside its directions."""

    least_rows: int = field(metadata={"description": "The fewest training rows that a leaf may have."})
    turns: dict[str, Turn] = field(
        default_factory=dict, metadata={"description": "The features that turn once, and where."}
    )
    capped: list[str] = field(
        default_factory=list,
        metadata={"description": "The features whose missing value scores no better than the typical one."},
    )
    auc_cost: float | None = field(
        default=None,
        metadata={
            "description": "The validation AUC that these and the directions cost. It is measured when the metric is "
            "`auc`."
        },
    )

    def of(self, features: Collection[str]) -> "Safeguards":
        """The part of the safeguards that bears on a model with only these features."""
        turns = {name: turn for name, turn in self.turns.items() if name in features}
        return replace(self, turns=turns, capped=[name for name in self.capped if name in features])
