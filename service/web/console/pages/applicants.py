"""The page that tries an applicant. Nothing is recorded, and values are posted, to keep them out of addresses."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from whytree.core.schema.reading import Scalar
from whytree.service.answers.schemas import Explanation
from whytree.service.datasets.matrix import absent_inputs, match_columns
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import dataset_rows
from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging, cursor_after
from whytree.service.kit.http.schemas import Text, storable
from whytree.service.ledger.reading.recorded import get_decision
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.versions import tree_with_path, version_page
from whytree.service.web.console.subjects import dataset_of
from whytree.service.web.console.typed import read_value, value_text
from whytree.service.web.console.visits import AuditorVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}/try")

_MOST_OFFERED = 1000


@router.get("")
@heavy("page")
async def applicant_page(
    ctx: AppContext,
    visit: AuditorVisit,
    name: ModelName,
    number: VersionNumber,
    row: Annotated[int | None, Query(ge=1, lt=2**53)] = None,
    decision: Text | None = None,
) -> Response:
    """A blank form, or one filled from a row of the version's data set or from a recorded decision."""
    version = await run_in_threadpool(load_version, ctx, name, number)
    if decision is not None:
        values = (await run_in_threadpool(get_decision, ctx, decision, visit.who)).features
    elif row is not None:
        values = await run_in_threadpool(_dataset_row, ctx, version, row)
    else:
        return await run_in_threadpool(_applicant_page, ctx, visit, version, Form(), None, 0)
    return await _try(ctx, visit, version, Form(_typed(version, values)), row=row or 0)


@router.post("")
@heavy("page")
async def try_applicant(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    """Decide and explain the applicant in the form."""
    version = await run_in_threadpool(load_version, ctx, name, number)
    return await _try(ctx, visit, version, form, row=0)


async def _try(ctx: Context, visit: Visit, version: Version, form: Form, row: int) -> Response:
    """The page with the answer for the form's applicant. `row` is the data set's row that filled the form, or 0."""
    features = {}
    answer = None
    for column in version.decider.sent_columns:
        field = f"features.{column.name}"
        try:
            features[column.name] = read_value(version.content.readings[column.name], storable(form.get(field)))
        except ValueError as error:
            form.refuse(field, f"{field}: {error}")
    if not form.errors:
        with form.checking():
            applicant = Applicant.model_validate({"features": features})
            question = Question(version.reference, [applicant], explain=True, record=False)
            (made,) = await make_decisions(ctx, visit.who, question)
            answer = Explanation.model_validate(made.body(explain=True))
    return await run_in_threadpool(_applicant_page, ctx, visit, version, form, answer, row)


def _applicant_page(
    ctx: Context, visit: Visit, version: Version, form: Form, answer: Explanation | None, row: int
) -> Response:
    tree = tree_with_path(version, answer.leaf) if answer else None
    counterfactuals = (answer.held_back or answer).counterfactuals if answer else []
    # For each counterfactual, the whole form as it would be with those changes.
    changed = [dict(form.pairs + _typed(version, each.changes)) for each in counterfactuals]
    dataset = dataset_of(ctx, version)
    lacking = absent_inputs(dataset, version.content.readings) if dataset and row else set()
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
        rows=dataset.rows if dataset else 0,
        lacking=[column.name for column in version.decider.sent_columns if column.name in lacking],
        categories=_categories(version, dataset),
        changed=changed,
    )


def _dataset_row(ctx: Context, version: Version, row: int) -> dict[str, Scalar]:
    dataset = dataset_of(ctx, version)
    if dataset is None or row > dataset.rows:
        found = f"Its rows run from 1 to {dataset.rows:,}." if dataset else "Its rows are not on this server."
        raise NotFound("unknown_row", f"{version.content.dataset_name or 'The version'} has no row {row:,}. {found}")
    (cells,) = dataset_rows(ctx, dataset.id, Paging(limit=1, cursor=cursor_after(row - 1))).items
    lacking = absent_inputs(dataset, version.content.readings)
    own_names = match_columns(dataset, [each.name for each in version.decider.sent_columns if each.name not in lacking])
    return {name: cells[own] for name, own in own_names.items()}


def _categories(version: Version, dataset: Dataset | None) -> dict[str, list[str]]:
    """The values to offer for each column of categories.

    An imported model lists only those that its splits name, so its data set's are offered too.
    """
    in_data = {name.casefold(): reading.labels for name, reading in dataset.readings.items()} if dataset else {}
    offered = {}
    for column in version.decider.sent_columns:
        if column.type == "categorical":
            more = in_data.get(column.name.casefold(), ()) if version.content.report.source else ()
            if column.name in version.content.inputs:
                more += version.content.readings[column.name].labels
            offered[column.name] = sorted({*column.categories, *more})[:_MOST_OFFERED]
    return offered


def _typed(version: Version, values: Mapping[str, Scalar]) -> list[tuple[str, str]]:
    """The form's fields, holding these values."""
    fields = []
    for column in version.decider.sent_columns:
        if column.name in values:
            reading = version.content.readings[column.name]
            value = values[column.name]
            with suppress(ValueError):  # a decision of another version may not suit this one. The form will say so
                value = reading.read(value)
            fields.append((f"features.{column.name}", value_text(reading, value)))
    return fields
