"""A policy, and a model under one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.model import Model, Task
from whytree.core.models.regions import Constraint
from whytree.core.policy.actions import APPROVE, DECLINE, REFER, Screening
from whytree.core.policy.grades import NO_GRADE, Grade, best_first, grades_by_segment
from whytree.core.policy.rules import BoundRule, Rule, bind_rules, contained
from whytree.core.schema.columns import Column, Label, label_key
from whytree.core.schema.derivation import Derivation
from whytree.core.schema.formulas import Formula


@dataclass(frozen=True)
class Policy:
    """How a model's score becomes a decision: a cutoff, a refer band, rules and grades.

    Classes are positions in the model's `classes`. Regression needs no policy.
    """

    favorable: int | None = None  # the class that is good for the applicant
    cutoff: float | None = None  # set when there are two classes and one is favorable
    # By segment, a class other than the one that its probabilities give.
    exceptions: Mapping[int, int] = field(default_factory=dict)
    # These three need a cutoff.
    refer_from: float | None = None
    rules: tuple[Rule, ...] = ()
    grades: tuple[Grade, ...] = ()
    derived: Mapping[str, Formula] = field(default_factory=dict)  # by column, whether or not the model has it
    columns: tuple[Column, ...] = ()  # those that the model lacks: what rules test, derived fields, and their parts
    # Versions of formats 1 and 2 call a referred applicant favorable if the score passes, and must go on doing so.
    favorable_when_referred: bool = False

    def by_probability(self, values: Floats) -> Ints:
        """The class for each row of probabilities: by the cutoff, or else the likeliest, or the first of equals."""
        if self.favorable is None or self.cutoff is None:
            return values.argmax(axis=1).astype(np.int32)
        return np.where(values[:, self.favorable] >= self.cutoff, self.favorable, 1 - self.favorable).astype(np.int32)

    def giving(self, decisions: Ints, values: Floats) -> "Policy":
        """This policy with the exceptions that it takes to give each segment its class in `decisions`."""
        segments = np.flatnonzero(decisions != self.by_probability(values))
        return replace(self, exceptions=dict(zip(segments.tolist(), decisions[segments].tolist(), strict=True)))


@dataclass(frozen=True, eq=False)
class Decider:
    """A model under a policy: all that it takes to decide a row."""

    model: Model
    policy: Policy = field(default_factory=Policy)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """What a row holds: the model's columns, and then any more that the policy needs."""
        return self.model.columns + self.policy.columns

    @cached_property
    def derivation(self) -> Derivation:
        return Derivation(self.columns, self.policy.derived)

    @cached_property
    def model_formulas(self) -> dict[str, Formula]:
        """The formulas that the model's own columns rest on, which no revision can change."""
        features = range(len(self.model.columns))
        names = {self.columns[at].name for at in (*features, *self.derivation.behind(features))}
        return {name: formula for name, formula in self.policy.derived.items() if name in names}

    @cached_property
    def sent_columns(self) -> tuple[Column, ...]:
        """What a request sends: every column that is not derived."""
        return tuple(column for column in self.columns if column.name not in self.policy.derived)

    @cached_property
    def rules(self) -> list[BoundRule]:
        return bind_rules(self.policy.rules, self.columns)

    @cached_property
    def used_features(self) -> list[int]:
        """The features whose values can bear on a decision, directly or through a formula, ascending."""
        return sorted({*self.tested_features, *self.derivation.behind(self.tested_features)})

    @cached_property
    def tested_features(self) -> list[int]:
        """The features that the model or a rule looks at, ascending."""
        ruled = (feature for bound in self.rules for feature in bound.region)
        return sorted({*self.model.used_features, *ruled, *(feature for feature, _ in self.refused_values)})

    @cached_property
    def used_derived(self) -> list[int]:
        """The derived fields that the model or a rule looks at, ascending."""
        return [feature for feature in self.tested_features if feature in self.derivation.formulas]

    def used_through(self, feature: int) -> list[int]:
        """Those of `used_derived` whose values depend on a column."""
        return [at for at in self.derivation.derived_from(feature) if at in self.used_derived]

    def formulas_using(self, feature: int) -> dict[str, str]:
        """The text of each formula in `used_through`, by its field's name."""
        return {self.columns[at].name: self.derivation.formulas[at].text for at in self.used_through(feature)}

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.model.classes

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def favorable(self) -> int | None:
        return self.policy.favorable

    @property
    def favorable_label(self) -> Label | None:
        return None if self.favorable is None else self.classes[self.favorable]

    @property
    def cutoff(self) -> float | None:
        return self.policy.cutoff

    @cached_property
    def decisions(self) -> Ints:
        """Each segment's class, unless a rule declines. Empty for regression."""
        if not self.classes:
            return np.empty(0, np.int32)
        decisions = self.policy.by_probability(self.model.values)
        decisions[list(self.policy.exceptions)] = list(self.policy.exceptions.values())
        return decisions

    @cached_property
    def approves(self) -> Bools:
        """By segment, whether its class is the favorable one. A row in it may yet be referred or declined."""
        return self.decisions == self.favorable

    @cached_property
    def cutoff_score(self) -> int | None:
        """The least score that is favorable, or one more than any if none is. None unless the model gives points."""
        return self.model.score_at(len(self.approves) - int(self.approves.sum()))

    @cached_property
    def refers(self) -> Bools:
        """By segment, whether it lies in the refer band."""
        if self.policy.refer_from is None or self.cutoff is None:
            return np.zeros(len(self.model.values), np.bool_)
        probability = self.model.values[:, self.favorable]
        in_band = (probability >= self.policy.refer_from) & (probability < self.cutoff)
        return in_band if self.policy.favorable_when_referred else in_band & ~self.approves  # as a relabelled leaf is

    @cached_property
    def segment_actions(self) -> Ints:
        """By segment, the action that its score earns. It needs a favorable label."""
        return np.select([self.refers, self.approves], [REFER, APPROVE], DECLINE)

    @cached_property
    def grades(self) -> tuple[Grade, ...]:
        """The policy's grades, the best first. An array of grades holds positions in this tuple, or NO_GRADE."""
        return best_first(self.policy.grades)

    @cached_property
    def segment_grades(self) -> Ints:
        """By segment, the best grade that its score reaches, whatever its action."""
        return grades_by_segment(self.model, self.favorable or 0, self.grades)

    def grade_at(self, segment: int) -> Grade | None:
        """The best grade that a segment's score reaches, whatever its action."""
        position = self.segment_grades.item(segment)
        return None if position == NO_GRADE else self.grades[position]

    def grade_on_review(self, segment: int) -> Grade | None:
        """The grade of an applicant whom a person approves: the one that the score reaches, or else the lowest."""
        return self.grade_at(segment) or (self.grades[-1] if self.grades else None)

    def grades_of(self, segments: Ints, actions: Ints) -> Ints:
        """Each row's grade, given its segment and its action. A decline has none."""
        return np.where(actions == DECLINE, NO_GRADE, self.segment_grades[segments])

    @cached_property
    def grades_given(self) -> list[int]:
        """The grades that some approval can get, the best first."""
        segments = self.model.segments
        return sorted(set(self.segment_grades[segments[self.approves[segments]]].tolist()) - {NO_GRADE})

    def next_grade(self, segment: int) -> int | None:
        """The nearest grade that is better than a segment's, of those that the model can give."""
        own = self.segment_grades.item(segment)
        return next((grade for grade in reversed(self.grades_given) if own == NO_GRADE or grade < own), None)

    def requiring(self, grade: int) -> "Decider":
        """This decider, approving only those who reach a grade that is among `grades_given`."""
        reaches = (self.segment_grades != NO_GRADE) & (self.segment_grades <= grade) & self.approves
        decisions = np.where(reaches, self.favorable or 0, self.unfavorable)
        cutoff = float(self.model.values[reaches, self.favorable].min())
        policy = replace(self.policy, cutoff=cutoff, refer_from=None)
        return Decider(self.model, policy.giving(decisions, self.model.values))

    @cached_property
    def unanswered(self) -> Bools:
        """By segment, whether the file of an imported model gives it no prediction."""
        return np.isin(np.arange(len(self.model.values)), self.model.gaps.leaves if self.model.gaps else [])

    @cached_property
    def refused_values(self) -> list[tuple[int, Constraint]]:
        """The values for which an imported model's file gives no prediction, each with its feature."""
        return self.model.gaps.refused(self.columns) if self.model.gaps else []

    @property
    def refer_score(self) -> int | None:
        """The least score in the refer band. None unless the model gives points, and the band holds a score."""
        return self.model.score_at(int(self.refers.argmax())) if self.refers.any() else None

    @property
    def unfavorable(self) -> int:
        """The class that a declining rule gives."""
        assert self.favorable is not None
        return 1 - self.favorable

    @cached_property
    def relabelled(self) -> frozenset[int]:
        """The segments in which a row can end, and whose class is not the one that their probabilities give."""
        return frozenset(self.policy.exceptions.keys() & set(self.model.segments.tolist()))

    @cached_property
    def plausible(self) -> list[tuple[int, float, float]]:
        """The plausible range, as (feature, least, most), of each feature that the model uses and that has one."""
        return [(at, *limits) for at in self.model.used_features if (limits := self.columns[at].plausible)]

    def out_of_range(self, X: Floats) -> dict[int, Bools]:
        """By feature, the rows whose amount is far from any in training. Features with no such row are left out."""
        found = {}
        for feature, least, most in self.plausible:
            outside = (X[:, feature] < least) | (X[:, feature] > most)
            if not outside.any():
                continue
            outside &= ~np.isin(X[:, feature], self.columns[feature].codes)
            if outside.any():
                found[feature] = outside
        return found

    def without_rules(self) -> "Decider":
        """The model with its cutoff, band and grades. It takes the model's columns alone, derived or not."""
        return Decider(self.model, replace(self.policy, rules=(), derived={}, columns=()))

    def declined(self, X: Floats) -> Bools:
        """The rows that a rule declines."""
        return self._hit(X, declines=True)

    def _hit(self, X: Floats, *, declines: bool) -> Bools:
        """The rows for which any declining rule holds, or with `declines` false any referring rule."""
        hit = np.zeros(len(X), np.bool_)
        for bound in self.rules:
            if bound.declines == declines:
                hit |= bound.rows(X)
        return hit

    def _doubts(self, X: Floats) -> tuple[Ints, Bools]:
        """Each row's segment, and whether it needs review for any cause but the refer band."""
        segments, flagged = self.model.route(X)
        causes = [flagged, self._hit(X, declines=False), *self.out_of_range(X).values()]
        if self.model.gaps:
            causes += [self.unanswered[segments], *(contained(values, X[:, at]) for at, values in self.refused_values)]
        return segments, np.any(causes, axis=0)

    def route(self, X: Floats) -> tuple[Ints, Bools]:
        """Each row's segment, and whether its decision needs review."""
        segments, doubted = self._doubts(X)
        return segments, doubted | self.refers[segments]

    def screen(self, X: Floats) -> Screening:
        """Each row's segment, and which rows are declined or referred whatever the cutoff."""
        segments, doubted = self._doubts(X)
        declined = self.declined(X)
        return Screening(segments, declined, doubted & ~declined)

    def actions(self, X: Floats) -> Ints:
        """Each row's action, as a position in `ACTIONS`. It needs a favorable label."""
        return self.screen(X).actions(self.segment_actions)

    def is_favorable(self, passes: bool, needs_review: bool) -> bool:
        """A decision's `favorable`, given whether its prediction is the favorable label."""
        return passes and (self.policy.favorable_when_referred or not needs_review)

    def predict(self, X: Floats) -> np.ndarray:
        """Each row's class, or its predicted number."""
        if not self.classes:
            return self.model.predict(X)[:, 0]
        decisions = self.decisions[self.model.apply(X)]
        if self.rules:
            decisions[self.declined(X)] = self.unfavorable
        return decisions

    def prediction_at(self, segment: int) -> Label:
        """A segment's class label, or its predicted number."""
        return self.classes[self.decisions[segment]] if self.classes else float(self.model.values[segment, 0])

    def probabilities_at(self, segment: int) -> dict[str, float] | None:
        """A segment's probability of each class, by `label_key`. None for regression."""
        if not self.classes:
            return None
        return dict(zip(map(label_key, self.classes), self.model.values[segment].tolist(), strict=True))

    def favorable_at(self, segment: int) -> bool | None:
        """Whether a segment's class is the favorable one. None if no class is."""
        return None if self.favorable is None else bool(self.approves[segment])
