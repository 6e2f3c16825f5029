"""The refusal that stands after any reviews, and its reasons. The notice and the log's CSV both give these."""

from dataclasses import dataclass
from datetime import datetime

from whytree.core.analysis.explain.phrases import Phrases
from whytree.service.ledger.reading.final import rules_without_override
from whytree.service.ledger.schemas import RecordedExplanation
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_NO_SINGLE_REASON = "Your application as a whole did not meet our criteria"


@dataclass(frozen=True)
class Refusal:
    """When an application was refused, and why. A person's reason, if there is one, comes first."""

    refused_at: datetime
    reviewer_reason: str | None
    scored_reasons: list[str]  # those of the rules and the model
    codes: list[str]  # of those scored reasons that have one

    @property
    def reasons(self) -> list[str]:
        texts = (text.strip() for text in [self.reviewer_reason or "", *self.scored_reasons])
        return list(dict.fromkeys(filter(None, texts))) or [_NO_SINGLE_REASON]


def standing_refusal(decision: RecordedExplanation, version: Version) -> Refusal:
    """The refusal of a decision whose `final_action` is `decline`.

    An approval on review sets aside all that came before it, so a later refusal rests on its own reason alone. Until
    then, a review that upholds a decline changes nothing.
    """
    set_aside = any(review.favorable for review in decision.reviews)
    scored_against = decision.prediction != version.decider.favorable_label and not set_aside
    scored = _scored_reasons(decision, version) if scored_against else []
    codes = [factor.code for factor in decision.adverse_factors if factor.code and scored_against]
    if decision.review is None or (decision.action == "decline" and not set_aside):
        return Refusal(decision.decided_at, None, scored, codes)
    return Refusal(decision.review.reviewed_at, decision.review.reason, scored, codes)


def overriding_forbidden(decision: RecordedExplanation, version: Version) -> str | None:
    """Why no review may approve a decision, or None if one may. It names only the rules that the caller is shown."""
    if decision.overridable:
        return None
    names = [f"“{name}”" for name in rules_without_override(version, decision.rules_hit)]
    if not names:
        return "A rule that a reviewer is not shown declined this application, and no review may override it."
    if len(names) == 1:
        return f"The rule {names[0]} declined this application, and no review may override it."
    return f"The rules {' and '.join(names)} declined this application, and no review may override them."


def _scored_reasons(decision: RecordedExplanation, version: Version) -> list[str]:
    texts = [factor.text for factor in decision.adverse_factors]
    if not texts:
        # Explanation method 1 has only sufficient reasons, whose default wording gives away the tree's thresholds.
        phrases = Phrases(version.content.wording, version.content.feature_info)
        values = zip(version.decider.columns, reader_of(version).read(decision.features), strict=True)
        facts = {column.name: phrases.fact(column, value, None) for column, value in values}
        hurt = [each for each in decision.reasons if each.effect == "hurt"]
        texts = [facts[each.feature] if each.fact in each.text else each.text for each in hurt]
    return [text[:1].upper() + text[1:] for text in texts]
