"""Concerns about what a version's inputs are: leaks, protected attributes, places, dates, codes and their wording."""

from collections.abc import Collection, Iterator, Sequence

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.ages import holds_age
from whytree.core.schema.columns import Column
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.names import names_code, names_place, protected_attribute_in
from whytree.core.schema.topics import names_calendar
from whytree.service.readiness.cures import cures_for
from whytree.service.readiness.faults import Case, Fault, concern, quoted
from whytree.service.readiness.warnings import without_advice
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version
from whytree.service.reports.rules import formulas_text

_PLACE = Fault(
    "place",
    "It scores by place, through {names}.",
    "A place can stand in for race or origin. {Remove}, unless you can show the need.",
)
_DATE = Fault(
    "date",
    "It scores the dates in {names}.",
    "New applicants will fall beyond the dates that it learned. {Remove}, or train with a length of time in its place.",
)
_CODE = Fault(
    "likely_code",
    "It scores {names} as amounts, though they look like codes.",
    "If the numbers only name kinds, have the data set read them as categories, and train again.",
)


def used_columns(version: Version) -> list[Column]:
    """The features that can change the model's answer, the most important first."""
    importances = version.content.report.importances
    columns = (version.model.columns[feature] for feature in version.model.used_features)
    return sorted(columns, key=lambda column: -importances.get(column.name, 0.0))


def leaks(version: Version, warnings: Sequence[Notice]) -> Iterator[Concern]:
    """A blocking concern for each column that training found to give the target away."""
    for warning in warnings:
        if warning.code == "target_leak" and warning.column is not None:
            remedy = f"If it is known only after the outcome, {cures_for(version, warning.column).remove_leak}."
            yield concern("target_leak", f"{without_advice(warning.message)} {remedy}", [warning.column], blocking=True)


def protected_inputs(version: Version, warnings: Sequence[Notice]) -> Iterator[Concern]:
    """A concern for each protected attribute that the model is given or a rule tests, even through a formula."""
    decider = version.decider
    warned = {warning.column for warning in warnings if warning.code == "protected_feature"}
    used = {column.name for column in used_columns(version)}
    for at, column in enumerate(decider.columns):
        name = column.name
        said = protected_attribute_in(name) if decider.favorable is not None else None
        if name in version.content.protected:
            why = f"{name!r} is protected"
        elif said:
            why = f"{name!r} has a name that says {said}"
        elif name in warned:
            why = f"{name!r} reveals a protected attribute"
        else:
            continue
        derived = decider.derivation.derived_from(at)
        tested = {at, *derived}
        rules = [f"“{bound.rule.name}”" for bound in decider.rules if not tested.isdisjoint(bound.region)]
        scored = _formulas(decider, [each for each in derived if each in decider.model.used_features])
        ruled = _formulas(decider, [each for each in derived if any(each in bound.region for bound in decider.rules)])
        offered = _formulas(decider, [each for each in derived if each < len(decider.model.columns)])
        if name in used:
            text = f"{why}, and the model decides on it. {cures_for(version).remove.capitalize()}."
            yield concern("protected_feature", text, [name], blocking=True)
        elif scored:
            remedy = f"Train again without {quoted(scored)}."
            text = f"{why}, and the model decides on it through {formulas_text(scored)}. {remedy}"
            yield concern("protected_feature", text, [name], blocking=True)
        elif rules:
            # A lender must refuse minors, so a rule on age is usual. The age check says if it harms the old.
            how = f" through {formulas_text(ruled)}" if ruled else ""
            text = f"{why}, and a rule tests it{how}: {', '.join(rules)}. Remove the test, unless the law requires it."
            yield concern("protected_rule", text, [name], blocking=not holds_age(column))
        elif name not in warned and name not in version.content.protected:
            continue
        elif offered:
            text = (
                f"{why}, and the model is given it through {formulas_text(offered)}. No split uses that, but every"
                f" request must send {name!r}. Train again without {quoted(offered)}."
            )
            yield concern("protected_feature", text, [name], blocking=True)
        elif at < len(decider.model.columns):  # and not merely a part of a field that decides nothing
            text = f"{why}. No split uses it, but every request must send it. Train again without it."
            yield concern("protected_feature", text, [name], blocking=True)


def _formulas(decider: Decider, derived: Sequence[int]) -> dict[str, str]:
    return {decider.columns[at].name: decider.derivation.formulas[at].text for at in derived}


def doubtful_kinds(version: Version) -> Iterator[Case]:
    """The used features that are places, dates or likely codes. A place is a fault only where people are judged."""
    for column in used_columns(version):
        name = column.name
        parts = parts_behind(name, version.decider.policy.derived)
        if version.decider.favorable is not None and names_place(name):
            yield Case(_PLACE, name, f"The score depends on {name!r}, which describes a place.")
        elif version.decider.favorable is not None and (places := list(filter(names_place, parts))):
            yield Case(
                _PLACE, name, f"The score depends on {name!r}, whose formula uses the place in {quoted(places)}."
            )
        elif (column.type == "date" or _holds_years(column)) and not holds_age(column):
            yield Case(_DATE, name, f"The score depends on the date in {name!r}.")
        elif column.type == "numeric" and column.whole and _has_many_values(column) and names_code(name):
            yield Case(_CODE, name, f"{name!r} looks like a code, but is scored as an amount.")


def _holds_years(column: Column) -> bool:
    """Whether a number is a year of the calendar, as that of a loan's approval is."""
    is_in_range = column.low is not None and column.high is not None and column.low >= 1900 and column.high <= 2100
    return column.whole and is_in_range and names_calendar(column.name)


def _has_many_values(column: Column) -> bool:
    """Whether a whole number may take over two values. With only two, it does not matter if they are amounts."""
    return column.low is None or column.high is None or column.high - column.low > 1


def unworded(version: Version, turning: Collection[str], to_go: Collection[str]) -> Iterator[Concern]:
    """One concern for all the features whose reason for refusal the lender has not worded, but for those `to_go`."""
    warned = {warning.column for warning in version.content.report.warnings if warning.code == "reason_unused"}

    def is_worded(name: str) -> bool:
        info = version.content.feature_info.get(name, FeatureInfo())
        has_both_sides = bool(info.reason_low and info.reason_high)
        return has_both_sides or name in warned or (bool(info.reason) and name not in turning)

    used = used_columns(version)
    names = [column.name for column in used if column.name not in to_go and not is_worded(column.name)]
    if names and version.decider.favorable is not None:
        sides = ", and one for each side of a number that turns" if set(names) & set(turning) else ""
        text = (
            f"Refusals will give default wording for {quoted(names)}. Read a few notices, and revise the version with"
            f" your own reasons{sides}."
        )
        if coded := [each.name for each in used if each.name in names and _lacks_meanings(version, each)]:
            text += f" Say too what the special codes of {quoted(coded)} mean."
        yield concern("reason_unworded", text, names)


def _lacks_meanings(version: Version, column: Column) -> bool:
    """Whether a column has special codes whose meanings the lender has not given."""
    return bool(column.codes) and not version.content.feature_info.get(column.name, FeatureInfo()).codes
