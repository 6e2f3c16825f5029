"""The automatic search: plain and distilled trees of every readable size, compared by cross-validation."""

from dataclasses import replace
from functools import partial

import numpy as np

from whytree.core.arrays import Floats
from whytree.core.data import TrainingData
from whytree.core.feedback import Notice, Progress, part_of
from whytree.core.grow import grow, presort
from whytree.core.params import Params
from whytree.core.select.distil.pipeline import MOST_CLASSES, distil
from whytree.core.select.holdout import folds, sample
from whytree.core.select.scoring import (
    Candidate,
    FoldScorer,
    Method,
    Selection,
    higher_is_better,
    mean_and_error,
    merit,
    summarise,
)
from whytree.core.select.together import run_together
from whytree.core.select.tuning import Split, cross_validate
from whytree.core.tree import Tree

DEFAULT_LEAVES = 64
MOST_LEAVES = 256
_SIZES = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)
_PLAIN_LEAF_ROWS = (5, 20, 80)
_MOST_ROWS_COMPARED = 40_000
_LEAST_ROWS = 100
_LEAST_MINORITY = 10
_FINAL_TEACHERS = 3
_METHODS = {"plain": "A plain tree", "distilled": "A tree distilled from a boosted model"}


def search(
    data: TrainingData, max_leaves: int, n_folds: int, metric: str, seed: int, threads: int | None, progress: Progress
) -> tuple[Tree, Params, Selection, list[Notice]]:
    """No weight in `data` may be 0."""
    base = Params("entropy" if data.classes else "squared_error")
    if shortage := _shortage(data):
        leaves = min(max_leaves, max(4, len(data.classes)))
        params = replace(base, max_leaf_nodes=leaves, min_samples_leaf=int(np.clip(data.n_rows // 15, 1, 5)))
        reason = f"{shortage}, too few to compare trees, so this is a plain one of at most {leaves} leaves."
        selection = Selection("plain", reason, metric, higher_is_better(metric), 0, [])
        tree = grow(data, params, seed=seed, threads=threads, progress=progress)
        return (
            tree,
            params,
            selection,
            [Notice("too_little_data", f"{reason} Train on more rows before relying on it.")],
        )

    compared = sample(data, _MOST_ROWS_COMPARED, seed)
    splits = [(~fold, fold) for fold in folds(compared.y, len(data.classes), n_folds, seed)]
    sizes = [*(size for size in _SIZES if size < max_leaves), max_leaves]
    settings = [
        replace(base, max_leaf_nodes=size, min_samples_leaf=rows) for rows in _PLAIN_LEAF_ROWS for size in sizes
    ]
    unsplit = replace(base, min_samples_split=compared.n_rows + 1)
    baseline, *scores = cross_validate(
        presort(compared, threads=threads),
        compared,
        [unsplit, *settings],
        splits,
        metric,
        seed=seed,
        threads=threads,
        progress=part_of(progress, 0.0, 0.1),
    )
    methods: list[Method] = ["plain"] * len(settings)
    distilled: dict[int, Tree] = {}
    if len(data.classes) <= MOST_CLASSES:
        params = replace(base, min_samples_leaf=int(np.clip(data.n_rows // 1000, 5, 30)))
        whole = partial(distil, data, params, sizes, n_teachers=_FINAL_TEACHERS if compared is data else 1, seed=seed)
        pieces = [partial(_score_distilled, compared, params, sizes, split, metric, seed) for split in splits]
        # The final tree is the longest piece, so it starts first, before it is known to be wanted.
        trees, *by_fold = run_together(
            [lambda progress: whole(progress=progress), *pieces], threads, part_of(progress, 0.1, 0.95), "distilling"
        )
        distilled = dict(enumerate(trees, len(settings)))
        settings += [replace(params, max_leaf_nodes=size) for size in sizes]
        methods += ["distilled"] * len(sizes)
        scores += list(np.stack(by_fold, axis=1))

    candidates = [
        summarise({"max_leaf_nodes": each.max_leaf_nodes, "min_samples_leaf": each.min_samples_leaf}, method, by_fold)
        for each, method, by_fold in zip(settings, methods, scores, strict=True)
    ]
    best = _smallest_of_the_best(candidates, scores, metric)
    candidates[best] = replace(candidates[best], chosen=True)
    tree = distilled.get(best) or grow(
        data, settings[best], seed=seed, threads=threads, progress=part_of(progress, 0.95, 1.0)
    )
    reason = _reason(candidates, len(tree.leaves), metric, n_folds, None if compared is data else compared.n_rows)
    warnings = []
    if not _is_ahead(scores[best], baseline, metric, errors=2.0):
        message = f"No tree clearly beat having no splits, by {metric}. The features may say nothing of the target."
        warnings.append(Notice("no_signal", message))
    return (
        tree,
        settings[best],
        Selection(methods[best], reason, metric, higher_is_better(metric), n_folds, candidates),
        warnings,
    )


def _shortage(data: TrainingData) -> str | None:
    if data.n_rows < _LEAST_ROWS:
        return f"Training has {data.n_rows} rows"
    counts = np.bincount(data.y) if data.classes else np.unique(data.y, return_counts=True)[1]
    others = data.n_rows - int(counts.max())
    return f"{others} rows differ from the commonest target" if others < _LEAST_MINORITY else None


def _score_distilled(
    data: TrainingData, params: Params, sizes: list[int], split: Split, metric: str, seed: int, progress: Progress
) -> Floats:
    """(sizes, 3). The whole method, from the bins on, sees only the fold's training rows."""
    trees = distil(data.take(split[0]), params, sizes, n_teachers=1, seed=seed, progress=progress)
    return np.array([FoldScorer(tree, data, metric, *split).score(tree.is_leaf) for tree in trees])


def _is_ahead(one: Floats, other: Floats, metric: str, *, errors: float) -> bool:
    """Whether `one` validates better than `other` by more than so many standard errors of their difference by fold."""
    lead, error = mean_and_error((one[:, 2] - other[:, 2]) * (1 if higher_is_better(metric) else -1))
    return lead is not None and lead > errors * (error or 0.0)


def _smallest_of_the_best(candidates: list[Candidate], scores: list[Floats], metric: str) -> int:
    """The smallest tree, by the best one's method, that is within half a standard error of it."""
    best = max(range(len(candidates)), key=lambda at: merit(candidates[at], metric))
    close = [
        at
        for at, candidate in enumerate(candidates)
        if candidate.method == candidates[best].method and not _is_ahead(scores[best], scores[at], metric, errors=0.5)
    ]
    return min(close, key=lambda at: (candidates[at].leaves, -merit(candidates[at], metric)))


def _reason(candidates: list[Candidate], leaves: int, metric: str, n_folds: int, sampled: int | None) -> str:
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
