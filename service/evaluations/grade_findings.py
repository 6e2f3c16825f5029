"""What an evaluation finds of the grades, in plain words."""

from collections.abc import Iterator, Sequence

from whytree.core.analysis.monitoring.by_grade import GradeFault
from whytree.core.analysis.statistics.grades import GradeFigures
from whytree.core.kit.numbers import p_value, percent, size
from whytree.service.reports.findings import MOST_NAMED, Finding, FindingLevel, finding, listed

GRADE_FINDINGS = ("grade_calibration", "grade_order")


def chance_sentence(p: float) -> str:
    """The sentence that ends the evidence of a finding."""
    return f"Chance is an unlikely cause (p {'' if p < 0.001 else '= '}{p_value(p)}, allowing for all that was tried)."


def grade_findings(faults: Sequence[GradeFault]) -> Iterator[Finding]:
    """One finding for all the grades that do worse than stated, and one for all that rank the wrong way."""
    if worse := [fault for fault in faults if fault.riskier is None]:
        names = listed([f"“{fault.loans.figures.grade}”" for fault in worse])
        title = f"Loans in the grade{'s' * (len(worse) > 1)} {names} go bad more often than the model states"
        level: FindingLevel = "concern" if any(fault.usual_excess is None for fault in worse) else "note"
        advice = "Terms that were set from the stated rate may not cover the losses."
        yield finding("grade_calibration", level, None, title, *map(_excess, worse[: MOST_NAMED + 1]), advice)
    reversals = [
        f"{_went_bad(fault.loans.figures)}, against {percent(fault.riskier.figures.bad_rate)} in"
        f" “{fault.riskier.figures.grade}”, which the model states to be riskier. {chance_sentence(fault.p_value)}"
        for fault in sorted(faults, key=lambda fault: fault.p_value)
        if fault.riskier is not None
    ]
    if reversals:
        yield finding("grade_order", "concern", None, "The grades rank risk the wrong way", *reversals[:MOST_NAMED])


def _excess(fault: GradeFault) -> str:
    fact = f"{_went_bad(fault.loans.figures)}, where the model states {percent(fault.loans.stated)}."
    if fault.usual_excess is None:
        return f"{fact} {chance_sentence(fault.p_value)}"
    excess = size(fault.usual_excess)
    return f"{fact} Its test rows were {excess} points worse than stated too, and cannot show that this is a change."


def _went_bad(grade: GradeFigures) -> str:
    loans = f"{grade.outcome_count:,} approvals with an outcome"
    return f"In “{grade.grade}”, {percent(grade.bad_rate)} of {loans} went bad"
