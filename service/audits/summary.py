"""An audit's first page: a line for each attribute, what else needs attention, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.figures import GroupFigures
from whytree.core.analysis.statistics.intervals import excludes
from whytree.service.audits.findings import repeats_of, reported_attributes
from whytree.service.audits.group_findings import judged_groups, reference_group
from whytree.service.audits.schemas import Audit
from whytree.service.reports.findings import Finding, listed

_MOST_OTHERS = 5
_MAIN_PART = 0.2  # of a gap
_ROUTINE = ("many_tests", "missing_group", "intersections_left_out", "age_not_checked", "age_in_formula")
_STEPS = {
    "reference_behind": "Audit again with the group that is ahead as the reference for {names}.",
    "equal_opportunity": "By {names}, weigh how much more often one group's good applicants are refused.",
    "score_gap": "Decide whether the gap in predictions by {names} is justified.",
    "term_gap": "Decide whether differences in risk justify the gap in terms by {names}.",
    "review_disparity": "Read the reviewers' reasons for the cases that they declined, by {names}.",
    "protected_feature": "Unless its use is allowed, take {names} out of the features, the formulas and the rules.",
    "age_fails": "Train again with the safeguards, or change the rule, so that {names} never counts against the old.",
    "age_not_checked": "Give {names} an order from young to old, then train and audit again.",
    "age_in_formula": "Read the formulas that use {names}, and make sure that none counts against the old.",
}


@dataclass(frozen=True)
class Line:
    """One attribute, by its group that is most surely behind."""

    attribute: AttributeFigures
    group: GroupFigures | None
    reference: GroupFigures
    causes: list[str]  # the features that make most of a gap that is not chance
    repeats: list[AttributeFigures]


@dataclass(frozen=True)
class Summary:
    """What an auditor must know of an audit, and can do about it."""

    headline: str
    lines: list[Line]
    others: list[Finding]  # the first of the findings that the lines do not show
    more: int  # how many of those were left out
    cautions: int  # how many warnings bear on the figures
    steps: list[str]


def summarise(audit: Audit) -> Summary:
    """Sum up an audit from what it stored, whichever release made it."""
    lines = [_line(attribute, audit) for attribute in reported_attributes(audit)]
    in_lines = {(line.attribute.name, code) for line in lines for code in ("disparity", "insufficient_evidence")}
    others = [
        each
        for each in audit.findings
        if (each.level != "note" or each.code == "age_holds") and (each.attribute, each.code) not in in_lines
    ]
    steps = [*_steps_for_disparities(audit, lines), *_other_steps(audit)]
    if audit.favorable is not None and (unsure := _unsettled(lines)):
        steps.append(f"Audit more rows, such as recorded decisions, to settle {listed(unsure)}.")
    return Summary(
        headline=_headline(audit, lines),
        lines=lines,
        others=others[:_MOST_OTHERS],
        more=len(others[_MOST_OTHERS:]),
        cautions=sum(warning.code not in _ROUTINE for warning in audit.warnings),
        steps=steps,
    )


def _unsettled(lines: list[Line]) -> list[str]:
    return [line.attribute.name for line in lines if line.attribute.verdict == "insufficient_evidence"]


def _line(attribute: AttributeFigures, audit: Audit) -> Line:
    group = next(iter(judged_groups(attribute)), None)
    causes = []
    if group and group.gap and excludes(group.gap_interval, 0.0):
        causes = [
            part.feature or "rules and reviews"
            for part in group.gap_by_feature
            if part.gap / group.gap >= _MAIN_PART and (part.feature or group.gap_from_policy)
        ]
    return Line(attribute, group, reference_group(attribute), causes[:2], repeats_of(attribute, audit))


def _about(audit: Audit, code: str) -> list[str]:
    """The columns and intersections that have a finding of this code, other than a note."""
    return [each.attribute for each in audit.findings if each.code == code and each.attribute and each.level != "note"]


def _headline(audit: Audit, lines: list[Line]) -> str:
    if audit.favorable is None:
        apart = _about(audit, "score_gap")
        return f"Predictions differ notably by {listed(apart)}" if apart else "No notable gap in predictions is shown"
    if behind := [*_about(audit, "disparity"), *_about(audit, "reference_behind")]:
        return f"There is a disparity in approvals by {listed(list(dict.fromkeys(behind)))}"
    if apart := _about(audit, "term_gap"):
        return f"No disparity in approvals is shown, but terms differ by {listed(apart)}"
    if unsure := _unsettled(lines):
        return f"These rows cannot settle whether there is a disparity by {listed(unsure)}"
    return "No attribute shows a disparity in approvals"


def _steps_for_disparities(audit: Audit, lines: list[Line]) -> Iterator[str]:
    behind = _about(audit, "disparity")
    causes = dict.fromkeys(cause for line in lines if line.attribute.name in behind for cause in line.causes)
    if causes:
        yield f"Record why the business needs {listed(list(causes))}, where the gap mainly arises."
    known = [each.name for each in audit.attributes if len(each.columns) == 1 and not each.estimated]
    if searchable := [name for name in behind if name in known]:
        yield f"Search for an alternative that is about as accurate, with a smaller gap by {listed(searchable)}."
    if rest := [name for name in behind if name not in known]:
        yield f"Read the figures by {listed(rest)}, and decide whether that gap is justified."


def _other_steps(audit: Audit) -> Iterator[str]:
    for code, step in _STEPS.items():
        if names := _about(audit, code):
            yield step.format(names=listed(names))
