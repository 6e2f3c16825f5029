"""Try every recipe on part of the training rows, choose on the rest, and make the chosen again from all of them.

No function here is given the test rows.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from whytree.core.analysis.fairness.proxies import find_proxies
from whytree.core.kit.feedback import Progress, no_progress, part_of
from whytree.core.kit.parallel import run_in_parallel
from whytree.core.learn.alternatives.cards import CardLearner
from whytree.core.learn.alternatives.categories import ranked_as_by
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.learn.alternatives.learner import AlternativeLearner
from whytree.core.learn.alternatives.standing import Outcome, Standing, Trial, standing_of
from whytree.core.learn.inputs.holdout import holdout
from whytree.core.policy.policy import Decider
from whytree.core.schema.formulas import Formula, parts_behind

VALIDATION_FRACTION = 0.25
_FINAL_TEACHERS = 3
_REFIT_LOSS = 0.05
_HIGHEST_TARGET = 0.99  # whole leaves never give exactly equal rates

_Order = tuple[Recipe, Decider | None]  # with the model that the recipe gave on fewer rows, if any


@dataclass(frozen=True, eq=False)
class Found:
    """The alternatives that a search made, and the record of all that it tried."""

    alternatives: list[tuple[Recipe, Decider]]  # the mildest first
    trials: list[Trial]
    validation_rows: int
    baseline_validation: Standing  # too good, as the baseline learned from these rows


def default_targets(parity: float, threshold: float) -> list[float]:
    """The parities to aim at unless others are asked for.

    They are half the way, the threshold, and three beyond it, since a tree that just reaches it misses on half of
    samples.
    """
    beyond = [threshold + (1 - threshold) * part for part in (0.0, 0.25, 0.5, 0.75)]
    halfway = [round((parity + threshold) / 2, 2)] if threshold - parity > 0.1 else []
    return [*halfway, *(min(round(target, 4), _HIGHEST_TARGET) for target in beyond)]


def search(
    baseline: Decider,
    population: GroupedData,
    limits: SearchLimits,
    targets: Sequence[float],
    withheld: Collection[str],
    *,
    formulas: Mapping[str, Formula] | None = None,
    progress: Progress = no_progress,
) -> Found:
    """Search for models that narrow the baseline's gap between groups, at about its approval rate.

    `population` are the baseline's training rows, with its directions and safeguards. Every alternative keeps those,
    and the baseline's order among categories. None has a feature that is `withheld`, or whose entry in `formulas` uses
    one that is withheld or dropped.
    """
    recipes = _recipes(baseline, population, targets, withheld, formulas or {}, limits.seed)
    strata = population.positions_in(limits.groups) * 2 + population.data.y
    aside = holdout(strata, 2 * len(limits.groups) + 2, VALIDATION_FRACTION, limits.seed)
    validation = population.take(aside)
    before = standing_of(baseline, validation, limits)
    new_learner = partial(CardLearner, baseline.model) if baseline.model.card else AlternativeLearner
    make = partial(_make, new_learner, limits)
    ranking = ranked_as_by(baseline.model, population.data, limits.seed)
    ranked = GroupedData(ranking.data, population.grouping)

    def restored(decider: Decider | None) -> Decider | None:
        return decider and Decider(ranking.restored(decider.model), decider.policy)

    deciders = make([(recipe, None) for recipe in recipes], ranked.take(~aside), 1, part_of(progress, 0.0, 0.6))
    trials = [
        _judge(recipe, restored(decider), validation, limits, before)
        for recipe, decider in zip(recipes, deciders, strict=True)
    ]
    trials = _mark_costly(trials, limits.max_accuracy_loss)

    picked = _choose(trials, targets)
    orders = [(recipes[at], deciders[at]) for at in picked]
    finished = make(orders, ranked, _FINAL_TEACHERS, part_of(progress, 0.6, 1.0))
    alternatives = []
    for at, decider in zip(picked, map(restored, finished), strict=True):
        if decider is not None and _kept_its_promise(decider, trials[at], population, limits):
            trials[at] = replace(trials[at], outcome="chosen", chosen=True)
            alternatives.append((recipes[at], decider))
        else:
            trials[at] = replace(trials[at], outcome="lost_in_refit")
    alternatives.sort(key=lambda pair: standing_of(pair[1], population, limits).parity or 0.0)
    return Found(alternatives, trials, int(aside.sum()), before)


def _recipes(
    baseline: Decider,
    population: GroupedData,
    targets: Sequence[float],
    withheld: Collection[str],
    formulas: Mapping[str, Formula],
    seed: int,
) -> list[Recipe]:
    """The recipes to try: with every feature that is allowed, then without the strongest proxy, then without any."""
    if not targets:
        return []

    def resting_on(names: Collection[str]) -> list[str]:
        """The features that are among these columns, or are derived from one."""
        features = (column.name for column in baseline.columns)
        return [name for name in features if not {name, *parts_behind(name, formulas)}.isdisjoint(names)]

    barred = resting_on(withheld)
    (found,) = find_proxies(baseline.model, population.data.X, [population.grouping], seed=seed)
    proxies = [proxy.feature for proxy in found if proxy.is_proxy and proxy.feature not in barred]
    recipes: list[Recipe] = []
    for count in sorted({0, min(1, len(proxies)), len(proxies)}):
        dropped = list(dict.fromkeys([*barred, *proxies[:count], *resting_on(proxies[:count])]))
        if len(dropped) < len(baseline.columns) and all(recipe.dropped != dropped for recipe in recipes):
            recipes.append(Recipe("retrained", dropped, None))
            recipes += [Recipe("relabelled", dropped, target) for target in targets]
            recipes += [Recipe("penalized", dropped, target) for target in targets]
    return recipes


def _make(
    new_learner: Callable[..., AlternativeLearner],
    limits: SearchLimits,
    orders: list[_Order],
    population: GroupedData,
    n_teachers: int,
    progress: Progress,
) -> list[Decider | None]:
    """Each recipe's model. Neighbours that drop the same features share their teachers."""

    def make_alike(alike: list[_Order], progress: Progress) -> list[Decider | None]:
        kept = [column.name for column in population.data.columns if column.name not in alike[0][0].dropped]
        learner = new_learner(population.only(kept), limits, n_teachers, part_of(progress, 0.0, 0.3))
        step = 0.7 / len(alike)
        return [
            learner.make(recipe, part_of(progress, 0.3 + at * step, 0.3 + (at + 1) * step), earlier)
            for at, (recipe, earlier) in enumerate(alike)
        ]

    pieces = [partial(make_alike, list(alike)) for _, alike in groupby(orders, lambda order: order[0].dropped)]
    return [
        decider for deciders in run_in_parallel(pieces, None, progress, "making alternatives") for decider in deciders
    ]


def _judge(
    recipe: Recipe, decider: Decider | None, validation: GroupedData, limits: SearchLimits, before: Standing
) -> Trial:
    """Record how a recipe's model did on the validation rows. A sound one is `outdone` until it is chosen."""
    if decider is None:
        return Trial(recipe, None, None, "infeasible")
    standing = standing_of(decider, validation, limits)
    outcome: Outcome = "outdone"
    if standing.parity_interval is None or (standing.parity or 0.0) <= (before.parity or 0.0):
        outcome = "no_narrower"
    elif standing.parity_interval[1] < (recipe.target or 0.0):
        outcome = "missed_target"
    return Trial(recipe, decider.model.n_leaves, standing, outcome)


def _kept_its_promise(decider: Decider, trial: Trial, population: GroupedData, limits: SearchLimits) -> bool:
    """Whether the finished model is about as accurate on its own training rows as its trial was on unseen ones."""
    return (standing_of(decider, population, limits).accuracy or 0.0) >= _accuracy_of(trial) - _REFIT_LOSS


def _accuracy_of(trial: Trial) -> float:
    if trial.validation is None:
        return 0.0
    return trial.validation.accuracy or 0.0


def _mark_costly(trials: list[Trial], most: float) -> list[Trial]:
    """Mark the trials that are over `most` less accurate than the best.

    The baseline is no yardstick here, since it learned from the validation rows.
    """
    accuracies = [_accuracy_of(trial) for trial in trials]
    return [
        replace(trial, outcome="too_costly") if trial.outcome == "outdone" and max(accuracies) - own > most else trial
        for trial, own in zip(trials, accuracies, strict=True)
    ]


def _choose(trials: list[Trial], targets: Sequence[float]) -> list[int]:
    """For each target the most accurate trial that reaches it, and the one that only drops most features."""
    sound = {at: trial.validation for at, trial in enumerate(trials) if trial.validation and trial.outcome == "outdone"}
    picked = [at for at in sound if trials[at].recipe.target is None and trials[at].recipe.dropped][-1:]
    for target in targets:
        reaching = [at for at in sound if _aims_at(trials[at].recipe, sound[at], target)]
        picked += sorted(reaching, key=lambda at: -(sound[at].accuracy or 0.0))[:1]
    return sorted(set(picked))


def _aims_at(recipe: Recipe, standing: Standing, target: float) -> bool:
    """Whether a trial competes for this target.

    A stricter target's trial is no rival: it would win only by luck, and the milder trade-off would be lost.
    """
    return (standing.parity or 0.0) >= target if recipe.target is None else recipe.target == target
