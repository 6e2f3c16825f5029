"""Whom two versions treat differently."""

from whytree.core.analysis.fairness.groups import group_anyhow
from whytree.core.analysis.monitoring.comparison import Differences, Place, Side, check_comparable
from whytree.service.kit.context import Context
from whytree.service.monitoring.schemas import ChangedSegment, Compared, Comparison, ComparisonRequest, Treatment
from whytree.service.populations.groups import attribute_names
from whytree.service.populations.sources import Source
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version


def compare_versions(ctx: Context, request: ComparisonRequest) -> Comparison:
    baseline, candidate = resolve(ctx, request.baseline), resolve(ctx, request.candidate)
    check_comparable(baseline.decider, candidate.decider)
    source = Source(ctx, baseline, request.dataset, request.decisions)
    loaded = source.load([baseline, candidate], attribute_names(request, baseline), latest=request.limit)
    source.require_rows(loaded.population)
    bands = baseline.content.bands | request.bands
    groupings = [group_anyhow(column, values, bands.get(column.name)) for column, values in loaded.attributes]
    differences = Differences(Side(baseline.decider, loaded.matrices[0]), Side(candidate.decider, loaded.matrices[1]))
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
    )


def _treatment(version: Version, place: Place) -> Treatment:
    rule = version.explainer.segments_text(place.lowest, place.highest)
    return Treatment(leaf=version.model.leaf_at(place.lowest), rule=rule, prediction=place.prediction)
