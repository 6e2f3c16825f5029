from fastapi import APIRouter

from whytree.service.datasets.search import datasets_holding
from whytree.service.erasure.schemas import Erasure, ErasureRequest, HoldingDataset
from whytree.service.kit.access.callers import Admin
from whytree.service.kit.context import AppContext
from whytree.service.ledger.erasure import empty_write_ahead_log, erase_from_log
from whytree.service.scorings.erasure import erase_from_scorings, id_columns

router = APIRouter(tags=["decisions"])


@router.post("/decisions/erase")
def erase_decisions(body: ErasureRequest, ctx: AppContext, caller: Admin) -> Erasure:
    """Remove an applicant from the log and from scorings. The erasure is recorded, and the log still verifies."""
    erased, outcomes = erase_from_log(ctx, body.applicant_id, caller)
    scorings = erase_from_scorings(ctx, body.applicant_id, caller)
    holding = datasets_holding(ctx, body.applicant_id, id_columns(ctx))
    if erased or scorings:
        empty_write_ahead_log(ctx)
    datasets = [HoldingDataset(id=each.id, name=each.name) for each in holding]
    return Erasure(erased=erased, outcomes=outcomes, scorings=scorings, datasets=datasets)
