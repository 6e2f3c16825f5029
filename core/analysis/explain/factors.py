"""Adverse factors in words. Features that are at fault for one cause make one factor.

Features have one cause if they are all missing, have special codes with no meaning or the same one, form a series as
PAY_AMT1 to PAY_AMT6 do, or were given the same wording. A value is called too high or too low only if the rows or the
lender support its direction. Any other is only linked to a higher risk. `wording.py` has the sentences.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.plain_phrases import PlainPhrases
from whytree.core.analysis.explain.results import AdverseFactor
from whytree.core.analysis.explain.sides import HIGH, LOW, NEITHER, Sides
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import UNSEEN


class Factors:
    """Words the features that are at fault in one model's refusals.

    Wherever it is taken, `needed` has new values, by feature, that together would bring an approval.
    """

    def __init__(
        self, decider: Decider, phrases: PlainPhrases, info: Mapping[str, FeatureInfo], guidance: Guidance
    ) -> None:
        self._columns = decider.columns
        self._phrases = phrases
        self._guidance = guidance
        self._info = [info.get(column.name, FeatureInfo()) for column in decider.columns]
        self._words = [phrases.words(column) for column in decider.columns]
        self._names = [phrases.name(column) for column in decider.columns]
        self._signs = [guidance.signs.get(column.name, 0) for column in decider.columns]
        pairs = zip(decider.columns, self._words, strict=True)
        ordered = [replace(column, order=column.order or tuple(words.order)) for column, words in pairs]
        self._sides = Sides(decider, ordered, self._signs)
        # A label always wins, so labelled features are one series only if their labels are the same.
        self._series = [
            words.series and (own.label or words.series) for words, own in zip(self._words, self._info, strict=True)
        ]

    def worded(self, case: Case, impacts: Mapping[int, float], needed: Mapping[int, float]) -> list[AdverseFactor]:
        """A factor for each cause among the features in `impacts`, strongest first."""
        causes: dict[Hashable, list[int]] = {}
        for feature in sorted(impacts, key=impacts.__getitem__, reverse=True):
            causes.setdefault(self.cause(case, feature, needed.get(feature)), []).append(feature)
        factors = []
        for features in causes.values():
            names = [self._columns[feature].name for feature in features]
            code = next(filter(None, (self._info[feature].reason_code for feature in features)), None)
            impact = sum(impacts[feature] for feature in features)
            factors.append(AdverseFactor(names[0], code, self._text(case, features, needed), impact, names))
        return sorted(factors, key=lambda factor: -factor.impact)

    def cause(self, case: Case, feature: int, better: float | None = None) -> Hashable:
        """What is wrong with a feature, as a key that is the same for all the features that share the cause."""
        column = self._columns[feature]
        value = case.values[feature]
        info = self._info[feature]
        if value is None or self._phrases.is_code(column, value):
            return "absent", self._phrases.meaning(column, value) or value is None
        if reason := self.lenders_reason(case, feature, better):
            return "reason", reason
        if series := self._series[feature]:
            return "series", series, info.reason_code
        return feature

    def lenders_reason(self, case: Case, feature: int, better: float | None = None) -> str | None:
        """The lender's wording for a feature, if there is one that is true of this applicant's value."""
        info = self._info[feature]
        if not (info.reason or info.reason_low or info.reason_high):
            return None
        column = self._columns[feature]
        value = case.values[feature]
        if value is None or self._phrases.is_code(column, value):
            return None
        side = self._side(case, feature, better)
        if for_side := {HIGH: info.reason_high, LOW: info.reason_low, NEITHER: None}[side]:
            return for_side
        if column.name in self._guidance.misworded:
            return None
        if self._signs[feature]:
            return info.reason if side else None
        return info.reason if column.type == "categorical" or self._words[feature].kind in ("flag", "group") else None

    def _text(self, case: Case, features: Sequence[int], needed: Mapping[int, float]) -> str:
        """The sentence for some features that have one cause, of which the first cost most."""
        phrases = self._phrases
        first = features[0]
        column = self._columns[first]
        value = case.values[first]
        if value is None or phrases.is_code(column, value):
            return self._absence(case, features)
        if reason := self.lenders_reason(case, first, needed.get(first)):
            return reason
        if len(features) == 1:
            template = self._template(case, first, self._side(case, first, needed.get(first)))
            return template.format(name=self._names[first], value=self._value(case, first))
        return self._of_series(case, features, needed)

    def _of_series(self, case: Case, features: Sequence[int], needed: Mapping[int, float]) -> str:
        """The sentence for several features of one series. It quotes those that err as the first does."""
        first = features[0]
        sides = {feature: self._side(case, feature, needed.get(feature)) for feature in features}
        side = NEITHER if {HIGH, LOW} <= set(sides.values()) else sides[first]
        quoted = [feature for feature in features if side in (NEITHER, sides[feature])]
        template = self._template(case, first, side)
        if len(quoted) > 1:
            return template.format(name=self._series[first], value=self._span(case, quoted))
        return template.format(name=self._names[first], value=self._value(case, first))

    def _side(self, case: Case, feature: int, better: float | None) -> int:
        """The side on which a value errs. Zero is never called too high, though a negative number may score better."""
        side = self._sides.of(case, feature, better)
        return NEITHER if side == HIGH and case.values[feature] == 0 else side

    def _absence(self, case: Case, features: Sequence[int]) -> str:
        """The sentence for features that all lack a value, or all have a special code."""
        phrases = self._phrases
        wording = phrases.wording
        value = case.values[features[0]]
        names = list(dict.fromkeys(self._name_among(feature, features) for feature in features))
        if meaning := phrases.meaning(self._columns[features[0]], value):
            template = wording.factor_meaning if len(names) == 1 else wording.factor_one_meaning
        elif value is None:
            template = wording.factor_missing if len(names) == 1 else wording.factor_all_missing
        else:
            template = wording.factor_no_figure if len(names) == 1 else wording.factor_no_figures
        return template.format(name=names[0], names=phrases.names(names), meaning=meaning)

    def _name_among(self, feature: int, features: Sequence[int]) -> str:
        """A feature's name, or that of its series if another of `features` is in it too."""
        series = self._series[feature]
        is_shared = any(self._series[other] == series for other in features if other != feature)
        return series if series and is_shared else self._names[feature]

    def _template(self, case: Case, feature: int, side: int) -> str:
        wording = self._phrases.wording
        column = self._columns[feature]
        kind = self._words[feature].kind
        is_category = column.type == "categorical"
        if is_category and case.row[feature] == UNSEEN:
            return wording.factor_unseen
        if kind == "flag":
            return wording.factor_flag
        if kind == "group":
            return wording.factor_category if is_category else wording.factor_group
        latitude = self._guidance.latitudes.get(column.name)
        is_advised_against = latitude is not None and side * latitude.sign < 0
        if side == NEITHER or (column.name in self._guidance.neutral and not is_advised_against):
            return wording.factor_category if is_category else wording.factor_band
        if column.type == "date":
            return wording.factor_late if side == HIGH else wording.factor_early
        if kind == "length":
            return wording.factor_long if side == HIGH else wording.factor_short
        return wording.factor_high if side == HIGH else wording.factor_low

    def _value(self, case: Case, feature: int) -> str:
        if self._columns[feature].type == "categorical":  # its sentence sets it apart, so it needs no quotes of its own
            return str(case.values[feature]).replace("_", " ")
        judged = case.effects.of(feature).region.get(feature)
        return self._phrases.value(self._columns[feature], case.values[feature], [judged] if judged else [])

    def _span(self, case: Case, features: Sequence[int]) -> str:
        """The values of several features of one series, from the lowest to the highest."""
        wording = self._phrases.wording
        low = self._value(case, min(features, key=case.row.__getitem__))
        high = self._value(case, max(features, key=case.row.__getitem__))
        if low == high:
            return wording.in_each_record.format(value=low, count=len(features))
        return wording.in_records.format(values=wording.span.format(low=low, high=high), count=len(features))
