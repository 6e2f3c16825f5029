"""The routes that upload, list, read and delete data sets."""

from contextlib import closing
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response

from whytree.service.datasets.intake import ingest
from whytree.service.datasets.intake.parsing import Parser
from whytree.service.datasets.intake.upload import declared_bytes, receive_upload
from whytree.service.datasets.schemas import Dataset, DatasetSummary, UploadOptions
from whytree.service.datasets.storage import store
from whytree.service.examples import DEMO_DATASET
from whytree.service.kit.access.callers import Admin, Auditor, Modeller
from whytree.service.kit.context import AppContext
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page, Paging
from whytree.service.kit.http.schemas import Text

router = APIRouter(prefix="/datasets", tags=["datasets"])

DatasetId = Annotated[Text, Path(examples=[DEMO_DATASET])]
_FILE = {"type": "string", "format": "binary"}
_UPLOAD_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}},
        "application/octet-stream": {"schema": _FILE, "example": "income,status\n31000,defaulted\n58000,repaid\n"},
    },
}


@router.post("", status_code=201, openapi_extra={"requestBody": _UPLOAD_BODY})
async def create_dataset(
    ctx: AppContext, caller: Modeller, request: Request, response: Response, options: Annotated[UploadOptions, Query()]
) -> Dataset:
    """Upload a table as CSV, Excel, Parquet, JSON, SAS, Stata or SPSS, plain or gzipped.

    Read the `warnings`: they list every guess."""
    with closing(Parser(ctx.settings, declared_bytes(request))) as parser:
        async with receive_upload(ctx, request) as upload:
            if upload.fields:
                name = upload.fields[0][0][:100]
                raise Invalid(
                    "unknown_option",
                    f"The form has a part {name!r}. Send only `file`, and give options in the query.",
                    name,
                )
            named = options.model_copy(update={"name": options.name or upload.name})
            dataset = await to_thread.run_sync(
                partial(ingest.create_dataset, ctx, upload.path, upload.sha256, named, caller, parser=parser)
            )
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(ctx: AppContext, caller: Auditor, paging: Annotated[Paging, Query()]) -> Page[DatasetSummary]:
    """The data sets, newest first."""
    return store.list_datasets(ctx, paging)


@router.get("/{id}")
def get_dataset(ctx: AppContext, caller: Auditor, id: DatasetId) -> Dataset:
    """A data set, with a profile of each column and the warnings from its upload."""
    return store.get_dataset(ctx, id)


@router.get("/{id}/rows")
@heavy("page")
def list_dataset_rows(
    ctx: AppContext, caller: Auditor, id: DatasetId, paging: Annotated[Paging, Query()]
) -> store.RowPage:
    """The rows in the file's order, as typed values keyed by name."""
    return store.dataset_rows(ctx, id, paging)


@router.delete("/{id}", status_code=204)
def delete_dataset(ctx: AppContext, caller: Admin, id: Annotated[Text, Path()]) -> None:
    """Delete a data set for good. Its versions go on deciding. Answers 409 while an unfinished job uses it."""
    store.delete_dataset(ctx, id, caller)
