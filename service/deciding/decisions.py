"""The one way to get a decision. Every route that scores, and the console, comes through `score`."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NoReturn

import orjson

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import label_key
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Invalid, NotFound, Unavailable
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.telemetry.metrics import count_decisions
from whytree.service.ledger.answers import Scored, as_on_the_day, decide, result_of
from whytree.service.ledger.recorder import Recorder
from whytree.service.ledger.records import Record, Submission, append, new_record
from whytree.service.ledger.retries import Retry, first_attempt, key_reused, retry_of
from whytree.service.ledger.schemas import Applicant, batch_too_large
from whytree.service.registry.cache import current_version, load_version
from whytree.service.registry.version import Version

# What the event loop does itself, in a few milliseconds. An explanation looks at every leaf.
_LIGHT_ROWS = 32
_LIGHT_EXPLAINED_NODES = 4096


async def score(
    ctx: Context,
    caller: Caller,
    model: str,
    applicants: Sequence[Applicant],
    *,
    explain: bool = False,
    record: bool = True,
    idempotency_key: str | None = None,
    batch: bool = False,
    on_answer: Callable[[Scored], None] | None = None,
) -> list[Scored]:
    """A decision for each applicant, all under one version. With `record`, all are on disk when this returns.

    Errors name the row if `batch` is set or there are several applicants. `on_answer` sees each new decision
    before any is recorded, and may refuse the request.
    """
    if record and caller.role == "auditor":
        raise Forbidden("forbidden", 'An auditor may only ask what-ifs. Send "record": false.', "record")
    if len(applicants) > ctx.settings.max_batch_rows:
        raise batch_too_large(ctx)
    if len(applicants) > _LIGHT_ROWS:
        hand_over("batch")
    batch = batch or len(applicants) > 1
    retry = None
    if idempotency_key is not None:
        route = f"{'explain' if explain else 'predict'}{'/batch' if batch else ''}"
        retry = retry_of(caller, idempotency_key, f"{route} {model}{'' if record else ' what-if'}")

    recorder = ctx.part(Recorder)
    recorder.admit(len(applicants))
    try:
        if retry and not record:
            # A what-if stores nothing, not even its key, but may not reuse that of a real decision.
            await asyncio.to_thread(first_attempt, ctx, retry)
        try:
            version = await current_version(ctx, model)
            if explain and len(applicants) * sum(map(len, version.model.trees)) > _LIGHT_EXPLAINED_NODES:
                hand_over("batch" if batch else "decision")
            answers: list[Scored] = []
            records: list[Record] = []
            for row, applicant in enumerate(applicants):
                answer, stored = _score_row(version, caller, applicant, explain, record, row if batch else None)
                answers.append(answer)
                records += stored
                if on_answer:
                    on_answer(answer)
                if explain and batch:
                    await asyncio.sleep(0)  # gives way to other requests
        except (Invalid, NotFound):
            # The alias may have moved since the first attempt, to a version that would refuse this request.
            if retry and (first := await asyncio.to_thread(_first_answers, ctx, retry, applicants, explain)):
                return first
            raise
        if not record:
            return answers
        if await recorder.record(Submission(records, retry)):
            _count(answers)
            return answers
        assert retry is not None
        return await asyncio.to_thread(_first_answers, ctx, retry, applicants, explain) or _key_just_expired()
    finally:
        recorder.release(len(applicants))


def record_decisions(
    ctx: Context, caller: Caller, version: Version, applicants: Sequence[Applicant], *, key: str
) -> list[str]:
    """`score` for a job, which has no event loop. Run again with the same key, it gives the first decisions' IDs."""
    rows = [_score_row(version, caller, applicant, False, True, row) for row, applicant in enumerate(applicants)]
    if not rows:
        return []
    records = [record for _, stored in rows for record in stored]
    # No header can hold a line break, so a job's key never meets a client's.
    retry = retry_of(caller, f"job\n{key}", f"job {version.name}@{version.number}")
    (stored,) = append(ctx.db, [Submission(records, retry)])
    if not stored:
        return [row.id for row in first_attempt(ctx, retry, erased_too=True) or _key_just_expired()]
    _count([answer for answer, _ in rows])
    return [record.id for record in records]


def _score_row(
    version: Version, caller: Caller, applicant: Applicant, explain: bool, record: bool, row: int | None
) -> tuple[Scored, tuple[Record, ...]]:
    try:
        decided, warnings = decide(version, applicant.features, explain)
    except Invalid as problem:
        if row is None:
            raise
        raise Invalid(problem.code, f"rows[{row}].{problem.detail}", f"rows[{row}].{problem.field}") from None
    except InputError as error:
        where = "features" if row is None else f"rows[{row}].features"
        raise Invalid("bad_value", f"{where}: {error}", where) from None
    if not record:
        return Scored(None, applicant.applicant_id, version, decided, warnings), ()
    features, result = orjson.dumps(applicant.features).decode(), orjson.dumps(result_of(decided, warnings)).decode()
    stored = new_record(version, caller, applicant.applicant_id, features, result)
    return Scored(stored.id, applicant.applicant_id, version, decided, warnings), (stored,)


def _count(answers: Sequence[Scored]) -> None:
    for answer in answers:
        version = answer.version
        count_decisions(
            version.name, version.number, label_key(answer.decided.prediction) if version.model.classes else "value"
        )


def _first_answers(ctx: Context, retry: Retry, applicants: Sequence[Applicant], explain: bool) -> list[Scored] | None:
    rows = first_attempt(ctx, retry)
    if rows is None:
        return None
    sent = [(applicant.applicant_id, applicant.features) for applicant in applicants]
    stored = [(row.applicant_id, orjson.loads(row.features)) for row in rows]
    # As JSON, because Python holds true equal to 1. The order of names is no part of a request.
    if orjson.dumps(sent, option=orjson.OPT_SORT_KEYS) != orjson.dumps(stored, option=orjson.OPT_SORT_KEYS):
        raise key_reused()
    version = load_version(ctx, rows[0].model, rows[0].version)
    return [as_on_the_day(version, row, explain) for row in rows]


def _key_just_expired() -> NoReturn:
    raise Unavailable("idempotency_key_expired", "This Idempotency-Key expired during the request. Try again.")
