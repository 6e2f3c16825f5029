"""A whole audit of one model on one population."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from whytree.core.analysis.fairness.direct_use import DirectUse, direct_use
from whytree.core.analysis.fairness.figures import (
    THRESHOLD,
    AuditedRows,
    GroupFigures,
    Verdict,
    audited_rows,
    group_figures,
)
from whytree.core.analysis.fairness.groups import JOINER, SIZEABLE_ROWS, Edge, EstimatedGrouping, Grouping, intersect
from whytree.core.analysis.fairness.proxies import Proxy, find_proxies
from whytree.core.analysis.fairness.reviews import GroupReviews, Recorded, reviews_by_group
from whytree.core.analysis.fairness.terms import GroupTerms, TermGap, terms_by_group
from whytree.core.analysis.fairness.tracing import FeatureGap, GapTracer, SplitGap
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.analysis.statistics.intervals import holm
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError, Notice, Progress, no_progress, part_of
from whytree.core.kit.numbers import whole_percent
from whytree.core.policy.actions import REFER
from whytree.core.policy.policy import Decider

MANY_TESTS = 5
MOST_DEFAULT_PAIRS = 15
_MANY_REFERRED = 0.1
_SPLITS_LISTED = 20_000  # for one attribute, shared among its groups


@dataclass(frozen=True)
class AttributeFigures:
    """The groups of one attribute, or of an intersection of several `columns`.

    The `verdict` is `disparity` if any group has one, and `no_disparity` if all have that verdict. A group that
    names no one kind of people, such as "not available", comes last, and counts only if there is no other.

    If the attribute is `estimated`, each row counts toward each group by its probability, and a count is their sum,
    rounded. `same_as` names another column of the same attribute, which speaks for this one in the findings. To have
    this one reported in full, give it a `reference` or audit it alone. Only recorded decisions have `reviews`, and
    only a version with grades has `terms`.
    """

    name: str
    columns: list[str]  # more than one for an intersection
    bands: list[Edge] | None
    reference: str
    reference_named: bool  # by the caller, and not by the default rule
    verdict: Verdict  # disparity if any group has one, no_disparity if all do; groups set aside do not count
    groups: list[GroupFigures]
    proxies: list[Proxy]
    estimated: bool = False  # its rows are weighted by probabilities, and its counts are their sums, rounded
    reviews: list[GroupReviews] = field(default_factory=list)  # only of recorded decisions
    same_as: str | None = None  # the column under which this one's attribute is reported, if that is another
    terms: list[GroupTerms] = field(default_factory=list)  # only if there are grades


@dataclass(frozen=True)
class AuditFigures:
    """Everything that an audit measures, before any of it is put into words."""

    attributes: list[AttributeFigures]
    protected_features: list[DirectUse]
    tests: int
    warnings: list[Notice]


@dataclass(frozen=True)
class AuditChoices:
    """What an auditor may choose, beside the groups themselves."""

    references: Mapping[str, str] = field(default_factory=dict)  # by attribute, the group to compare the others with
    threshold: float = THRESHOLD  # the impact ratio under which there is a disparity
    protected: Collection[str] = ()  # more attributes whose direct use is to be checked
    seed: int = 0
    same_as: Mapping[str, str] = field(default_factory=dict)  # by column, another that speaks for its attribute


def with_intersections(
    singles: Sequence[Grouping], wanted: Sequence[Sequence[str]] | None, repeats: Collection[str] = ()
) -> tuple[list[Grouping], list[Notice]]:
    """The single attributes, and then their `wanted` intersections: by default, every pair that is not too large.

    The columns in `repeats` hold an attribute that another holds too, and are in no default pair.
    """
    if wanted is not None:
        by_name = {grouping.name: grouping for grouping in singles}
        return [*singles, *(intersect([by_name[name] for name in names]) for names in wanted)], []
    groupings = list(singles)
    skipped = []
    for pair in combinations([grouping for grouping in singles if grouping.name not in repeats], 2):
        if all(isinstance(grouping, EstimatedGrouping) for grouping in pair):
            continue
        try:
            crossed = intersect(pair) if len(groupings) - len(singles) < MOST_DEFAULT_PAIRS else None
        except InputError:
            crossed = None
        if crossed is None:
            skipped.append(JOINER.join(grouping.name for grouping in pair))
        else:
            groupings.append(crossed)
    message = f"These intersections were left out, as there would be too many groups: {', '.join(skipped)}."
    return groupings, [Notice("intersections_left_out", message)] if skipped else []


def audit(
    decider: Decider,
    X: Floats,
    y: np.ndarray | None,
    groupings: Sequence[Grouping],
    choices: AuditChoices | None = None,
    *,
    recorded: Recorded | None = None,
    progress: Progress = no_progress,
) -> AuditFigures:
    """Compare the groups of each attribute, trace each gap to its splits, and look for proxies and direct use.

    `y` holds positions in the model's classes, or true numbers, and NaN where the outcome is unknown. With `recorded`,
    the decisions are the final ones in the log, and not `decider`'s own.
    """
    choices = choices or AuditChoices()
    audited = audited_rows(decider, X, y, None if recorded is None else recorded.final)
    graded = None
    if decider.grades and audited.actions is not None:
        graded = GradedRows.of(decider, audited.segments, audited.actions, recorded.reviewed if recorded else None)
    tracer = GapTracer(decider.model, X, _by_model(decider, audited), audited.segments)
    proxies = find_proxies(decider.model, X, groupings, seed=choices.seed, progress=part_of(progress, 0.05, 0.5))
    attributes = []
    for position, (grouping, found) in enumerate(zip(groupings, proxies, strict=True)):
        progress(0.5 + 0.3 * position / len(groupings), "comparing groups")
        reference = _named_reference(grouping, choices.references)
        attribute = _attribute(audited, tracer, grouping, reference, choices.threshold, found)
        reviews = [] if recorded is None else reviews_by_group(recorded, grouping)
        reviews.sort(key=lambda each: grouping.set_aside[grouping.labels.index(each.group)].item())
        terms = terms_by_group(graded, grouping, attribute.reference) if graded else []
        attributes.append(replace(attribute, reviews=reviews, terms=terms, same_as=choices.same_as.get(grouping.name)))
    watched = {*choices.protected, *(name for grouping in groupings for name in grouping.columns)}
    uses = [
        direct_use(decider, X, feature, progress=part_of(progress, 0.8, 1.0))
        for feature, column in enumerate(decider.columns)
        if column.name in watched
    ]
    p_values = [group.p_value for each in attributes for group in each.groups if group.p_value is not None]
    attributes = _with_adjusted_terms(_with_adjusted(attributes, p_values))
    return AuditFigures(attributes, uses, len(p_values), _warnings(attributes, audited, len(p_values)))


def _by_model(decider: Decider, audited: AuditedRows) -> Floats:
    """Each row's `AuditedRows.measure`, had the model and its cutoff alone decided."""
    return audited.measure if audited.favorable is None else decider.approves[audited.segments].astype(np.float64)


def _with_policy_gap(group: GroupFigures, gap: float) -> GroupFigures:
    """A group's figures with the `gap` that rules and reviews add, so that the parts still add up to the whole gap."""
    rest = gap + sum(part.gap for part in group.gap_by_split if part.node is None)
    by_split = [*(part for part in group.gap_by_split if part.node is not None), SplitGap(None, None, rest)]
    rest = gap + sum(part.gap for part in group.gap_by_feature if part.feature is None)
    by_feature = [*(part for part in group.gap_by_feature if part.feature is not None), FeatureGap(None, rest, 0)]
    by_feature.sort(key=lambda part: -abs(part.gap))
    return replace(group, gap_by_split=by_split, gap_by_feature=by_feature, gap_from_policy=gap)


def _named_reference(grouping: Grouping, references: Mapping[str, str]) -> str | None:
    """The reference group that the caller named, if any.

    An intersection with no reference of its own takes that of each of its attributes, if all are named.
    """
    if grouping.name in references:
        return references[grouping.name]
    if all(name in references for name in grouping.columns):
        combined = JOINER.join(references[name] for name in grouping.columns)
        return combined if combined in grouping.labels else None
    return None


def _attribute(
    audited: AuditedRows,
    tracer: GapTracer,
    grouping: Grouping,
    reference: str | None,
    threshold: float,
    proxies: list[Proxy],
) -> AttributeFigures:
    groups = group_figures(audited, grouping, reference, threshold)
    base = next(position for position, group in enumerate(groups) if group.is_reference)
    compared = [position for position, group in enumerate(groups) if group.count and position != base]
    overruled = audited.measure - tracer.measure  # by row, what rules and reviews changed of the model's decision
    reference_members = grouping.membership(base)
    for position in compared:
        own = grouping.membership(position)
        by_split, by_feature = tracer.trace(own, reference_members, _SPLITS_LISTED // len(compared))
        groups[position] = replace(groups[position], gap_by_split=by_split, gap_by_feature=by_feature)
        if overruled.any():
            gap = own.mean(overruled) - reference_members.mean(overruled)
            groups[position] = _with_policy_gap(groups[position], gap)
    judged = [position for position in compared if not groups[position].set_aside] or compared
    verdicts = {groups[position].verdict for position in judged}
    verdict: Verdict = "no_disparity" if verdicts == {"no_disparity"} else "insufficient_evidence"
    return AttributeFigures(
        name=grouping.name,
        columns=list(grouping.columns),
        bands=None if grouping.bands is None else list(grouping.bands),
        reference=groups[base].group,
        reference_named=reference is not None,
        verdict="disparity" if "disparity" in verdicts else verdict,
        groups=sorted(groups, key=lambda group: group.set_aside),
        proxies=proxies,
        estimated=isinstance(grouping, EstimatedGrouping),
    )


def _with_adjusted(attributes: list[AttributeFigures], p_values: list[float]) -> list[AttributeFigures]:
    adjusted = iter(holm(p_values))

    def adjust(group: GroupFigures) -> GroupFigures:
        return group if group.p_value is None else replace(group, adjusted_p_value=next(adjusted))

    return [replace(attribute, groups=[adjust(group) for group in attribute.groups]) for attribute in attributes]


def _with_adjusted_terms(attributes: list[AttributeFigures]) -> list[AttributeFigures]:
    """The tests of terms are a family of their own, so that adding grades changes no figure about approvals."""
    gaps = [gap for attribute in attributes for group in attribute.terms for gap in group.terms]
    adjusted = iter(holm([gap.p_value for gap in gaps if gap.p_value is not None]))

    def adjust(gap: TermGap) -> TermGap:
        return gap if gap.p_value is None else replace(gap, adjusted_p_value=next(adjusted))

    return [
        replace(attribute, terms=[replace(group, terms=list(map(adjust, group.terms))) for group in attribute.terms])
        for attribute in attributes
    ]


def _warnings(attributes: list[AttributeFigures], audited: AuditedRows, tests: int) -> list[Notice]:
    warnings = []
    if tests >= MANY_TESTS:
        message = (
            f"{tests} groups were tested, so one may stand out by chance. Each interval holds for its own group; "
            "the adjusted p-values allow for all of them together."
        )
        warnings.append(Notice("many_tests", message))
    unknown = int(np.isnan(audited.outcome).sum())
    if unknown == len(audited.outcome):
        warnings.append(Notice("no_outcomes", "No outcome is known, so there are no error rates or historical gap."))
    elif audited.outcomes_selected:
        approved, refused = audited.outcomes_known
        message = (
            f"The outcome is known for {approved.hits:,} of the {approved.rows:,} who got the favorable decision, and "
            f"for {refused.hits:,} of the {refused.rows:,} who did not. True and false positive rates, their gaps, "
            "the AUC and the historical gap need outcomes of both alike, so they are not given."
        )
        warnings.append(Notice("selected_outcomes", message))
    elif unknown:
        message = (
            f"The outcome of {unknown:,} of the {len(audited.outcome):,} rows is not known. Error rates and the "
            "historical gap rest on the others, and mislead if those were picked, as by an earlier model's approval."
        )
        warnings.append(Notice("partial_outcomes", message))
    referred = float(np.mean(audited.actions == REFER)) if audited.actions is not None else 0.0
    if referred >= _MANY_REFERRED:
        message = (
            f"{whole_percent(referred)} of the rows are referred, and count as not approved. So the impact ratios may "
            "change once people have decided them. Read each group's rate of declines too."
        )
        warnings.append(Notice("many_referred", message))
    for attribute in attributes:
        if len(attribute.columns) == 1 and attribute.same_as is None:
            warnings += _attribute_warnings(attribute)
    return warnings


def _attribute_warnings(attribute: AttributeFigures) -> list[Notice]:
    name = attribute.name
    warnings = []
    if attribute.estimated:
        message = (
            f"The groups of {name} are estimates: each row counts toward each group by its probability. That blurs "
            "the groups together, so a true gap is usually wider than the one shown, though it can be narrower. The "
            "intervals allow for the weights, but not for mistakes in the probabilities."
        )
        warnings.append(Notice("estimated_groups", message, name))
    present = [group for group in attribute.groups if group.count]
    largest = max(present, key=lambda group: (not group.set_aside, group.count))
    if len(present) == 1:
        message = f"Every row's {name} is {present[0].group}, so there is nobody to compare with."
        if present[0].missing:
            message = f"No row has a value for {name}, so there is nobody to compare. Send it with each applicant."
        return [*warnings, Notice("one_group", message, name)]
    for group in present:
        if group.missing:
            message = f"Rows with no {name} form the group {group.group}, of {group.count:,}."
            warnings.append(Notice("missing_group", message, name))
        if group.is_reference and group.count < max(SIZEABLE_ROWS, largest.count / 10):
            message = (
                f"The reference for {name}, {group.group}, is a group of just {group.count:,}, so ratios are rough."
            )
            if largest.count >= SIZEABLE_ROWS and group.count >= SIZEABLE_ROWS:
                message += f" An audit with {largest.group} as the reference would have narrower intervals."
            warnings.append(Notice("small_reference", message, name))
    return warnings
