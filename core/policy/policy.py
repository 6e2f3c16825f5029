"""A policy, and a model under one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.models.model import Model, Task
from whytree.core.schema.columns import Column, Label, label_key


@dataclass(frozen=True)
class Policy:
    """Which class a row is given. Classes are positions in the model's `classes`. Regression needs no policy."""

    favorable: int | None = None  # the class that is good for the applicant
    cutoff: float | None = None  # set when there are two classes and one is favorable
    # By segment, a class other than the one that its probabilities give.
    exceptions: Mapping[int, int] = field(default_factory=dict)

    def by_probability(self, values: Floats) -> Ints:
        """For each row of probabilities: the class by the cutoff, or else the likeliest, or the first of equals."""
        if self.favorable is None or self.cutoff is None:
            return values.argmax(axis=1).astype(np.int32)
        return np.where(values[:, self.favorable] >= self.cutoff, self.favorable, 1 - self.favorable).astype(np.int32)

    def giving(self, decisions: Ints, values: Floats) -> "Policy":
        """This policy with the exceptions that it takes to give each segment its class in `decisions`."""
        segments = np.flatnonzero(decisions != self.by_probability(values))
        return Policy(
            self.favorable, self.cutoff, dict(zip(segments.tolist(), decisions[segments].tolist(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Decider:
    """A model under a policy: all that it takes to decide a row."""

    model: Model
    policy: Policy = field(default_factory=Policy)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.model.columns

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
        """By segment, its class. Empty for regression."""
        if not self.classes:
            return np.empty(0, np.int32)
        decisions = self.policy.by_probability(self.model.values)
        decisions[list(self.policy.exceptions)] = list(self.policy.exceptions.values())
        return decisions

    @cached_property
    def approves(self) -> Bools:
        """By segment, whether its class is the favorable one."""
        return self.decisions == self.favorable

    @cached_property
    def relabelled(self) -> frozenset[int]:
        """The exceptions that a row can end in."""
        return frozenset(self.policy.exceptions.keys() & set(self.model.segments.tolist()))

    @cached_property
    def plausible(self) -> list[tuple[int, float, float]]:
        """(feature, least, most) for each one that the model uses, and that has such limits."""
        return [(at, *limits) for at in self.model.used_features if (limits := self.columns[at].plausible)]

    def out_of_range(self, X: Floats) -> dict[int, Bools]:
        """By feature, the rows whose amount is far from any in training. Features with no such row are left out."""
        found = {}
        for feature, least, most in self.plausible:
            outside = ((X[:, feature] < least) | (X[:, feature] > most)) & ~np.isin(
                X[:, feature], self.columns[feature].codes
            )
            if outside.any():
                found[feature] = outside
        return found

    def route(self, X: Floats) -> tuple[Ints, Bools]:
        """Each row's segment, and whether its decision needs review."""
        segments, flagged = self.model.route(X)
        return segments, np.any([flagged, *self.out_of_range(X).values()], axis=0)

    def predict(self, X: Floats) -> np.ndarray:
        """Each row's class, or its predicted number."""
        return self.decisions[self.model.apply(X)] if self.classes else self.model.predict(X)[:, 0]

    def prediction_at(self, segment: int) -> Label:
        return self.classes[self.decisions[segment]] if self.classes else float(self.model.values[segment, 0])

    def probabilities_at(self, segment: int) -> dict[str, float] | None:
        if not self.classes:
            return None
        return dict(zip(map(label_key, self.classes), self.model.values[segment].tolist(), strict=True))

    def favorable_at(self, segment: int) -> bool | None:
        return None if self.favorable is None else bool(self.approves[segment])
