"""The route that stores an uploaded file as a version."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from whytree.service.imports.files import import_file, receive_file
from whytree.service.imports.schemas import ImportOptions
from whytree.service.kit.access.callers import Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import hand_over
from whytree.service.registry.names import ModelName
from whytree.service.registry.schemas import Published

router = APIRouter(prefix="/models", tags=["models"])

_PMML = """<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>
<DataField name="income" optype="continuous" dataType="double"/>
<DataField name="status" optype="categorical" dataType="string"/></DataDictionary>
<TreeModel functionName="classification"><MiningSchema>
<MiningField name="income"/><MiningField name="status" usageType="target"/></MiningSchema>
<Node><True/><Node score="defaulted"><SimplePredicate field="income" operator="lessThan" value="30000"/></Node>
<Node score="repaid"><True/></Node></Node></TreeModel></PMML>"""
_FILE_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"$ref": "#/components/schemas/VersionFile"}},
        # Not application/xml, for which generators of clients make no method. The content tells the kind.
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}, "example": _PMML},
    },
}


@router.post("/{name}/import", status_code=201, openapi_extra={"requestBody": _FILE_BODY})
async def import_version(
    ctx: AppContext, caller: Modeller, name: ModelName, request: Request, options: Annotated[ImportOptions, Query()]
) -> Published:
    """Store a file as this model's next version: an export, a PMML tree, or what an estimator's `export("version")`
    gave. The file is checked whole first."""
    body = await receive_file(ctx, request)
    hand_over("scan" if options.dataset else "page", body)
    return await run_in_threadpool(import_file, ctx, name, body, caller, options)
