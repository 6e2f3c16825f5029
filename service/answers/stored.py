"""What the log keeps of an answer, and how the answer is made again from that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from whytree.core.analysis.explain.results import Verdict
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import Action, action_of
from whytree.service.answers.answer import Answer, decide
from whytree.service.registry.version import Version


class StoredResult(NamedTuple):
    """A result as it is stored, and the two columns for searches that follow from it."""

    text: str
    reference: str | None
    awaits_review: bool | None  # True or None, never False


def result_of(decided: Verdict, warnings: list[Any], reference: str | None) -> dict[str, Any]:
    """The fields of the log's `result` column. The path and the reasons follow from them, the features and the version.

    The text is hashed, so the fields and their order are a stored format.
    """
    result: dict[str, Any] = {
        "leaf": decided.leaf,
        "prediction": decided.prediction,
        "probabilities": decided.probabilities,
        "favorable": decided.favorable,
        "needs_review": decided.needs_review,
        "warnings": warnings,
    }
    if decided.rules_hit:
        result["rules_hit"] = decided.rules_hit
        result["action"] = decided.action
    if decided.score is not None:
        result["score"] = decided.score
    if decided.grade is not None:
        result["grade"] = decided.grade
        result["terms"] = decided.terms
    if reference is not None:
        result["reference"] = reference
    return result


def stored_result(result: Mapping[str, Any]) -> StoredResult:
    """Write a result's fields as the log stores them."""
    awaits_review = True if recorded_action(result) == "refer" else None
    return StoredResult(orjson.dumps(result).decode(), result.get("reference"), awaits_review)


def recorded_action(result: Mapping[str, Any]) -> Action | None:
    """The action of a stored result, which states it only if a rule held."""
    return result.get("action") or action_of(result["favorable"], result["needs_review"], declined_by_rule=False)


def replays(decided: Verdict, result: Mapping[str, Any]) -> bool:
    """Whether deciding again gave the stored result."""
    return result_of(decided, result["warnings"], result.get("reference")) == result


def as_on_the_day(version: Version, row: Any) -> Answer:
    """The answer that a stored decision got. The version holds the wording, and the record the warnings."""
    followed, _ = decide(version, orjson.loads(row.features))
    result = orjson.loads(row.result)
    warnings = [Notice(**warning) for warning in result["warnings"]]
    return Answer(row.id, row.applicant_id, result.get("reference"), version, followed.verdict, warnings, followed)
