"""The route that gives a version's readiness."""

from fastapi import APIRouter

from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.readiness.checklist import readiness_of
from whytree.service.readiness.schemas import Readiness
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber

router = APIRouter(prefix="/models/{name}", tags=["models"])


@router.get("/versions/{version}/readiness")
@heavy("page")
def get_readiness(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> Readiness:
    """All that a person should weigh before the version goes live, each with its remedy."""
    return readiness_of(ctx, load_version(ctx, name, version))
