"""What can be checked before a scoring is queued."""

from functools import partial

from sqlalchemy.exc import IntegrityError

from whytree.service.datasets.matrix import match_columns
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Invalid
from whytree.service.kit.jobs.queue import get_job, submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.ledger.storage.retries import claim_for_job, first_job, retry_of
from whytree.service.registry.cache import resolve
from whytree.service.registry.control import require_production
from whytree.service.scorings.schemas import ScoringRequest


def start_scoring(ctx: Context, request: ScoringRequest, caller: Caller, idempotency_key: str | None = None) -> Job:
    """Check a request, and queue its job. With a key that an equal request has used, it gives that request's job."""
    if idempotency_key is None:
        return submit(ctx, "scoring", _checked(ctx, request, caller), caller, datasets=[request.dataset])
    retry = retry_of(caller, idempotency_key, f"scoring {request.model_dump_json()}")
    if (earlier := first_job(ctx, retry)) is None:
        pinned = _checked(ctx, request, caller)
        claim = partial(claim_for_job, retry)
        try:
            return submit(ctx, "scoring", pinned, caller, datasets=[request.dataset], also=claim)
        except IntegrityError:
            if (earlier := first_job(ctx, retry)) is None:
                raise
    return get_job(ctx, earlier)


def _checked(ctx: Context, request: ScoringRequest, caller: Caller) -> ScoringRequest:
    """The request, for the version that it names now."""
    if request.record and caller.role != "admin":
        raise Forbidden("forbidden", 'Only an admin may record a scoring. Send "record": false.', "record")
    version = resolve(ctx, request.model)
    if request.record:
        require_production(ctx, version)
    dataset = get_dataset(ctx, request.dataset)
    match_columns(dataset, [column.name for column in version.decider.sent_columns])
    field = "applicant_id_column"
    ids = None if request.applicant_id_column is None else dataset.id_column(request.applicant_id_column, field)
    if request.record and ids is None:
        raise Invalid(
            "no_applicant_ids", f"To record decisions, name the column of applicants' IDs in `{field}`.", field
        )
    if request.record and ids and ids.missing:
        detail = f"The column {ids.name!r} has no value in {ids.missing:,} rows, and a recorded decision needs an ID."
        raise Invalid("no_applicant_ids", detail, field)
    return request.model_copy(update={"model": version.reference})
