"""The pages that report a data set as outcomes: a preview, then the record of what was stored."""

from fastapi import APIRouter, Response

from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.outcomes.files import record_outcome_file
from whytree.service.ledger.outcomes.receipts import get_outcome_file, list_outcome_files
from whytree.service.ledger.outcomes.schemas import OutcomeFile, OutcomeFileQuery, OutcomeReport
from whytree.service.registry.lookup import versions_named
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import AdminVisit, AuditorVisit, Visit

router = APIRouter(prefix="/console")

_REPORT = "/datasets/{id}/outcomes"


@router.get(_REPORT)
def outcomes_page(ctx: AppContext, visit: AdminVisit, id: Text) -> Response:
    """The form that chooses the data set's columns of references and outcomes."""
    return _outcomes_page(ctx, visit, get_dataset(ctx, id), Form(), None)


@router.post(_REPORT)
@heavy("scan")
def report_outcomes(ctx: AppContext, visit: AdminVisit, id: Text, form: Posted) -> Response:
    """Preview the outcomes, or store them if the preview's own button was pressed."""
    dataset = get_dataset(ctx, id)

    def read(typed: Form) -> OutcomeReport:
        columns = {name: typed.get(name) or None for name in ("reference_column", "outcome_column")}
        report = {"dataset": id, "dry_run": not typed.get("record"), **columns, **typed.filled("model")}
        return OutcomeReport.model_validate(report)

    def check(report: OutcomeReport) -> None:
        record_outcome_file(ctx, report.model_copy(update={"dry_run": True}), visit.who)

    for model in form.filled("model").values():
        with form.checking(blame="model"):
            versions_named(ctx, model)
    receipt = form.submit(
        read=read,
        act=lambda report: record_outcome_file(ctx, report, visit.who),
        check=check,
        stand_ins={"reference_column": dataset.columns[0].name},
    )
    if receipt and receipt.id:
        return go_to(at("outcome-files", receipt.id))
    return _outcomes_page(ctx, visit, dataset, form, receipt)


def _outcomes_page(ctx: Context, visit: Visit, dataset: Dataset, form: Form, preview: OutcomeFile | None) -> Response:
    return page(visit, "outcomes", form, dataset=dataset, preview=preview)


@router.get("/outcome-files")
def outcome_files_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The list of the files that outcomes were recorded from."""
    return page(visit, "outcome_files", files=list_outcome_files(ctx, OutcomeFileQuery(**dict(visit.paging()))))


@router.get("/outcome-files/{id}")
@heavy("page")
def outcome_file_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """The record of what one file of outcomes changed."""
    return page(visit, "outcome_file", receipt=get_outcome_file(ctx, id))
