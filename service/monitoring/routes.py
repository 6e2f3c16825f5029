"""The routes for a version's drift, and for comparing two versions."""

from typing import Annotated

from fastapi import APIRouter, Query

from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.monitoring import comparisons, drift
from whytree.service.monitoring.schemas import Comparison, ComparisonRequest, DriftQuery, VersionDrift
from whytree.service.registry.names import ModelName, VersionNumber

router = APIRouter(tags=["monitoring"])


@router.get("/models/{name}/versions/{version}/drift")
@heavy("scan")
def get_drift(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, query: Annotated[DriftQuery, Query()]
) -> VersionDrift:
    """The population stability index of the version's recorded decisions, by feature and by leaf."""
    return drift.version_drift(ctx, name, version, query)


@router.post("/comparisons")
@heavy("scan")
def compare_versions(ctx: AppContext, caller: Auditor, body: ComparisonRequest) -> Comparison:
    """Decide the same rows with two versions, and show whom they treat differently. Nothing is recorded.

    Two versions with different favorable labels are refused. Each works out its own derived fields, and a rule on an
    input that the rows lack is not counted. A model from another tool may have learned from the data set that it was
    imported with, or from the baseline's, so on those rows it is never called the better one.
    """
    return comparisons.compare_versions(ctx, body)
