"""Importing a file as a version."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from whytree.service.datasets.store import list_datasets
from whytree.service.imports.files import import_file, receive_file
from whytree.service.imports.schemas import ImportOptions
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.direct import OWN_BODY_LIMIT
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.bodies import replay
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Paging
from whytree.service.registry.names import ModelName
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import AdminVisit, Visit

router = APIRouter(prefix="/console/import")

_DATASETS_OFFERED = 100


class _Request(ImportOptions):
    model: ModelName


@router.get("")
def import_page(ctx: AppContext, visit: AdminVisit) -> Response:
    return _import_page(ctx, visit, visit.query)


@router.post("", dependencies=[OWN_BODY_LIMIT])
async def import_model(ctx: AppContext, visit: AdminVisit, request: Request) -> Response:
    form = Form()
    with form.checking():
        body = await receive_file(ctx, request)
        hand_over("scan", body)
        async with Request(request.scope, replay(body, request.receive)).form(max_files=1) as parts:
            form = Form((name, value) for name, value in parts.multi_items() if isinstance(value, str))
            content = await file.read() if isinstance(file := parts.get("file"), UploadFile) else b""
        return await to_thread.run_sync(_import, ctx, visit, form, content)
    return await to_thread.run_sync(_import_page, ctx, visit, form)


def _import(ctx: Context, visit: Visit, form: Form, content: bytes) -> Response:
    with form.checking():
        if not content:
            raise Invalid("empty_file", "Choose a file.", "file")
        protected = [line.strip() for line in form.get("protected").splitlines() if line.strip()]
        given = form.filled("model", "favorable", "dataset", "target") | {"protected": protected}
        asked = _Request.model_validate(given)
        options = ImportOptions(**asked.model_dump(exclude={"model"}))
        return go_to(at_version(asked.model, import_file(ctx, asked.model, content, visit.who, options).version))
    return _import_page(ctx, visit, form)


def _import_page(ctx: Context, visit: Visit, form: Form) -> Response:
    datasets = list_datasets(ctx, Paging(limit=_DATASETS_OFFERED)).items
    return page(visit, "import", form, datasets=[(each.id, each.name) for each in datasets])
