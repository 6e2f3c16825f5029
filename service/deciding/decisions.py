"""The one way to get a decision. Every route that decides, and the console, comes through `make_decisions`."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import orjson

from whytree.core.analysis.explain.deciding import Followed
from whytree.core.analysis.explain.results import Verdict
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.kit.threads import blocks
from whytree.core.schema.columns import label_key
from whytree.service.answers.answer import Answer, as_on_the_day, decide
from whytree.service.answers.batches import FEWEST_ROWS, Batch, Ids, batch_of
from whytree.service.answers.fields import WHOLE_EXPLANATION, Fields
from whytree.service.answers.texts import texts_of
from whytree.service.answers.workload import hand_over_if_heavy
from whytree.service.deciding.answer_text import BatchText, SingleText
from whytree.service.deciding.plain import PlainApplicant
from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Invalid, NotFound, Unavailable
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.restarting import note_effect
from whytree.service.kit.telemetry.metrics import count_decisions
from whytree.service.ledger.schemas import batch_too_large
from whytree.service.ledger.storage.recorder import Recorder
from whytree.service.ledger.storage.records import DecisionRecord, Submission, append, record_maker
from whytree.service.ledger.storage.retries import Retry, first_attempt, key_reused, retry_of
from whytree.service.registry.cache import current_version, load_version
from whytree.service.registry.control import require_production, require_production_quickly
from whytree.service.registry.version import Version

Text: TypeAlias = SingleText | BatchText

_LIGHT_ROWS = 32  # the most that the event loop decides itself, however simple the version
_ROWS_A_COMMIT = 500  # of a job. On SQLite, single decisions wait behind each.


class Question(NamedTuple):
    """What a caller asks of a model, by whichever route."""

    model: str
    applicants: Sequence[Applicant | PlainApplicant]
    explain: bool = False
    record: bool = True  # False is a what-if
    batch: bool = False  # sent as a list of rows, even if of one
    idempotency_key: str | None = None
    fields: Fields = WHOLE_EXPLANATION  # those to send. They are no part of what a retry must repeat

    @property
    def has_rows(self) -> bool:
        """Whether the question is a list of rows, so that an error must name its row."""
        return self.batch or len(self.applicants) > 1

    @property
    def searches(self) -> bool:
        """Whether the answer has any field that can take a search to find."""
        return self.explain and self.fields.searches

    def retry(self, caller: Caller) -> Retry | None:
        """What marks another sending of this request as a retry. None without an Idempotency-Key."""
        if self.idempotency_key is None:
            return None
        route = "explain" if self.explain else "predict"
        if self.has_rows:
            route += "/batch"
        request = f"{route} {self.model}"
        if not self.record:
            request += " what-if"
        return retry_of(caller, self.idempotency_key, request)


async def make_decisions(ctx: Context, caller: Caller, question: Question, text: Text | None = None) -> list[Answer]:
    """Decide on each applicant, all under one version. Unless it is a what-if, all are on disk when this returns.

    The answers are written to `text` before any is recorded, since it may refuse the request as too large. A large
    batch that has a `text` is only written there, and not also returned.
    """
    applicants = question.applicants
    if question.record and not caller.may("scorer"):
        raise Forbidden("forbidden", f'The role {caller.role} may only ask what-ifs. Send "record": false.', "record")
    if len(applicants) > ctx.settings.max_batch_rows:
        raise batch_too_large(ctx)
    if len(applicants) > _LIGHT_ROWS:
        hand_over("batch")
    retry = question.retry(caller)

    recorder = ctx.part(Recorder)
    recorder.admit(len(applicants))
    try:
        if retry and not question.record:
            # A what-if stores nothing, not even its key, but may not reuse that of a real decision.
            await asyncio.to_thread(first_attempt, ctx, retry)
        try:
            version = await current_version(ctx, question.model)
            if question.record and "@" in question.model:  # a bare name is the production version
                await require_production_quickly(ctx, version)
            features = [each.features for each in applicants]
            hand_over_if_heavy(version, features, explain=question.searches)
            by_column = len(applicants) >= FEWEST_ROWS and not question.explain
            if by_column and (batch := batch_of(version, features)):
                answers, records = _all_at_once(batch, version, caller, question, text)
                verdicts = batch.verdicts
            else:
                answers, records = await _one_by_one(version, caller, question, text)
                verdicts = [answer.decided for answer in answers]
        except (Invalid, NotFound, Forbidden):
            # The alias may have moved since the first attempt, to a version that would refuse this request.
            if retry and (first := await asyncio.to_thread(_first_answers, ctx, caller, retry, question, text)):
                return first
            raise
        if not question.record:
            return answers
        if await recorder.record(Submission(records, retry)):
            note_effect()
            _count(version, verdicts)
            return answers
        assert retry is not None  # only a key that was taken keeps decisions from being stored
        return await asyncio.to_thread(_first_answers, ctx, caller, retry, question, text) or _key_just_expired()
    finally:
        recorder.release(len(applicants))


def record_decisions(
    ctx: Context,
    caller: Caller,
    version: Version,
    applicant_ids: Ids,
    features: Sequence[Mapping[str, Any]],
    *,
    key_at: Callable[[int], str],
) -> Iterator[list[str]]:
    """Decide and record for a job, which has no event loop. Yields the IDs of each commit, once that is on disk.

    `key_at` names the commit that starts at a row. Run again with the same keys, this gives the first IDs.
    """
    batch = batch_of(version, features)
    if batch is None:
        for row, each in enumerate(features):
            _decide_row(version, each, row)
        raise AssertionError("rows that could not be decided together were decided alone")
    new_record = record_maker(version, caller)
    results = batch.results(references=[None] * len(features))
    verdicts = batch.verdicts
    for some in blocks(len(features), _ROWS_A_COMMIT):
        records = list(map(new_record, applicant_ids[some], features[some], results[some]))
        # No header can hold a line break, so a job's key never meets a client's.
        retry = retry_of(caller, f"job\n{key_at(some.start)}", f"job {version.reference}")
        if _is_still_to_record(ctx, version, retry) and append(ctx.db, [Submission(records, retry)]) == [True]:
            _count(version, verdicts[some])
            yield [record.id for record in records]
        else:
            yield [row.id for row in first_attempt(ctx, retry, erased_too=True) or _key_just_expired()]


def _is_still_to_record(ctx: Context, version: Version, retry: Retry) -> bool:
    """Whether a job may go on recording. Once its version leaves production, it can only find what it had recorded."""
    try:
        require_production(ctx, version)
    except Forbidden:
        if first_attempt(ctx, retry, erased_too=True) is None:
            detail = (
                f"{version.reference} is no longer in production, and its model is under change control, so the job"
                " stopped. Any decisions that it had already recorded stand."
            )
            raise Forbidden("not_in_production", detail, "model") from None
        return False
    return True


def _all_at_once(
    batch: Batch, version: Version, caller: Caller, question: Question, text: Text | None
) -> tuple[list[Answer], list[DecisionRecord]]:
    """The answers and the records of rows that were decided by column. A what-if has no records."""
    applicants = question.applicants
    applicant_ids = [each.applicant_id for each in applicants]
    references = [each.reference for each in applicants]
    records = []
    ids: Ids = [None] * len(applicants)
    if question.record:
        features = (each.features for each in applicants)
        records = list(map(record_maker(version, caller), applicant_ids, features, batch.results(references)))
        ids = [record.id for record in records]
    if text:
        text.add(version, batch.bodies(question.fields, ids, applicant_ids, references))
        return [], records
    return batch.answers(ids, applicant_ids, references), records


async def _one_by_one(
    version: Version, caller: Caller, question: Question, text: Text | None
) -> tuple[list[Answer], list[DecisionRecord]]:
    """Decide on each row in turn, and give the answers and the records. A what-if has no records."""
    answers = []
    records = []
    new_record = record_maker(version, caller) if question.record else None
    texts = texts_of(version)
    for row, each in enumerate(question.applicants):
        followed, warnings = _decide_row(version, each.features, row if question.has_rows else None)
        decided = followed.verdict
        shared = texts.of_verdict(decided, warnings, question.fields)
        decision_id = None
        if new_record:
            records.append(new_record(each.applicant_id, each.features, shared.result.with_reference(each.reference)))
            decision_id = records[-1].id
        answers.append(Answer(decision_id, each.applicant_id, each.reference, version, decided, warnings, followed))
        if text:
            text.add(version, [answers[-1].json(caller, question.fields, texts, shared, explain=question.explain)])
        if question.explain and question.has_rows:
            await asyncio.sleep(0)  # gives way to other requests
    return answers, records


def _decide_row(version: Version, features: Mapping[str, Any], row: int | None) -> tuple[Followed, list[Notice]]:
    """Decide on one applicant. An error names `row`, unless that is None."""
    try:
        return decide(version, features)
    except Invalid as problem:
        if row is None:
            raise
        raise Invalid(problem.code, f"rows[{row}].{problem.detail}", f"rows[{row}].{problem.field}") from None
    except InputError as error:
        where = "features" if row is None else f"rows[{row}].features"
        raise Invalid("bad_value", f"{where}: {error}", where) from None


def _count(version: Version, verdicts: Iterable[Verdict]) -> None:
    """Add recorded decisions to the metrics."""
    has_classes = bool(version.model.classes)
    for verdict in verdicts:
        count_decisions(version.name, version.number, label_key(verdict.prediction) if has_classes else "value")


def _first_answers(
    ctx: Context, caller: Caller, retry: Retry, question: Question, text: Text | None
) -> list[Answer] | None:
    """The answers that a retried request got the first time, or None if its key is not known."""
    rows = first_attempt(ctx, retry)
    if rows is None:
        return None
    sent = [(applicant.applicant_id, applicant.reference, applicant.features) for applicant in question.applicants]
    stored = [(row.applicant_id, row.reference, orjson.loads(row.features)) for row in rows]
    # As JSON, because Python holds true equal to 1. The order of names is no part of a request.
    if orjson.dumps(sent, option=orjson.OPT_SORT_KEYS) != orjson.dumps(stored, option=orjson.OPT_SORT_KEYS):
        raise key_reused()
    version = load_version(ctx, rows[0].model, rows[0].version)
    # This may not be the version that is named now, whose workload was checked.
    hand_over_if_heavy(version, [each.features for each in question.applicants], explain=question.searches)
    answers = [as_on_the_day(version, row) for row in rows]
    if text:
        text.clear()
        texts = texts_of(version)
        for answer in answers:
            shared = texts.of_verdict(answer.decided, answer.warnings, question.fields)
            text.add(version, [answer.json(caller, question.fields, texts, shared, explain=question.explain)])
    return answers


def _key_just_expired() -> NoReturn:
    raise Unavailable("idempotency_key_expired", "This Idempotency-Key expired during the request. Try again.")
