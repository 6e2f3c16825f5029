"""The automatic search: the best tree of a readable size, chosen by cross-validation."""

from dataclasses import replace

import numpy as np

from whytree.core.data import TrainingData
from whytree.core.feedback import Notice, Progress, part_of
from whytree.core.grow import presort
from whytree.core.params import Params, check_params
from whytree.core.select.holdout import folds
from whytree.core.select.scoring import Selection, higher_is_better, merit, summarise
from whytree.core.select.tuning import cross_validate
from whytree.core.tree import Tree

DEFAULT_LEAVES = 64
MOST_LEAVES = 256


def search(
    data: TrainingData, max_leaves: int, n_folds: int, metric: str, seed: int, threads: int | None, progress: Progress
) -> tuple[Tree, Params, Selection, list[Notice]]:
    base = check_params(Params(criterion="entropy" if data.classes else None), data.task)
    presorted = presort(data, threads=threads)
    if data.n_rows < 50:
        params = replace(base, max_leaf_nodes=min(4, max_leaves))
        reason = f"{data.n_rows} rows are too few to compare trees, so this is a plain small one."
        selection = Selection("plain", reason, metric, higher_is_better(metric), 0, [])
        return presorted.grow(params, seed=seed), params, selection, [Notice("too_little_data", reason)]
    sizes = [size for size in (2, 4, 8, 16, 32, 64, 128) if size < max_leaves] + [max_leaves]
    tried = [{"max_leaf_nodes": size, "min_samples_leaf": least} for least in (5, 20, 80) for size in sizes]
    settings = [replace(base, **each) for each in tried]  # type: ignore[arg-type]
    splits = [(~fold, fold) for fold in folds(data.y, len(data.classes), n_folds, seed)]
    scores = cross_validate(
        presorted, data, settings, splits, metric, seed=seed, threads=threads, progress=part_of(progress, 0.0, 0.9)
    )
    candidates = [summarise(each, "plain", by_fold) for each, by_fold in zip(tried, scores, strict=True)]
    best = int(np.argmax([merit(candidate, metric) for candidate in candidates]))
    candidates[best] = replace(candidates[best], chosen=True)
    reason = f"This size had the best validation {metric} over {n_folds} folds."
    tree = presorted.grow(settings[best], seed=seed, threads=threads, progress=part_of(progress, 0.9, 1.0))
    return tree, settings[best], Selection("plain", reason, metric, higher_is_better(metric), n_folds, candidates), []
