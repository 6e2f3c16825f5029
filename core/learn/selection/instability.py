"""How much a tree owes to the chance of which rows were drawn."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from whytree.core.analysis.statistics.metrics import mae
from whytree.core.kit.feedback import InputError, Progress, no_progress
from whytree.core.kit.parallel import run_in_parallel
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import decide
from whytree.core.learn.selection.fit import Fit, refit
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider

MOST_RESAMPLES = 200


@dataclass(frozen=True)
class RootFeature:
    """A feature that resampled trees split on first. None stands for trees with no split."""

    feature: str | None
    share: float


# How much a model and its decisions change when it is trained again on resamples of its rows.
@dataclass(frozen=True)
class Instability:
    """What changes when the model is fitted again on bootstrap resamples.

    A cutoff that training chose is chosen again for each.
    """

    resamples: int
    root_feature_changed: float = field(
        metadata={"description": "The share of resamples that split first on another feature."}
    )
    root_split_changed: float = field(
        metadata={"description": "The share whose root sends any training row another way."}
    )
    root_features: list[RootFeature]
    decisions_changed: float | None = field(
        metadata={"description": "For classes, the share of training rows decided otherwise in the average resample."}
    )
    decisions_changed_most: float | None = field(
        metadata={"description": "The same in the resample that differs most."}
    )
    decisions_ever_changed: float | None = field(
        metadata={"description": "The share decided otherwise in at least one resample."}
    )
    mean_prediction_change: float | None = field(
        metadata={"description": "For a number, the mean absolute change, in the target's units."}
    )


def check_resamples(resamples: int) -> None:
    """Refuse a number of resamples that is out of range."""
    if not (isinstance(resamples, int | np.integer) and 1 <= resamples <= MOST_RESAMPLES):
        raise InputError(f"The number of resamples must be from 1 to {MOST_RESAMPLES}, not {resamples}.", "resamples")


def instability(
    data: TrainingData,
    fit: Fit,
    decider: Decider,
    resamples: int,
    *,
    costs: Mapping[str, float] | None = None,
    approval_rate: float | None = None,
    match_outcomes: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Instability:
    """Refit by the chosen method and parameters on bootstrap resamples, and compare with `decider` on `data`.

    `costs`, `approval_rate` and `match_outcomes` are those that `decider` was decided by.
    """
    check_resamples(resamples)
    if data.weight is not None:
        data = data.take(data.weight > 0)
    cutoff = decider.cutoff if costs is None and approval_rate is None else None
    served = decider.predict(data.X)
    served_root = _root_branches(decider.model, data)
    ever_changed = np.zeros(data.n_rows, np.bool_)

    def compare(number: int, progress: Progress) -> tuple[int, bool, float]:
        # Draws become weights: copies of one row would fall on both sides of a validation split.
        draws = np.random.default_rng([seed, number]).integers(data.n_rows, size=data.n_rows)
        times = np.bincount(draws, minlength=data.n_rows).astype(np.float64)
        resample = replace(data, weight=times if data.weight is None else times * data.weight).take(times > 0)
        model = refit(resample, fit, seed=seed, progress=progress)
        refitted = decide(
            model, resample, cutoff=cutoff, costs=costs, approval_rate=approval_rate, match_outcomes=match_outcomes
        )
        predicted = refitted.predict(data.X)
        ever_changed[predicted != served] = True
        change = float(np.mean(predicted != served)) if data.classes else mae(served, predicted) or 0.0
        return model.trees[0][0].feature, _same_groups(served_root, _root_branches(model, data)), change

    pieces = [partial(compare, number) for number in range(resamples)]
    roots, same_split, changes = zip(*run_in_parallel(pieces, threads, progress, "resampling"), strict=True)
    mean_change = sum(change / resamples for change in changes)
    return Instability(
        resamples=resamples,
        root_feature_changed=sum(root != decider.model.trees[0][0].feature for root in roots) / resamples,
        root_split_changed=same_split.count(False) / resamples,
        root_features=[
            RootFeature(None if root < 0 else data.columns[root].name, count / resamples)
            for root, count in Counter(roots).most_common()
        ],
        decisions_changed=mean_change if data.classes else None,
        decisions_changed_most=max(changes) if data.classes else None,
        decisions_ever_changed=float(ever_changed.mean()) if data.classes else None,
        mean_prediction_change=None if data.classes else mean_change,
    )


def _root_branches(model: Model, data: TrainingData) -> np.ndarray:
    """For each row, the first node that it passes below the root."""
    tree = model.trees[0]
    leaves, position = np.unique(tree.apply(data.X, threads=1), return_inverse=True)
    below_root = [tree.path_to(leaf)[:2][-1] for leaf in leaves.tolist()]  # the root itself, if it is a leaf
    return np.array(below_root)[position]


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two numberings group the rows alike."""
    pairs = np.unique(first.astype(np.int64) * (int(second.max()) + 1) + second)
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))
