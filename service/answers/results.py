"""What the log keeps of an answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from whytree.core.analysis.explain.results import Verdict
from whytree.core.policy.actions import Action, action_of


class StoredResult(NamedTuple):
    """A result as it is stored, and the two columns for searches that follow from it."""

    text: str
    reference: str | None
    awaits_review: bool | None  # True or None, never False

    def with_reference(self, reference: str | None) -> "StoredResult":
        """This result, which has no reference, with one. It goes last, where `result_of` puts it."""
        if reference is None:
            return self
        text = f'{self.text.removesuffix("}")},"reference":{orjson.dumps(reference).decode()}}}'
        return StoredResult(text, reference, self.awaits_review)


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
