"""From a segment's answer to one row's verdict: the policy's rules, and everything that calls for review."""

from collections.abc import Iterable, Sequence

import numpy as np

from whytree.core.analysis.explain.equation import linear_parts
from whytree.core.analysis.explain.paths import Route, RoutedRows
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import SegmentAnswer, Verdict
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import action_of
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import contained
from whytree.core.schema.columns import Column, Value


class Verdicts:
    """Works out what one version decides for a row, once the row's segment is known."""

    def __init__(self, decider: Decider, phrases: Phrases, rule_reasons: RuleReasons) -> None:
        self._decider = decider
        self._model = decider.model
        self._rules = decider.rules
        self._phrases = phrases
        self._rule_reasons = rule_reasons

    def of(self, answer: SegmentAnswer, row: list[float], values: Sequence[Value], warnings: list[Notice]) -> Verdict:
        """The answer after the rules and the refer band, which add to the row's `model_warnings`.

        `personal` must know all that these two take from a row.
        """
        decider = self._decider
        if self._model.gaps:
            warnings += self._gap_warnings(answer.segment, row, values, warnings)
        if decider.policy.refer_from is not None and decider.refers[answer.segment]:
            warnings.append(Notice("refer_band", self._phrases.wording.refer_band_warning))
        prediction = answer.prediction
        favorable = answer.favorable
        if answer.slopes:
            prediction, _ = linear_parts(self._model, answer, row)
        rules_hit = []
        declined = False
        for bound in self._rules:
            if bound.holds(row):
                rules_hit.append(bound.rule.name)
                if bound.declines:
                    prediction = decider.classes[decider.unfavorable]
                    favorable = False
                    declined = True
                else:
                    warnings.append(self._rule_reasons.referral(bound, values))
        flagged = bool(warnings)
        action = action_of(favorable, flagged, declined)
        if favorable and flagged:
            favorable = decider.is_favorable(favorable, flagged)
        grade = None if action == "decline" else answer.grade
        return Verdict(
            prediction,
            answer.probabilities,
            favorable,
            answer.leaf,
            answer.score,
            flagged,
            action,
            grade.name if grade else None,
            grade.terms if grade else None,
            rules_hit,
            warnings,
        )

    def personal(self, X: Floats, ways: list[RoutedRows], hits: list[Bools]) -> Bools:
        """The rows whose verdict depends on more than their segment and the rules that hold."""
        causes = [
            np.full(len(X), self._model.has_equations),
            *(way.warned for way in ways),
            *self._decider.out_of_range(X).values(),
            *(contained(refused, X[:, feature]) for feature, refused in self._decider.refused_values),
            *(hit for bound, hit in zip(self._rules, hits, strict=True) if not (bound.declines or bound.rule.reason)),
        ]
        return np.any(causes, axis=0)

    def model_warnings(self, row: list[float], routes: Iterable[Route]) -> list[Notice]:
        """The model's warnings that call for review: a value that a split never saw, or one far out of range."""
        warnings = [warning for route in routes for warning in route.warnings]
        for feature, least, most in self._decider.plausible:
            if (row[feature] < least or row[feature] > most) and row[feature] not in self._model.columns[feature].codes:
                warnings.append(self._out_of_range(self._model.columns[feature], row[feature]))
        return warnings

    def _out_of_range(self, column: Column, encoded: float) -> Notice:
        phrases = self._phrases
        numbers = (encoded, column.low, column.high)
        value, low, high = (phrases.value(column, column.decode(each or 0.0)) for each in numbers)
        text = phrases.wording.out_of_range_warning.format(name=column.name, value=value, low=low, high=high)
        return Notice("out_of_range", text, column.name)

    def _gap_warnings(self, leaf: int, row: list[float], values: Sequence[Value], given: list[Notice]) -> list[Notice]:
        """The warnings that an imported model's file gives no prediction here, unless those `given` already say so."""
        phrases = self._phrases
        named = {warning.column for warning in given}
        warnings = []
        for feature, refused in self._decider.refused_values:
            if refused.contains(row[feature]) and (column := self._model.columns[feature]).name not in named:
                text = phrases.wording.refused_value_warning.format(fact=phrases.fact(column, values[feature], None))
                warnings.append(Notice("no_prediction", text, column.name))
        if self._decider.unanswered[leaf]:
            warnings.append(Notice("no_prediction", phrases.wording.no_prediction_warning.format(node=leaf)))
        return warnings
