"""The job that scores a data set."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.kit.feedback import Notice, Progress, part_of
from whytree.core.policy.policy import Decider
from whytree.service.datasets.matrix import ModelReader, open_as
from whytree.service.datasets.storage.engine import literal
from whytree.service.datasets.storage.erased import lock_marks, marks_on
from whytree.service.datasets.storage.files import new_file, write_file
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version
from whytree.service.scorings.differences import DifferenceCheck, ignored_columns
from whytree.service.scorings.erasure import without_erased
from whytree.service.scorings.output import Routed, write_output
from whytree.service.scorings.recording import record_rows
from whytree.service.scorings.schemas import Scoring, ScoringRequest, ScoringResult
from whytree.service.scorings.store import add_scoring, find_scoring

_CELLS_A_PART = 2**25


class _ErasedMeanwhile(Exception):
    """Undoes the transaction that would have stored an erased applicant's row."""


def run(ctx: Context, job: RunningJob) -> ScoringResult:
    """Decide every row of a data set, record the decisions if asked to, and store the results as one file."""
    with suppress(NotFound):  # an earlier attempt may have got as far as storing it
        return _result(find_scoring(ctx, job.id)[0])
    request = ScoringRequest(**job.request)
    version = resolve(ctx, request.model)
    dataset = get_dataset(ctx, request.dataset)
    names = [column.name for column in version.decider.sent_columns]
    if request.record:  # audits of recorded decisions need the protected columns
        taken = {column.name for column in version.decider.columns}
        names += [name for name in version.content.protected if name in dataset.positions and name not in taken]
    id_names = [] if request.applicant_id_column is None else [request.applicant_id_column]
    routing_share = 0.05 if request.record else 0.7

    job.progress(0, "loading")
    with open_as(ctx, dataset, [*names, *id_names], version.content.readings) as reader:
        routed, warnings = _route(version, reader, part_of(job.progress, 0, routing_share))
        beside = {}
        if id_names:
            id_position = dataset.positions[id_names[0]]
            beside["applicant_id"] = reader.cells.as_written_sql(id_position)
        if request.record:
            ids = record_rows(ctx, job, version, reader, names, id_position, part_of(job.progress, routing_share, 0.9))
            beside["decision_id"] = f"FROM read_csv({literal(ids)}, header = false, all_varchar = true)"
        path = write_output(reader.cells.engine, version, routed, beside, part_of(job.progress, 0.7, 0.75))
        scoring = Scoring(
            id=job.id,
            model=version.name,
            version=version.number,
            dataset=dataset.id,
            dataset_sha256=dataset.sha256,
            rows=dataset.rows,
            needs_review=int(routed.needs_review.sum()),
            recorded=request.record,
            created_at=now(),
            warnings=warnings,
        )
        return _result(_store(ctx, job, scoring, reader, path))


def _store(ctx: Context, job: RunningJob, scoring: Scoring, reader: ModelReader, path: Path) -> Scoring:
    """Store the rows of all who have not been erased. An erasure that comes meanwhile makes it start again."""
    dataset = reader.dataset

    def erased(connection: Connection) -> set[str]:
        return marks_on(connection, dataset) if job.request.get("applicant_id_column") else set()

    while True:
        with ctx.db.read() as connection:
            marks = erased(connection)
        rest, warnings = without_erased(reader.cells.engine, path, dataset, marks)
        stored = scoring.model_copy(update={"warnings": [*scoring.warnings, *warnings]})
        with suppress(_ErasedMeanwhile), new_file(ctx) as file_id:
            write_file(ctx, file_id, rest, part_of(job.progress, 0.95, 1))
            with job.publishing() as connection:
                lock_marks(connection, dataset)
                if erased(connection) != marks:
                    raise _ErasedMeanwhile
                add_scoring(connection, stored, file_id)
            return stored


def _route(version: Version, reader: ModelReader, progress: Progress) -> tuple[Routed, list[Notice]]:
    """Where each row goes, worked out in parts, and the warnings about the file."""
    decider = version.decider
    model = version.model
    rows = reader.dataset.rows
    routed = Routed(
        segment=np.empty(rows, np.int32),
        needs_review=np.empty(rows, np.bool_),
        value=None if model.classes else np.empty(rows),
        hit=np.zeros(rows, np.int32),
        rule_sets={(): 0},
        derived={feature: np.empty(rows) for feature in decider.derivation.formulas},
    )
    differences = DifferenceCheck(version, rows)
    step = max(1, _CELLS_A_PART // len(decider.columns))
    for start in range(0, rows, step):
        part = slice(start, min(start + step, rows))
        X = reader.matrix(decider.columns, range(rows)[part], part_of(progress, start / rows, part.stop / rows))
        routed.segment[part], routed.needs_review[part] = decider.route(X)
        if decider.rules:
            routed.hit[part] = _rule_sets(decider, X, routed.rule_sets)
        if routed.value is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                routed.value[part] = model.values_at(routed.segment[part], X)[:, 0]
        for feature, values in routed.derived.items():
            values[part] = X[:, feature]
        differences.add(X)
    if routed.value is not None and not np.isfinite(routed.value).all():
        row = int(np.isfinite(routed.value).argmin()) + 1
        raise Invalid(
            "unreadable_value", f"Row {row:,} has values so large that its leaf's equation overflows.", "dataset"
        )
    ignored = ignored_columns(version, reader.dataset)
    return routed, [*ignored, *differences.warnings(int(routed.needs_review.sum()))]


def _rule_sets(decider: Decider, X: Floats, known: dict[tuple[int, ...], int]) -> Ints:
    """Each row's set of rules, as a position in `known`, to which new sets are added."""
    held = np.packbits(np.column_stack([bound.rows(X) for bound in decider.rules]), axis=1)
    distinct, which = np.unique(held.view(f"V{held.shape[1]}")[:, 0], return_inverse=True)
    sets = (tuple(np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))).tolist()) for bits in distinct)
    return np.array([known.setdefault(each, len(known)) for each in sets])[which]


def _result(scoring: Scoring) -> ScoringResult:
    return ScoringResult(
        scoring=scoring.id,
        model=scoring.model,
        version=scoring.version,
        rows=scoring.rows,
        download=f"/scorings/{scoring.id}/download",
        warnings=scoring.warnings,
    )
