"""The route that gives a version's characteristics."""

from fastapi import APIRouter

from whytree.service.evidence.characteristics import characteristics_of
from whytree.service.evidence.schemas import Characteristics
from whytree.service.kit.access.callers import Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber

router = APIRouter(prefix="/models/{name}/versions/{version}", tags=["models"])


@router.get("/characteristics")
@heavy("page")
def get_characteristics(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> Characteristics:
    """Each feature's bands on the training rows, with their bad rates and weights of evidence, strongest first."""
    return characteristics_of(ctx, load_version(ctx, name, version))
