"""The pages that upload, show, correct and delete data sets."""

from contextlib import suppress

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from whytree.service.datasets.intake.ingest import create_dataset
from whytree.service.datasets.intake.upload import receive_upload
from whytree.service.datasets.schemas import Dataset, UploadOptions
from whytree.service.datasets.storage import store
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.direct import OWN_BODY_LIMIT
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.queue import jobs_using
from whytree.service.registry.versions import versions_of
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import AdminVisit, AuditorVisit, ModellerVisit, Visit

router = APIRouter(prefix="/console/datasets")

_PREVIEW_ROWS = 10
_ONE_A_LINE = ("columns", "missing_values", "missing_in", "keep_values", "date_in")
_TICKED = ("categorical", "numeric", "match_case")
_SINGLE = [name for name in UploadOptions.model_fields if name not in _ONE_A_LINE + _TICKED]


@router.get("")
def datasets_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The list of data sets, with the form that uploads one."""
    return _list_page(ctx, visit, Form())


@router.post("", dependencies=[OWN_BODY_LIMIT])
async def upload_dataset(ctx: AppContext, visit: ModellerVisit, request: Request) -> Response:
    """Store an upload, or show the form again with its mistakes."""
    form, created = await _upload(ctx, visit, request)
    return created or await to_thread.run_sync(_list_page, ctx, visit, form)


@router.get("/{id}")
@heavy("page")
def dataset_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """A data set's columns and first rows, with the form that corrects how it was read."""
    return _dataset_page(ctx, visit, id)


@router.post("/{id}", dependencies=[OWN_BODY_LIMIT])
async def upload_dataset_again(ctx: AppContext, visit: ModellerVisit, id: Text, request: Request) -> Response:
    """Store the file again with other options. A data set never changes, so correcting a guess makes a new one."""
    form, created = await _upload(ctx, visit, request, corrects=id)
    return created or await to_thread.run_sync(_dataset_page, ctx, visit, id, form)


@router.get("/{id}/delete")
def delete_dataset_page(ctx: AppContext, visit: AdminVisit, id: Text) -> Response:
    """The page that says what deleting a data set would affect, and asks first."""
    return _delete_page(ctx, visit, id, Form())


@router.post("/{id}/delete")
def delete_dataset(ctx: AppContext, visit: AdminVisit, id: Text) -> Response:
    """Delete a data set, or say why it cannot be deleted yet."""
    form = Form()
    with form.checking():
        store.delete_dataset(ctx, id, visit.who)
        return go_to(at("datasets"))
    return _delete_page(ctx, visit, id, form)


def _delete_page(ctx: Context, visit: Visit, id: str, form: Form) -> Response:
    dataset = store.get_dataset(ctx, id)
    return page(visit, "dataset_delete", form, dataset=dataset, versions=versions_of(ctx, id), jobs=jobs_using(ctx, id))


async def _upload(
    ctx: Context, visit: Visit, request: Request, corrects: str | None = None
) -> tuple[Form, Response | None]:
    """The upload's form, and the way to the new data set. That is None if the form has a mistake."""
    unread = Form()
    with unread.checking(blame="file"):
        async with receive_upload(ctx, request) as upload:
            form = Form(upload.fields)
            if not upload.path.stat().st_size:
                form.refuse("file", "Choose a file that has some rows.")

            def read(typed: Form) -> UploadOptions:
                return UploadOptions.model_validate({"name": upload.name} | _options(typed) | {"corrects": corrects})

            def create(options: UploadOptions) -> Response | None:
                with form.checking():
                    dataset = create_dataset(ctx, upload.path, upload.sha256, options, visit.who)
                    return go_to(at("datasets", dataset.id))
                return None

            return form, await to_thread.run_sync(form.submit, read, create)
    return unread, None


def _options(form: Form) -> dict[str, object]:
    lines = {name: [line for line in form.get(name).splitlines() if line.strip()] for name in _ONE_A_LINE}
    return form.read(*_SINGLE) | lines | {name: form.all(name) for name in _TICKED}


def _as_uploaded(dataset: Dataset) -> Form:
    """The form that holds the options with which the data set was uploaded."""
    options = {
        name: "\n".join(given) if isinstance(given, list) and name in _ONE_A_LINE else given
        for name, given in dataset.options.items()
    }
    delimiter = str(options.get("delimiter", ""))
    named = {"\t": "tab", " ": "space"}.get(delimiter, delimiter)
    return Form.of_request(options | {"name": dataset.name, "delimiter": named})


def _list_page(ctx: Context, visit: Visit, form: Form) -> Response:
    return page(visit, "datasets", form, datasets=store.list_datasets(ctx, visit.paging()))


def _dataset_page(ctx: Context, visit: Visit, id: str, form: Form | None = None) -> Response:
    dataset = store.get_dataset(ctx, id)
    rows = store.dataset_rows(ctx, id, Paging(limit=_PREVIEW_ROWS, cursor=visit.paging().cursor))
    corrected = None
    with suppress(NotFound):
        corrected = store.get_dataset(ctx, dataset.corrects) if dataset.corrects else None
    return page(visit, "dataset", form or _as_uploaded(dataset), dataset=dataset, rows=rows, corrected=corrected)
