"""Whom two versions treat differently, on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.analysis.statistics.intervals import Count, Interval, proportion
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.policy.actions import ACTIONS, APPROVE, DECLINE, REFER, Action
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key

MOST_SEGMENTS = 20


@dataclass(frozen=True)
class Change:
    """What a change of version does to some rows.

    `changed` counts those whose action changes, or with no favorable label their prediction. Only the candidate
    approves those in `to_favorable`, and only the baseline those in `to_unfavorable`. The figures about actions need
    a favorable label in both versions, and the means are for regression.
    """

    count: int
    changed: int  # the rows whose action changes, or with no favorable label their prediction
    changed_share: float | None = None
    changed_share_interval: Interval | None = None
    to_favorable: int | None = None  # only the candidate approves them
    to_unfavorable: int | None = None  # only the baseline approves them; the candidate refers or declines
    baseline_favorable_rate: float | None = None
    candidate_favorable_rate: float | None = None
    baseline_referral_rate: float | None = None
    candidate_referral_rate: float | None = None
    baseline_decline_rate: float | None = None
    candidate_decline_rate: float | None = None
    mean_change: float | None = None
    mean_absolute_change: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupChange(Change):
    group: str


@dataclass(frozen=True)
class AttributeChanges:
    name: str
    groups: list[GroupChange]


class Placement(NamedTuple):
    """Where one version puts some rows: their lowest and highest segments, and their class or mean prediction."""

    lowest: int
    highest: int
    prediction: Label
    action: Action | None
    rule: str | None  # the name of the first rule that gives them that action, whatever their segments
    doubted: bool  # they are referred for a value that the model never saw


@dataclass(frozen=True)
class ChangedRows:
    """Rows that change, and that share in each version an action, and a rule, a leaf or a band of scores."""

    count: int
    baseline: Placement
    candidate: Placement


class VersionAnswers:
    """What one of the two versions makes of the rows."""

    def __init__(self, decider: Decider, X: Floats) -> None:
        self.decider = decider
        screening = decider.screen(X)
        self.segments = screening.segments
        self.predictions = decider.predict(X)
        self.actions = None if decider.favorable is None else screening.actions(decider.segment_actions)
        self.approved = None if self.actions is None else self.actions == APPROVE
        self.graded = None if self.actions is None else GradedRows.of(decider, self.segments, self.actions)
        self._rule = np.full(len(X), -1, np.int16)
        for at, bound in reversed(list(enumerate(decider.rules))):
            self._rule[bound.rows(X) & (screening.declined == bound.declines)] = at
        self._doubted = screening.referred & (self._rule < 0) & (self.actions is not None)

    def cells(self, rows: Ints) -> Ints:
        """A number for each row, shared by those with one `Placement`. A band of scores may lie across the cutoff."""
        cells = 2 * self.decider.model.band_of(self.segments[rows]) + self._doubted[rows]
        if self.decider.classes:
            cells = cells * len(self.decider.classes) + self.predictions[rows]
        if self.actions is not None:
            cells = cells * len(ACTIONS) + self.actions[rows]
        rule = self._rule[rows]
        return np.where(rule < 0, cells + len(self.decider.rules), rule)

    def place(self, rows: Ints) -> Placement:
        """Where this version puts some rows that share a cell."""
        segments = self.segments[rows]
        chosen = self.predictions[rows]
        first = rows[0]
        return Placement(
            lowest=int(segments.min()),
            highest=int(segments.max()),
            prediction=self.decider.classes[np.bincount(chosen).argmax()] if self.decider.classes else chosen.mean(),
            action=None if self.actions is None else ACTIONS[self.actions[first]],
            rule=self.decider.rules[self._rule[first]].rule.name if self._rule[first] >= 0 else None,
            doubted=bool(self._doubted[first]),
        )


def matching_classes(baseline: Decider, candidate: Decider) -> Ints:
    """For each of the candidate's classes, the position of the baseline's class that it means, or -1.

    Tools spell labels differently: PMML's "0" is a trained 0, and its "Good" is a trained "good".
    """
    exact = {label_key(label): at for at, label in enumerate(baseline.classes)}
    loose = {_loose_key(label): at for at, label in enumerate(baseline.classes)}
    found = [exact.get(label_key(label), loose.get(_loose_key(label), -1)) for label in candidate.classes]
    return np.array(found, np.intp)


def _loose_key(label: Label) -> float | str:
    text = label_key(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text


def check_comparable(baseline: Decider, candidate: Decider) -> None:
    """Refuse two versions that differ in task or favorable label, or share no label."""
    if baseline.task != candidate.task:
        message = f"The baseline does {baseline.task} and the candidate {candidate.task}. Compare two of one kind."
        raise InputError(message, "candidate")
    matches = matching_classes(baseline, candidate)
    if baseline.classes and (matches < 0).all():
        raise InputError("The two versions have no label in common. Compare two that share a target.", "candidate")
    if baseline.favorable is None or candidate.favorable is None:
        return
    if matches[candidate.favorable] != baseline.favorable:
        before, after = (label_key(each.classes[each.favorable or 0]) for each in (baseline, candidate))
        message = (
            f"The favorable label is {before!r} in the baseline and {after!r} in the candidate, so a gain in one "
            "is no gain in the other. Compare two with the same favorable label."
        )
        raise InputError(message, "candidate")


class Differences:
    """The rows that two versions treat differently, counted in several ways."""

    def __init__(self, baseline: VersionAnswers, candidate: VersionAnswers, weight: Floats | None = None) -> None:
        """The `weight` of the rows applies to every share and mean. Counts are of rows."""
        check_comparable(baseline.decider, candidate.decider)
        self.baseline = baseline
        self.candidate = candidate
        self._weight = weight
        after = candidate.predictions
        if baseline.decider.classes:
            after = matching_classes(baseline.decider, candidate.decider)[after]
        self.changed: Bools = baseline.predictions != after
        if baseline.actions is not None and candidate.actions is not None:
            # Of many classes, one refusing class may take another's place.
            self.changed &= (baseline.actions == DECLINE) & (len(baseline.decider.classes) > 2)
            self.changed |= baseline.actions != candidate.actions

    def overall(self) -> Change:
        return self._change(np.arange(len(self.changed)))

    def moves(self) -> dict[tuple[Action, Action], int]:
        """The rows that go from each action to each other one. Empty unless both versions have a favorable label."""
        before = self.baseline.actions
        after = self.candidate.actions
        if before is None or after is None:
            return {}
        best_first = (APPROVE, REFER, DECLINE)
        return {
            (ACTIONS[old], ACTIONS[new]): int(np.count_nonzero((before == old) & (after == new)))
            for old in best_first
            for new in best_first
            if old != new
        }

    def by_group(self, groupings: Sequence[Grouping]) -> list[AttributeChanges]:
        def groups(grouping: Grouping) -> list[GroupChange]:
            pairs = zip(grouping.labels, grouping.members(), strict=True)
            return [GroupChange(**vars(self._change(rows)), group=label) for label, rows in pairs]

        return [AttributeChanges(grouping.name, groups(grouping)) for grouping in groupings]

    def segments(self) -> list[ChangedRows]:
        """The largest sets of changed rows that each version places alike, largest first."""
        rows = np.flatnonzero(self.changed)
        before = self.baseline.cells(rows)
        after = self.candidate.cells(rows)
        pairs = before * (after.max(initial=0) + 1) + after
        distinct, sizes = np.unique(pairs, return_counts=True)
        segments = []
        for pair in distinct[np.argsort(-sizes, kind="stable")[:MOST_SEGMENTS]].tolist():
            members = rows[pairs == pair]
            segments.append(ChangedRows(len(members), self.baseline.place(members), self.candidate.place(members)))
        return segments

    def _change(self, rows: Ints) -> Change:
        weight = None if self._weight is None else self._weight[rows]
        changed = int(self.changed[rows].sum())
        if len(rows) == 0 or (weight is not None and not weight.any()):
            return Change(len(rows), changed)

        def mean(values: np.ndarray) -> float:
            return float(np.average(values, weights=weight))

        counted = Change(len(rows), changed, *proportion(Count.of(self.changed[rows], weight)))
        if not self.baseline.decider.classes:
            moved = self.candidate.predictions[rows] - self.baseline.predictions[rows]
            return replace(counted, mean_change=mean(moved), mean_absolute_change=mean(np.abs(moved)))
        if self.baseline.actions is None or self.candidate.actions is None:
            return counted
        before = self.baseline.actions[rows]
        after = self.candidate.actions[rows]
        return replace(
            counted,
            to_favorable=int(((after == APPROVE) & (before != APPROVE)).sum()),
            to_unfavorable=int(((before == APPROVE) & (after != APPROVE)).sum()),
            baseline_favorable_rate=mean(before == APPROVE),
            candidate_favorable_rate=mean(after == APPROVE),
            baseline_referral_rate=mean(before == REFER),
            candidate_referral_rate=mean(after == REFER),
            baseline_decline_rate=mean(before == DECLINE),
            candidate_decline_rate=mean(after == DECLINE),
        )
