"""What a notice says. It follows from the record and its version alone, and a notice that was sent must stay as it was:
new words here may apply only to new versions.
"""

import re
from dataclasses import dataclass

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.reading.recorded import get_decision
from whytree.service.ledger.reading.refusals import standing_refusal
from whytree.service.ledger.schemas import RecordedExplanation
from whytree.service.registry.cache import load_version
from whytree.service.reports.frame import render

_TITLE = "Notice of our decision on your application"
# Control characters, Unicode's own line breaks, and the marks that turn the direction of the text after them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
# What one sheet of A4 or Letter holds at the usual size of type, beside the fixed text.
_POINTS = 11.0
_LINES = 34
_CHARACTERS = 80  # in a line


@dataclass(frozen=True)
class Letter:
    """The notice of one refusal, which can be written as text or as a page."""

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
        lengths = [len(line) for text in texts for line in text.splitlines()]
        points = _POINTS
        while points > 6:
            room = _POINTS / points
            if sum(1 + length // (_CHARACTERS * room) for length in lengths) + len(self.reasons) / 3 <= _LINES * room:
                break
            points -= 0.5
        return points


def write_letter(ctx: Context, decision_id: str, caller: Caller) -> Letter:
    """The notice for a recorded decision that ended in a refusal."""
    decision = get_decision(ctx, decision_id, caller)
    if (why := why_no_notice(decision)) is not None:
        raise Conflict("not_refused", f"There is no notice for this decision: {why}.")
    version = load_version(ctx, decision.model, decision.version)
    refusal = standing_refusal(decision, version)
    facts = {
        "Date": f"{refusal.refused_at:%Y-%m-%d}",
        "Application": decision.reference,
        "Applicant": decision.applicant_id,
    }
    return Letter(
        version.content.notice.heading,
        [(name, _on_one_line(value)) for name, value in facts.items() if value is not None],
        [_on_one_line(reason) for reason in refusal.reasons],  # so that no part of one can pass for another
        version.content.notice.closing,
    )


def why_no_notice(decision: RecordedExplanation) -> str | None:
    """Why a decision has no notice, or None if it has one."""
    if decision.action is None:
        return "its version has no favorable label"
    if decision.review is not None:
        return "a reviewer approved it" if decision.review.favorable else None
    return {"approve": "it was approved", "refer": "it is referred, and awaits a review"}.get(decision.action)


def _on_one_line(text: str) -> str:
    """A caller's text, with nothing in it that could start a line of its own, or rewrite one."""
    return _CONTROLS.sub(" ", text)
