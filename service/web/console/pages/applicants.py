"""Trying an applicant: a what-if, of which nothing is recorded. Values are posted, to keep them out of addresses."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from whytree.core.schema.columns import label_key, plain_number
from whytree.core.schema.numbers import parse_number
from whytree.core.schema.reading import Reading, Scalar, shown, unpadded
from whytree.service.datasets.store import dataset_rows, get_dataset
from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Paging, cursor_after
from whytree.service.kit.http.schemas import Text, storable
from whytree.service.ledger.schemas import Explanation
from whytree.service.ledger.search import get_decision
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.versions import tree_with_path, version_page
from whytree.service.web.console.visits import AuditorVisit, Visit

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
    if decision is not None or row is not None:
        hand_over("page")
    if decision is not None:
        values = (await run_in_threadpool(get_decision, ctx, decision, visit.who)).features
    elif row is not None:
        values = await run_in_threadpool(_training_row, ctx, version, row)
    else:
        return await run_in_threadpool(_applicant_page, ctx, visit, version, Form(), None, 0)
    return await _try(ctx, visit, version, Form(_typed(version, values)), row=row or 0)


@router.post("")
async def try_applicant(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    hand_over("page")
    return await _try(ctx, visit, await run_in_threadpool(load_version, ctx, name, number), form, row=0)


async def _try(ctx: Context, visit: Visit, version: Version, form: Form, row: int) -> Response:
    features, answer = {}, None
    for column in version.decider.columns:
        field = f"features.{column.name}"
        try:
            features[column.name] = _read(version.content.readings[column.name], storable(form.get(field)))
        except ValueError as error:
            form.refuse(field, f"{field}: {error}")
    if not form.errors:
        with form.checking():
            applicant, reference = Applicant.model_validate({"features": features}), f"{version.name}@{version.number}"
            (made,) = await make_decisions(ctx, visit.who, Question(reference, [applicant], explain=True, record=False))
            answer = Explanation.model_validate(made.body())
    return await run_in_threadpool(_applicant_page, ctx, visit, version, form, answer, row)


def _applicant_page(
    ctx: Context, visit: Visit, version: Version, form: Form, answer: Explanation | None, row: int
) -> Response:
    tree = answer and tree_with_path(version, answer.leaf)
    # For each counterfactual, the whole form as it would be with those changes.
    changed = [dict(form.pairs + _typed(version, each.changes)) for each in (answer.counterfactuals if answer else [])]
    rows = _row_count(ctx, version)
    return version_page(
        ctx,
        visit,
        version,
        "applicant",
        form,
        answer=answer,
        tree=tree,
        decider=version.decider,
        row=row,
        rows=rows,
        changed=changed,
    )


def _row_count(ctx: Context, version: Version) -> int:
    return 0 if why_rows_absent(ctx, version) else get_dataset(ctx, version.content.dataset).rows


def _training_row(ctx: Context, version: Version, row: int) -> dict[str, Scalar]:
    if row > (rows := _row_count(ctx, version)):
        found = f"Its rows run from 1 to {rows:,}." if rows else "Its rows are not on this server."
        raise NotFound("unknown_row", f"{version.content.dataset_name} has no row {row:,}. {found}")
    return dict(dataset_rows(ctx, version.content.dataset, Paging(limit=1, cursor=cursor_after(row - 1))).items[0])


def _read(reading: Reading, typed: str) -> Scalar:
    """A number as pages print it, such as 39,151.5, or else any value as the training file had it."""
    number = parse_number(unpadded(typed), ".") if reading.type == "numeric" else None
    if number is None or number.unit not in (None, reading.unit):
        reading.read(typed)
        return typed
    if (in_file := parse_number(unpadded(typed), reading.decimal or ".")) and in_file.value != number.value:
        meanings = " or ".join(_text(reading, each.value) for each in (number, in_file))
        raise ValueError(f"the training file had decimal commas, so {shown(typed)} has two meanings. Type {meanings}.")
    return plain_number(number.value)


def _typed(version: Version, values: Mapping[str, Scalar]) -> list[tuple[str, str]]:
    names = [column.name for column in version.decider.columns if column.name in values]
    return [(f"features.{name}", _text(version.content.readings[name], values[name])) for name in names]


def _text(reading: Reading, value: Scalar) -> str:
    """What `_read` takes without asking. Beside decimal commas 2.125 may be thousands, and 2.1250 cannot."""
    try:
        typed = reading.read(value)
    except ValueError:  # from a decision of another version. The form will show the mistake
        typed = value
    text = "" if typed is None else label_key(typed)
    in_file = parse_number(text, ",") if reading.type == "numeric" and reading.decimal == "," else None
    return f"{text}0" if in_file and in_file.grouped else text
