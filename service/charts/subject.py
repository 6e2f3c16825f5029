"""What charts need to know of a version."""

from dataclasses import dataclass

from whytree.core.analysis.monitoring.drift import DriftBaseline
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.policy.policy import Decider


@dataclass(frozen=True)
class Subject:
    """A version as charts take it: its model, and its figures on test rows or else on its own."""

    decider: Decider
    target: str
    baseline: DriftBaseline
    metrics: Metrics
    tested: bool  # whether `metrics` are of test rows, as they are unless none were held out
    weighted: bool
    imported: bool = False  # from another tool, so that `metrics` are of the data set that came with it

    @property
    def judged_on(self) -> str:
        """The rows that `metrics` are of, in words."""
        if self.imported:
            return f"{self.metrics.rows:,} rows of its data set"
        return f"{self.metrics.rows:,} {'test rows' if self.tested else 'training rows, since none were held out'}"

    @property
    def positive(self) -> int:
        """The class that curves follow: the favorable one, or else the second."""
        return 1 if self.decider.favorable is None else self.decider.favorable


@dataclass(frozen=True)
class Sample:
    """The few rows that a chart shows as dots."""

    data: TrainingData
    part: str  # "test", or "training" if none were held out
    out_of: int

    @property
    def described(self) -> str:
        """These rows, in words."""
        rows = f"{self.out_of:,} {self.part} rows"
        return f"the {rows}" if self.data.n_rows == self.out_of else f"a random {self.data.n_rows:,} of the {rows}"
