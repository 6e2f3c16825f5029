"""An audit's results in plain words, the most serious first. They are stored with it, and state evidence only."""

from collections.abc import Collection, Iterator

from whytree.core.analysis.fairness.age import AgeCheck
from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.direct_use import DirectUse
from whytree.core.analysis.fairness.groups import JOINER
from whytree.core.analysis.monitoring.drift import Drift
from whytree.core.kit.numbers import counted, percent
from whytree.service.audits.group_findings import findings_on, judged_groups, review_findings, standing
from whytree.service.audits.repeats import attribute_of
from whytree.service.audits.schemas import Audit
from whytree.service.audits.term_findings import clear_gaps, term_findings
from whytree.service.reports.findings import Finding, finding, listed, most_serious_first
from whytree.service.reports.rules import TAKEN, formulas_text

_CHANCE = 0.05


def findings_of(audit: Audit, allowed_ages: Collection[str] = ()) -> list[Finding]:
    """All of an audit's findings, the most serious first.

    `allowed_ages` are columns of age that nobody protected. Their use is only noted, and the age check judges it.
    """
    findings: list[Finding] = []
    for attribute in reported_attributes(audit):
        findings += [_of_attribute(attribute, audit), *review_findings(attribute, audit.settings.threshold)]
        findings += term_findings(attribute)
    for crossed in audit.attributes:
        if len(crossed.columns) > 1 and (audit.settings.intersections_named or _shows_more(crossed, audit)):
            findings += findings_on(crossed, audit)
        if len(crossed.columns) > 1 and (audit.settings.intersections_named or not _has_term_gap(crossed, audit)):
            findings += term_findings(crossed)
    findings += _direct_uses(audit.protected_features, allowed_ages if audit.age_check else ())
    if audit.age_check is not None:
        findings.append(_age(audit.age_check))
    findings += [
        finding("age_not_checked", "open", each.column, f"The age check cannot be made on {each.column}", each.message)
        for each in audit.warnings
        if each.code == "age_not_checked"
    ]
    findings += [
        finding(each.code, "open", each.column, f"The age check cannot be made exactly on {each.column}", each.message)
        for each in audit.warnings
        if each.code == "age_in_formula"
    ]
    findings += _drift(audit.drift)
    return most_serious_first(findings)


def reported_attributes(audit: Audit) -> list[AttributeFigures]:
    """The one column that speaks for each attribute. Those with a disparity come first, the widest leading."""

    def seriousness(attribute: AttributeFigures) -> float:
        return standing(judged_groups(attribute)[0]) if attribute.verdict == "disparity" else float("inf")

    return sorted((each for each in audit.attributes if len(each.columns) == 1 and not each.same_as), key=seriousness)


def repeats_of(attribute: AttributeFigures, audit: Audit) -> list[AttributeFigures]:
    """The other columns that hold the same attribute."""
    return [each for each in audit.attributes if each.same_as == attribute.name]


def _of_attribute(attribute: AttributeFigures, audit: Audit) -> Finding:
    """One finding for all that was found of an attribute. The most serious gives the title, and the rest follow it."""
    findings = findings_on(attribute, audit)
    behind = [each for each in repeats_of(attribute, audit) if each.verdict == "disparity"]
    if behind and attribute.verdict != "disparity":  # what another column alone shows must not be lost
        findings = [findings_on(behind.pop(0), audit)[0], *findings]
    lead, *others = findings
    points = [*lead.points, *(_in_brief(other, attribute.name) for other in others)]
    if behind:
        points.append(f"There is also a disparity by {listed([each.name for each in behind])}, for the same attribute.")
    judged = judged_groups(attribute)
    aside = [f"“{group.group}”" for group in attribute.groups if group.verdict == "disparity" and group not in judged]
    if aside:
        points.append(f"The ratio is below the threshold for {listed(aside)}, which the verdict leaves out.")
    return lead.model_copy(update={"points": points})


def _in_brief(other: Finding, name: str) -> str:
    """A finding as one point of another on the same column: its title, and its first sentence of evidence."""
    title = other.title.removeprefix(f"By {name}, ")
    return " ".join([f"{title[0].upper()}{title[1:]}.", *other.points[:1]])


def _shows_more(crossed: AttributeFigures, audit: Audit) -> bool:
    """Whether an intersection has a group behind, though none of the groups that it crosses is behind on its own.

    Among so many groups, one is often behind by chance, so its p-value must allow for them all.
    """
    alone = {
        (attribute.name, group.group)
        for attribute in audit.attributes
        for group in attribute.groups
        if group.verdict == "disparity"
    }
    return any(
        alone.isdisjoint(zip(crossed.columns, group.group.split(JOINER), strict=False))
        for group in crossed.groups
        if group.verdict == "disparity" and not group.set_aside and (group.adjusted_p_value or 0.0) < _CHANCE
    )


def _has_term_gap(crossed: AttributeFigures, audit: Audit) -> bool:
    """Whether one of an intersection's attributes has a gap in terms by itself, which the intersection would repeat."""
    return any(clear_gaps(each) for each in audit.attributes if each.name in crossed.columns)


def _direct_uses(uses: list[DirectUse], allowed: Collection[str]) -> Iterator[Finding]:
    """A finding for each attribute that is a feature, or that a rule tests, however many columns hold it."""
    by_attribute: dict[str, list[Finding]] = {}
    for use in sorted(uses, key=lambda use: -use.changed):
        found = _direct_use(use)
        if use.feature in allowed:
            found.level = "note"
        by_attribute.setdefault(attribute_of(use.feature), []).append(found)
    for findings in by_attribute.values():
        lead, *others = most_serious_first(findings)
        yield lead.model_copy(update={"points": [*lead.points, *(f"{other.title}." for other in others)]})


def _direct_use(use: DirectUse) -> Finding:
    name = use.feature
    if not (use.splits or use.changed or use.rules or use.formulas):
        why = "No split or rule tests it, or a field that is derived from it, so changing it changes nothing."
        return finding("protected_feature_unused", "note", name, f"The model is given {name}, but does not use it", why)
    splits = f"It is tested by {len(use.splits):,} of the model's splits. " if use.splits else ""
    if use.formulas:
        splits += f"It enters through {formulas_text(use.formulas)}"
        splits += f", tested by {use.formula_splits:,} of the model's splits. " if use.formula_splits else ". "
    splits += "".join(f"The rule “{rule}” {'depends on' if use.formulas else 'tests'} it. " for rule in use.rules)
    result = "prediction" if use.to_favorable is None else "decision or grade" if use.regraded else "decision"
    is_scored = use.splits or use.formula_splits
    effect = (
        f"With another {name} and nothing else changed, {'' if use.exhaustive else 'at least '}"
        f"{counted(use.changed, 'applicant')} ({percent(use.changed_share)}) would get another {result}."
    )
    if not (use.changed or use.exhaustive):
        effect = "These rows cannot show whose decision that changes."
    return finding(
        "protected_feature",
        "concern",
        name,
        f"The {'policy' if use.rules and not is_scored else 'model'} decides on {name} directly",
        splits + effect,
        f"For {use.regraded:,} of them, only the grade would change." if use.regraded else None,
        f"{use.to_favorable:,} would gain the favorable decision, and {use.to_unfavorable:,} would lose it."
        if use.to_favorable or use.to_unfavorable
        else None,
    )


def _age(check: AgeCheck) -> Finding:
    older = f"{check.older_from:g} and over"
    example = check.counterexample
    if check.holds:
        why = "This is exact. It holds for every possible applicant, whatever their other features, not only for these."
        return finding("age_holds", "note", check.feature, f"Being {older} never costs the favorable decision", why)
    return finding(
        "age_fails",
        "concern",
        check.feature,
        f"Being {older} can cost the favorable decision",
        f"The column {check.feature} enters through {formulas_text(check.formulas)}." if check.formulas else None,
        *(f"The rule “{rule}” stops some of that age, and not all who are younger." for rule in check.rules),
        f"An applicant who is {TAKEN[example.younger.action]} {check.at(example.younger)} is "
        f"{TAKEN[example.older.action]} {check.at(example.older)}, with everything else the same."
        if example and example.younger.action and example.older.action
        else None,
        f"For {counted(check.rows_affected, 'applicant')} in this population, some older age does worse than some "
        "younger age.",
    )


def _drift(drift: Drift) -> Iterator[Finding]:
    moved = [feature.feature for feature in drift.features if feature.used and feature.level == "major"]
    if moved:
        why = f"The values of {listed(moved)} have shifted far, so the model's test metrics may not hold for them."
        yield finding("drift", "note", None, "These applicants differ from those that the model learned from", why)
