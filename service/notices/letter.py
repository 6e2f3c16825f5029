"""What a notice says. It follows from the record and its version alone, and a notice that was sent must stay as it was:
new words here may apply only to new versions.
"""

from dataclasses import dataclass

from whytree.core.analysis.explain.phrases import Phrases
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.schemas import RecordedExplanation
from whytree.service.ledger.search import get_decision
from whytree.service.registry.cache import load_version
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version
from whytree.service.reports.frame import render

_TITLE = "Notice of our decision on your application"
_NO_SINGLE_REASON = "Your application as a whole did not meet our criteria"
# What one sheet of A4 or Letter holds at the usual size of type, beside the fixed text.
_POINTS, _LINES, _CHARACTERS = 11.0, 34, 80


@dataclass(frozen=True)
class Letter:
    heading: str
    facts: list[tuple[str, str]]
    reasons: list[str]
    closing: str

    @property
    def statement(self) -> str:
        reasons = "reason is" if len(self.reasons) == 1 else "reasons are, in order of weight"
        return f"We are unable to approve your application. The principal {reasons}:"

    def as_text(self) -> str:
        facts = "\n".join(f"{name}: {value}" for name, value in self.facts)
        reasons = "\n".join(f"{rank}. {reason}" for rank, reason in enumerate(self.reasons, 1))
        return "\n\n".join(filter(None, [self.heading, _TITLE, facts, self.statement, reasons, self.closing])) + "\n"

    def as_html(self) -> str:
        return render("whytree.service.notices", "notice.html", letter=self, title=_TITLE, points=self._points())

    def _points(self) -> float:
        """The size of type at which it all fits on one page."""
        texts = [self.heading, self.closing, *self.reasons, *(value for _, value in self.facts)]
        lengths, points = [len(line) for text in texts for line in text.splitlines()], _POINTS
        while points > 6:
            room = _POINTS / points
            if sum(1 + length // (_CHARACTERS * room) for length in lengths) + len(self.reasons) / 3 <= _LINES * room:
                break
            points -= 0.5
        return points


def write_letter(ctx: Context, decision_id: str, caller: Caller) -> Letter:
    decision = get_decision(ctx, decision_id, caller)
    if (why := why_no_notice(decision)) is not None:
        raise Conflict("not_refused", f"There is no notice for this decision: {why}.")
    version = load_version(ctx, decision.model, decision.version)
    reasons, day = [] if decision.favorable else _scored_reasons(decision, version), decision.decided_at
    if decision.review and decision.action != "decline":  # a review that upholds a decline leaves its notice standing
        reasons, day = [decision.review.reason, *reasons], decision.review.reviewed_at
    facts = [("Date", f"{day:%Y-%m-%d}"), ("Application", decision.reference), ("Applicant", decision.applicant_id)]
    return Letter(
        version.content.notice.heading,
        [(name, value) for name, value in facts if value is not None],
        list(dict.fromkeys(reason.strip() for reason in reasons)) or [_NO_SINGLE_REASON],
        version.content.notice.closing,
    )


def why_no_notice(decision: RecordedExplanation) -> str | None:
    if decision.action is None:
        return "its version has no favorable label"
    if decision.review is not None:
        return "a reviewer approved it" if decision.review.favorable else None
    return {"approve": "it was approved", "refer": "it is referred, and awaits a review"}.get(decision.action)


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
