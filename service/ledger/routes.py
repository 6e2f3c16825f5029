"""The routes that search and verify the log, and add reviews and outcomes to it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from whytree.service.kit.access.callers import Allow, Auditor, Caller, Reviewer, Scorer, ScorerOrAuditor, require
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import hand_over, heavy
from whytree.service.kit.http.paging import Page
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.feed.schemas import ChangeQuery, DecisionChanges
from whytree.service.ledger.feed.waiting import follow
from whytree.service.ledger.outcomes import receipts
from whytree.service.ledger.outcomes.files import record_outcome_file
from whytree.service.ledger.outcomes.reporting import record_outcomes
from whytree.service.ledger.outcomes.schemas import (
    OutcomeFile,
    OutcomeFileQuery,
    OutcomeFileSummary,
    OutcomeReceipt,
    OutcomeReport,
)
from whytree.service.ledger.reading import parquet, recorded, search
from whytree.service.ledger.reading.export import decisions_csv
from whytree.service.ledger.reviews import review_decision
from whytree.service.ledger.schemas import (
    DecisionSearch,
    Head,
    RecordedDecision,
    RecordedExplanation,
    ReviewRequest,
    Verification,
    VerifyQuery,
)
from whytree.service.ledger.storage.chain import read_head
from whytree.service.ledger.upkeep import keep_up_the_log
from whytree.service.ledger.verification.verify import verify_log

router = APIRouter(tags=["decisions"], lifespan=keep_up_the_log)

_LIGHT_OUTCOMES = 32
_FILES = {
    "text/csv": {"schema": {"type": "string"}},
    parquet.MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}},
}


@router.get(
    "/decisions",
    response_model=Page[RecordedDecision],
    responses={200: {"content": _FILES}},
)
def list_decisions(
    query: Annotated[DecisionSearch, Query()],
    request: Request,
    ctx: AppContext,
    caller: Annotated[Caller, Depends(Allow("scorer", "auditor", "reviewer"))],
) -> Page[RecordedDecision] | Response:
    """Search the log, as pages of JSON or as one CSV or Parquet file.

    `action=refer&reviewed=false` is the reviewers' queue.
    A scorer must give a `reference`, and finds only its own decisions.

    A file has one row for each decision, and these columns. In Parquet they have these types:

    - Text: `decision_id`, `applicant_id`, `reference`, `model`, `caller`, `prediction`, `outcome`, `action`,
      `grade`, `review_reason`, `reviewer`, `final_action`, `final_grade`.
    - Timestamps, in UTC: `decided_at`, `reviewed_at`.
    - Integers: `version`, `leaf`, `score`.
    - Booleans: `favorable`, `needs_review`, `review_favorable`.
    - Maps of names to numbers: `probabilities`, `derived`.
    - Lists of text: `path`, `warnings`, `rules_hit`, `refusal_reasons`, `refusal_codes`. The last two are of a
      refusal that stands, as its notice gives it.
    - JSON: `features`, `terms`, `final_terms`.
    - Numbers, which the CSV lacks: `prediction_number` and `outcome_number` repeat `prediction` and `outcome` where
      those are numbers.

    The CSV is UTF-8 with a byte-order mark, and text that a spreadsheet would run as a formula gets an apostrophe
    before it. A Parquet file is made whole before its first byte is sent. `action=approve` and `action=decline` have
    no index, so give a period too if they are rare.
    """
    if query.format == "json" or not (query.format or request.headers.get("accept", "").startswith("text/csv")):
        return search.list_decisions(ctx, query, caller)
    require(caller, "auditor")  # before it takes a helper
    hand_over("scan")
    wanted = (query, query.limit if "limit" in request.query_params else None, query.cursor, caller)
    headers = {"Content-Disposition": f'attachment; filename="decisions.{query.format or "csv"}"'}
    if query.format == "parquet":
        return StreamingResponse(
            parquet.decisions_parquet(ctx, *wanted), media_type=parquet.MEDIA_TYPE, headers=headers
        )
    return StreamingResponse(decisions_csv(ctx, *wanted), media_type="text/csv", headers=headers)


@router.get("/decisions/changes")
async def list_changes(
    query: Annotated[ChangeQuery, Query()], ctx: AppContext, caller: ScorerOrAuditor
) -> DecisionChanges:
    """Reviews and their corrections, in order, with none missed or repeated. A scorer gets those of its decisions."""
    return await follow(ctx, query, caller)


@router.get("/decisions/verify")
@heavy("scan")
def verify_decisions(query: Annotated[VerifyQuery, Query()], ctx: AppContext, caller: Auditor) -> Verification:
    """Check every hash in the log, and replay every decision. For millions, prefer `whytree verify`."""
    return verify_log(ctx, query.head)


@router.get("/decisions/head")
def get_log_head(ctx: AppContext, caller: Auditor) -> Head:
    """The hash that ends the chain, with no check of what it covers. Keep it elsewhere, to verify against later."""
    return read_head(ctx)


@router.get("/decisions/{decision_id}")
def get_decision(
    decision_id: Text, ctx: AppContext, caller: Annotated[Caller, Depends(Allow("scorer", "auditor", "reviewer"))]
) -> RecordedExplanation:
    """The full explanation, as it was on the day. A scorer may fetch only what its own key asked for."""
    return recorded.get_decision(ctx, decision_id, caller)


@router.post("/decisions/{decision_id}/review")
def review(decision_id: Text, body: ReviewRequest, ctx: AppContext, caller: Reviewer) -> RecordedExplanation:
    """Give a person's final decision. If another came first, the answer is 409 `already_reviewed`.

    To approve what a rule with `overridable: false` declined gets 409 `not_overridable`.

    A version with no favorable label has nothing to approve, so its decisions get 422.
    """
    return review_decision(ctx, decision_id, body, caller)


@router.post("/outcomes")
def report_outcomes(body: OutcomeReport, ctx: AppContext, caller: Scorer) -> OutcomeFile | OutcomeReceipt:
    """Say what really happened after one decision, or after many. One bad row stores none.

    An outcome is read as features are. With `labels`, it is a status or the name of a class, and the class is
    stored. In a file, columns are found in any letter case, and a reference matches as it is written or else as a
    whole number: `1017.0` finds `1017`, and `01017` does not.
    """
    if body.dataset is not None:
        hand_over("scan")
        return record_outcome_file(ctx, body, caller)
    if len(body.rows or ()) > _LIGHT_OUTCOMES:
        hand_over("batch")
    return record_outcomes(ctx, body, caller)


@router.get("/outcomes/files")
def list_outcome_files(
    query: Annotated[OutcomeFileQuery, Query()], ctx: AppContext, caller: Auditor
) -> Page[OutcomeFileSummary]:
    """Each file of outcomes that was sent, newest first: who sent it, and what it changed."""
    return receipts.list_outcome_files(ctx, query)


@router.get("/outcomes/files/{id}")
@heavy("page")
def get_outcome_file(id: Text, ctx: AppContext, caller: Auditor) -> OutcomeFile:
    """What one file of outcomes changed, and the rows that it left out."""
    return receipts.get_outcome_file(ctx, id)
