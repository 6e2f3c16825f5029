"""One finished model from rows and options: grown as told, tuned over a grid, or found by its family's search."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whytree.core.kit.feedback import InputError, Notice, Progress, no_progress, part_of
from whytree.core.learn.binned.finish import finish
from whytree.core.learn.binned.pipeline import RESAMPLED, distil
from whytree.core.learn.exact import grow, presort, restate
from whytree.core.learn.inputs.codes import spread_codes, with_codes
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.guarding import with_safeguards
from whytree.core.learn.inputs.holdout import folds
from whytree.core.learn.inputs.orders import with_orders
from whytree.core.learn.inputs.params import Params, check_class_weight, check_monotonic, check_params, rows_for
from whytree.core.learn.inputs.ranks import Ranking
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.learn.scorecard.growth import Setting
from whytree.core.learn.selection.automatic import DEFAULT_LEAVES, MOST_LEAVES, search
from whytree.core.learn.selection.candidates import (
    SearchOptions,
    Selection,
    check_metric,
    default_metric,
    higher_is_better,
    merit,
    summarise,
)
from whytree.core.learn.selection.pruning import Pruning, grow_and_prune, prune_by_alpha
from whytree.core.learn.selection.scorecards import (
    DEFAULT_SPLITS,
    MOST_SPLITS,
    few_rows_setting,
    make_card,
    search_cards,
)
from whytree.core.learn.selection.tuning import cross_validate, expand_grid
from whytree.core.learn.shaping.codes import fold_codes
from whytree.core.models.model import Family, Model, Task
from whytree.core.models.points import Points
from whytree.core.models.tree import Tree

MOST_FOLDS = 20


@dataclass(frozen=True)
class Tune:
    """How a model is chosen: by a `grid` of the caller's own, or else by the automatic search."""

    grid: dict[str, list[Any]] | None = field(
        default=None, metadata={"description": "By field of `params`, the values to try."}
    )
    folds: int = field(default=5, metadata={"description": "For cross-validation, from 2 to 20."})
    metric: str | None = field(
        default=None,
        metadata={"description": "By default `auc` for two classes, `brier` for more, and `rmse` for a number."},
    )
    max_leaves: int | None = field(
        default=None, metadata={"description": "For a tree's automatic search: 64 by default, and at most 256."}
    )
    max_splits: int | None = field(
        default=None, metadata={"description": "For a whole scorecard: 63 by default, and at most 255."}
    )
    interactions: bool | None = field(
        default=None, metadata={"description": "False gives each table of a scorecard one feature."}
    )
    safeguards: bool | None = field(default=None, metadata={"description": "False turns the safeguards off."})


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained model, with the parameters that made it and the record of how it was chosen."""

    model: Model
    params: Params  # those in effect
    selection: Selection | None = None
    pruning: Pruning | None = None
    warnings: list[Notice] = field(default_factory=list)
    directions: tuple[int, ...] | None = None  # as `TrainingData.monotonic`: every one that the model keeps
    safeguards: Safeguards | None = None


def is_automatic(params: Params | None, tune: Tune | None) -> bool:
    """Whether the automatic search chooses the model, as it does given neither parameters nor a grid."""
    return params is None and (tune is None or tune.grid is None)


def is_safeguarded(params: Params | None, tune: Tune | None) -> bool:
    """Whether the safeguards limit the model's shape, as they do in the automatic search unless they are turned off."""
    return is_automatic(params, tune) and (tune is None or tune.safeguards is not False)


def recognised(data: TrainingData, params: Params | None, tune: Tune | None) -> TrainingData:
    """Give the features of `data` the special codes and the orders that the automatic search finds by itself."""
    if is_automatic(params, tune):
        data = with_codes(data, {})
    return with_orders(data, only_directed=not is_safeguarded(params, tune))


def check_family(
    family: Family,
    params: Params | None,
    tune: Tune | None,
    points: Points | None,
    n_classes: int,
    favorable: int | None,
) -> None:
    """Refuse a target or an option that does not suit the family."""
    tune = tune or Tune()
    if family == "tree":
        of_cards = {"points": points, "tune.max_splits": tune.max_splits, "tune.interactions": tune.interactions}
        for name, given in of_cards.items():
            if given is not None:
                message = f"{name} is for a scorecard, and this is a tree. Remove it, or give family scorecard."
                raise InputError(message, name)
        return
    if n_classes != 2:
        found = f"has {n_classes} classes" if n_classes else "is a number"
        raise InputError(f"A scorecard needs two classes, and this target {found}. Train a tree instead.", "family")
    if favorable is None:
        message = "A scorecard gives points for the outcome that is good for the applicant. Give favorable too."
        raise InputError(message, "favorable")
    for name, own in {"params": params, "tune.grid": tune.grid, "tune.max_leaves": tune.max_leaves}.items():
        if own is not None:
            message = f"{name} is for a tree, and this is a scorecard. Remove it: tune.max_splits bounds a scorecard."
            raise InputError(message, name)
    if tune.max_splits is not None and not _is_within(tune.max_splits, MOST_SPLITS, least=1):
        message = f"max_splits must be a whole number from 1 to {MOST_SPLITS}, not {tune.max_splits!r}."
        raise InputError(message, "tune.max_splits")
    if not isinstance(tune.interactions, bool | None):
        raise InputError(f"interactions must be true or false, not {tune.interactions!r}.", "tune.interactions")


def check_choice(params: Params | None, tune: Tune | None, task: Task, n_classes: int, n_rows: int) -> None:
    """Refuse all that can be refused without reading the rows. `n_classes` is 0 for regression."""
    if tune is None or tune.grid is None:
        check_params(params or Params(), task)
    if tune is None:
        return
    if not isinstance(tune.safeguards, bool | None):
        raise InputError(f"safeguards must be true or false, not {tune.safeguards!r}.", "tune.safeguards")
    if tune.safeguards and not is_automatic(params, tune):
        message = (
            "The safeguards are part of the automatic search, which params or a grid replaces. Remove one of them."
        )
        raise InputError(message, "tune.safeguards")
    if tune.metric is not None:
        check_metric(tune.metric, n_classes)
    if not _is_within(tune.folds, MOST_FOLDS):
        raise InputError(f"folds must be a whole number from 2 to {MOST_FOLDS}, not {tune.folds!r}.", "tune.folds")
    if tune.folds > n_rows and (tune.grid is not None or tune.folds != Tune.folds):
        message = f"There are {tune.folds} folds but only {n_rows} training rows. Use fewer folds, or more rows."
        raise InputError(message, "tune.folds")
    if tune.max_leaves is not None and (tune.grid is not None or params is not None):
        message = "max_leaves bounds the automatic search, which params or a grid replaces. Use max_leaf_nodes there."
        raise InputError(message, "tune.max_leaves")
    if tune.max_leaves is not None and not _is_within(tune.max_leaves, MOST_LEAVES):
        message = f"max_leaves must be a whole number from 2 to {MOST_LEAVES}, not {tune.max_leaves!r}."
        raise InputError(message, "tune.max_leaves")
    if tune.grid is not None:
        expand_grid(params or Params(), tune.grid, task)
    elif params is not None:
        raise InputError(
            "With params, tune needs a grid. Add one, or drop params for the automatic search.", "tune.grid"
        )


def _is_within(count: object, most: int, least: int = 2) -> bool:
    return isinstance(count, int | np.integer) and least <= int(count) <= most


def fit_model(
    data: TrainingData,
    params: Params | None,
    tune: Tune | None,
    *,
    family: Family = "tree",
    points: Points | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Fit:
    """Train a tree or a scorecard. This is the way into every learner.

    `data` holds training rows only: whatever is set aside to choose by comes out of them.
    """
    if data.weight is not None and not ((data.weight >= 0) & (data.weight < np.inf)).all():
        raise InputError("Weights must be finite and not negative.", "weight")
    if data.weight is not None and not data.weight.all():
        if not data.weight.any():
            raise InputError("Every weight is zero. At least one row needs a weight above zero.", "weight")
        data = data.take(data.weight > 0)
    check_family(family, params, tune, points, len(data.classes), data.favorable)
    check_choice(params, tune, data.task, len(data.classes), data.n_rows)
    check_monotonic(data.columns, data.monotonic, len(data.classes), params)
    tune = tune or Tune()
    options = SearchOptions(tune.folds, tune.metric or default_metric(len(data.classes)), seed, threads)
    if is_safeguarded(params, tune):
        data = with_safeguards(data)
    if _may_have_linear_leaves(params, tune):  # which would take ranks for amounts
        return _fit_as_told(data, params, tune, options, progress)
    ranking = Ranking(data)
    if family == "scorecard":
        fit = _search_cards(ranking.data, tune, points or Points(), options, progress)
    elif is_automatic(params, tune):
        fit = _search_trees(ranking.data, tune, options, progress)
    else:
        fit = _fit_as_told(ranking.data, params, tune, options, progress)
    return replace(fit, model=ranking.restored(fit.model))


def _may_have_linear_leaves(params: Params | None, tune: Tune) -> bool:
    return "r2" in [params and params.criterion, *(tune.grid or {}).get("criterion", ())]


def _search_cards(data: TrainingData, tune: Tune, points: Points, options: SearchOptions, progress: Progress) -> Fit:
    max_splits = tune.max_splits or DEFAULT_SPLITS
    card = search_cards(data, points, max_splits, tune.interactions is not False, options, progress)
    params = Params("entropy", min_samples_leaf=card.setting.min_samples_leaf)
    return Fit(card.model, params, card.selection, None, card.warnings, card.directions, card.safeguards)


def _search_trees(data: TrainingData, tune: Tune, options: SearchOptions, progress: Progress) -> Fit:
    found = search(data, tune.max_leaves or DEFAULT_LEAVES, options, progress)
    model = data.model_of(found.tree)
    return Fit(model, found.params, found.selection, None, found.warnings, found.directions, found.safeguards)


def _fit_as_told(
    data: TrainingData, params: Params | None, tune: Tune, options: SearchOptions, progress: Progress
) -> Fit:
    """Grow one tree with `params`, or the best of a grid."""
    spread = spread_codes(data)
    selection = None
    if tune.grid is None:
        params = check_params(params or Params(), data.task)
        tree, pruning = _fit_params(spread, params, options.seed, options.threads, progress)
    else:
        tree, params, selection, pruning = _fit_grid(spread, params or Params(), tune.grid, options, progress)
    if spread is not data:
        min_leaf = rows_for(params.min_samples_leaf, data.n_rows, 1)
        tree = restate(fold_codes(tree, spread, data, min_leaf), data, params)
    return Fit(data.model_of(tree), params, selection, pruning, directions=data.monotonic)


def _fit_params(
    data: TrainingData, params: Params, seed: int, threads: int | None, progress: Progress
) -> tuple[Tree, Pruning | None]:
    if params.prune is None:  # `grow` may consume its own sort, which halves the memory
        return prune_by_alpha(grow(data, params, seed=seed, threads=threads, progress=progress), params.ccp_alpha)
    presorted = presort(data, threads=threads, progress=part_of(progress, 0.0, 0.0))
    return grow_and_prune(presorted, data, params, seed=seed, threads=threads, progress=progress)


def _fit_grid(
    data: TrainingData, base: Params, grid: dict[str, list[Any]], options: SearchOptions, progress: Progress
) -> tuple[Tree, Params, Selection, Pruning | None]:
    """Cross-validate every combination of the grid, and grow the best on all the rows."""
    n_folds = options.n_folds
    metric = options.metric
    seed = options.seed
    threads = options.threads
    settings = expand_grid(base, grid, data.task)
    for params in settings:
        check_monotonic(data.columns, data.monotonic, len(data.classes), params)
        check_class_weight(params, data.classes)
    presorted = presort(data, threads=threads, progress=part_of(progress, 0.0, 0.0))
    splits = [(~fold, fold) for fold in folds(data.y, len(data.classes), n_folds, seed)]
    scores = cross_validate(presorted, data, settings, splits, options, part_of(progress, 0.0, 0.9))
    if np.isnan(scores[:, :, 2]).all():
        message = (
            f"{metric} is undefined on every fold, as each holds one target value. Use fewer folds or another metric."
        )
        raise InputError(message, "tune.metric")
    candidates = [
        summarise({name: getattr(params, name) for name in grid}, "plain", by_fold)
        for params, by_fold in zip(settings, scores, strict=True)
    ]
    best = max(range(len(settings)), key=lambda at: (merit(candidates[at], metric), -candidates[at].leaves))
    candidates[best] = replace(candidates[best], chosen=True)
    tree, pruning = grow_and_prune(
        presorted, data, settings[best], seed=seed, threads=threads, progress=part_of(progress, 0.9, 1.0)
    )
    reason = (
        f"Of the grid's {len(settings):,} combinations, this had the best validation {metric} over {n_folds} folds: "
        f"{candidates[best].validation_score:.4g}."
    )
    selection = Selection("plain", reason, metric, higher_is_better(metric), n_folds, candidates)
    return tree, settings[best], selection, pruning


def setting_of(fit: Fit, data: TrainingData) -> Setting:
    """The setting that the search chose for a scorecard, or that of a small card if none was chosen."""
    candidates = fit.selection.candidates if fit.selection else []
    chosen = next((each for each in candidates if each.chosen), None)
    return Setting(**chosen.params) if chosen else few_rows_setting(data)


def refit(data: TrainingData, fit: Fit, *, seed: int, progress: Progress) -> Model:
    """Train on other rows with the method, parameters, directions and safeguards of `fit`, on one thread."""
    data = replace(data, columns=fit.model.columns, monotonic=fit.directions, safeguards=fit.safeguards)
    is_distilled = fit.selection is not None and fit.selection.method == "distilled"
    if not (fit.model.card or is_distilled or fit.safeguards):
        return fit_model(data, fit.params, None, seed=seed, threads=1, progress=progress).model
    ranking = Ranking(data)
    ranked = ranking.data
    spread = spread_codes(ranked)
    if fit.model.card is not None:
        return ranking.restored(make_card(spread, ranked, setting_of(fit, data), fit.model.card.scale, seed, progress))
    if is_distilled:
        size = fit.params.max_leaf_nodes or DEFAULT_LEAVES
        tree_of, teacher_scores = distil(spread, fit.params, [size], RESAMPLED, seed, progress)
        tree = finish(tree_of(size), spread, ranked, fit.params, teacher_scores)
    else:
        tree = finish(grow(spread, fit.params, seed=seed, threads=1, progress=progress), spread, ranked, fit.params)
    return ranking.restored(ranked.model_of(tree))
