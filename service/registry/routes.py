"""The routes that list models and versions, remove an alias, and export a version."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from whytree.service.kit.access.callers import Admin, Auditor
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page, Paging
from whytree.service.registry import aliases, exports, transfer, versions
from whytree.service.registry.cache import load_version
from whytree.service.registry.content import VersionFile
from whytree.service.registry.names import AliasName, ModelName, VersionNumber
from whytree.service.registry.schemas import (
    JsonScorecard,
    JsonTree,
    ModelDetail,
    ModelSummary,
    TreeFormat,
    VersionDetail,
    VersionSummary,
)

router = APIRouter(prefix="/models", tags=["models"])

_VERSION = "/{name}/versions/{version}"
_AS_FILE: dict[str, Any] = {each.media_type: {"schema": {"type": "string"}} for each in exports.FORMATS.values()}
_AS_FILE["application/octet-stream"]["schema"]["format"] = "binary"
_SQL_OUTPUTS = "`prediction` (the default), `probability`, `leaf`, `score`, `action`, `grade` or `term_NAME`"
_Output = Annotated[str | None, Query(description=f"With `format=sql`, what it gives: {_SQL_OUTPUTS}.")]


@router.get("")
def list_models(ctx: AppContext, caller: Auditor, paging: Annotated[Paging, Query()]) -> Page[ModelSummary]:
    """The models, by name."""
    return versions.list_models(ctx, paging)


@router.get("/{name}")
def get_model(ctx: AppContext, caller: Auditor, name: ModelName) -> ModelDetail:
    """A model's aliases, and who moved them when."""
    return versions.get_model(ctx, name)


@router.delete("/{name}/aliases/{alias}", status_code=204)
def remove_alias(ctx: AppContext, caller: Admin, name: ModelName, alias: AliasName) -> None:
    """Remove an alias other than `production`. Its history stays."""
    aliases.remove_alias(ctx, name, alias, caller)


@router.get("/{name}/versions")
def list_versions(
    ctx: AppContext, caller: Auditor, name: ModelName, paging: Annotated[Paging, Query()]
) -> Page[VersionSummary]:
    """A model's versions, newest first."""
    return versions.list_versions(ctx, name, paging)


@router.get(_VERSION)
def get_version(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> VersionDetail:
    """What a version was trained on, how it was chosen and how well it does."""
    return versions.get_version(ctx, name, version)


@router.get(f"{_VERSION}/tree", response_model=JsonTree | JsonScorecard, responses={200: {"content": _AS_FILE}})
@heavy("page")
def get_tree(
    ctx: AppContext,
    caller: Auditor,
    name: ModelName,
    version: VersionNumber,
    format: TreeFormat = "json",
    output: _Output = None,
) -> JsonTree | JsonScorecard | Response:
    """The tree or scorecard as data, text or a drawing, or with its policy as SQL, PMML or ONNX."""
    exports.check_output(format, output)
    loaded = load_version(ctx, name, version)
    if format == "json":
        return exports.as_json(loaded)
    return Response(exports.written(loaded, format, output), media_type=exports.FORMATS[format].media_type)


@router.get(f"{_VERSION}/export", response_model=VersionFile)
def export_version(ctx: AppContext, caller: Auditor, name: ModelName, version: VersionNumber) -> Response:
    """The version as one file, for import on another server."""
    headers = {"Content-Disposition": f'attachment; filename="{name}-{version}.json"'}
    return Response(transfer.export_version(ctx, name, version), media_type="application/json", headers=headers)
