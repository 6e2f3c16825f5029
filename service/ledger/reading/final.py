"""How a decision stands after any review. A stored decision and the feed both say so from here."""

from collections.abc import Collection
from typing import Any

from whytree.core.policy.actions import Action
from whytree.service.ledger.schemas import Review
from whytree.service.registry.version import Version


def final_fields(action: Action | None, review: Review | None) -> dict[str, Any]:
    """The `final_action` of a decision that was answered with `action`."""
    if review is not None:
        action = "approve" if review.favorable else "decline"
    return {"final_action": None if action == "refer" else action}


def rules_without_override(version: Version, rules_hit: Collection[str]) -> list[str]:
    """The names of the rules that held and that no review may override."""
    return [rule.name for rule in version.decider.policy.rules if not rule.overridable and rule.name in rules_hit]
