"""A version's Evidence tab: what the training rows say of each feature."""

from fastapi import APIRouter, Response

from whytree.service.charts.evidence import characteristic_chart
from whytree.service.evidence.characteristics import characteristics_of
from whytree.service.kit.context import AppContext
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.kit.http.heavy import heavy
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.visits import AuditorVisit

router = APIRouter(prefix="/console/models/{name}/versions/{number}")


@router.get("/evidence")
@heavy("page")
def evidence_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The features by information value, the strongest correlations, and each feature's table beside its chart."""
    version = load_version(ctx, name, number)
    try:
        evidence = characteristics_of(ctx, version)
    except (Invalid, Conflict) as refusal:
        return version_page(ctx, visit, version, "version_evidence", evidence=None, why_none=refusal.detail)
    return version_page(ctx, visit, version, "version_evidence", evidence=evidence, chart_of=characteristic_chart)
