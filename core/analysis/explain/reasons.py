"""Reasons: a minimal set of features whose values alone fix the prediction.

The features on the path are sufficient. Each is dropped in turn if the values of those that remain still contradict
every leaf with another prediction. Those that pulled away from the result are tried first, and then the rest. Within
each group the weakest come first, and ties go by column order. So the same set is always found, though it need not be
the smallest.
"""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from whytree.core.analysis.explain.effects import Case, PathEffects
from whytree.core.analysis.explain.facts import Facts, Pieces, pieces_of
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import Effect, Reason, SegmentAnswer
from whytree.core.models.model import Goal, OpenLeaves
from whytree.core.policy.policy import Decider

_CACHED_REASONS = 4096

LendersReason: TypeAlias = Callable[[Case, int], str | None]
"""The lender's wording for a feature that hurt in a refusal, if there is one that fits the case."""


class _Prepared(NamedTuple):
    """One feature's reason on one route, with all but the applicant's value."""

    name: str
    effect: Effect
    code: str | None
    facts: Facts
    around_fact: Pieces
    may_use_lenders: bool  # wording, in place of that sentence


class Reasons:
    """Finds and words the reasons for one model's predictions."""

    def __init__(
        self, decider: Decider, phrases: Phrases, feature_info: Mapping[str, FeatureInfo], lenders_reason: LendersReason
    ) -> None:
        self._lenders_reason = lenders_reason
        self._decider = decider
        self._phrases = phrases
        self._info = [feature_info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._prepared = lru_cache(_CACHED_REASONS)(self._prepare)
        self._other_classes = cache(self._find_other_classes)
        self._other_values = lru_cache(256)(self._find_other_values)

    def find(self, case: Case, contributions: Mapping[int, float]) -> list[Reason]:
        """One row's reasons, strongest first. `contributions` include those of a linear leaf."""
        answer = case.answer
        effects = case.effects
        impacts = {feature: contributions[feature] for feature in self._needed(answer, contributions, case.open_to)}
        if answer.favorable is False and all(impact > 0 for impact in impacts.values()):
            # A refusal is owed a reason. An income can clear a low bar, miss a higher one, and help on balance;
            # the reason is then the bar that it missed.
            setbacks = [feature for feature in impacts if feature in effects.losses]
            if setbacks:
                worst = min(setbacks, key=lambda feature: (effects.losses[feature], feature))
                impacts[worst] = effects.losses[worst]
        ranked = sorted([(-abs(impact), feature, impact) for feature, impact in impacts.items()])
        word = self._neutral_reason if answer.favorable is None else self._reason
        return [word(case, feature, impact) for _, feature, impact in ranked]

    def _needed(self, answer: SegmentAnswer, contributions: Mapping[int, float], open_to: OpenLeaves) -> list[int]:
        """A minimal set of features whose values keep the row from every other prediction."""
        in_equation = [slope.feature for slope in answer.slopes]
        # First to go are the features that pulled away from the result, and then the weakest.
        towards = 0
        if self._decider.classes:
            towards = -1 if answer.favorable is False else 1
        ranked = sorted([(part * towards >= 0, abs(part), feature) for feature, part in contributions.items()])
        candidates = [feature for _, _, feature in ranked if feature not in in_equation]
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

    def _reason(self, case: Case, feature: int, impact: float) -> Reason:
        prepared = self._prepared(case.effects.of(feature), feature, impact, bool(case.answer.favorable))
        name, effect, code, facts, around_fact, may_use_lenders = prepared
        fact = facts.of(case.values[feature])
        text = self._lenders_reason(case, feature) if may_use_lenders else None
        return Reason(name, effect, text or fact.join(around_fact), code, abs(impact), fact)

    def _prepare(self, effects: PathEffects, feature: int, impact: float, favorable: bool) -> _Prepared:
        column = self._decider.columns[feature]
        info = self._info[feature]
        wording = self._phrases.wording
        helped = impact > 0 or (impact == 0 and favorable)
        if helped:
            template = wording.helped if favorable else wording.helped_too_little
        else:
            template = wording.hurt_too_little if favorable else wording.hurt
        return _Prepared(
            name=column.name,
            effect="helped" if helped else "hurt",
            code=None if helped else info.reason_code,
            facts=Facts(self._phrases, column, effects.behind(feature, impact)),
            around_fact=pieces_of(lambda fact: template.format(fact=fact)),
            # Notice wording explains a refusal, and "too low" is untrue of an approval.
            may_use_lenders=not (helped or favorable) and any([info.reason, info.reason_low, info.reason_high]),
        )

    def _neutral_reason(self, case: Case, feature: int, impact: float) -> Reason:
        """A reason where no result is the favorable one."""
        column = self._decider.columns[feature]
        fact = self._phrases.fact(column, case.values[feature], case.effects.of(feature).behind(feature, impact))
        return Reason(column.name, None, self._neutral_text(case.answer, impact, fact), None, abs(impact), fact)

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
