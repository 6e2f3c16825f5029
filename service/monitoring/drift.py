"""How far a version's traffic has moved from its training rows."""

from whytree.core.analysis.monitoring.drift import measure_drift
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.monitoring.schemas import DriftQuery, VersionDrift
from whytree.service.populations.baselines import baseline_of, booked_only
from whytree.service.populations.sources import PopulationSource
from whytree.service.registry.cache import load_version


def version_drift(ctx: Context, name: str, number: int, query: DriftQuery | None = None) -> VersionDrift:
    """The drift of a version's recorded decisions, or of a data set. With no traffic yet, every index is null."""
    query = query or DriftQuery()
    if query.dataset is not None and (query.start or query.end):
        raise Invalid("two_populations", "from and to choose recorded decisions. Send them or dataset.", "dataset")
    version = load_version(ctx, name, number)
    if not version.content.drift.features:
        detail = f"{name}@{number} was imported with no data set to measure drift from. Import its file again with one."
        raise Conflict("rows_absent", detail)
    source = PopulationSource(ctx, version, query.dataset, query if query.dataset is None else None)
    loaded = source.load([version], latest=query.limit)
    baseline, cautions = baseline_of(ctx, version)
    (X,) = loaded.matrices
    decider = version.decider
    if booked := booked_only(version, loaded.population, None if decider.favorable is None else decider.actions(X)):
        baseline = baseline.of_approved(decider)
    drift = measure_drift(version.model, baseline, X, loaded.weight)
    warnings = [each for each in source.warnings(loaded.population) if each.code != "training_rows"] + cautions + booked
    return VersionDrift(model=name, version=number, population=loaded.population, warnings=warnings, **vars(drift))
