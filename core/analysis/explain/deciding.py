"""One model's decisions and their paths, for a row or for many."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from whytree.core.analysis.explain.paths import Paths, Route, RoutedRows
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.results import (
    Decided,
    SegmentAnswer,
    Step,
    Verdict,
)
from whytree.core.analysis.explain.rule_reasons import RuleReasons
from whytree.core.analysis.explain.verdicts import Verdicts
from whytree.core.kit.arrays import alike
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Value

AnyStep = TypeVar("AnyStep", bound=Step)

_CACHED_ANSWERS = 4096


class Followed(NamedTuple):
    """One row's way through the model, and its verdict. All else that is said of a decision follows from these."""

    values: Sequence[Value]
    row: list[float]  # the same values, encoded
    routes: list[Route]  # one for each tree
    answer: SegmentAnswer
    verdict: Verdict


class Deciding:
    """Decides rows for one version. `values` are typed, one for each of the decider's columns, derived ones too."""

    def __init__(self, decider: Decider, phrases: Phrases) -> None:
        model = decider.model
        self._decider = decider
        self._model = model
        self._phrases = phrases
        self._paths = [Paths(model, tree, phrases) for tree in range(len(model.trees))]
        self._routes = [paths.route for paths in self._paths]
        used = {feature: decider.columns[feature] for feature in decider.used_features}
        self._numbers = [feature for feature, column in used.items() if column.type == "numeric"]
        self._others = [(feature, column.encode) for feature, column in used.items() if column.type != "numeric"]
        self._rules = decider.rules
        self._derived = decider.derivation.by_name
        self._verdicts = Verdicts(decider, self._phrases, RuleReasons(decider, self._phrases))
        self._answer = lru_cache(_CACHED_ANSWERS)(self._prepare_answer)

    def follow(self, values: Sequence[Value]) -> Followed:
        """Decide one row."""
        row = [0.0] * len(values)
        for feature in self._numbers:  # as `Column.encode`, without a call for each
            row[feature] = math.nan if (value := values[feature]) is None else float(value)
        for feature, encode in self._others:
            row[feature] = encode(values[feature])
        routes = [route(row) for route in self._routes]
        answer = self._answer(self._model.segment_of([route.leaf for route in routes]))
        warnings = self._verdicts.model_warnings(row, routes)
        return Followed(values, row, routes, answer, self._verdicts.of(answer, row, values, warnings))

    def decide(self, values: Sequence[Value]) -> Decided:
        """One row's decision and its path."""
        return self.decided(self.follow(values))

    def decided(self, followed: Followed) -> Decided:
        values = followed.values
        return Decided(
            **vars(followed.verdict),
            derived=self._derived(values),
            parts=[route.part for route in followed.routes if route.part] or None,
            path=[with_value(step, values[feature]) for route in followed.routes for feature, step in route.steps],
        )

    def decide_all(self, columns: Sequence[Sequence[Value]]) -> tuple[list[Verdict], list[int], list[RoutedRows]]:
        """As `decide`, for rows given by column: the verdicts, each row's among them, and the ways through each tree.

        Arrays only find the rows that must be told the same. One row of each such group is decided as any other is.
        """
        X = np.zeros((len(columns[0]), len(columns)), order="F")
        for feature in self._decider.used_features:
            X[:, feature] = self._decider.columns[feature].encode_all(columns[feature])
        ways = [paths.routes(X) for paths in self._paths]
        segments = self._model.segments_of([way.leaves for way in ways])
        hits = [bound.rows(X) for bound in self._rules]
        personal = self._verdicts.personal(X, ways, hits)
        firsts, groups = alike([segments, *hits], apart=personal)
        rows = X[firsts].tolist()
        values = zip(*(map(column.__getitem__, firsts) for column in columns), strict=True)
        warnings = (
            self._verdicts.model_warnings(row, [way.routes[way.which[at]] for way in ways]) if personal[at] else []
            for at, row in zip(firsts, rows, strict=True)
        )
        answers = map(self._answer, segments[firsts].tolist())
        return list(map(self._verdicts.of, answers, rows, values, warnings)), groups.tolist(), ways

    def _prepare_answer(self, segment: int) -> SegmentAnswer:
        decider = self._decider
        output = 0
        if decider.classes:
            output = int(decider.decisions[segment]) if decider.favorable is None else decider.favorable
        return SegmentAnswer(
            segment=segment,
            prediction=decider.prediction_at(segment),
            probabilities=decider.probabilities_at(segment),
            favorable=decider.favorable_at(segment),
            output=output,
            slopes=self._model.slopes(segment),
            leaf=self._model.leaf_at(segment),
            score=self._model.score_at(segment),
            grade=decider.grade_at(segment),
        )


def with_value(step: AnyStep, value: Value) -> AnyStep:
    """A copy of a prepared step, with one applicant's value. `dataclasses.replace` takes three times as long."""
    fields: dict[str, Any] = {**vars(step), "value": value}
    return type(step)(**fields)
