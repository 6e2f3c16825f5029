"""One applicant's decision: made from their features, written as a record, and made again from that record."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.results import Explained, Verdict, leaves_reached
from whytree.core.analysis.fairness.profile import LeafFairness, explain_fairness
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import Action, action_of
from whytree.service.kit.access.callers import Caller
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_LEAVES_KEPT = 1024
_fairness: WeakKeyDictionary[Version, Callable[[tuple[int, ...]], LeafFairness]] = WeakKeyDictionary()


def _leaf_fairness(version: Version, leaves: tuple[int, ...]) -> LeafFairness:
    if (by_leaf := _fairness.get(version)) is None:
        explain = partial(explain_fairness, version.content.fairness, version.model)
        by_leaf = _fairness[version] = lru_cache(_LEAVES_KEPT)(explain)
    return by_leaf(leaves)


class Answer(NamedTuple):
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
            may_audit = reader is not None and reader.role in ("admin", "auditor")
            body["fairness"] = fairness if may_audit else replace(fairness, groups=[])
        return body


def decide(version: Version, features: Mapping[str, Any], explain: bool) -> tuple[Verdict, list[Notice]]:
    reader = reader_of(version)
    values = reader.read(features)
    decided = version.explainer.explain(values) if explain else version.explainer.decide(values)
    return decided, [*decided.warnings, *reader.unknown(features)]


def result_of(decided: Verdict, warnings: list[Any], reference: str | None) -> dict[str, Any]:
    """What the `result` column holds. The path and the reasons follow from it, the features and the version."""
    result = {
        "leaf": decided.leaf,
        "prediction": decided.prediction,
        "probabilities": decided.probabilities,
        "favorable": decided.favorable,
        "needs_review": decided.needs_review,
        "warnings": warnings,
    }
    if decided.rules_hit:
        result |= {"rules_hit": decided.rules_hit, "action": decided.action}
    if decided.score is not None:
        result["score"] = decided.score
    if reference is not None:
        result["reference"] = reference
    return result


def recorded_action(result: Mapping[str, Any]) -> Action | None:
    """A result states its action only if a rule held."""
    return result.get("action") or action_of(result["favorable"], result["needs_review"], declined_by_rule=False)


class Result(NamedTuple):
    """A result as it is stored, and the two columns for searches that follow from it."""

    text: str
    reference: str | None
    awaits_review: bool | None

    def with_reference(self, reference: str) -> "Result":
        """For one that has none. `result_of` puts it last."""
        text = f'{self.text[:-1]},"reference":{orjson.dumps(reference).decode()}}}'
        return Result(text, reference, self.awaits_review)


def stored_result(result: Mapping[str, Any]) -> Result:
    return Result(orjson.dumps(result).decode(), result.get("reference"), recorded_action(result) == "refer" or None)


def replays(decided: Verdict, result: Mapping[str, Any]) -> bool:
    """Whether deciding again gave the stored result."""
    return result_of(decided, result["warnings"], result.get("reference")) == result


def as_on_the_day(version: Version, row: Any, explain: bool) -> Answer:
    """The answer that a stored decision got. The version holds the wording, and the record the warnings."""
    decided, _ = decide(version, orjson.loads(row.features), explain)
    result = orjson.loads(row.result)
    warnings = [Notice(**warning) for warning in result["warnings"]]
    return Answer(row.id, row.applicant_id, result.get("reference"), version, decided, warnings)
