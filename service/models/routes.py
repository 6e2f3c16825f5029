from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from whytree.core.export.nodes import tree_nodes
from whytree.service.context import AppContext
from whytree.service.gateway.bodies import read_body
from whytree.service.heavy import hand_over, in_helper
from whytree.service.keys.access import Admin, Auditor
from whytree.service.models import aliases, inspection, registry, transfer
from whytree.service.models.cache import LIGHT_BYTES, load_version
from whytree.service.models.content import VersionFile
from whytree.service.models.names import AliasName, ModelName, VersionNumber
from whytree.service.models.schemas import (
    AliasChange,
    AliasTarget,
    JsonTree,
    ModelDetail,
    ModelSummary,
    NodeSplits,
    Published,
    TreeFormat,
    VersionDetail,
    VersionSummary,
)
from whytree.service.paging import Page, Paging
from whytree.service.schemas import Text

router = APIRouter(prefix="/models", tags=["models"])

_VERSION = "/{name}/versions/{version}"
_AS_TEXT: dict[str, Any] = {media: {"schema": {"type": "string"}} for _, media in inspection.TEXT_FORMATS.values()}
_FILE_BODY = {
    "required": True,
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/VersionFile"}}},
}


@router.get("")
def list_models(ctx: AppContext, caller: Auditor, paging: Annotated[Paging, Query()]) -> Page[ModelSummary]:
    """The models, by name."""
    return registry.list_models(ctx, paging)


@router.get("/{name}")
def get_model(ctx: AppContext, caller: Auditor, name: ModelName) -> ModelDetail:
    """A model's aliases, and who moved them when."""
    return registry.get_model(ctx, name)


@router.put("/{name}/aliases/{alias}")
def set_alias(ctx: AppContext, caller: Admin, name: ModelName, alias: AliasName, body: AliasTarget) -> AliasChange:
    """Point an alias at a version. Moving `production` promotes or rolls back."""
    return aliases.set_alias(ctx, name, alias, body, caller)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def remove_alias(ctx: AppContext, caller: Admin, name: ModelName, alias: AliasName) -> None:
    """Remove an alias other than `production`. Its history stays."""
    aliases.remove_alias(ctx, name, alias, caller)


@router.get("/{name}/versions")
def list_versions(
    ctx: AppContext, caller: Auditor, name: ModelName, paging: Annotated[Paging, Query()]
) -> Page[VersionSummary]:
    """A model's versions, newest first."""
    return registry.list_versions(ctx, name, paging)


@router.get(_VERSION)
def get_version(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> VersionDetail:
    """What a version was trained on, how it was chosen and how well it does."""
    return registry.get_version(ctx, name, version)


@router.get(
    f"{_VERSION}/tree",
    response_model=JsonTree,
    responses={200: {"content": _AS_TEXT}},
    dependencies=[in_helper("page")],
)
def get_tree(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, format: TreeFormat = "json"
) -> JsonTree | Response:
    """The tree as data, as text, as a drawing, or as one SQL `CASE` expression."""
    model = load_version(ctx, name, version).model
    if format == "json":
        return JsonTree(nodes=tree_nodes(model))
    write, media_type = inspection.TEXT_FORMATS[format]
    return Response(write(model), media_type=media_type)


@router.get(_VERSION + "/nodes/{node}/splits")
def get_node_splits(
    ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber, node: int, feature: Text | None = None
) -> NodeSplits:
    """Each feature's best split at a node, best first. With `feature`, its gain at every threshold."""
    return inspection.splits_at(ctx, load_version(ctx, name, version), node, feature)


@router.get(f"{_VERSION}/export", response_model=VersionFile)
def export_version(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> Response:
    """The version as one file, for import on another server."""
    headers = {"Content-Disposition": f'attachment; filename="{name}-{version}.json"'}
    return Response(transfer.export_version(ctx, name, version), media_type="application/json", headers=headers)


@router.post("/{name}/import", status_code=201, openapi_extra={"requestBody": _FILE_BODY})
async def import_version(
    ctx: AppContext, caller: Admin, name: ModelName, request: Request, promote: bool = False
) -> Published:
    """Store an exported file as this model's next version. The file is checked whole first."""
    length, limit = request.headers.get("content-length"), ctx.settings.max_import_bytes
    body = await read_body(request.receive, length, limit, "WHYTREE_MAX_IMPORT_BYTES")
    if len(body) > LIGHT_BYTES:
        hand_over("page", body)
    return await run_in_threadpool(transfer.import_version, ctx, name, body, caller, promote=promote)
