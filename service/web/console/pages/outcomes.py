from fastapi import APIRouter, Response

from whytree.service.datasets.store import get_dataset
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.outcome_files import record_outcome_file
from whytree.service.ledger.schemas import OutcomeReport
from whytree.service.web.console.forms import Posted
from whytree.service.web.console.rendering import page
from whytree.service.web.console.visits import AdminVisit

router = APIRouter(prefix="/console/datasets/{id}/outcomes")


@router.get("")
def outcomes_page(ctx: AppContext, visit: AdminVisit, id: Text) -> Response:
    return page(visit, "outcomes", dataset=get_dataset(ctx, id), receipt=None)


@router.post("")
def report_outcomes(ctx: AppContext, visit: AdminVisit, id: Text, form: Posted) -> Response:
    hand_over("scan")
    dataset, receipt = get_dataset(ctx, id), None
    with form.checking():
        columns = {name: form.get(name) or None for name in ("reference_column", "outcome_column")}
        report = OutcomeReport.model_validate({"dataset": id, **columns, **form.filled("model")})
        receipt = record_outcome_file(ctx, report, visit.who)
    return page(visit, "outcomes", form, dataset=dataset, receipt=receipt)
