"""Whom two versions treat differently, and which of them does better."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from whytree.core.analysis.fairness.groups import group_anyhow
from whytree.core.analysis.monitoring.comparison import (
    Differences,
    Placement,
    VersionAnswers,
    check_comparable,
    matching_classes,
)
from whytree.core.analysis.monitoring.regrading import grade_moves, term_changes
from whytree.core.analysis.monitoring.swaps import paired_change, swap_sets
from whytree.core.analysis.statistics.outcomes import are_selected, known_by_decision
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.schema.columns import Label
from whytree.core.schema.label_map import IGNORE, LabelMap
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.monitoring.learned import LearnedRows, learned_rows
from whytree.service.monitoring.schemas import (
    ChangedSegment,
    Compared,
    Comparison,
    ComparisonRequest,
    GradeMove,
    Move,
    Treatment,
)
from whytree.service.monitoring.verdicts import with_verdict
from whytree.service.populations.baselines import booked_only
from whytree.service.populations.changes import PolicyChange
from whytree.service.populations.conditions import outside_the_sample
from whytree.service.populations.groups import attribute_names
from whytree.service.populations.revisions import input_changes, policy_changes
from whytree.service.populations.sources import PopulationSource
from whytree.service.populations.uncounted import rules_not_counted_in
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version

_NO_LOAN = "No outcome can exist for those whom only the candidate approves: the baseline refused them."
_ALL_LEARNED = (
    "Every row with an outcome was learned from by one of the two versions, so none can show which is better."
    " Compare them on later loans."
)


def compare_versions(ctx: Context, request: ComparisonRequest) -> Comparison:
    """Decide one population with two versions, and report whom they treat differently and which predicts better."""
    baseline = resolve(ctx, request.baseline)
    candidate = resolve(ctx, request.candidate)
    versions = (baseline, candidate)
    check_comparable(baseline.decider, candidate.decider)
    source = replace(PopulationSource.of(ctx, baseline, request), same="inputs")
    try:
        loaded = source.load(versions, attribute_names(request, baseline), outcomes=True, latest=request.limit)
    except Invalid as problem:
        raise _blaming_a_changed_input(problem, baseline, candidate) from None
    source.require_rows(loaded.population)
    bands = baseline.content.bands | request.bands
    groupings = [group_anyhow(column, values, bands.get(column.name)) for column, values in loaded.attributes]
    before = VersionAnswers(baseline.decider, loaded.matrices[0])
    after = VersionAnswers(candidate.decider, loaded.matrices[1])
    differences = Differences(before, after, loaded.weight)

    outcomes = np.full(loaded.population.rows, np.nan) if loaded.y is None else loaded.y
    has_outcome = ~np.isnan(outcomes)
    learned: dict[Version, LearnedRows] = {}
    y = outcomes.copy()  # only those that neither version learned from
    for version, X in zip(versions, loaded.matrices, strict=True) if has_outcome.any() else ():
        learned[version] = learned_rows(ctx, version, X, loaded, baseline)
        y[learned[version].rows] = np.nan
    all_learned = has_outcome.any() and np.isnan(y).all()
    why_unknown = _NO_LOAN if request.decisions else None
    if all_learned:
        why_unknown = _ALL_LEARNED
    swap_in, swap_out = swap_sets(before, after, y, loaded.weight, why_unknown) or (None, None)
    same_outcome = predict_the_same(baseline, candidate)
    if not same_outcome:
        figures = {"cause": "The two versions do not predict the same thing."}
    elif all_learned:
        figures = {"cause": _ALL_LEARNED}
    else:
        figures = paired_change(before, after, y, loaded.weight)

    changes = policy_changes(baseline, candidate)
    graded = (before.graded, after.graded) if before.graded and after.graded else None
    regraded = grade_moves(*graded) if graded else {}
    selected = booked_only(baseline, loaded.population, before.actions) or list(_selection(before, outcomes))
    comparison = Comparison(
        baseline=Compared(model=baseline.name, version=baseline.number),
        candidate=Compared(model=candidate.name, version=candidate.number),
        population=loaded.population,
        weight=None if loaded.weight is None else baseline.content.weight,
        same_model=baseline.model_fingerprint == candidate.model_fingerprint,
        same_outcome=same_outcome,
        policy_changes=changes,
        overall=differences.overall(),
        moves=[Move(start=start, end=end, count=count) for (start, end), count in differences.moves().items()],
        grade_moves=[GradeMove(start=start, end=end, count=count) for (start, end), count in regraded.items()],
        term_changes=term_changes(*graded, loaded.weight) if graded else [],
        attributes=differences.by_group(groupings),
        segments=[
            ChangedSegment(
                count=segment.count,
                baseline=_treatment(baseline, segment.baseline),
                candidate=_treatment(candidate, segment.candidate),
            )
            for segment in differences.segments()
        ],
        swap_in=swap_in,
        swap_out=swap_out,
        outcome_count=int(np.count_nonzero(~np.isnan(y))),
        **figures,
        warnings=[
            *_of_policy(changes),
            *_not_counted(versions, loaded.matrices),
            *selected,
            *_seen_in_training(learned, has_outcome),
            *_of_labels(baseline, candidate),
            *outside_the_sample(ctx, candidate.content, loaded.population),
        ],
    )
    sides = {"baseline": baseline, "candidate": candidate}
    doubted = [side for side, version in sides.items() if learned and learned[version].certainty == "possible"]
    return with_verdict(comparison, doubted)


def _blaming_a_changed_input(problem: Invalid, baseline: Version, candidate: Version) -> Invalid:
    """The refusal of rows that one version cannot read. Where the two read that input differently, it says so."""
    for change in input_changes(baseline, candidate):
        is_named = f"column {change.name!r}," in problem.detail or f"features.{change.name}:" in problem.detail
        if change.change == "changed" and is_named:
            detail = f"The two versions cannot both read these rows. {change.text}"
            return Invalid(problem.code, detail, problem.field)
    return problem


def predict_the_same(baseline: Version, candidate: Version) -> bool:
    """Whether the two have one target and the same labels, however each spells them."""
    matches = sorted(matching_classes(baseline.decider, candidate.decider).tolist())
    same_target = baseline.content.target.casefold() == candidate.content.target.casefold()
    same_classes = matches == list(range(len(baseline.model.classes)))
    swapped = any(IGNORE not in (before, after) for _, before, after in _reclassed(baseline, candidate))
    return same_target and same_classes and not swapped


def _reclassed(baseline: Version, candidate: Version) -> Iterator[tuple[Label, str, str]]:
    """Each status that the two versions' `labels` list under different keys, with those keys."""
    content = baseline.content
    if content.labels is None or candidate.content.labels is None:
        return
    label_map = LabelMap(content.labels, content.readings[content.target])
    for after, values in candidate.content.labels.items():
        for value in values:
            before = label_map.listed_under(value)
            if before is not None and before.casefold() != after.casefold():
                yield value, before, after


def _of_labels(baseline: Version, candidate: Version) -> Iterator[Notice]:
    moved = [f"{value!r} from {before} to {after}" for value, before, after in _reclassed(baseline, candidate)]
    if moved:
        message = f"The candidate's labels move {', '.join(moved[:20])}. Outcomes are read as the baseline reads them."
        yield Notice("labels_differ", message)


def mean_the_same(baseline: Version, candidate: Version) -> bool:
    """Whether the two predict one thing and favor one label, however each spells it."""
    try:
        check_comparable(baseline.decider, candidate.decider)
    except InputError:
        return False
    alike_in_favoring = (baseline.decider.favorable is None) == (candidate.decider.favorable is None)
    return alike_in_favoring and predict_the_same(baseline, candidate)


def _of_policy(changes: list[PolicyChange]) -> Iterator[Notice]:
    """What would break a backend, or silently drop a safeguard, if the candidate took the baseline's place."""
    for change in changes:
        if change.part == "input" and change.change == "changed":
            yield Notice("new_input", change.text, change.name)
        elif change.part == "input" and change.change == "added":
            message = f"The candidate needs {change.name}, and the baseline does not. A request without it gets 422."
            yield Notice("new_input", message, change.name)
        elif change.change == "removed":
            yield Notice("policy_dropped", change.text)


def _not_counted(versions: Sequence[Version], matrices: Sequence[Floats]) -> Iterator[Notice]:
    """A warning for each version with rules that these rows cannot test, or one for both if it would be the same."""
    named: dict[Notice, dict[str, None]] = {}
    for version, X in zip(versions, matrices, strict=True):
        for notice in rules_not_counted_in(version.decider, X):
            named.setdefault(notice, {})[version.reference] = None
    for notice, references in named.items():
        yield replace(notice, message=f"For {' and '.join(references)}: {notice.message}")


def _selection(baseline: VersionAnswers, y: Floats) -> Iterator[Notice]:
    if baseline.approved is not None and are_selected(known := known_by_decision(baseline.approved, y)):
        approved, others = known
        message = (
            f"The outcome is known for {approved.hits:,} of the {approved.rows:,} whom the baseline approves, and for "
            f"{others.hits:,} of the {others.rows:,} whom it does not. So these rows cannot show how those whom only "
            "the candidate approves would do, and the change in AUC tends to favor the candidate: the baseline has "
            "already removed the bad risks that it can see."
        )
        yield Notice("selected_outcomes", message)


def _seen_in_training(learned: dict[Version, LearnedRows], has_outcome: np.ndarray) -> Iterator[Notice]:
    for version, (rows, certainty) in learned.items():
        if certainty == "possible":
            message = f"{version.reference} may have been trained on these rows, which would flatter it."
            yield Notice("training_rows", message)
        elif count := int((rows & has_outcome).sum()):
            message = (
                f"{version.reference} learned from {count:,} of these rows, which would flatter it. Their outcomes are"
                " left out of every figure."
            )
            yield Notice("training_rows", message)


def _treatment(version: Version, place: Placement) -> Treatment:
    leaf = None
    if place.rule is not None:
        rule = f"the rule “{place.rule}” {place.action}s"
    else:
        leaf = version.model.leaf_at(place.lowest)
        rule = version.explainer.segments_text(place.lowest, place.highest, complete=place.doubted)
        if place.doubted:
            rule += "; a value is unlike any in training"
    return Treatment(leaf=leaf, rule=rule, prediction=place.prediction, action=place.action)
