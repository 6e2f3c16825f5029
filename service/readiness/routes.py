"""The routes that give a version's readiness, and that promote a version and answer with it."""

from fastapi import APIRouter

from whytree.service.kit.access.callers import Admin, Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.readiness.checklist import readiness_of
from whytree.service.readiness.schemas import Promotion, Readiness
from whytree.service.registry import aliases
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import AliasName, ModelName, VersionNumber
from whytree.service.registry.schemas import AliasTarget

router = APIRouter(prefix="/models/{name}", tags=["models"])


@router.get("/versions/{version}/readiness")
@heavy("page")
def get_readiness(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> Readiness:
    """All that a person should weigh before the version goes live, each with its remedy."""
    return readiness_of(ctx, load_version(ctx, name, version))


@router.put("/aliases/{alias}")
@heavy("check")
def set_alias(ctx: AppContext, caller: Admin, name: ModelName, alias: AliasName, body: AliasTarget) -> Promotion:
    """Point an alias at a version, whatever its concerns. Moving `production` promotes or rolls back."""
    readiness = readiness_of(ctx, load_version(ctx, name, body.version))
    change = aliases.set_alias(ctx, name, alias, body, caller)
    return Promotion(**dict(change), concerns=readiness.concerns)
