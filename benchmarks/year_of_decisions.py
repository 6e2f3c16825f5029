"""A SQLite log of a year's decisions and outcomes, made quickly, that an earlier release can read too."""

import os
import shutil
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from benchmarks.against_release import wide_loans
from tests.client import train, upload
from tests.processes import Server
from whytree.service.answers.batches import Batch
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.ledger.storage import clock, hashing
from whytree.service.ledger.storage.chain import Block, new_block, seal
from whytree.service.ledger.storage.entries import ENTRIES_A_BLOCK, Entry
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version

MODEL = "loans"
_APPLICANTS = 20_000
DAYS = 365
_CALLER = ("0" * 32, "loan-backend")


class _Applicant(NamedTuple):
    """What is stored for one of the applicants from whom the decisions are drawn."""

    features: str
    result: str
    awaits_review: bool | None
    outcome: str | None  # only of a loan that was made


def server_of(checkout: Path, database: Path) -> Server:
    """A server that runs the code in `checkout`."""
    server = Server(f"sqlite:///{database}", database.parent)
    server.env["PYTHONPATH"] = f"{checkout / 'src'}:{checkout}"
    return server


def trained_database(folder: Path, checkout: Path) -> Path:
    """A database in which the code in `checkout` has trained a default scorecard of 23 features."""
    trained = folder / "trained.db"
    if not trained.exists():
        _train(checkout, folder / "untrained.db")
        (folder / "untrained.db").rename(trained)
    return trained


def filled_log(folder: Path, checkout: Path, decisions: int, block: int) -> Path:
    """The database with so many decisions, `block` to a commit. One that is in `folder` already is used again."""
    filled = folder / f"{decisions}-by-{block}.db"
    draft = folder / "draft.db"
    if not filled.exists():
        shutil.copy(trained_database(folder, checkout), draft)
        _fill(draft, decisions, block)
        draft.rename(filled)
    return filled


def people_with_loans(rows: int, seed: int) -> pd.DataFrame:
    """Loans of 23 features, with each applicant's sex and age."""
    random = np.random.default_rng([seed, 2])
    return wide_loans(rows, seed).assign(sex=random.choice(["female", "male"], rows), age=random.integers(18, 80, rows))


def _train(checkout: Path, database: Path) -> None:
    database.unlink(missing_ok=True)
    with server_of(checkout, database) as server:
        dataset = upload(server.client, people_with_loans(10_000, 0).to_csv(index=False).encode())
        train(server.client, dataset, "status", MODEL, family="scorecard", favorable="repaid", protected=["sex", "age"])
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _applicants(version: Version) -> list[_Applicant]:
    loans = people_with_loans(_APPLICANTS, 1)
    sent = loans.drop(columns="status").to_dict("records")
    batch = Batch(version, sent)
    return [
        _Applicant(_json(features), result.text, result.awaits_review, _json(status) if verdict.favorable else None)
        for features, result, verdict, status in zip(
            sent, batch.results([None] * len(sent)), batch.verdicts, loans.status, strict=True
        )
    ]


def _fill(database: Path, decisions: int, block: int) -> None:
    """Write the rows straight into the tables, with no syncs. The outcomes come after all the decisions."""
    ctx = Context(Settings(database_url=f"sqlite:///{database}"))
    version = resolve(ctx, MODEL)
    ctx.db.close()
    applicants = _applicants(version)
    drawn = [applicants[at] for at in np.random.default_rng(0).integers(_APPLICANTS, size=decisions)]
    moments = np.linspace(clock.days_ago(DAYS), clock.days_ago(1), decisions).astype(np.int64).tolist()
    with closing(sqlite3.connect(database)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        ids = []
        for start in range(0, decisions, block):
            ids += _add_decisions(db, version, drawn[start : start + block], moments[start : start + block])
        outcomes = [(id, each.outcome) for id, each in zip(ids, drawn, strict=True) if each.outcome]
        for start in range(0, len(outcomes), ENTRIES_A_BLOCK):
            _add_outcomes(db, dict(outcomes[start : start + ENTRIES_A_BLOCK]))
    seal(ctx)
    ctx.db.close()


def _add_decisions(
    db: sqlite3.Connection, version: Version, applicants: Sequence[_Applicant], moments: Sequence[int]
) -> list[str]:
    maker = (version.name, version.number, bytes.fromhex(version.sha256), *_CALLER)
    decision_hash = hashing.decision_hasher(*maker)
    ids = []
    hashes = []
    rows = []
    for applicant, moment in zip(applicants, moments, strict=True):
        id = clock.id_prefix(moment) + os.urandom(9).hex()
        decided_at = clock.time_text(moment)
        reference = f"R-{moment}"
        result = f'{applicant.result[:-1]},"reference":"{reference}"}}'
        content = (os.urandom(16), f"A-{moment}", applicant.features, result)
        hash = decision_hash(id, decided_at, hashing.content_hash(*content))
        ids.append(id)
        hashes.append(hash)
        rows.append((id, decided_at, *maker, hash, *content, reference, applicant.awaits_review))
    block = _add_block(db, new_block("decisions", hashes)._replace(written_at=clock.time_text(moments[-1])))
    columns = "block position id decided_at model version version_sha256 key_id caller hash"
    columns += " salt applicant_id features result reference awaits_review"
    _insert(db, "decisions", columns.split(), [(block, position, *row) for position, row in enumerate(rows)])
    return ids


def _add_outcomes(db: sqlite3.Connection, outcomes: Mapping[str, str]) -> None:
    now = clock.time_text(clock.microseconds())
    added = [hashing.EntryFields(id, "outcome", 1, now, *_CALLER, os.urandom(16), outcomes[id]) for id in outcomes]
    hashes = list(map(hashing.entry_hash, added))
    block = _add_block(db, new_block("entries", note=_json(list(zip(outcomes, map(bytes.hex, hashes), strict=True)))))
    rows = [(block, *fields, hash) for fields, hash in zip(added, hashes, strict=True)]
    _insert(db, "decision_entries", Entry._fields, rows)


def _add_block(db: sqlite3.Connection, block: Block) -> int:
    _insert(db, "decision_blocks", Block._fields, [block])
    return db.execute("SELECT last_insert_rowid()").fetchone()[0]


def _insert(db: sqlite3.Connection, table: str, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    db.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
