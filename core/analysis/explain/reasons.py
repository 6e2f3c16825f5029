"""Reasons: a minimal set of features whose values alone fix the prediction. docs/reasons.md gives the method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Effect, Reason, SegmentAnswer
from whytree.core.models.model import Goal, Model, OpenLeaves
from whytree.core.models.regions import Constraint, Region, narrowed
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value


@dataclass(frozen=True)
class PathEffects:
    """What a path says about each feature that it tests. Figures are in the units of `Model.scores`."""

    contributions: dict[int, float]  # the sum of the changes at the feature's steps
    losses: dict[int, float]  # the same, over only the steps that lowered the score
    region: Region
    losing_region: Region  # what those steps alone require
    gaining_region: Region  # and what those that raised it do

    def behind(self, feature: int, impact: float) -> Constraint | None:
        """The bounds that moved the score as `impact` did. A bar that was cleared is no part of a fault."""
        if impact < 0 and feature in self.losing_region:
            return self.losing_region[feature]
        if impact > 0 and feature in self.gaining_region:
            return self.gaining_region[feature]
        return self.region.get(feature)


def joined(by_tree: Sequence[PathEffects]) -> PathEffects:
    """The effects of a row's paths through all of a model's trees, no two of which test the same feature."""
    if len(by_tree) == 1:
        return by_tree[0]
    whole = PathEffects({}, {}, {}, {}, {})
    for each in by_tree:
        whole.contributions.update(each.contributions)
        whole.losses.update(each.losses)
        whole.region.update(each.region)
        whole.losing_region.update(each.losing_region)
        whole.gaining_region.update(each.gaining_region)
    return whole


def path_effects(model: Model, route: Route, output: int) -> PathEffects:
    """What each feature on a route did to the column `output` of `Model.values`."""
    tree = model.trees[route.tree]
    contributions = {feature: 0.0 for feature, _ in route.steps}
    losses: dict[int, float] = {}
    losing_region: Region = {}
    gaining_region: Region = {}
    changes = [0.0] * len(route.steps)
    if route.is_weighed:
        changes = np.diff(model.effects(route.tree, output)[route.nodes]).tolist()
    for (feature, _), child, change in zip(route.steps, route.nodes[1:], changes, strict=True):
        contributions[feature] += change
        if change < 0:
            losses[feature] = losses.get(feature, 0.0) + change
            losing_region = narrowed(losing_region, feature, tree.edge(child))
        elif change > 0:
            gaining_region = narrowed(gaining_region, feature, tree.edge(child))
    return PathEffects(contributions, losses, tree.region(route.nodes[-1]), losing_region, gaining_region)


class Reasons:
    """Finds and words the reasons for one model's predictions."""

    def __init__(self, decider: Decider, phrases: Phrases, feature_info: Mapping[str, FeatureInfo]) -> None:
        self._decider = decider
        self._phrases = phrases
        self._info = [feature_info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._other_classes = cache(self._find_other_classes)
        self._other_values = lru_cache(256)(self._find_other_values)

    def find(
        self,
        answer: SegmentAnswer,
        effects: PathEffects,
        contributions: Mapping[int, float],
        values: Sequence[Value],
        open_to: OpenLeaves,
    ) -> list[Reason]:
        """One row's reasons, strongest first."""
        impacts = {feature: contributions[feature] for feature in self._needed(answer, contributions, open_to)}
        if answer.favorable is False and all(impact > 0 for impact in impacts.values()):
            # A refusal is owed a reason. An income can clear a low bar, miss a higher one, and help on balance;
            # the reason is then the bar that it missed.
            setbacks = [feature for feature in impacts if feature in effects.losses]
            if setbacks:
                worst = min(setbacks, key=lambda feature: (effects.losses[feature], feature))
                impacts[worst] = effects.losses[worst]
        return [
            self._reason(answer, feature, impacts[feature], values[feature], effects.behind(feature, impacts[feature]))
            for feature in sorted(impacts, key=lambda feature: (-abs(impacts[feature]), feature))
        ]

    def _needed(self, answer: SegmentAnswer, contributions: Mapping[int, float], open_to: OpenLeaves) -> list[int]:
        """A minimal set of features whose values keep the row from every other prediction."""
        in_equation = [slope.feature for slope in answer.slopes]
        # First to go are the features that pulled away from the result, and then the weakest.
        towards = 0
        if self._decider.classes:
            towards = -1 if answer.favorable is False else 1
        candidates = sorted(
            contributions.keys() - in_equation,
            key=lambda feature: (contributions[feature] * towards >= 0, abs(contributions[feature]), feature),
        )
        return in_equation + self._other_predictions(answer.segment).blockers(open_to, candidates, in_equation)

    def _other_predictions(self, segment: int) -> Goal:
        """The segments with another prediction."""
        if self._decider.classes:
            return self._other_classes(self._decider.decisions.item(segment))
        return self._other_values(segment)

    def _find_other_classes(self, decision: int) -> Goal:
        return self._decider.model.goal(self._decider.decisions != decision)

    def _find_other_values(self, segment: int) -> Goal:
        return self._decider.model.goal(self._decider.model.differs_from(segment))

    def _reason(
        self, answer: SegmentAnswer, feature: int, impact: float, value: Value, judged: Constraint | None
    ) -> Reason:
        column = self._decider.columns[feature]
        wording = self._phrases.wording
        favorable = answer.favorable
        fact = self._phrases.fact(column, value, judged)
        effect: Effect | None = None
        reason_code = None
        if favorable is None:
            text = self._neutral_text(answer, impact, fact)
        elif impact > 0 or (impact == 0 and favorable):
            effect = "helped"
            text = (wording.helped if favorable else wording.helped_too_little).format(fact=fact)
        else:
            effect = "hurt"
            reason_code = self._info[feature].reason_code
            if favorable:  # notice wording explains a refusal, and "too low" is untrue of an approval
                text = wording.hurt_too_little.format(fact=fact)
            elif value is None or value in column.codes:  # and of a special code, or a value never given
                text = wording.hurt.format(fact=fact)
            else:
                text = self._info[feature].reason or wording.hurt.format(fact=fact)
        return Reason(column.name, effect, text, reason_code, abs(impact), fact)

    def _neutral_text(self, answer: SegmentAnswer, impact: float, fact: str) -> str:
        phrases = self._phrases
        wording = phrases.wording
        if impact == 0:
            return wording.took_part.format(fact=fact)
        if self._decider.classes:
            template = wording.made_likelier if impact > 0 else wording.made_less_likely
            return template.format(prediction=phrases.label(answer.prediction), fact=fact)
        template = wording.raised if impact > 0 else wording.lowered
        return template.format(amount=phrases.rounded(abs(impact)), fact=fact)
