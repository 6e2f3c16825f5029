"""What an audit says of the groups of one column or intersection, in plain words."""

from collections.abc import Iterator, Sequence

from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.figures import GroupFigures, verdict_of
from whytree.core.analysis.fairness.groups import FEWEST_TO_CLEAR, SIZEABLE_ROWS, is_set_aside
from whytree.core.analysis.statistics import intervals
from whytree.core.analysis.statistics.intervals import excludes
from whytree.core.kit.numbers import amount, counted, percent, points, ratio, ratio_range, size, whole
from whytree.service.audits.schemas import Audit
from whytree.service.reports.findings import MOST_NAMED, Finding, FindingLevel, finding, listed, most_serious_first

_NOTABLE_SCORE_GAP = 0.2  # standard deviations


def findings_on(attribute: AttributeFigures, audit: Audit) -> list[Finding]:
    """The findings on a column's or an intersection's decisions, and on a column's proxies and errors too."""
    threshold = audit.settings.threshold
    findings = [_predictions(attribute)] if audit.favorable is None else list(_rates(attribute, threshold))
    if attribute.estimated:
        for each in findings:
            each.points.append("These groups are estimates, so the true gap may well be wider.")
    if len(attribute.columns) == 1:
        findings += [*_error_rates(attribute), *_proxies(attribute)]
    return most_serious_first(findings)


def compared_groups(attribute: AttributeFigures) -> list[GroupFigures]:
    """An attribute's groups but for the reference and the empty: the most surely behind first, those set aside last."""
    others = (group for group in attribute.groups if group.count and not group.is_reference)
    return sorted(others, key=lambda group: (group.set_aside, standing(group)))


def judged_groups(attribute: AttributeFigures) -> list[GroupFigures]:
    """The compared groups on which the verdict rests. Those set aside count only if there are no others."""
    groups = compared_groups(attribute)
    return [group for group in groups if not group.set_aside] or groups


def standing(group: GroupFigures) -> float:
    """The best that a group's impact ratio or score gap may plausibly be."""
    interval = group.impact_ratio_interval or group.score_gap_interval
    return float("inf") if interval is None else interval[1]


def reference_group(attribute: AttributeFigures) -> GroupFigures:
    """The group that an attribute's others are compared with."""
    return next(group for group in attribute.groups if group.is_reference)


def _quoted(groups: Sequence[GroupFigures]) -> str:
    return listed([f"“{group.group}”" for group in groups])


def _rows(count: int) -> str:
    return counted(count, "applicant")


def _with_interval(group: GroupFigures, threshold: float) -> str:
    return f"{ratio(group.impact_ratio)} (95% interval {ratio_range(group.impact_ratio_interval, threshold)})"


def _rates(attribute: AttributeFigures, threshold: float) -> Iterator[Finding]:
    """The findings on an attribute's rates of approval.

    Verdicts look only for groups behind the reference, which would hide the reference's own gap from a group ahead.
    """
    base = reference_group(attribute)
    ahead = [group for group in reversed(judged_groups(attribute)) if _leaves_behind(group, base, threshold)]
    if ahead:
        remedy = "without naming one" if attribute.reference_named else f"with “{ahead[0].group}” as the reference"
        yield finding(
            "reference_behind",
            "concern",
            attribute.name,
            f"By {attribute.name}, the reference, “{base.group}”, gets the favorable decision less often than "
            f"{_quoted(ahead)}",
            f"{percent(base.favorable_rate)} of “{base.group}” got it, against {percent(ahead[0].favorable_rate)} of "
            f"“{ahead[0].group}”. With that group as the reference, this would be a disparity.",
            f"The verdicts here look only for groups that are behind the reference. Audit again {remedy}.",
        )
    if not ahead or attribute.verdict != "no_disparity":
        yield _decisions(attribute, threshold)
    if attribute.verdict != "disparity" and len(attribute.columns) == 1:
        yield from _declines(attribute, threshold)


def _declines(attribute: AttributeFigures, threshold: float) -> Iterator[Finding]:
    """A gap in declines, which rates of approval hide where the other groups are referred instead."""
    groups = [group for group in attribute.groups if group.count and not group.set_aside]
    if not any(group.referral_rate for group in groups):
        return
    sizeable = [group for group in groups if group.count >= SIZEABLE_ROWS]
    best = min(sizeable or groups, key=lambda group: group.decline_rate or 0.0)
    ratios = [(intervals.ratio(_not_declined(group), _not_declined(best)), group) for group in groups]
    behind = [(spared, group) for spared, group in ratios if verdict_of(spared.interval, threshold) == "disparity"]
    if behind:
        spared, worst = min(behind, key=lambda pair: pair[0].value or 0.0)
        yield finding(
            "decline_disparity",
            "concern",
            attribute.name,
            f"By {attribute.name}, “{worst.group}” is declined more often than “{best.group}”",
            _referrals(worst, best),
            f"Counting everyone who is not declined, the ratio is {ratio(spared.value)} (95% interval "
            f"{ratio_range(spared.interval, threshold)}). That would be the ratio of approvals if every referral were "
            "approved.",
        )


def _not_declined(group: GroupFigures) -> intervals.Count:
    return intervals.Count(round(group.count * (1 - (group.decline_rate or 0.0))), group.count)


def _leaves_behind(group: GroupFigures, base: GroupFigures, threshold: float) -> bool:
    counts = (intervals.Count(each.favorable_count or 0, each.count) for each in (base, group))
    return verdict_of(intervals.ratio(*counts).interval, threshold) == "disparity"


def _doubt(group: GroupFigures, base: GroupFigures, threshold: float) -> str:
    if group.count < FEWEST_TO_CLEAR:
        return f"“{group.group}” has only {_rows(group.count)}, which is too few to rule a disparity out."
    return (
        f"“{group.group}”, with {_rows(group.count)}, has an impact ratio of {_with_interval(group, threshold)} "
        f"against “{base.group}”. The true ratio may lie on either side of {threshold:g}."
    )


def _decisions(attribute: AttributeFigures, threshold: float) -> Finding:
    name = attribute.name
    base = reference_group(attribute)
    groups = judged_groups(attribute)
    behind = [group for group in groups if group.verdict == "disparity"]
    unsure = [group for group in groups if group.verdict == "insufficient_evidence"]
    if behind:
        verb = "gets" if len(behind) == 1 else "get"
        title = f"By {name}, {_quoted(behind)} {verb} the favorable decision less often than “{base.group}”"
        single = len(attribute.columns) == 1
        return finding(
            "disparity",
            "concern",
            name,
            title,
            *(_disparity(group, base, threshold) for group in behind[: MOST_NAMED if single else 1]),
            _history(behind[0]) if single else None,
            _cause(behind[0]) if single else None,
            _referrals(behind[0], base) if single else None,
            _beyond_model(behind[0]) if single else None,
            f"For {_quoted(unsure)}, the ratio may lie on either side of the threshold." if unsure else None,
        )
    if not groups or not base.favorable_count:
        why = f"Nobody in the reference group, “{base.group}”, got the favorable decision."
        why = why if groups else f"Every applicant is in one group, “{base.group}”."
        return finding("insufficient_evidence", "open", name, f"By {name}, no ratio can be worked out", why)
    if unsure:
        sentences = [_doubt(group, base, threshold) for group in unsure[:MOST_NAMED]]
        title = f"By {name}, the evidence is insufficient for {_quoted(unsure)}"
        return finding("insufficient_evidence", "open", name, title, *sentences)
    lowest = min(groups, key=lambda group: group.impact_ratio or 0.0)
    return finding(
        "no_disparity",
        "note",
        name,
        f"By {name}, no group falls below the threshold",
        f"Every interval lies above {threshold:g}. The lowest impact ratio is that of “{lowest.group}”: "
        f"{_with_interval(lowest, threshold)} against “{base.group}”.",
        f"That gap is smaller than the threshold allows, but too large to be chance: about {whole(lowest.shortfall)} "
        f"of the group's {_rows(lowest.count)}."
        if (lowest.adjusted_p_value or 0.0) < 0.05 and (lowest.shortfall or 0.0) > 0
        else None,
    )


def _disparity(group: GroupFigures, base: GroupFigures, threshold: float) -> str:
    return (
        f"{percent(group.favorable_rate)} of “{group.group}” got it, against {percent(base.favorable_rate)}. "
        f"The impact ratio is {_with_interval(group, threshold)}, below the threshold of {threshold:g}. "
        f"At the reference's rate, about {whole(group.shortfall)} more of these {_rows(group.count)} would have got it."
    )


def _history(group: GroupFigures) -> str | None:
    """A sentence that sets the model's gap against the gap in the outcomes themselves."""
    interval = group.label_impact_ratio_interval
    ours = group.impact_ratio
    theirs = group.label_impact_ratio
    if ours is None or theirs is None:
        return None
    relation = "about the same as"
    if excludes(interval, ours) and excludes(group.impact_ratio_interval, theirs):
        relation = "wider than" if ours < theirs else "narrower than"
    return (
        f"In the recorded outcomes, the ratio for “{group.group}” is {ratio(group.label_impact_ratio)} "
        f"({ratio_range(interval)}). The model's gap is {relation} that."
    )


def _cause(group: GroupFigures) -> str | None:
    """A sentence on the features whose splits make most of the gap."""
    if not group.gap:
        return None
    shares = [(part.gap / group.gap, part.feature) for part in group.gap_by_feature if part.feature is not None]
    if not shares:
        return None
    (share, feature), *rest = sorted(shares, reverse=True)
    if share > 1.005:
        return f"Splits on {feature} account for the whole gap of “{group.group}”; the others, together, narrow it."
    following = f", and those on {rest[0][1]} for {rest[0][0]:.0%}" if rest and rest[0][0] >= 0.1 else ""
    return f"Splits on {feature} account for {share:.0%} of the gap of “{group.group}”{following}."


def _referrals(group: GroupFigures, base: GroupFigures) -> str | None:
    if not (group.referral_rate or base.referral_rate):
        return None
    return (
        f"Of “{group.group}”, {percent(group.referral_rate)} are referred and {percent(group.decline_rate)} declined, "
        f"against {percent(base.referral_rate)} and {percent(base.decline_rate)}. A referral is not an approval."
    )


def _beyond_model(group: GroupFigures) -> str | None:
    if not (group.gap and group.gap_from_policy):
        return None
    effect = "widen" if group.gap_from_policy < 0 else "narrow"
    return f"Rules, referrals and reviews together {effect} the gap by {size(abs(group.gap_from_policy))} points."


def _predictions(attribute: AttributeFigures) -> Finding:
    """The finding on a regression's mean predictions."""
    name = attribute.name
    base = reference_group(attribute)
    apart = [group for group in judged_groups(attribute) if excludes(group.score_gap_interval, 0.0)]
    if not apart:
        title = f"By {name}, no difference in predictions is shown"
        return finding("no_score_gap", "note", name, title, "No group's mean is clearly apart from the reference's.")
    apart.sort(key=lambda group: -abs(group.score_gap or 0.0))
    sentences = [
        f"The mean prediction for “{group.group}” is {amount(group.mean_score)}, against {amount(base.mean_score)}: "
        f"a gap of {ratio(group.score_gap)} standard deviations (95% interval {ratio_range(group.score_gap_interval)})."
        for group in apart[:MOST_NAMED]
    ]
    level: FindingLevel = "concern" if abs(apart[0].score_gap or 0.0) >= _NOTABLE_SCORE_GAP else "note"
    title = f"By {name}, predictions for {_quoted(apart)} differ from those for “{base.group}”"
    return finding("score_gap", level, name, title, *sentences, _cause(apart[0]))


def _proxies(attribute: AttributeFigures) -> Iterator[Finding]:
    used = [proxy for proxy in attribute.proxies if proxy.is_proxy and proxy.used]
    if used:
        what = "a proxy" if len(used) == 1 else "proxies"
        first, *others = used
        strengths = [f"{proxy.feature} {ratio(proxy.strength)}" for proxy in others]
        yield finding(
            "proxy",
            "concern" if attribute.verdict == "disparity" else "note",
            attribute.name,
            f"The model uses {what} for {attribute.name}: {listed([proxy.feature for proxy in used])}",
            f"Knowing only an applicant's {first.feature}, one can tell “{first.group}” from the others with a "
            f"strength of {ratio(first.strength)} (95% interval {ratio_range(first.strength_interval)}), where 0.5 "
            f"is a guess and 1 is certainty. So the model can act on {attribute.name} through it.",
            f"The strength of the others: {', '.join(strengths)}." if others else None,
        )


def _error_rates(attribute: AttributeFigures) -> Iterator[Finding]:
    base = reference_group(attribute)
    missed = [
        group
        for group in judged_groups(attribute)
        if group.equal_opportunity_gap_interval is not None and group.equal_opportunity_gap_interval[1] < 0
    ]
    if missed:
        sentences = [
            f"Among applicants whose outcome was in fact favorable, {percent(group.true_positive_rate)} of "
            f"“{group.group}” got the favorable decision, against {percent(base.true_positive_rate)} of "
            f"“{base.group}”: {points(group.equal_opportunity_gap)} points "
            f"(95% interval {' to '.join(map(points, group.equal_opportunity_gap_interval or ()))})."
            for group in missed[:MOST_NAMED]
        ]
        title = f"By {attribute.name}, good applicants are approved less often among {_quoted(missed)}"
        yield finding("equal_opportunity", "concern", attribute.name, title, *sentences)


def review_findings(attribute: AttributeFigures, threshold: float) -> Iterator[Finding]:
    """A finding if reviewers favor some group. Reviews are few, so a gap among them can hide in the final rates."""
    counts = {
        each.group: intervals.Count(each.approved_on_review or 0, each.reviewed)
        for each in attribute.reviews
        if each.reviewed
    }
    if not counts:
        return
    named = [group for group in counts if not is_set_aside(group)] or list(counts)
    best = max(named, key=lambda group: intervals.wilson(counts[group].rate, counts[group].rows)[0])
    ratios = {group: intervals.ratio(count, counts[best]) for group, count in counts.items()}
    if behind := [group for group in named if verdict_of(ratios[group].interval, threshold) == "disparity"]:
        names = listed([f"“{group}”" for group in behind])
        sentences = [
            f"People approved {whole(counts[group].hits)} of the {whole(counts[group].rows)} cases of “{group}” that"
            f" they reviewed, against {whole(counts[best].hits)} of {whole(counts[best].rows)} for “{best}”."
            for group in behind[:MOST_NAMED]
        ]
        title = f"By {attribute.name}, reviewers approve {names} less often than “{best}”"
        yield finding("review_disparity", "concern", attribute.name, title, *sentences)
