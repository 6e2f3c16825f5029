"""The teacher: a gradient-boosted model whose smooth predictions the final model, the student, learns from.

It is made of *sketches*, which are small trees over binned rows. Once it has scored the rows, it is thrown away.
"""

import math
from dataclasses import dataclass

import numpy as np

from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.learn.binned.sketch import COUNT, SQUARE, TARGET, WEIGHT, Binned, Limits, Sketch, descend, first
from whytree.core.learn.binned.sketch_growth import grow_sketch, is_compiled

_MOST_ROUNDS = 200
_PATIENCE = 20
_RATE = 0.1
_SHARE_A_ROUND = 0.6  # of the rows, and of the features
_SHALLOW_DEPTH = 3
_SHALLOW_LEAST_ROWS = 20.0
_LIMITS = Limits(
    max_depth=6, min_count=8.0, min_gain=1.0, ridge=1.0, category_prior=5.0, curve=SQUARE, category_price=1.0
)


@dataclass(frozen=True, eq=False)
class Teacher:
    """A boosted model. Its outputs are one number, the second of two classes' probability, or each of many classes'."""

    classifies: bool
    start: Floats  # (outputs,)
    rounds: list[tuple[Sketch, Floats]]  # each with what its nodes add, as (nodes, outputs)

    def score(self, bin_of: Ints) -> Floats:
        """The outputs for each binned row, as (rows, outputs)."""
        raw = np.tile(self.start, (len(bin_of), 1))
        for sketch, steps in self.rounds:
            raw += steps.take(descend(sketch, bin_of), axis=0)
        return _link(raw, self.classifies)


def _link(raw: Floats, classifies: bool) -> Floats:
    """Turn summed steps into probabilities, or leave them as they are for a number."""
    if not classifies:
        return raw
    odds = portable.exp(np.clip(raw, -30, 30))
    return odds / (1 + odds if raw.shape[1] == 1 else odds.sum(axis=1, keepdims=True))


def boost(
    binned: Binned,
    targets: Floats,
    weight: Floats,
    classifies: bool,
    watched: Bools,
    rng: np.random.Generator,
    progress: Progress,
    *,
    shallow: bool = False,
) -> Teacher:
    """Train a teacher by Newton boosting until the loss stops falling on the `watched` rows, which it does not learn.

    `targets` is (rows, outputs), of zeros and ones or of standardised numbers, and `weight` has a mean of 1.
    """
    n_rows, n_outputs = targets.shape
    start = np.average(targets, axis=0, weights=weight)
    if classifies:
        start = np.clip(start, 1e-9, 1 - 1e-9)
        start = portable.log(start / (1 - start) if n_outputs == 1 else start)
    raw = np.tile(start, (n_rows, 1))
    everyone = first(n_rows)  # each row's number
    learning = everyone[~watched]
    watching = everyone[watched]
    stats = np.empty((n_rows, TARGET + n_outputs))
    stats[:, COUNT] = 1.0
    rounds: list[tuple[Sketch, Floats]] = []
    least_loss = math.inf
    best_round = 0
    while len(rounds) < min(_MOST_ROUNDS, best_round + _PATIENCE):
        progress(len(rounds) / _MOST_ROUNDS, "boosting" if is_compiled() else "compiling")
        scores = _link(raw, classifies)
        loss = _loss(scores[watching], targets[watching], weight[watching], classifies)
        if loss < least_loss:
            least_loss = loss
            best_round = len(rounds)
        curvature = weight[:, None] * (scores * (1 - scores) if classifies else 1.0)
        stats[:, WEIGHT] = curvature.mean(axis=1) if n_outputs > 1 else curvature[:, 0]
        stats[:, TARGET:] = weight[:, None] * (targets - scores)
        rows = learning[rng.random(len(learning)) < _SHARE_A_ROUND]
        # A gain is in units of the noise, which for a number is what the teacher has yet to explain.
        limits = _LIMITS if classifies else _in_units_of(loss)
        if shallow:
            limits = limits._replace(max_depth=_SHALLOW_DEPTH, min_count=_SHALLOW_LEAST_ROWS)
        sketch = grow_sketch(binned, stats, rows, _draw_features(len(binned.n_bins), rng), limits)
        leaves = descend(sketch, binned.bin_of)
        steps = _newton_steps(sketch, leaves, curvature, rows)
        raw += steps.take(leaves, axis=0)
        rounds.append((sketch, steps))
    # The student averages a little overfitting away, but cannot learn what the teacher stopped short of.
    return Teacher(classifies, start, rounds[: round(1.3 * best_round)])


def _in_units_of(noise: float) -> Limits:
    return _LIMITS._replace(min_gain=_LIMITS.min_gain * noise, category_price=_LIMITS.category_price * noise)


def _loss(scores: Floats, targets: Floats, weight: Floats, classifies: bool) -> float:
    if not classifies:
        return float(np.average((scores - targets)[:, 0] ** 2, weights=weight))
    likelihood = np.abs(1 - targets - scores)[:, 0] if targets.shape[1] == 1 else (scores * targets).sum(axis=1)
    return float(-np.average(portable.log(likelihood), weights=weight))


def _draw_features(n_features: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.permutation(first(n_features))[: max(2, math.ceil(_SHARE_A_ROUND * n_features))])


def _newton_steps(sketch: Sketch, leaves: Ints, curvature: Floats, rows: Ints) -> Floats:
    if curvature.shape[1] == 1:
        return _RATE * sketch.sums[:, TARGET:] / (sketch.sums[:, [WEIGHT]] + _LIMITS.ridge)
    reached = leaves[rows]
    by_class = [np.bincount(reached, column, len(sketch.child)) for column in curvature[rows].T]
    return _RATE * np.clip(sketch.sums[:, TARGET:] / (np.stack(by_class, axis=1) + _LIMITS.ridge), -10, 10)
