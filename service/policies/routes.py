"""The routes for a version's table of cutoffs, and for revising its policy."""

from typing import Annotated

from fastapi import APIRouter, Query

from whytree.service.kit.access.callers import Auditor, Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.policies.cutoffs import cutoffs_of
from whytree.service.policies.revise import revise
from whytree.service.policies.schemas import Cutoffs, Revision, Stakes
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.schemas import Published

router = APIRouter(prefix="/models/{name}/versions/{version}", tags=["models"])


@router.get("/cutoffs")
@heavy("page")
def get_cutoffs(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, stakes: Annotated[Stakes, Query()]
) -> Cutoffs:
    """What each cutoff would approve, refer and decline under the version's policy, and what it would earn."""
    return cutoffs_of(ctx, load_version(ctx, name, version), stakes)


@router.post("/revise", status_code=201)
@heavy("page")
def revise_version(
    ctx: AppContext, caller: Modeller, name: ModelName, version: VersionNumber, body: Revision
) -> Published:
    """Store the same model, under a new policy or wording, as the next version."""
    return revise(ctx, load_version(ctx, name, version), body, caller)
