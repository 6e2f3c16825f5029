from typing import Annotated

from fastapi import APIRouter, Query

from whytree.service.context import AppContext
from whytree.service.heavy import in_helper
from whytree.service.keys.access import Auditor
from whytree.service.models.names import ModelName, VersionNumber
from whytree.service.monitoring import comparisons, drift
from whytree.service.monitoring.schemas import Comparison, ComparisonRequest, DriftQuery, VersionDrift

router = APIRouter(tags=["monitoring"])


@router.get("/models/{name}/versions/{version}/drift", dependencies=[in_helper("scan")])
def get_drift(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, query: Annotated[DriftQuery, Query()]
) -> VersionDrift:
    """The population stability index of the version's recorded decisions, by feature and by leaf."""
    return drift.version_drift(ctx, name, version, query)


@router.post("/comparisons", dependencies=[in_helper("scan")])
def compare_versions(ctx: AppContext, caller: Auditor, body: ComparisonRequest) -> Comparison:
    """Decide the same rows with two versions, and show whom they treat differently. Nothing is recorded."""
    return comparisons.compare_versions(ctx, body)
