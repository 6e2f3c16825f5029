"""How a decision stands after any review. A stored decision and the feed both say so from here."""

from collections.abc import Collection, Mapping
from typing import Any

from whytree.core.policy.actions import Action
from whytree.core.policy.grades import Grade
from whytree.service.answers.results import recorded_action
from whytree.service.ledger.schemas import Review
from whytree.service.registry.version import Version


def final_action(action: Action | None, review: Review | None) -> Action | None:
    """Approve or decline, by the review if there is one. None while a referral waits."""
    if review is not None:
        return "approve" if review.favorable else "decline"
    return None if action == "refer" else action


def final_fields(version: Version, result: Mapping[str, Any], review: Review | None) -> dict[str, Any]:
    """The `final_action`, `final_grade` and `final_terms` of a stored result. Only an approval has the last two."""
    action = final_action(recorded_action(result), review)
    name = terms = None
    if action == "approve" and review is None:
        name = result.get("grade")
        terms = result.get("terms")
    elif action == "approve" and (grade := grade_on_review(version, result["leaf"], result.get("score"))):
        name = grade.name
        terms = grade.terms
    return {"final_action": action, "final_grade": name, "final_terms": terms}


def grade_on_review(version: Version, leaf: int | None, score: int | None) -> Grade | None:
    """The grade that a decision with this leaf or score gets if a person approves it. None if there are no grades."""
    number = leaf if score is None else score
    if number is None or not version.decider.grades:
        return None
    return version.decider.grade_on_review(version.model.segment_numbered(number))


def rules_without_override(version: Version, rules_hit: Collection[str]) -> list[str]:
    """The names of the rules that held and that no review may override."""
    return [rule.name for rule in version.decider.policy.rules if not rule.overridable and rule.name in rules_hit]
