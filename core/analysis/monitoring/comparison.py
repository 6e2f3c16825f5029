"""Whom two models treat differently, on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.analysis.statistics.intervals import Interval, wilson
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import InputError
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key

MOST_SEGMENTS = 20


@dataclass(frozen=True)
class Change:
    """What happens to some rows. The figures about favorable decisions need a favorable label in both models, and
    the means are for regression."""

    count: int
    changed: int
    changed_share: float | None = None
    changed_share_interval: Interval | None = None
    to_favorable: int | None = None
    to_unfavorable: int | None = None
    baseline_favorable_rate: float | None = None
    candidate_favorable_rate: float | None = None
    mean_change: float | None = None
    mean_absolute_change: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupChange(Change):
    group: str


@dataclass(frozen=True)
class AttributeChanges:
    name: str
    groups: list[GroupChange]


class Place(NamedTuple):
    """Where one model puts some rows: their lowest and highest segments, and their class or mean prediction."""

    lowest: int
    highest: int
    prediction: Label
    declined_by: str | None  # the first rule that declines them, whatever their segments


@dataclass(frozen=True)
class Segment:
    """Rows whose prediction changes, and that share in each version a rule, a leaf, or a band of scores and a class."""

    count: int
    baseline: Place
    candidate: Place


class Side:
    """One model's predictions."""

    def __init__(self, decider: Decider, X: Floats) -> None:
        self.decider = decider
        self.segments = decider.model.apply(X)
        self.predictions = decider.predict(X)
        self.favorable = None if decider.favorable is None else self.predictions == decider.favorable
        self._declined_by = np.full(len(X), -1, np.int16)
        for at, bound in reversed(list(enumerate(decider.rules))):
            if bound.declines:
                self._declined_by[bound.rows(X)] = at

    def cells(self, rows: Ints) -> Ints:
        """A number for each row, shared by those with one `Place`. A band may lie across the cutoff."""
        bands, n_classes = self.decider.model.band_of(self.segments[rows]), len(self.decider.classes)
        cells, rule = bands * n_classes + self.predictions[rows] if n_classes else bands, self._declined_by[rows]
        return np.where(rule < 0, cells + len(self.decider.rules), rule)

    def place(self, rows: Ints) -> Place:
        segments, chosen = self.segments[rows], self.predictions[rows]
        label = self.decider.classes[chosen[0]] if self.decider.classes else float(chosen.mean())
        rule = self.decider.rules[at].rule.name if (at := self._declined_by[rows[0]]) >= 0 else None
        return Place(int(segments.min()), int(segments.max()), label, rule)


def check_comparable(baseline: Decider, candidate: Decider) -> None:
    if baseline.task != candidate.task:
        message = f"The baseline does {baseline.task} and the candidate {candidate.task}. Compare two of one kind."
        raise InputError(message, "candidate")
    if baseline.classes and not set(map(label_key, baseline.classes)) & set(map(label_key, candidate.classes)):
        raise InputError("The two versions have no label in common. Compare two that share a target.", "candidate")
    if baseline.favorable is not None and candidate.favorable is not None:
        before, after = (label_key(model.classes[model.favorable or 0]) for model in (baseline, candidate))
        if before != after:
            message = (
                f"The favorable label is {before!r} in the baseline and {after!r} in the candidate, so a gain in one "
                "is no gain in the other. Compare two with the same favorable label."
            )
            raise InputError(message, "candidate")


class Differences:
    def __init__(self, baseline: Side, candidate: Side) -> None:
        check_comparable(baseline.decider, candidate.decider)
        self.baseline, self.candidate = baseline, candidate
        after = candidate.predictions
        if baseline.decider.classes:  # the two may number their classes differently
            positions = {label_key(label): at for at, label in enumerate(baseline.decider.classes)}
            after = np.array([positions.get(label_key(label), -1) for label in candidate.decider.classes])[after]
        self.changed: Bools = baseline.predictions != after

    def overall(self) -> Change:
        return self._change(np.arange(len(self.changed)))

    def by_group(self, groupings: Sequence[Grouping]) -> list[AttributeChanges]:
        def groups(grouping: Grouping) -> list[GroupChange]:
            pairs = zip(grouping.labels, grouping.members(), strict=True)
            return [GroupChange(**vars(self._change(rows)), group=label) for label, rows in pairs]

        return [AttributeChanges(grouping.name, groups(grouping)) for grouping in groupings]

    def segments(self) -> list[Segment]:
        """The largest, first."""
        rows = np.flatnonzero(self.changed)
        before, after = self.baseline.cells(rows), self.candidate.cells(rows)
        pairs = before * (after.max(initial=0) + 1) + after
        distinct, sizes = np.unique(pairs, return_counts=True)
        segments = []
        for pair in distinct[np.argsort(-sizes, kind="stable")[:MOST_SEGMENTS]].tolist():
            members = rows[pairs == pair]
            segments.append(Segment(len(members), self.baseline.place(members), self.candidate.place(members)))
        return segments

    def _change(self, rows: Ints) -> Change:
        if len(rows) == 0:
            return Change(0, 0)
        changed = int(self.changed[rows].sum())
        counted = len(rows), changed, changed / len(rows), wilson(changed / len(rows), len(rows))
        if not self.baseline.decider.classes:
            moved = self.candidate.predictions[rows] - self.baseline.predictions[rows]
            return Change(*counted, mean_change=float(moved.mean()), mean_absolute_change=float(np.abs(moved).mean()))
        if self.baseline.favorable is None or self.candidate.favorable is None:
            return Change(*counted)
        before, after = self.baseline.favorable[rows], self.candidate.favorable[rows]
        crossings = int((after & ~before).sum()), int((before & ~after).sum())
        return Change(*counted, *crossings, float(before.mean()), float(after.mean()))
