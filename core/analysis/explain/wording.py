"""Every word of an explanation.

A version is saved with its whole `Wording`, so a change to these defaults reaches new versions only. A change to
how explanations are worked out or put together needs a new `method`, with the old one kept beside it.

Method 2 adds adverse factors and sensible advice. Method 3 ranks a scorecard's factors by their shortfalls, leads with
the likeliest advice, and words both for an applicant. It also quotes a number without the noise in its last digits,
gives no contributions to a tree with no counted rows, and says `not_in` of codes in the JSON tree.

A document that lacks a field gets its default, so a default that has been released must not change.
"""

from dataclasses import dataclass, fields
from string import Formatter

from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Family

METHODS = (1, 2, 3)
_LONGEST_TEMPLATE = 1000
_LARGEST_COUNT = 100


@dataclass(frozen=True)
class Wording:
    method: int = 3
    most_listed: int = 8  # categories named in one condition
    most_counterfactuals: int = 3
    shortest_bounds: bool = False  # "less than 2.45", and not "at most 2.4499999999999997"

    # Values and lists.
    thousands_separator: str = ","
    decimal_mark: str = "."
    quoted: str = "“{value}”"
    list_separator: str = ", "
    either: str = "{others} or {last}"
    both: str = "{others} and {last}"
    rule_separator: str = "; "
    empty_rule: str = "always"
    score: str = "the score"

    # A condition is a name and one of the phrases after it.
    condition: str = "{name} is {phrase}"
    at_most: str = "at most {high}"
    or_less: str = "{high} or less"
    less_than: str = "less than {high}"
    more_than: str = "more than {low}"
    at_least: str = "at least {low}"
    between: str = "more than {low} and at most {high}"
    from_to: str = "in the range {low} to {high}"
    date_at_most: str = "on or before {high}"
    date_more_than: str = "after {low}"
    date_between: str = "after {low} and on or before {high}"
    none_of: str = "not {values}"
    many_categories: str = "one of a group of {count} values"
    missing: str = "missing"
    present: str = "provided"
    unseen: str = "a value not seen in training"
    or_else: str = "{phrase}, or {other}"
    span: str = "{low} to {high}"
    known_missing: str = "“{meaning}” (missing)"

    # Codes.
    code: str = "the code {value}"
    known_code: str = "“{meaning}” (code {value})"

    # What only an applicant is told.
    no_figure: str = "not on record as a figure"
    yes: str = "yes"
    no: str = "no"
    other_items: str = "{count} other items"
    in_records: str = "{values} in {count} records"
    in_each_record: str = "{value} in each of {count} records"

    # Steps and warnings for a value that a node never saw.
    unseen_step: str = "{name} has a value not seen at this point in training, so the most common branch was taken"
    unseen_missing_step: str = (
        "{name} is missing, which was not seen at this point in training, so the most common branch was taken"
    )
    unseen_warning: str = (
        "No training row at node {node} had this value of {name}, so the largest branch was followed. "
        "Review this decision."
    )
    unseen_missing_warning: str = (
        "No training row at node {node} lacked {name}, so the largest branch was followed. Review this decision."
    )

    # The same, where the column has a typical value, whose branch is taken.
    typical_step: str = "{name} has a value not seen at this point in training, so it was treated as a typical one"
    typical_missing_step: str = (
        "{name} is missing, which was not seen at this point in training, so it was treated as a typical value"
    )
    typical_warning: str = (
        "No training row at node {node} had this value of {name}, so it was treated as a typical one. "
        "Review this decision."
    )
    typical_missing_warning: str = (
        "No training row at node {node} lacked {name}, so it was treated as a typical value. Review this decision."
    )

    unseen_code_step: str = "{name} is {value}, which was not seen at this point in training"
    unseen_code_warning: str = (
        "No training row at node {node} had a code for {name}, so it went with the nearest amounts. "
        "Review this decision."
    )
    out_of_range_warning: str = (
        "{name} is {value}, far outside its range in training, {low} to {high}. "
        "Check the value and its unit, and review this decision."
    )

    # An imported model.
    refused_value_warning: str = "The imported model gives no prediction where {fact}. Review this decision."
    no_prediction_warning: str = (
        "The imported model gives no prediction for a row that reaches node {node}, so the last one on the way was "
        "used. Review this decision."
    )

    # The lender's policy.
    declined_by_rule: str = "Our policy does not allow approval where {facts}"
    cleared_rule: str = "This met our policy: {fact}."
    refer_rule_warning: str = "The rule “{name}” calls for review: {why}"
    refer_band_warning: str = "The score is just under the cutoff, in the band that calls for review."

    # Adverse factors. Only method 2 uses `factor` and `factor_range`.
    factor: str = "{name} is {value}"
    factor_high: str = "{name} is too high ({value})"
    factor_low: str = "{name} is too low ({value})"
    factor_range: str = "{name} is {value}, which is in a range with worse outcomes"
    factor_late: str = "{name} is too recent ({value})"
    factor_early: str = "{name} is too early ({value})"
    factor_missing: str = "{name} was not provided"
    factor_all_missing: str = "{names} were not provided"
    factor_no_figure: str = "{name} has no figure on record"
    factor_no_figures: str = "{names} have no figures on record"
    factor_meaning: str = "{name} is recorded as “{meaning}”"
    factor_one_meaning: str = "{names} are recorded as “{meaning}”"
    factor_long: str = "{name} is too long ({value})"
    factor_short: str = "{name} is too short ({value})"
    factor_band: str = "{name} ({value}) is in a range that we link to a higher risk"
    factor_category: str = "{name} is “{value}”, which we link to a higher risk"
    factor_flag: str = "the answer for “{name}” is {value}, which we link to a higher risk"
    factor_group: str = "{name} is of a kind that we link to a higher risk"
    factor_unseen: str = "{name} is “{value}”, of which we have too little experience"

    # Reasons. A fact is a condition on the applicant's own value.
    compared: str = "{value}, which is {phrase}"
    hurt: str = "This counted against you: {fact}."
    hurt_too_little: str = "This counted against you, but not enough to change the decision: {fact}."
    helped: str = "This counted in your favor: {fact}."
    helped_too_little: str = "This counted in your favor, but not enough to change the decision: {fact}."
    made_likelier: str = "This made the result {prediction} more likely: {fact}."
    made_less_likely: str = "This made the result {prediction} less likely, but not enough to change it: {fact}."
    raised: str = "This raised the prediction by {amount}: {fact}."
    lowered: str = "This lowered the prediction by {amount}: {fact}."
    took_part: str = "The result depended on this: {fact}."

    # Counterfactuals.
    change: str = "{name} were {new} instead of {old}"
    change_from_missing: str = "{name} were given as {new}"
    counterfactual: str = "The decision would be favorable if {changes}, with everything else the same."
    no_counterfactual: str = "No permitted change to this application would make the decision favorable."
    no_advice: str = (
        "There is no change that we could sensibly advise. The nearest approval would take a change in {names} "
        "that is out of reach, or not clearly for the better."
    )
    search_cut_short: str = (
        "We found no change to advise, but there were too many possibilities to try them all, so one may exist."
    )
    already_favorable: str = "The decision is already favorable."
    passes_but_referred: str = "The score is enough for approval, but the application needs a person's review."
    only_referral: str = (
        "A change could raise the score enough, but the application would still need a person's review."
    )
    nothing_favorable: str = "This model names no favorable result, so there is no decision to turn."
    that_would_make: str = "{advice} That would make {fields}."
    derived_value: str = "{name} {value}"

    # An approval below the best grade.
    short_of_grade: str = "The application is approved, but falls short of grade {grade}."
    points_short_of_grade: str = (
        "The application is approved with a score of {score}. Grade {grade} starts at {needed}."
    )
    better_grade: str = "The grade would be better if {changes}, with everything else the same."
    no_better_grade: str = "No permitted change to this application would bring a better grade."
    no_grade_advice: str = (
        "There is no change that we could sensibly advise. A better grade would take a change in {names} "
        "that is out of reach, or not clearly for the better."
    )

    # A linear leaf.
    equation: str = "prediction = {terms}"
    term: str = "{coefficient} × {name}"
    date_term: str = "{coefficient} × (days from 1970-01-01 to {name})"

    def __post_init__(self) -> None:
        """Wording arrives in imported files too, and `str.format` would follow attributes and obey any width."""
        if self.method not in METHODS:
            raise InputError(f"Explanation method {self.method} is unknown to this release. Upgrade whytree.", "method")
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, str):
                _check_template(field.name, value, field.default)
            elif not isinstance(field.default, bool) and not 1 <= value <= _LARGEST_COUNT:
                raise InputError(f"The wording's {field.name} must be from 1 to {_LARGEST_COUNT}.", field.name)


def default_wording(family: Family) -> Wording:
    """The wording of a new version. A scorecard has tables and rows, where a tree has nodes and branches."""
    if family == "tree":
        return Wording()
    commonest = "so it got the points of the most common row"
    typical = "so it got the points of a typical value"
    return Wording(
        typical_step=f"{{name}} has a value that its table does not list, {typical}",
        typical_missing_step=f"{{name}} is missing, as it never was in training, {typical}",
        typical_warning=f"The table of {{name}} does not list this value, {typical}. Review this decision.",
        typical_missing_warning=f"No training row lacked {{name}}, {typical}. Review this decision.",
        unseen_step=f"{{name}} has a value that its table does not list, {commonest}",
        unseen_missing_step=f"{{name}} is missing, which its table does not list, {commonest}",
        unseen_warning=f"The table of {{name}} does not list this value, {commonest}. Review this decision.",
        unseen_missing_warning=f"The table of {{name}} lists no missing value, {commonest}. Review this decision.",
        unseen_code_step="{name} is {value}, which its table does not list",
        unseen_code_warning=(
            "The table of {name} does not list this code, so it went with the nearest amounts. Review this decision."
        ),
    )


def _placeholders(template: str) -> list[tuple[str, str | None, str | None]]:
    return [(name, spec, conversion) for _, name, spec, conversion in Formatter().parse(template) if name is not None]


def _check_template(name: str, template: str, default: str) -> None:
    allowed = _placeholders(default)
    try:
        used = _placeholders(template)
        valid = len(template) <= _LONGEST_TEMPLATE and len(set(used)) == len(used) and set(used) <= set(allowed)
    except ValueError:
        valid = False
    if not valid:
        names = ", ".join(f"{{{placeholder}}}" for placeholder, _, _ in allowed) or "none"
        raise InputError(
            f"The wording's {name} must be text of at most {_LONGEST_TEMPLATE:,} characters that uses each of its "
            f"placeholders ({names}) at most once, and no other.",
            name,
        )
