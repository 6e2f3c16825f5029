"""What an audit says of the terms that each group is offered, in plain words."""

from collections.abc import Iterator

from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.groups import is_set_aside
from whytree.core.analysis.fairness.terms import GroupTerms, TermGap
from whytree.core.kit.numbers import amount, percent, signed_amount
from whytree.service.reports.findings import MOST_NAMED, Finding, FindingLevel, finding, listed

_CHANCE = 0.05
_NOTABLE_GAP = 0.1  # standard deviations


def clear_gaps(attribute: AttributeFigures) -> list[tuple[GroupTerms, TermGap]]:
    """The gaps in terms that are beyond chance, the widest first. Groups that are set aside have none."""
    gaps = [
        (group, term)
        for group in attribute.terms
        for term in group.terms
        if term.adjusted_p_value is not None and term.adjusted_p_value < _CHANCE and not is_set_aside(group.group)
    ]
    return sorted(gaps, key=lambda pair: -abs(pair[1].standardized_gap or 0.0))


def term_findings(attribute: AttributeFigures) -> Iterator[Finding]:
    """A finding if some group's approvals get other terms than the reference's, whichever way they differ."""
    gaps = clear_gaps(attribute)
    if not gaps:
        return
    base = next(group for group in attribute.terms if group.group == attribute.reference)
    widest_group, widest = gaps[0]
    level: FindingLevel = "concern" if abs(widest.standardized_gap or 0.0) >= _NOTABLE_GAP else "note"
    names = listed(list(dict.fromkeys(f"“{group.group}”" for group, _ in gaps)))
    yield finding(
        "term_gap",
        level,
        attribute.name,
        f"By {attribute.name}, approvals of {names} get other terms than those of “{base.group}”",
        *(_gap_sentence(group, term, base) for group, term in gaps[: MOST_NAMED + 1]),
        _mix_sentence(widest_group, base),
        "That is too large to be chance, but small beside the differences between grades." if level == "note" else None,
        "These groups are estimates, so the true gap may well be wider." if attribute.estimated else None,
    )


def _gap_sentence(group: GroupTerms, term: TermGap, base: GroupTerms) -> str:
    theirs = next(each for each in base.terms if each.term == term.term)
    return (
        f"The mean {term.term} of “{group.group}” is {amount(term.mean)}, against {amount(theirs.mean)}: a gap of"
        f" {signed_amount(term.gap)} (95% interval {' to '.join(map(signed_amount, term.gap_interval or ()))})."
    )


def _mix_sentence(group: GroupTerms, base: GroupTerms) -> str:
    """A sentence on the grade whose share differs most between two groups."""
    pairs = zip(group.grades, base.grades, strict=True)
    own, theirs = max(pairs, key=lambda pair: abs((pair[0].share or 0.0) - (pair[1].share or 0.0)))
    where = "have no grade" if own.grade is None else f"are in “{own.grade}”"
    return (
        f"Terms follow the grade, and so the score: {percent(own.share)} of the approvals of “{group.group}” {where},"
        f" against {percent(theirs.share)}. No allowance is made for differences in risk."
    )
