"""A model on a synthetic bureau file, and later populations for it: stable, or with a decay planted in one segment."""

from dataclasses import dataclass

import numpy as np

from tests.synthetic import bureau_file
from whytree.core.analysis.monitoring.drift import DriftBaseline, drift_baseline
from whytree.core.analysis.monitoring.evaluation import evaluate_population
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.monitoring.periods import periods_of
from whytree.core.analysis.monitoring.steps import OwnFigures
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.analysis.statistics.performance import evaluate_with_intervals
from whytree.core.policy.policy import Decider
from whytree.service.evaluations.findings import findings_of

FIRST_DAY, SEPTEMBER = 20_089, 20_332  # of 2025


def bureau_rows(rows, seed=0):
    """Numbers only, as a frame, and 1 where the loan was good."""
    frame = bureau_file(rows, seed)
    return frame.drop(columns=["state", "status"]).astype(float), (frame.status == "good").to_numpy(int)


@dataclass
class Simulation:
    decider: Decider
    baseline: DriftBaseline
    tested: Metrics
    X: np.ndarray  # the rows that are left for later populations
    y: np.ndarray

    @classmethod
    def of(cls, estimator, frame, y, rows):
        """Train on `rows` of the frame, and test on a quarter as many."""
        decider, X, end = estimator.fit(frame[:rows], y[:rows]).decider_, frame.to_numpy(float), rows * 5 // 4
        baseline = drift_baseline(decider.model, X[:rows], Observed.of(decider, X[:rows], y[:rows]))
        return cls(decider, baseline, evaluate_with_intervals(decider, X[rows:end], y[rows:end]), X[end:], y[end:])

    def year(self, rng, rows):
        """Features, outcomes and days."""
        chosen = rng.choice(len(self.y), rows, replace=False)
        return self.X[chosen], self.y[chosen].astype(float), FIRST_DAY + rng.random(rows) * 365

    @staticmethod
    def decayed(rng, y, days, segment, share):
        """`y` with that share of the segment's good loans turned bad, from September on."""
        return np.where(segment & (days >= SEPTEMBER) & (rng.random(len(y)) < share), 0.0, y)

    def evaluate(self, X, y, days):
        """The figures by month, and the findings."""
        figures = evaluate_population(Observed.of(self.decider, X, y), X, self.baseline, periods_of(days, "month"))
        return figures, findings_of(figures, self.decider, OwnFigures(self.tested))
