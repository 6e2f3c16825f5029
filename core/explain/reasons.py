"""Reasons: a minimal set of features whose values alone fix the prediction. docs/reasons.md gives the method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whytree.core.columns import Value
from whytree.core.explain.feature_info import FeatureInfo
from whytree.core.explain.leaf_sets import LeafSets
from whytree.core.explain.paths import Route
from whytree.core.explain.phrases import Phrases
from whytree.core.explain.regions import Constraint, Region, Regions, narrowed
from whytree.core.explain.results import Effect, Reason
from whytree.core.model import Model


@dataclass(frozen=True)
class Evidence:
    """What the path to one leaf says about each feature that it tests."""

    explained: int  # the column of `Tree.value` that is followed
    contributions: dict[int, float]  # the sum of the changes at the feature's steps
    losses: dict[int, float]  # the same, over only the steps that lowered the value
    region: Region
    losing_region: Region  # what those steps alone require
    gaining_region: Region  # and what those that raised it do

    def behind(self, feature: int, impact: float) -> Constraint | None:
        """The bounds that moved the value as `impact` did. A bar that was cleared is no part of a fault."""
        one_way = self.losing_region if impact < 0 else self.gaining_region if impact > 0 else {}
        return one_way.get(feature, self.region.get(feature))


def gather_evidence(model: Model, regions: Regions, route: Route) -> Evidence:
    leaf = route.decided.leaf
    explained = 0
    if model.classes:
        explained = int(model.decision[leaf]) if model.favorable is None else model.favorable
    contributions = dict.fromkeys(route.features, 0.0)
    losses: dict[int, float] = {}
    losing_region: Region = {}
    gaining_region: Region = {}
    changes = np.diff(model.tree.value[route.nodes, explained]).tolist()
    for feature, child, change in zip(route.features, route.nodes[1:], changes, strict=True):
        contributions[feature] += change
        if change < 0:
            losses[feature] = losses.get(feature, 0.0) + change
            losing_region = narrowed(losing_region, feature, regions.edge(child))
        elif change > 0:
            gaining_region = narrowed(gaining_region, feature, regions.edge(child))
    return Evidence(explained, contributions, losses, regions.of(leaf), losing_region, gaining_region)


def minimal_set(candidates: Sequence[int], open_to: Mapping[int, int], rivals: int) -> list[int]:
    """Drop each candidate in turn if, without it, the others still shut out every leaf in `rivals`.

    Dropping more can only open more leaves, so a candidate that was needed stays needed, and one pass is enough.
    """
    open_to_later = [rivals]
    for feature in reversed(candidates):
        open_to_later.append(open_to_later[-1] & open_to[feature])
    open_to_later.pop()
    kept, open_to_kept = [], rivals
    for feature in candidates:
        if open_to_kept & open_to_later.pop():
            kept.append(feature)
            open_to_kept &= open_to[feature]
    return kept


class Reasons:
    def __init__(
        self, model: Model, leaf_sets: LeafSets, phrases: Phrases, feature_info: Mapping[str, FeatureInfo]
    ) -> None:
        self._model, self._leaf_sets, self._phrases = model, leaf_sets, phrases
        self._info = [feature_info.get(column.name, FeatureInfo()) for column in model.columns]
        self._rivals = lru_cache(256)(self._find_rivals)

    def find(
        self,
        route: Route,
        evidence: Evidence,
        contributions: Mapping[int, float],
        values: Sequence[Value],
        open_to: Mapping[int, int],
    ) -> list[Reason]:
        impacts = {feature: contributions[feature] for feature in self._needed(route, contributions, open_to)}
        if route.decided.favorable is False and all(impact > 0 for impact in impacts.values()):
            # A refusal is owed a reason. An income can clear a low bar, miss a higher one, and help on balance;
            # the reason is then the bar that it missed.
            setbacks = [feature for feature in impacts if feature in evidence.losses]
            if setbacks:
                worst = min(setbacks, key=lambda feature: (evidence.losses[feature], feature))
                impacts[worst] = evidence.losses[worst]
        return [
            self._reason(route, feature, impacts[feature], values[feature], evidence.behind(feature, impacts[feature]))
            for feature in sorted(impacts, key=lambda feature: (-abs(impacts[feature]), feature))
        ]

    def _needed(self, route: Route, contributions: Mapping[int, float], open_to: Mapping[int, int]) -> list[int]:
        rivals = self._rivals(route.decided.leaf)
        in_equation = [feature for feature, _, _ in route.slopes]
        for feature in in_equation:
            rivals &= open_to.get(feature, rivals)
        # First to go are the features that pulled away from the result, and then the weakest.
        towards = 0 if not self._model.classes else -1 if route.decided.favorable is False else 1
        candidates = sorted(
            contributions.keys() - in_equation,
            key=lambda feature: (contributions[feature] * towards >= 0, abs(contributions[feature]), feature),
        )
        return in_equation + minimal_set(candidates, open_to, rivals)

    def _find_rivals(self, leaf: int) -> int:
        """The leaves with another prediction."""
        model, tree = self._model, self._model.tree
        if model.classes:
            return self._leaf_sets.where(model.decision != model.decision[leaf])
        differs = tree.value[:, 0] != tree.value[leaf, 0]
        if tree.slope is not None and tree.center is not None:
            moved = (tree.center != tree.center[leaf]) & (tree.slope != 0)
            differs |= ((tree.slope != tree.slope[leaf]) | moved).any(axis=1)
        return self._leaf_sets.where(differs)

    def _reason(self, route: Route, feature: int, impact: float, value: Value, judged: Constraint | None) -> Reason:
        column, wording, favorable = self._model.columns[feature], self._phrases.wording, route.decided.favorable
        fact = self._phrases.fact(column, value, judged)
        effect: Effect | None = None
        code = None
        if favorable is None:
            text = self._neutral_text(route, impact, fact)
        elif impact > 0 or (impact == 0 and favorable):
            effect, text = "helped", (wording.helped if favorable else wording.helped_too_little).format(fact=fact)
        else:
            effect, code = "hurt", self._info[feature].reason_code
            if favorable:  # notice wording explains a refusal, and "too low" is untrue of an approval
                text = wording.hurt_too_little.format(fact=fact)
            elif value is None:  # and it is untrue of a value that was never given
                text = wording.hurt.format(fact=fact)
            else:
                text = self._info[feature].reason or wording.hurt.format(fact=fact)
        return Reason(column.name, effect, text, code, abs(impact), fact)

    def _neutral_text(self, route: Route, impact: float, fact: str) -> str:
        phrases, wording = self._phrases, self._phrases.wording
        if impact == 0:
            return wording.took_part.format(fact=fact)
        if self._model.classes:
            template = wording.made_likelier if impact > 0 else wording.made_less_likely
            return template.format(prediction=phrases.label(route.decided.prediction), fact=fact)
        template = wording.raised if impact > 0 else wording.lowered
        return template.format(amount=phrases.rounded(abs(impact)), fact=fact)
