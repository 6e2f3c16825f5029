"""The search for a scorecard: its size, interactions and ridge, compared by cross-validation.

A card's splits are chosen to follow *teachers*: boosted models, which are smoother than the raw outcomes. Its points
are then fitted to the outcomes themselves. docs/contributing/learner.md has the method.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.statistics.metrics import class_table
from whytree.core.kit import portable
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Notice, Progress, part_of
from whytree.core.kit.parallel import run_in_parallel
from whytree.core.learn.binned.pipeline import unit_weight
from whytree.core.learn.binned.sketch import descend
from whytree.core.learn.inputs.codes import spread_codes
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import with_directions
from whytree.core.learn.inputs.holdout import sample
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.learn.scorecard.finish import (
    BinnedRows,
    bin_for_card,
    calibration_slope,
    fit_leaves,
    grow_layout,
    outcomes,
    to_scorecard,
)
from whytree.core.learn.scorecard.growth import INTERACTIONS, Setting, grow_card
from whytree.core.learn.selection.automatic import (
    ScoredSetting,
    best_mean,
    choose,
    compared_rows,
    constrained_as,
    measures_cost,
    shortage_of,
    with_cost,
)
from whytree.core.learn.selection.candidates import OF_TABLES, SearchOptions, Selection, higher_is_better, summarise
from whytree.core.models.points import Points
from whytree.core.models.scorecard import Scorecard

DEFAULT_SPLITS = 63
MOST_SPLITS = 255
_SIZES = (2, 4, 8, 12, 16, 24, 32, 48, 63, 96, 128, 192)
_RIDGES = (1.0, 6.0, 40.0)
_COMPARED_SETTING = -2  # the one that is also tried unconstrained: the middle ridge, with any interactions
_MOST_ROWS_TAUGHT = 50_000  # the splits are chosen on so many, and the points fitted to all
_FEW_ROWS = 10_000  # up to this, teachers are cheap and differ much, so more are averaged
_SPLITS_OF_FEW_ROWS = 3
_STEPS_A_LOG_ODDS = 50  # the grain at which a fold's rows are tabled, which is finer than a point
_CALIBRATION_SLOPE_BOUNDS = 0.5, 1.25


class SearchedCard(NamedTuple):
    """The scorecard that the search found, and how it was chosen."""

    model: Scorecard
    setting: Setting
    directions: tuple[int, ...] | None  # as `TrainingData.monotonic`: those given, and those learned
    safeguards: Safeguards | None
    selection: Selection
    warnings: list[Notice]


def search_cards(
    data: TrainingData, scale: Points, max_splits: int, interactions: bool, options: SearchOptions, progress: Progress
) -> SearchedCard:
    """Find the best scorecard of at most `max_splits` splits. No weight in `data` may be 0."""
    metric = options.metric
    seed = options.seed
    spread = spread_codes(data)  # with each column's special codes as a column of their own
    directed = with_directions(spread, seed)
    data = constrained_as(data, directed)
    if shortage := shortage_of(data):
        setting = few_rows_setting(data, max_splits)
        reason = f"{shortage}, too few to compare scorecards, so this is one of at most {setting.max_splits} splits."
        warning = Notice("too_little_data", f"{reason} Train on more rows before relying on it.")
        selection = Selection("additive", reason, metric, higher_is_better(metric), 0, [])
        model = make_card(directed, data, setting, scale, seed, progress)
        return SearchedCard(model, setting, data.monotonic, data.safeguards, selection, [warning])

    compared, folds = compared_rows(spread, options.n_folds, seed)  # a sample, if the rows are many
    sizes = [0, *(size for size in _SIZES if size < max_splits), max_splits]
    # A table's rows come from the whole file, so they can be larger than a tree's leaves at no cost.
    least_rows = _at_least_safe(data, int(np.clip(data.n_rows // (25 if data.safeguards else 1000), 10, 30)))
    interaction_levels = (0.0, INTERACTIONS) if interactions else (0.0,)
    settings = [Setting(max_splits, level, ridge, least_rows) for level in interaction_levels for ridge in _RIDGES]
    pieces = [partial(_try_fold, compared, held, settings, sizes, options) for _, held in folds]
    by_fold = run_in_parallel(pieces, options.threads, part_of(progress, 0.0, 0.8), "cross-validating")
    scores = np.stack([fold.scores for fold in by_fold], axis=2)
    places = list(product(range(len(settings)), range(1, len(sizes))))  # as positions in `settings` and `sizes`
    tried = [settings[setting_at]._replace(max_splits=sizes[size_at]) for setting_at, size_at in places]
    trials = [_trial(setting, scores[place]) for setting, place in zip(tried, places, strict=True)]
    chosen, warnings = choose(trials, _trial(settings[0], scores[0, 0]), metric)
    best = trials.index(chosen)

    log_odds = np.concatenate([fold.log_odds[places[best]] for fold in by_fold]).astype(np.float64)
    target = np.concatenate([fold.target for fold in by_fold])
    weight = np.concatenate([fold.weight for fold in by_fold])
    # Choosing splits overfits them. The folds show by how much, and more rows than a fold had leave less of it.
    correction = np.clip(calibration_slope(log_odds, target, weight), *_CALIBRATION_SLOPE_BOUNDS) - 1
    first_train, _ = folds[0]
    slope = round(float(1 + correction * first_train.sum() / data.n_rows), 3)
    setting = tried[best]._replace(slope=slope)
    model = make_card(directed, data, setting, scale, seed, part_of(progress, 0.8, 1.0))
    tried[best] = setting
    candidates = [
        replace(summarise(_named(own), trial.method, trial.by_fold), chosen=trial is chosen)
        for own, trial in zip(tried, trials, strict=True)
    ]
    where = f"{len(folds)} folds" + ("" if compared is spread else f" of a sample of {compared.n_rows:,} rows")
    score = candidates[best].validation_score
    shown = "undefined" if score is None else f"{score:,.5g}"
    reason = (
        f"A scorecard of {model.n_splits} splits in {len(model.trees)} tables, "
        f"{'with' if setting.interactions else 'without'} interactions: validation {metric} "
        f"{shown} over {where}. "
        "No larger card that was tried did clearly better."
    )
    selection = Selection(chosen.method, reason, metric, higher_is_better(metric), len(folds), candidates)
    safeguards = data.safeguards
    if measures_cost(data, options):
        free_auc = best_mean(np.array([fold.free_scores for fold in by_fold]))
        safeguards = with_cost(safeguards, free_auc, best_mean(scores[_COMPARED_SETTING, :, :, 2].T))
    return SearchedCard(model, setting, data.monotonic, safeguards, selection, warnings)


def _at_least_safe(data: TrainingData, least_rows: int) -> int:
    return max(least_rows, data.safeguards.least_rows if data.safeguards else 1)


def few_rows_setting(data: TrainingData, max_splits: int = _SPLITS_OF_FEW_ROWS) -> Setting:
    """The setting of a small card, for rows that are too few to compare cards on."""
    least_rows = _at_least_safe(data, int(np.clip(data.n_rows // 15, 1, 5)))
    return Setting(min(max_splits, _SPLITS_OF_FEW_ROWS), 0.0, _RIDGES[0], least_rows)


def _named(setting: Setting) -> dict[str, float]:
    """A setting's fields by name. Only the chosen setting has a slope of its own."""
    return {name: value for name, value in setting._asdict().items() if name != "slope" or value != 1}


def _trial(setting: Setting, by_fold: Floats) -> ScoredSetting:
    size = Params(max_leaf_nodes=setting.max_splits + 1)
    return ScoredSetting(size, "interacting" if setting.interactions else "additive", by_fold)


def make_card(
    spread: TrainingData, data: TrainingData, setting: Setting, scale: Points, seed: int, progress: Progress
) -> Scorecard:
    """Make the scorecard of one setting. `spread` is `spread_codes(data)`, and both have their directions."""
    n_teachers = 0
    if not shortage_of(data):
        n_teachers = 8 if data.n_rows <= _FEW_ROWS else 3
    rows = bin_for_card(sample(spread, _MOST_ROWS_TAUGHT, seed), n_teachers, seed, part_of(progress, 0.0, 0.4))
    layout = grow_layout(rows, spread, data, setting, part_of(progress, 0.4, 0.8))
    values, _ = fit_leaves(layout, data, outcomes(data), setting.ridge, part_of(progress, 0.8, 1.0))
    return to_scorecard(layout, [setting.slope * value for value in values], data, scale)


class _Fold(NamedTuple):
    """How every setting and size did in one fold."""

    scores: Floats  # (settings, sizes, 3): the leaves, the training score and the validation score
    log_odds: Floats  # float32 (settings, sizes, validation rows)
    target: Floats  # of the validation rows
    weight: Floats
    free_scores: list[float]  # by size, the validation score of one setting with no direction or safeguard


def _try_fold(
    data: TrainingData,
    held: Bools,
    settings: list[Setting],
    sizes: list[int],
    options: SearchOptions,
    progress: Progress,
) -> _Fold:
    """Score every setting and size on one fold.

    The directions, the bins and the teachers, too, come from the fold's training rows alone.
    """
    metric = options.metric
    seed = options.seed
    training = with_directions(data.take(~held), seed)
    validation = data.take(held)
    rows = bin_for_card(training, 3 if data.n_rows <= _FEW_ROWS else 1, seed, part_of(progress, 0.0, 0.0))
    bin_of = _encoded(validation, rows)
    target = outcomes(validation)
    weight = unit_weight(data)[held]
    fold = _Fold(
        np.empty((len(settings), len(sizes), 3)),
        np.empty((len(settings), len(sizes), len(target)), np.float32),
        target,
        weight,
        [],
    )
    for first in range(0, len(settings), len(_RIDGES)):  # settings that differ only in the ridge have the same splits
        own = part_of(progress, first / len(settings), (first + len(_RIDGES)) / len(settings))
        for size, grown in enumerate(grow_card(rows.binned, rows.target, rows.weight, settings[first], sizes, own)):
            leaves = [descend(sketch, bin_of) for sketch in grown.sketches]
            for at, ridge in enumerate(_RIDGES, first):
                draft = grown.refitted(rows.outcome, rows.weight, ridge)
                fold.log_odds[at, size] = log_odds = draft.log_odds(leaves, len(target))
                fold.scores[at, size] = (
                    sum(len(term.value) // 2 + 1 for term in draft.terms) or 1,
                    _score(draft.fitted, rows.outcome, rows.weight, metric),
                    _score(log_odds, target, weight, metric),
                )
    if measures_cost(data, options):
        setting = settings[_COMPARED_SETTING]
        free = rows.binned.unconstrained()
        for grown in grow_card(free, rows.target, rows.weight, setting, sizes[::-2][::-1], part_of(progress, 1.0, 1.0)):
            leaves = [descend(sketch, bin_of) for sketch in grown.sketches]
            log_odds = grown.refitted(rows.outcome, rows.weight, setting.ridge).log_odds(leaves, len(target))
            fold.free_scores.append(_score(log_odds, target, weight, metric))
    return fold


def _encoded(data: TrainingData, rows: BinnedRows) -> Ints:
    """Other rows, in the bins that were chosen for `rows`."""
    columns = [bins.encode(data.X[:, feature]) for bins, feature in zip(rows.bins, rows.features, strict=True)]
    return np.ascontiguousarray(np.column_stack(columns), np.uint8)


def _score(log_odds: Floats, target: Floats, weight: Floats, metric: str) -> float:
    steps = np.rint(log_odds * _STEPS_A_LOG_ODDS).astype(np.intp)
    chance = portable.expit(np.arange(steps.min(), steps.max() + 1) / _STEPS_A_LOG_ODDS)
    table = class_table(steps - steps.min(), target.astype(np.intp), weight, len(chance), 2)
    score = OF_TABLES[metric](table, np.column_stack([1 - chance, chance]))
    return np.nan if score is None else score
