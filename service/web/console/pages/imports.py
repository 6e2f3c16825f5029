"""The page that imports a file as a version."""

from collections.abc import Iterator
from contextlib import contextmanager

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from whytree.service.datasets.storage.store import list_datasets
from whytree.service.imports.files import import_file, read_import, receive_file
from whytree.service.imports.schemas import ImportOptions
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.direct import OWN_BODY_LIMIT
from whytree.service.kit.errors import Problem
from whytree.service.kit.http.bodies import replay
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Paging
from whytree.service.registry.names import ModelName
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import ModellerVisit, Visit

router = APIRouter(prefix="/console/import")

_DATASETS_OFFERED = 100


class _Request(ImportOptions):
    """What the form asks for. The API takes the model's name in its address, and the rest as options."""

    model: ModelName

    def options(self) -> ImportOptions:
        """The request without the model's name."""
        return ImportOptions(**self.model_dump(exclude={"model"}))


@router.get("")
def import_page(ctx: AppContext, visit: ModellerVisit) -> Response:
    """The form that imports a file."""
    return _import_page(ctx, visit, visit.query)


@router.post("", dependencies=[OWN_BODY_LIMIT])
async def import_model(ctx: AppContext, visit: ModellerVisit, request: Request) -> Response:
    """Import the file, or show the form again with its mistakes."""
    form = Form()
    with form.checking(blame="file"):
        body = await receive_file(ctx, request)
        hand_over("scan", body)
        async with Request(request.scope, replay(body, request.receive)).form(max_files=1) as parts:
            form = Form((name, value) for name, value in parts.multi_items() if isinstance(value, str))
            file = parts.get("file")
            content = await file.read() if isinstance(file, UploadFile) else b""
        return await to_thread.run_sync(_import, ctx, visit, form, content)
    return await to_thread.run_sync(_import_page, ctx, visit, form)


def _import(ctx: Context, visit: Visit, form: Form, content: bytes) -> Response:
    if not content:
        form.refuse("file", "Choose a file.")

    def store(asked: _Request) -> Response:
        with _blaming_the_file():
            made = import_file(ctx, asked.model, content, visit.who, asked.options())
        return go_to(at_version(made.model, made.version))

    def check(asked: _Request) -> None:
        if "file" not in form.errors:
            with _blaming_the_file():
                read_import(ctx, content, asked.options())

    stored = form.submit(_request, store, check, stand_ins={"model": "model"})
    return stored or _import_page(ctx, visit, form)


def _request(form: Form) -> _Request:
    protected = [line.strip() for line in form.get("protected").splitlines() if line.strip()]
    return _Request.model_validate(form.filled("model", "favorable", "dataset", "target") | {"protected": protected})


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """Show a fault in the file beside its field. The API takes the file as its whole body, so it names none."""
    try:
        yield
    except Problem as problem:
        if problem.field not in _Request.model_fields:
            problem.field = "file"
        raise


def _import_page(ctx: Context, visit: Visit, form: Form) -> Response:
    return page(visit, "import", form, datasets=list_datasets(ctx, Paging(limit=_DATASETS_OFFERED)).items)
