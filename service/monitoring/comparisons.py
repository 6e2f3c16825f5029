"""Whom two versions treat differently, and which of them does better."""

from collections.abc import Iterator

import numpy as np

from whytree.core.analysis.fairness.groups import group_anyhow
from whytree.core.analysis.monitoring.comparison import Differences, Place, Side, check_comparable
from whytree.core.analysis.monitoring.swaps import paired_change, swap_sets
from whytree.core.analysis.statistics.outcomes import are_selected, known_by_decision
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import label_key
from whytree.service.kit.context import Context
from whytree.service.monitoring.schemas import ChangedSegment, Compared, Comparison, ComparisonRequest, Treatment
from whytree.service.populations.groups import attribute_names
from whytree.service.populations.schemas import Population
from whytree.service.populations.sources import Source
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version

_NO_LOAN = "No outcome can exist for those whom only the candidate approves: the baseline refused them."


def compare_versions(ctx: Context, request: ComparisonRequest) -> Comparison:
    baseline, candidate = resolve(ctx, request.baseline), resolve(ctx, request.candidate)
    check_comparable(baseline.decider, candidate.decider)
    source = Source(ctx, baseline, request.dataset, request.decisions)
    loaded = source.load([baseline, candidate], attribute_names(request, baseline), outcomes=True, latest=request.limit)
    source.require_rows(loaded.population)
    bands = baseline.content.bands | request.bands
    groupings = [group_anyhow(column, values, bands.get(column.name)) for column, values in loaded.attributes]
    before, after = Side(baseline.decider, loaded.matrices[0]), Side(candidate.decider, loaded.matrices[1])
    differences = Differences(before, after)
    y = np.full(loaded.population.rows, np.nan) if loaded.y is None else loaded.y
    swap_in, swap_out = swap_sets(before, after, y, _NO_LOAN if request.decisions else None) or (None, None)
    alike = _outcome_of(baseline) == _outcome_of(candidate)
    return Comparison(
        baseline=Compared(model=baseline.name, version=baseline.number),
        candidate=Compared(model=candidate.name, version=candidate.number),
        population=loaded.population,
        overall=differences.overall(),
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
        **(paired_change(before, after, y) if alike else {"cause": "The two versions do not predict the same thing."}),
        warnings=[*_selection(before, y), *_seen_in_training(baseline, candidate, loaded.population)],
    )


def _outcome_of(version: Version) -> tuple[str, list[str]]:
    return version.content.target.casefold(), list(map(label_key, version.model.classes))


def _selection(baseline: Side, y: Floats) -> Iterator[Notice]:
    if baseline.favorable is not None and are_selected(known := known_by_decision(baseline.favorable, y)):
        approved, refused = known
        message = (
            f"The outcome is known for {approved.hits:,} of the {approved.rows:,} whom the baseline approves, and for "
            f"{refused.hits:,} of the {refused.rows:,} whom it refuses. So these rows cannot show how those whom only "
            "the candidate approves would do, and the change in AUC tends to favor the candidate: the baseline has "
            "already removed the bad risks that it can see."
        )
        yield Notice("selected_outcomes", message)


def _seen_in_training(baseline: Version, candidate: Version, population: Population) -> Iterator[Notice]:
    """Two versions hold out the same rows only if they were split alike."""
    split = ("dataset_sha256", "test_dataset_sha256", "test_fraction", "test_from", "seed", "target", "weight")
    for version in dict.fromkeys([baseline, candidate]):
        unseen = population.kind == "test_rows" and all(
            getattr(version.content, field) == getattr(baseline.content, field) for field in split
        )
        if population.dataset_sha256 == version.content.dataset_sha256 and not unseen:
            message = f"{version.name}@{version.number} may have been trained on these rows, which would flatter it."
            yield Notice("training_rows", message)


def _treatment(version: Version, place: Place) -> Treatment:
    if place.declined_by is not None:
        return Treatment(leaf=None, rule=f"the rule “{place.declined_by}” declines", prediction=place.prediction)
    rule = version.explainer.segments_text(place.lowest, place.highest)
    return Treatment(leaf=version.model.leaf_at(place.lowest), rule=rule, prediction=place.prediction)
