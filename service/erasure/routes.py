"""The route that erases an applicant."""

from fastapi import APIRouter

from whytree.service.erasure.erase import erase_applicant
from whytree.service.erasure.schemas import Erasure, ErasureRequest
from whytree.service.kit.access.callers import Admin
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy

router = APIRouter(tags=["decisions"])


@router.post("/decisions/erase")
@heavy("scan")
def erase_decisions(body: ErasureRequest, ctx: AppContext, caller: Admin) -> Erasure:
    """Remove an applicant from the log and from scorings. The erasure is recorded, and the log still verifies.

    The data sets in the answer have the applicant's ID, or one of their references or decisions' IDs, in a column
    that looks like an identifier or has been used as one. Any later or running scoring of those leaves the applicant
    out, if it has an `applicant_id_column`. Rows that have no ID cannot be found.
    """
    return erase_applicant(ctx, body, caller)
