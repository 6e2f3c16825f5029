"""Guidance where there are no rows to learn it from: for a model that is imported without them, or revised so."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whytree.core.analysis.explain.advice import MISSING, Guidance, Latitude
from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.analysis.explain.just_passing import estimate_just_passing
from whytree.core.learn.inputs.column_words import column_words
from whytree.core.learn.inputs.directions import SIGNS
from whytree.core.learn.inputs.guidance import may_change, moves_in_order, order_in
from whytree.core.learn.inputs.lenders_wording import misworded
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.topics import names_circumstance


def unlearned_guidance(decider: Decider, directions: Mapping[str, str]) -> Guidance:
    """The guidance of a model that came with nothing but its `directions`. It allows no advice."""
    columns = decider.columns
    return Guidance(
        signs={name: SIGNS[direction] for name, direction in directions.items()},
        neutral=[each.name for each in columns if each.name not in directions or names_circumstance(each.name)],
        words=column_words(columns, {}),
        just_passing=estimate_just_passing(decider) if decider.model.card else {},
    )


def revised_guidance(
    guidance: Guidance,
    before: Decider,
    decider: Decider,
    monotonic: Mapping[str, str],
    feature_info: Mapping[str, FeatureInfo],
) -> Guidance:
    """The guidance of `before`, for the same model under a new policy and a new `feature_info`."""
    limited = within_limits(guidance, decider.columns, feature_info)
    words = column_words(decider.columns, feature_info)
    for name, stored in guidance.words.items():
        if name in words:
            words[name] = replace(stored, order=words[name].order)
    latitudes = {}
    for column in decider.columns:
        info = feature_info.get(column.name, FeatureInfo())
        latitude = limited.latitudes.get(column.name)
        if info.direction and column.type == "categorical":
            ordered = replace(column, order=order_in(column, words))
            sign = SIGNS[info.direction]
            moves = moves_in_order(ordered, sign, range(len(column.categories)))
            latitude = replace(latitude or Latitude(), sign=sign, better=moves)
        if latitude and may_change(column, info, words[column.name]):
            latitudes[column.name] = _leaving_missing(latitude) if info.missing else latitude
    just_passing = guidance.just_passing
    if decider.model.card and decider.cutoff_score != before.cutoff_score:
        just_passing = estimate_just_passing(decider)
    wrong = misworded(decider.columns, limited.signs, feature_info, monotonic)
    return replace(limited, latitudes=latitudes, words=words, misworded=wrong, just_passing=just_passing)


def within_limits(guidance: Guidance, columns: Sequence[Column], feature_info: Mapping[str, FeatureInfo]) -> Guidance:
    """The same directions and latitudes, within the limits of a new `feature_info`. Methods 1 and 2 need no more."""
    signs = {}
    latitudes = {}
    for column in columns:
        name = column.name
        info = feature_info.get(name, FeatureInfo())
        latitude = guidance.latitudes.get(name)
        if info.direction:
            signs[name] = 1 if info.direction == "increasing" else -1
        elif guidance.signs.get(name):
            signs[name] = guidance.signs[name]
        if info.direction and column.low is not None and column.high is not None:
            latitude = latitude or Latitude(0, column.low, column.high, [], list(column.codes))
            latitude = replace(latitude, sign=signs[name])
        if latitude and info.mutable is not False:
            least, most = permitted_range(column, info)
            low = latitude.low if info.min is None else least
            high = latitude.high if info.max is None else most
            values = [value for value in latitude.values if low <= value <= high]
            latitudes[name] = replace(latitude, low=low, high=high, values=values)
    directed = {name for name, info in feature_info.items() if info.direction}
    return Guidance(signs, latitudes, [name for name in guidance.neutral if name not in directed])


def _leaving_missing(latitude: Latitude) -> Latitude:
    """The same latitude, in which a missing value is never filled in."""
    better = {old: others for old, others in latitude.better.items() if old != MISSING}
    return replace(latitude, when_missing=None, better=better)
