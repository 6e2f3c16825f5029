from fastapi import APIRouter

from whytree.service.datasets.search import datasets_holding
from whytree.service.erasure.schemas import Erasure, ErasureRequest, HoldingDataset
from whytree.service.kit.access.callers import Admin
from whytree.service.kit.context import AppContext
from whytree.service.ledger.erasure import empty_write_ahead_log, erase_from_log, held_in_log, references_of
from whytree.service.scorings.erasure import erase_from_scorings, id_columns, scorings_holding

router = APIRouter(tags=["decisions"])


@router.post("/decisions/erase")
def erase_decisions(body: ErasureRequest, ctx: AppContext, caller: Admin) -> Erasure:
    """Remove an applicant from the log and from scorings. The erasure is recorded, and the log still verifies."""
    references = references_of(ctx, body.applicant_id)  # a file of outcomes knows the applicant only by these
    if body.dry_run:
        held, scorings = held_in_log(ctx, body.applicant_id), scorings_holding(ctx, body.applicant_id)
    else:
        held, scorings = (
            erase_from_log(ctx, body.applicant_id, caller),
            erase_from_scorings(ctx, body.applicant_id, caller),
        )
        if held.decisions or scorings:
            empty_write_ahead_log(ctx)
    holding = datasets_holding(ctx, [body.applicant_id, *references], {*id_columns(ctx), "reference"})
    datasets = [HoldingDataset(id=each.id, name=each.name) for each in holding]
    return Erasure(
        erased=held.decisions, outcomes=held.outcomes, reviews=held.reviews, scorings=scorings, datasets=datasets
    )
