"""Trying an applicant: a what-if, of which nothing is recorded. Values are posted, to keep them out of addresses."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from whytree.core.columns import label_key
from whytree.service.console.drawing import apart
from whytree.service.console.forms import Form, Posted
from whytree.service.console.pages.versions import linked_tree, version_page
from whytree.service.console.visits import AuditorVisit, Visit
from whytree.service.context import AppContext, Context
from whytree.service.datasets.reading import Reading, Scalar
from whytree.service.datasets.store import dataset_rows
from whytree.service.decisions.log import get_decision
from whytree.service.decisions.schemas import Applicant, Explanation
from whytree.service.decisions.scoring import score
from whytree.service.models.cache import load_version
from whytree.service.models.names import ModelName, VersionNumber
from whytree.service.models.version import Version
from whytree.service.paging import Paging, cursor_after
from whytree.service.schemas import Text

router = APIRouter(prefix="/console/models/{name}/versions/{number}/try")


@router.get("")
async def applicant_page(
    ctx: AppContext,
    visit: AuditorVisit,
    name: ModelName,
    number: VersionNumber,
    row: Annotated[int | None, Query(ge=1, lt=2**53)] = None,
    decision: Text | None = None,
) -> Response:
    """A blank form, or one filled from a row of the training data or from a recorded decision."""
    version = await run_in_threadpool(load_version, ctx, name, number)
    if decision is not None:
        values = (await run_in_threadpool(get_decision, ctx, decision, visit.who)).features
    elif row is not None and not version.imported:
        values = await run_in_threadpool(_training_row, ctx, version, row)
    else:
        return await run_in_threadpool(version_page, ctx, visit, version, "applicant", answer=None, row=0, changed=[])
    return await _try(ctx, visit, version, Form(_typed(version, values)), row=row or 0)


@router.post("")
async def try_applicant(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    return await _try(ctx, visit, await run_in_threadpool(load_version, ctx, name, number), form, row=0)


async def _try(ctx: Context, visit: Visit, version: Version, form: Form, row: int) -> Response:
    answer = None
    with form.checking():
        features = {column.name: form.get(f"features.{column.name}") for column in version.model.columns}
        applicant, reference = Applicant.model_validate({"features": features}), f"{version.name}@{version.number}"
        (scored,) = await score(ctx, visit.who, reference, [applicant], explain=True, record=False)
        answer = Explanation.model_validate(scored.body())
    return await apart(ctx, _applicant_page, visit, version.name, version.number, form, answer, row)


def _applicant_page(
    ctx: Context, visit: Visit, name: str, number: int, form: Form, answer: Explanation | None, row: int
) -> Response:
    version = load_version(ctx, name, number)
    tree = answer and linked_tree(version, path=version.model.tree.path_to(answer.leaf))
    # For each counterfactual, the whole form as it would be with those changes.
    changed = [dict(form.pairs + _typed(version, each.changes)) for each in (answer.counterfactuals if answer else [])]
    return version_page(ctx, visit, version, "applicant", form, answer=answer, tree=tree, row=row, changed=changed)


def _training_row(ctx: Context, version: Version, row: int) -> dict[str, Scalar]:
    """The first row again after the last."""
    pages = (
        dataset_rows(ctx, version.content.dataset, Paging(limit=1, cursor=cursor_after(at))) for at in (row - 1, 0)
    )
    return dict(next(page.items[0] for page in pages if page.items))


def _typed(version: Version, values: Mapping[str, Scalar]) -> list[tuple[str, str]]:
    names = [column.name for column in version.model.columns if column.name in values]
    return [(f"features.{name}", _text(version.content.readings[name], values[name])) for name in names]


def _text(reading: Reading, value: Scalar) -> str:
    """As the training file would have it: where the comma is the decimal mark, 2.125 would be read as thousands."""
    typed = reading.read(value)
    if typed is None:
        return ""
    return (
        label_key(typed).replace(".", ",") if reading.type == "numeric" and reading.decimal == "," else label_key(typed)
    )
