"""One applicant's answer: deciding on their features, and the fields that the API sends."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from whytree.core.analysis.explain.results import Explained, Verdict, leaves_reached
from whytree.core.analysis.fairness.profile import LeafFairness, explain_fairness
from whytree.core.kit.feedback import Notice
from whytree.service.kit.access.callers import Caller
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_LEAVES_KEPT = 1024
_fairness: WeakKeyDictionary[Version, Callable[[tuple[int, ...]], LeafFairness]] = WeakKeyDictionary()


class Answer(NamedTuple):
    """A decision on one applicant, with its IDs and the version that made it."""

    decision_id: str | None
    applicant_id: str | None
    reference: str | None
    version: Version
    decided: Verdict  # with its path or its explanation, unless it is from a `Batch`
    warnings: list[Notice]  # the tree's own, and those about the request

    def body(self, reader: Caller | None = None) -> dict[str, Any]:
        """The API's `Decision` or `Explanation`. It holds dataclasses, which orjson writes as they are.

        Only a `reader` who may audit is told of the protected groups in the leaf.
        """
        body = {
            "decision_id": self.decision_id,
            "applicant_id": self.applicant_id,
            "reference": self.reference,
            "model": self.version.name,
            "version": self.version.number,
            **vars(self.decided),
            "warnings": self.warnings,
        }
        if isinstance(self.decided, Explained):
            fairness = _leaf_fairness(self.version, leaves_reached(self.decided.leaf, self.decided.parts))
            may_audit = reader is not None and reader.may("auditor")
            body["fairness"] = fairness if may_audit else replace(fairness, groups=[])
        return body


def decide(version: Version, features: Mapping[str, Any], explain: bool) -> tuple[Verdict, list[Notice]]:
    """Decide on one applicant's features, and give the verdict with all its warnings."""
    reader = reader_of(version)
    values = reader.read(features)
    decided = version.explainer.explain(values) if explain else version.explainer.decide(values)
    return decided, [*decided.warnings, *reader.unknown(features)]


def _leaf_fairness(version: Version, leaves: tuple[int, ...]) -> LeafFairness:
    """What an explanation says of the protected groups in these leaves. It is kept as long as the version is."""
    by_leaves = _fairness.get(version)
    if by_leaves is None:
        explain = partial(
            explain_fairness, version.content.fairness, version.model, formulas=version.decider.policy.derived
        )
        by_leaves = _fairness[version] = lru_cache(_LEAVES_KEPT)(explain)
    return by_leaves(leaves)
