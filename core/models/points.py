"""The scale of a scorecard's points: how a score stands for a probability."""

from dataclasses import dataclass, field
from decimal import Context, Decimal

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError

_LIMITS = {"base": (-100_000, 100_000), "odds": (0.001, 1_000_000), "pdo": (5, 200)}


# The scale of a scorecard's points.
@dataclass(frozen=True)
class Points:
    """A scorecard's scale: `base` points stand for `odds` to 1 in favor, and every `pdo` more double the odds."""

    base: float = field(default=600, metadata={"description": "The score that stands for `odds`."})
    odds: float = field(default=50, metadata={"description": "The odds in favor, to 1."})
    pdo: float = field(default=20, metadata={"description": "The points that double the odds, from 5 to 200."})

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
                message = f"points.{name} must be a number from {least:,} to {most:,}, not {value!r}."
                raise InputError(message, f"points.{name}")

    @property
    def per_log_odds(self) -> float:
        """The points that one unit of log odds is worth."""
        return self.pdo / portable.LN2

    def score_of(self, log_odds: float) -> float:
        """The score, unrounded, that stands for these log odds of the favorable outcome."""
        return self.base + self.per_log_odds * (log_odds - float(portable.log(self.odds)))

    def probabilities(self, lowest: int, count: int) -> Floats:
        """The unfavorable and favorable probabilities of `count` scores from `lowest` up, as (count, 2).

        Decimal arithmetic gives the same digits on every machine, which the replay of a recorded decision needs.
        """
        exact = Context(prec=34)
        rate = exact.divide(exact.ln(Decimal(2)), Decimal(self.pdo))
        above_base = exact.subtract(Decimal(lowest), Decimal(self.base))
        odds = exact.multiply(Decimal(self.odds), exact.exp(exact.multiply(rate, above_base)))
        step = exact.exp(rate)
        rows = []
        for _ in range(count):
            whole = exact.add(odds, 1)
            rows.append((float(exact.divide(1, whole)), float(exact.divide(odds, whole))))
            odds = exact.multiply(odds, step)
        return np.array(rows)
