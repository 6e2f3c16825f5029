"""The automatic search: plain and distilled trees of every readable size, compared by cross-validation.

Each fold learns its own directions and has its own teachers. It has fewer of them than the final tree, and looks ahead
less, so its score is a little low. Under the safeguards, only the best plain tree competes. With too few rows to
compare, the result is a plain tree of at most 4 leaves, or one for each class. With no signal, it has 2 leaves.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice, Progress, part_of
from whytree.core.kit.parallel import run_in_parallel
from whytree.core.learn.binned.finish import finish
from whytree.core.learn.binned.pipeline import MOST_CLASSES, Distilled, distil, full_effort, learn, teach, trial_effort
from whytree.core.learn.exact import grow, presort
from whytree.core.learn.inputs.codes import spread_codes
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import with_directions
from whytree.core.learn.inputs.holdout import folds, sample
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.learn.selection.candidates import (
    Candidate,
    FoldScorer,
    Method,
    SearchOptions,
    Selection,
    higher_is_better,
    mean_and_error,
    merit,
    summarise,
)
from whytree.core.learn.selection.tuning import FoldRows, cross_validate
from whytree.core.models.tree import Tree

DEFAULT_LEAVES = 64
MOST_LEAVES = 256
_SIZES = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)
_PLAIN_LEAF_ROWS = (5, 20, 80)
_MOST_ROWS_COMPARED = 40_000
_MANY_ROWS = 200_000  # beyond this, size is seldom in doubt, and two folds settle the method
_COMPARED_OF_MANY = 25_000
_LEAST_ROWS = 100
_LEAST_MINORITY = 10
_CLOSE_ERRORS = 0.25
_SIGNAL_ERRORS = 4.5  # the best of many candidates is lucky, and folds that share rows understate the error
_METHODS = {"plain": "A plain tree", "distilled": "A tree distilled from a boosted model"}


@dataclass(frozen=True, eq=False)
class ScoredSetting:
    """One size and method of model, with its scores in each fold."""

    params: Params
    method: Method
    by_fold: Floats  # (folds, 3), each row as `FoldScorer.score` gives it
    distilled: Distilled | None = None  # from all rows

    def summary(self) -> Candidate:
        tried = {"max_leaf_nodes": self.params.max_leaf_nodes, "min_samples_leaf": self.params.min_samples_leaf}
        return summarise(tried, self.method, self.by_fold)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """The rows, folds and sizes on which trees are compared. `data` may be a sample."""

    data: TrainingData
    splits: list[FoldRows]
    directed: list[TrainingData]  # by split: `data`, with the constraints learned from its training rows alone
    sizes: list[int]
    options: SearchOptions

    def plain(self, base: Params, progress: Progress) -> list[ScoredSetting]:
        """Cross-validate the tree with no split, then every plain one."""
        least_rows = self.data.safeguards.least_rows if self.data.safeguards else 1
        settings = [replace(base, min_samples_split=self.data.n_rows + 1)] + [
            replace(base, max_leaf_nodes=size, min_samples_leaf=rows)
            for rows in sorted({max(rows, least_rows) for rows in _PLAIN_LEAF_ROWS})
            for size in self.sizes
        ]
        presorted = presort(self.data, threads=self.options.threads, progress=part_of(progress, 0.0, 0.0))
        directions = [each.monotonic for each in self.directed]
        scores = cross_validate(presorted, self.data, settings, self.splits, self.options, progress, directions)
        return [ScoredSetting(params, "plain", by_fold) for params, by_fold in zip(settings, scores, strict=True)]

    def safeguarded(self, plain: ScoredSetting, progress: Progress) -> ScoredSetting:
        """Cross-validate a plain tree again, as it would be finished: the exact learner keeps only directions."""

        def score_fold(fold: int, progress: Progress) -> tuple[float, float, float]:
            own = self._training_rows(fold)
            tree = grow(own, plain.params, seed=self.options.seed, threads=1, progress=progress)
            return self._score(finish(tree, own, own, plain.params), fold)

        pieces = [partial(score_fold, fold) for fold in range(len(self.splits))]
        scores = run_in_parallel(pieces, self.options.threads, progress, "cross-validating")
        return replace(plain, by_fold=np.array(scores))

    def distilled(
        self, whole: TrainingData, base: Params, progress: Progress
    ) -> tuple[list[ScoredSetting], float | None]:
        """Cross-validate a distilled tree of every size, and distil from all of `whole` meanwhile.

        It also gives the best validation score with no direction or safeguard, if that is wanted.
        """
        free = replace(base, min_samples_leaf=int(np.clip(whole.n_rows // 1000, 5, 30)))
        params = with_least_rows(free, whole)
        effort = full_effort(whole.n_rows, sampled=whole.n_rows > self.data.n_rows)
        # The final trees are the longest piece, so they start first, before they are known to be wanted.
        pieces: list[Callable[[Progress], Any]] = [
            partial(distil, whole, params, self.sizes, effort, self.options.seed)
        ]
        pieces += [partial(self._score_fold, params, free, fold) for fold in range(len(self.splits))]
        distilled, *by_fold = run_in_parallel(pieces, self.options.threads, progress, "distilling")
        scores, free_scores = zip(*by_fold, strict=True)
        trials = [
            ScoredSetting(replace(params, max_leaf_nodes=size), "distilled", own, distilled)
            for size, own in zip(self.sizes, np.stack(scores, axis=1), strict=True)
        ]
        return trials, best_mean(np.array(free_scores)) if measures_cost(whole, self.options) else None

    def _score_fold(self, params: Params, free: Params, fold: int, progress: Progress) -> tuple[Floats, list[float]]:
        """Score each size on one fold, as (sizes, 3). Then, if they are wanted, its validation scores unconstrained.

        The whole method, from the bins on, sees only its training rows.
        """
        own = self._training_rows(fold)
        effort = trial_effort(own.n_rows)
        lesson = teach(own, params, effort, self.options.seed, part_of(progress, 0.0, 0.5))
        tree_of, _ = learn(lesson, own, params, self.sizes, effort, part_of(progress, 0.5, 0.9))
        scores = np.array([self._score(tree_of(size), fold) for size in self.sizes])
        if not measures_cost(own, self.options):
            return scores, []
        lesson = lesson._replace(binned=lesson.binned.unconstrained())
        unconstrained = replace(own, monotonic=None, safeguards=None)
        sizes = self.sizes[::-2]
        tree_of, _ = learn(lesson, unconstrained, free, sizes, effort, part_of(progress, 0.9, 1.0))
        return scores, [self._score(tree_of(size), fold)[2] for size in sizes]

    def _training_rows(self, fold: int) -> TrainingData:
        return self.directed[fold].take(self.splits[fold][0])

    def _score(self, tree: Tree, fold: int) -> tuple[float, float, float]:
        return FoldScorer(tree, self.data, self.options.metric, *self.splits[fold]).score(tree.is_leaf)


class Searched(NamedTuple):
    """The tree that the automatic search found, and how it was chosen."""

    tree: Tree
    params: Params
    directions: tuple[int, ...] | None  # as `TrainingData.monotonic`: those given, and those learned
    safeguards: Safeguards | None
    selection: Selection
    warnings: list[Notice]


def search(data: TrainingData, max_leaves: int, options: SearchOptions, progress: Progress) -> Searched:
    """Find the best tree of at most `max_leaves` leaves, plain or distilled. No weight in `data` may be 0."""
    metric = options.metric
    seed = options.seed
    threads = options.threads
    base = Params("entropy" if data.classes else "squared_error")
    spread = spread_codes(data)
    whole = with_directions(spread, seed)
    data = constrained_as(data, whole)
    if shortage := shortage_of(data):
        leaves = min(max_leaves, max(4, len(data.classes)))
        params = replace(base, max_leaf_nodes=leaves, min_samples_leaf=int(np.clip(data.n_rows // 15, 1, 5)))
        params = with_least_rows(params, data)
        reason = f"{shortage}, too few to compare trees, so this is a plain one of at most {leaves} leaves."
        warning = Notice("too_little_data", f"{reason} Train on more rows before relying on it.")
        tree = finish(grow(whole, params, seed=seed, threads=threads, progress=progress), whole, data, params)
        selection = Selection("plain", reason, metric, higher_is_better(metric), 0, [])
        return Searched(tree, params, data.monotonic, data.safeguards, selection, [warning])

    compared, splits = compared_rows(spread, options.n_folds, seed)
    directed = [constrained_as(compared, with_directions(compared.take(train), seed)) for train, _ in splits]
    sizes = [*(size for size in _SIZES if size < max_leaves), max_leaves]
    comparison = _Comparison(compared, splits, directed, sizes, options)
    unsplit, *trials = comparison.plain(base, part_of(progress, 0.0, 0.1))
    if data.safeguards and len(data.classes) == 2:
        trials = [comparison.safeguarded(_smallest_close_to_best(trials, metric), part_of(progress, 0.1, 0.1))]
    free_score = None
    if len(data.classes) <= MOST_CLASSES:
        distilled, free_score = comparison.distilled(whole, base, part_of(progress, 0.1, 0.95))
        trials += distilled
    chosen, warnings = choose(trials, unsplit, metric)
    if chosen.distilled:
        tree = chosen.distilled.tree_of(chosen.params.max_leaf_nodes or max_leaves)
    else:
        tree = grow(whole, chosen.params, seed=seed, threads=threads, progress=part_of(progress, 0.95, 1.0))
    tree = finish(tree, whole, data, chosen.params, chosen.distilled.teacher_scores if chosen.distilled else None)
    candidates = [replace(trial.summary(), chosen=trial is chosen) for trial in trials]
    reason = _reason(candidates, len(tree.leaves), metric, len(splits), None if compared is spread else compared.n_rows)
    selection = Selection(chosen.method, reason, metric, higher_is_better(metric), len(splits), candidates)
    safeguards = with_cost(data.safeguards, free_score, max(merit(each, metric) for each in candidates))
    return Searched(tree, chosen.params, data.monotonic, safeguards, selection, warnings)


def constrained_as(data: TrainingData, directed: TrainingData) -> TrainingData:
    """Give `data` the directions and safeguards of other rows, which may have more columns after its own."""
    signs = directed.monotonic and directed.monotonic[: len(data.columns)]
    return replace(data, monotonic=signs, safeguards=directed.safeguards)


def with_least_rows(params: Params, data: TrainingData) -> Params:
    """Raise `min_samples_leaf`, which is a count, to what the safeguards require."""
    least_rows = data.safeguards.least_rows if data.safeguards else 1
    return replace(params, min_samples_leaf=max(params.min_samples_leaf, least_rows))


def measures_cost(data: TrainingData, options: SearchOptions) -> bool:
    """Whether a search also tries a model with no direction or safeguard, to say what those cost in AUC."""
    return data.safeguards is not None and len(data.classes) == 2 and options.metric == "auc"


def best_mean(scores: Floats) -> float | None:
    """The best of some settings' mean scores. `scores` is (folds, settings), and more is better."""
    means = [mean_and_error(own)[0] for own in scores.T]
    return max((mean for mean in means if mean is not None), default=None)


def with_cost(safeguards: Safeguards | None, free_auc: float | None, auc: float | None) -> Safeguards | None:
    """Record in the safeguards how far the validation AUC falls short of an unconstrained model's."""
    if safeguards is None or free_auc is None or auc is None:
        return safeguards
    return replace(safeguards, auc_cost=round(max(free_auc - auc, 0.0), 4))


def compared_rows(data: TrainingData, n_folds: int, seed: int) -> tuple[TrainingData, list[FoldRows]]:
    """The rows on which candidates are compared, which are a sample if there are many, and their folds."""
    compared = sample(data, _COMPARED_OF_MANY if data.n_rows > _MANY_ROWS else _MOST_ROWS_COMPARED, seed)
    splits = [(~fold, fold) for fold in folds(compared.y, len(data.classes), n_folds, seed)]
    return compared, splits[:2] if data.n_rows > _MANY_ROWS else splits


def shortage_of(data: TrainingData) -> str | None:
    """Say why the rows are too few to compare models, as the start of a sentence. None if there are enough."""
    if data.n_rows < _LEAST_ROWS:
        return f"Training has {data.n_rows} rows"
    counts = np.bincount(data.y) if data.classes else np.unique(data.y, return_counts=True)[1]
    others = data.n_rows - int(counts.max())
    return f"The commonest target leaves only {others} of the rows" if others < _LEAST_MINORITY else None


def _lead(one: ScoredSetting, other: ScoredSetting, metric: str) -> tuple[float, float]:
    """How much better `one` validates than `other`, and the standard error of that over the folds."""
    lead, error = mean_and_error((one.by_fold[:, 2] - other.by_fold[:, 2]) * (1 if higher_is_better(metric) else -1))
    return lead or 0.0, error or 0.0


def choose(trials: list[ScoredSetting], unsplit: ScoredSetting, metric: str) -> tuple[ScoredSetting, list[Notice]]:
    """Choose the smallest trial of the best one's method that is close to it; or the smallest, if none has signal."""
    best = max(trials, key=lambda trial: merit(trial.summary(), metric))
    # A few folds give one candidate's error too roughly, so the typical candidate's stands for all.
    typical_error = np.median([_lead(trial, unsplit, metric)[1] for trial in trials])
    if _lead(best, unsplit, metric)[0] > _SIGNAL_ERRORS * typical_error:
        return _smallest_close_to_best(trials, metric), []
    message = f"No model clearly beat having no splits, by {metric}. The features may say nothing of the target."
    return _smallest(trials, metric), [Notice("no_signal", message)]


def _smallest_close_to_best(trials: list[ScoredSetting], metric: str) -> ScoredSetting:
    best = max(trials, key=lambda trial: merit(trial.summary(), metric))

    def is_close(trial: ScoredSetting) -> bool:
        lead, error = _lead(best, trial, metric)
        return trial.method == best.method and lead <= _CLOSE_ERRORS * error

    return _smallest(filter(is_close, trials), metric)


def _smallest(trials: Iterable[ScoredSetting], metric: str) -> ScoredSetting:
    return min(trials, key=lambda trial: (trial.params.max_leaf_nodes or 0, -merit(trial.summary(), metric)))


def _reason(candidates: list[Candidate], leaves: int, metric: str, n_folds: int, sampled: int | None) -> str:
    """The sentence that tells the user why this tree was chosen."""
    chosen = next(candidate for candidate in candidates if candidate.chosen)
    rivals = [candidate for candidate in candidates if candidate.method != chosen.method]
    where = f"{n_folds} folds" + ("" if sampled is None else f" of a sample of {sampled:,} rows")
    reason = f"{_METHODS[chosen.method]}, with {leaves} leaves: validation {metric} {_shown(chosen)} over {where}"
    if rivals:
        rival = max(rivals, key=lambda candidate: merit(candidate, metric))
        reason += f", against {_shown(rival)} for the best {rival.method} tree"
    return f"{reason}. No larger tree that was tried did clearly better."


def _shown(candidate: Candidate) -> str:
    return "undefined" if candidate.validation_score is None else f"{candidate.validation_score:,.5g}"
