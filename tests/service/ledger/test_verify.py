"""Tampering, done in SQL as someone with the database's password would do it."""

import asyncio
import json
import re
import subprocess
import sys
from hashlib import sha256
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import text

from tests.conftest import DATABASES
from tests.processes import Server, run_command, wait_until
from whytree.service.answers.results import stored_result
from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.schemas import Applicant
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.imports.files import import_file
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.context import Context
from whytree.service.kit.database.upgrade import upgrade
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.kit.settings import Settings
from whytree.service.ledger.outcomes.reporting import record_outcomes
from whytree.service.ledger.outcomes.schemas import OutcomeReport
from whytree.service.ledger.reading.export import decisions_csv
from whytree.service.ledger.reading.recorded import get_decision
from whytree.service.ledger.reading.search import list_decisions, search
from whytree.service.ledger.removal.erasure import erase_from_log
from whytree.service.ledger.removal.retention import apply_retention, set_period
from whytree.service.ledger.reviews import review_decision
from whytree.service.ledger.schemas import DecisionQuery, Period, ReviewRequest
from whytree.service.ledger.storage import chain, clock, hashing
from whytree.service.ledger.storage.chain import take_chain
from whytree.service.ledger.storage.records import Submission, append, record_maker
from whytree.service.ledger.storage.retries import forget_old_keys
from whytree.service.ledger.tables import decisions
from whytree.service.ledger.verification import contents, verify
from whytree.service.ledger.verification import entries as verify_entries
from whytree.service.ledger.verification import replay as verify_replay
from whytree.service.ledger.verification import shares as verify_shares
from whytree.service.populations.sources import PopulationSource
from whytree.service.registry.cache import resolve
from whytree.service.registry.transfer import export_version

pytestmark = pytest.mark.slow

DAY = 86_400_000_000
sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


class Log:
    """Four blocks of three decisions, A0 to A11, made 40, 30, 20 and 10 days ago."""

    def __init__(self, url, monkeypatch):
        self.url = url
        self.ctx = Context(Settings(database_url=url))
        set_period(self.ctx, 25, ANONYMOUS, confirmed=True)
        for table in ("idempotency_keys", "decisions", "decision_blocks"):
            self.sql(f"DELETE FROM {table}")
        self.ids = []
        real = clock.microseconds
        for days in (40, 30, 20, 10):
            with monkeypatch.context() as past:
                past.setattr(clock, "microseconds", lambda days=days: real() - days * DAY)
                self.add()
                chain.seal(self.ctx)
        self.blocks = [block for (block,) in self.sql("SELECT id FROM decision_blocks ORDER BY id")]
        self.head = chain.read_head(self.ctx).head

    def add(self):
        applicants = [
            Applicant(
                applicant_id=f"A{number}",
                reference=f"R{number}" if number % 2 else None,
                features=EXAMPLE_FEATURES
                | {"credit_score": 500 + 25 * number, "income": 31000 if number != 7 else 1e9},
            )
            for number in range(len(self.ids), len(self.ids) + 3)
        ]
        answers = asyncio.run(
            make_decisions(self.ctx, ANONYMOUS, Question("loans", applicants, idempotency_key=str(len(self.ids))))
        )
        self.ids += [answer.decision_id for answer in answers]

    def follow_up(self):
        """Outcomes for A0, A4, A7 and A8, that of A7 corrected, and reviews of A4 and of A7, which was referred."""
        for outcome, numbers in (("repaid", (0, 4, 7, 8)), ("defaulted", (7,))):
            rows = [{"decision_id": self.ids[at], "outcome": outcome} for at in numbers]
            record_outcomes(self.ctx, OutcomeReport(rows=rows), ANONYMOUS)
        for at in (4, 7):
            review_decision(self.ctx, self.ids[at], ReviewRequest(favorable=False, reason="Not verified"), ANONYMOUS)

    def sql(self, statements, **values):
        """`:d4` is the ID of A4's decision, and `:b1` that of the second block."""
        values |= {f"d{at}": id for at, id in enumerate(getattr(self, "ids", []))}
        values |= {f"b{at}": id for at, id in enumerate(getattr(self, "blocks", []))}
        with self.ctx.db.write() as connection:
            for statement in statements.split(";"):
                result = connection.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    def verify(self, head=None):
        return verify.verify_log(self.ctx, head)

    def read(self, latest=None):
        """The decisions, as an audit or an evaluation reads them."""
        version = resolve(self.ctx, "loans")
        return PopulationSource(self.ctx, version, decisions=Period()).load([version], latest=latest)

    def problems(self, head=None):
        report = self.verify(head)
        assert report.valid == (not report.problems)
        return {problem.code for problem in report.problems}


@pytest.fixture(scope="module")
def urls():
    return {}


@pytest.fixture(params=DATABASES)
def url(request, urls, tmp_path_factory, loans_file):
    """A database with the model `loans`, which the tests of this file share."""
    if request.param not in urls:
        if request.param == "postgres":
            made = request.getfixturevalue("postgres").new_database()
        else:
            made = f"sqlite:///{tmp_path_factory.mktemp('log') / 'whytree.db'}"
        ctx = Context(Settings(database_url=made))
        upgrade(ctx.db)
        import_file(ctx, "loans", loans_file, ANONYMOUS)
        ctx.db.close()
        urls[request.param] = made
    return urls[request.param]


@pytest.fixture
def log(url, monkeypatch):
    # Small reads, so that every check crosses their edges.
    monkeypatch.setattr(verify, "_BLOCKS_A_READ", 3)
    monkeypatch.setattr(contents, "_BLOCKS_A_READ", 3)
    monkeypatch.setattr(contents, "_DECISIONS_A_READ", 5)
    monkeypatch.setattr(verify_entries, "_ENTRIES_A_READ", 2)
    log = Log(url, monkeypatch)
    yield log
    log.ctx.db.close()


def copy_of_d4(block, position):
    same = "decided_at, model, version, version_sha256, key_id, caller, hash, salt, applicant_id, features, result"
    return (
        f"INSERT INTO decisions (block, position, id, {same}) "
        f"SELECT {block}, {position}, 'forged', {same} FROM decisions WHERE id = :d4"
    )


EMPTIED = "salt = NULL, applicant_id = NULL, features = NULL, result = NULL"
EDITS = [
    "features = replace(features, '31000', '31001')",
    "features = 'not json'",
    "features = NULL",
    "result = replace(result, 'false', 'true')",
    "applicant_id = 'someone else'",
    "applicant_id = NULL",
    "decided_at = '2020-01-01T00:00:00.000000Z'",
    "caller = 'someone else'",
    "key_id = 'k'",
    "version = 2",
    "model = 'other'",
    "salt = hash",
    "hash = salt",
    EMPTIED,
]
TAMPERING = [
    ("UPDATE decisions SET reference = 'R3' WHERE id = :d4", "search_key_edited"),
    ("UPDATE decisions SET reference = NULL WHERE id = :d5", "search_key_edited"),
    ("UPDATE decisions SET awaits_review = NULL WHERE id = :d7", "search_key_edited"),
    ("UPDATE decisions SET awaits_review = FALSE WHERE id = :d7", "search_key_edited"),
    ("UPDATE decisions SET result = replace(result, 'R5', 'R3'), reference = 'R3' WHERE id = :d5", "record_edited"),
    ("DELETE FROM decisions WHERE id = :d4", "record_removed"),
    ("DELETE FROM decisions WHERE id = :d11", "record_removed"),
    ("DELETE FROM decisions WHERE block = :b0", "record_removed"),
    (copy_of_d4("block", 3), "record_inserted"),
    (copy_of_d4(-1, 0), "record_inserted"),
    (copy_of_d4(10**12, 0), "record_inserted"),
    ("UPDATE decisions SET position = 2 - position WHERE block = :b1", "records_reordered"),
    (
        "UPDATE decisions SET block = :b1 WHERE id = :d0; UPDATE decisions SET block = :b0 WHERE id = :d3",
        "records_reordered",
    ),
    ("DELETE FROM decisions WHERE id = :d5; UPDATE decision_blocks SET size = 2 WHERE id = :b1", "block_edited"),
    ("UPDATE decision_blocks SET written_at = '2020-01-01T00:00:00.000000Z' WHERE id = :b3", "block_edited"),
    ("UPDATE decision_blocks SET hash = NULL WHERE id = :b3", "block_edited"),
    ("UPDATE decision_blocks SET format_version = 3 WHERE id = :b3", "unknown_format"),
    ("UPDATE decision_blocks SET number = 5 WHERE id = :b1", "block_removed"),
    ("DELETE FROM decision_blocks WHERE id = :b3", "record_inserted"),
    ("DELETE FROM decisions WHERE block = :b0; DELETE FROM decision_blocks WHERE id = :b0", "block_removed"),
    ("DELETE FROM decisions WHERE block = :b2; DELETE FROM decision_blocks WHERE id = :b2", "block_removed"),
]


def test_an_untouched_log_is_valid_against_each_head_it_has_had(log):
    log.add()
    for head in (None, "0" * 64, log.head, log.head.upper()):
        report = log.verify(head)
        assert (report.valid, report.checked, report.blocks, report.unsealed) == (True, 15, 5, 0)
    assert log.problems("1" * 64) == {"head_not_found"}
    with pytest.raises(Invalid, match="64"):
        log.verify("abc")


@pytest.mark.parametrize(
    "statements",
    [
        "SELECT 1",
        *(f"UPDATE decisions SET {edit} WHERE id = :d4" for edit in EDITS[:4]),
        "UPDATE decisions SET features = replace(features, '31000', '900') WHERE id = :d10",
        "UPDATE decisions SET version = 2",
        *(statements for statements, _ in TAMPERING[:11]),
    ],
)
def test_several_processes_that_replay_by_column_report_what_one_does_by_row(log, monkeypatch, statements):
    def said(report):
        return report.model_dump() | {"problems": sorted(problem.detail for problem in report.problems)}

    log.add()
    apply_retention(log.ctx) if statements == "SELECT 1" else log.sql(statements)
    erase_from_log(log.ctx, "A13", ANONYMOUS)
    alone = log.verify()
    monkeypatch.setattr(verify_replay, "FEWEST_ROWS", 1)
    monkeypatch.setattr(verify_shares, "_FEWEST_DECISIONS", 1)
    assert len(verify_shares.shares_of(log.ctx, 3)) == 3
    assert said(verify.verify_log(log.ctx, processes=3)) == said(alone)
    assert alone.valid == (statements == "SELECT 1") == bool(alone.expired)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_record_is_named_and_never_explained(log, edit):
    log.sql(f"UPDATE decisions SET {edit} WHERE id = :d4")
    assert [each.decision_id for each in log.verify().problems if each.code == "record_edited"] == [log.ids[4]]
    with pytest.raises(Conflict):
        get_decision(log.ctx, log.ids[4], ANONYMOUS)


@sqlite_only
@pytest.mark.parametrize("column", ["features", "caller", "model"])
def test_text_that_is_no_longer_utf8_is_an_edit_and_does_not_stop_the_check(log, column):
    log.sql(f"UPDATE decisions SET {column} = CAST(x'ff' AS TEXT) WHERE id = :d4")
    log.sql("UPDATE decision_blocks SET sealed_at = CAST(x'ff' AS TEXT) WHERE id = :b2")
    assert {"record_edited", "block_edited"} <= log.problems()


@sqlite_only
def test_a_csv_that_cannot_begin_is_refused_and_not_cut_off(log):
    log.sql("UPDATE decisions SET features = 'not json' WHERE id = :d4")
    with pytest.raises(Conflict):
        decisions_csv(log.ctx, DecisionQuery(), None, None, ANONYMOUS)


@pytest.mark.parametrize(("statements", "code"), TAMPERING)
def test_tampering_is_found(log, statements, code):
    log.sql(statements)
    assert code in log.problems()


@sqlite_only
@pytest.mark.parametrize("table", ["decisions", "decision_blocks"])
def test_no_column_can_change_unnoticed_even_to_another_type(log, table):
    erase_from_log(log.ctx, "A5", ANONYMOUS)
    places = (
        ["id = :b1", "kind = 'erasure'"] if table == "decision_blocks" else ["block = :b1 AND position = 1", "id = :d5"]
    )
    for place in places:
        ((row,),) = log.sql(f"SELECT rowid FROM {table} WHERE {place}")
        for _, column, *_ in log.sql(f"PRAGMA table_info({table})"):
            if (table, column) == ("decision_blocks", "id"):
                continue
            ((original,),) = log.sql(f"SELECT {column} FROM {table} WHERE rowid = {row}")
            for value in ("text", b"\xff", 99.5):
                log.sql(f"UPDATE {table} SET {column} = :value WHERE rowid = {row}", value=value)
                assert log.problems(), (place, column, value)
            log.sql(f"UPDATE {table} SET {column} = :value WHERE rowid = {row}", value=original)
    assert not log.problems()


REVIEW_OF_D4 = "WHERE decision_id = :d4 AND kind = 'review'"
COPIED = "made_at, key_id, caller, salt, content, hash"


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        (f"UPDATE decision_entries SET content = replace(content, 'false', 'true') {REVIEW_OF_D4}", "entry_edited"),
        (f"UPDATE decision_entries SET decision_id = :d5 {REVIEW_OF_D4}", "entry_edited"),
        (f"DELETE FROM decision_entries {REVIEW_OF_D4}", "entry_removed"),
        ("DELETE FROM decision_entries WHERE number = 2", "entry_removed"),
        ("DELETE FROM decision_entries WHERE decision_id = :d8", "entry_removed"),
        (
            f"INSERT INTO decision_entries SELECT 0, :d5, kind, 1, {COPIED} FROM decision_entries {REVIEW_OF_D4}",
            "entry_inserted",
        ),
        (f"UPDATE decision_entries SET block = block + 1000 {REVIEW_OF_D4}", "entry_inserted"),
        ("UPDATE decision_blocks SET note = '[]' WHERE kind = 'entries'", "block_edited"),
    ],
)
def test_tampering_with_a_review_or_an_outcome_is_found_and_stops_an_audit(log, statement, code):
    log.follow_up()
    report = log.verify(log.head)
    assert (report.valid, report.entries) == (True, 7)
    log.sql(statement)
    assert code in log.problems()
    with pytest.raises(Conflict):
        log.read()


@pytest.mark.parametrize(
    "statements",
    [
        *(f"UPDATE decisions SET {edit} WHERE id = :d4" for edit in EDITS),
        *(statements for statements, code in TAMPERING if code.startswith(("record", "unknown"))),
        "UPDATE decisions SET erased_by = :b0 WHERE id = :d4",
        "UPDATE decisions SET content_hash = hash WHERE id = :d4",
        "UPDATE decision_blocks SET format_version = 3; UPDATE decisions SET caller = 'x' WHERE id = :d4",
    ],
)
def test_tampering_with_a_decision_stops_an_audit(log, statements):
    assert log.read().population.rows == 12
    log.sql(statements)
    with pytest.raises(Conflict):
        log.read()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE decisions SET caller = 'x' WHERE id = :d4",
        f"UPDATE decision_entries SET content = replace(content, 'false', 'true') {REVIEW_OF_D4}",
    ],
)
def test_reading_the_latest_decisions_names_an_edited_one_among_them(log, statement):
    log.follow_up()
    log.sql(statement)
    assert log.read(latest=7).population.rows == 7
    with pytest.raises(Conflict, match=log.ids[4]):
        log.read(latest=8)


def test_a_period_has_its_decisions_though_their_block_was_written_after_it(log):
    log.follow_up()
    log.sql("UPDATE decision_blocks SET written_at = '2999-01-01T00:00:00.000000Z' WHERE id >= :b1")
    loaded = log.read()
    assert loaded.population.rows == 12
    assert np.flatnonzero(~np.isnan(loaded.y)).tolist() == [0, 4, 7, 8]


def test_a_review_that_is_hashed_anew_differs_from_the_chain(log):
    log.follow_up()
    ((*fields, content),) = log.sql(
        f"SELECT decision_id, kind, number, {COPIED[:-6]} FROM decision_entries {REVIEW_OF_D4}"
    )
    content = content.replace("false", "true")
    forged = {"content": content, "hash": hashing.entry_hash(hashing.EntryFields(*fields, content))}
    log.sql(f"UPDATE decision_entries SET content = :content, hash = :hash {REVIEW_OF_D4}", **forged)
    assert log.problems() == {"entry_edited"}


@sqlite_only
def test_no_column_of_a_review_can_change_unnoticed(log):
    log.follow_up()
    ((row,),) = log.sql(f"SELECT rowid FROM decision_entries {REVIEW_OF_D4}")
    for column in ("block", "kind", "number", *COPIED.split(", ")):
        ((original,),) = log.sql(f"SELECT {column} FROM decision_entries WHERE rowid = {row}")
        for value in ("text", b"\xff", 99.5, original):
            log.sql(f"UPDATE decision_entries SET {column} = :value WHERE rowid = {row}", value=value)
            assert bool(log.problems()) == (value != original), (column, value)
            if value != original and column != "block":
                with pytest.raises(Conflict):
                    get_decision(log.ctx, log.ids[4], ANONYMOUS)


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("way", ["erasure", "expiry"])
def test_reviews_and_outcomes_go_with_their_decision_and_an_edit_stays_known(log, way, edited):
    log.follow_up()
    head = log.verify().head
    if edited:
        log.sql(f"UPDATE decision_entries SET caller = 'x' {REVIEW_OF_D4}")
    assert erase_from_log(log.ctx, "A4", ANONYMOUS) == (1, 1, 1) if way == "erasure" else apply_retention(log.ctx)
    assert not log.sql("SELECT 1 FROM decision_entries WHERE decision_id = :d4")
    assert log.problems(head) == ({f"altered_before_{way}"} if edited else set())


def test_an_erased_applicants_review_cannot_come_back(log):
    log.follow_up()
    (row,) = log.sql(f"SELECT * FROM decision_entries {REVIEW_OF_D4}")
    erase_from_log(log.ctx, "A4", ANONYMOUS)
    log.sql(f"INSERT INTO decision_entries VALUES (:{', :'.join(row._fields)})", **row._asdict())
    assert log.problems() == {"erasure_undone"}


def test_a_list_marks_an_edited_record_and_shows_the_rest(log):
    log.sql("UPDATE decisions SET caller = 'someone else' WHERE id = :d4")
    items = list_decisions(log.ctx, DecisionQuery(), ANONYMOUS).items
    marked = [item.decision_id for item in items if "record_altered" in [warning.code for warning in item.warnings]]
    assert (len(items), marked) == (12, [log.ids[4]])


def test_a_block_is_protected_before_it_is_sealed(log):
    log.add()
    log.sql("DELETE FROM decisions WHERE id = :d14")
    assert log.problems() == {"record_removed"}


@pytest.mark.parametrize("rewrite", [False, True])
def test_only_an_earlier_head_shows_a_chain_that_was_cut_or_made_anew(log, rewrite):
    gone = ":b1" if rewrite else ":b3"
    log.sql(f"DELETE FROM decisions WHERE block = {gone}; DELETE FROM decision_blocks WHERE id = {gone}")
    if rewrite:
        log.sql("UPDATE decision_blocks SET number = NULL")
    assert log.problems() == set()
    assert log.problems(log.head) == {"head_not_found"}


def test_replay_finds_a_well_hashed_decision_that_the_tree_did_not_make(log):
    ((features, result),) = log.sql("SELECT features, result FROM decisions WHERE id = :d0")
    approved = json.loads(result) | {"prediction": "repaid", "favorable": True}
    forged = record_maker(resolve(log.ctx, "loans"), ANONYMOUS)("friend", json.loads(features), stored_result(approved))
    append(log.ctx.db, [Submission([forged], None)])
    assert [(each.code, each.decision_id) for each in log.verify().problems] == [("replay_differs", forged.id)]


@pytest.mark.parametrize("covered_up", [False, True])
def test_an_altered_model_version_is_named(log, covered_up):
    original = export_version(log.ctx, "loans", 1)
    altered = original.replace(b"at most {high}", b"at least {high}")
    assert altered != original
    change = "UPDATE model_versions SET document = :document, sha256 = :sha256"
    log.sql(change, document=altered, sha256=sha256(altered if covered_up else original).hexdigest())
    try:
        (problem,) = log.verify().problems
        assert problem.code == "version_altered" and "loans@1" in problem.detail
    finally:
        log.sql(change, document=original, sha256=sha256(original).hexdigest())


@pytest.mark.parametrize("edit", EDITS[:4])
def test_erasing_an_edited_record_does_not_hide_the_edit(log, edit):
    log.sql(f"UPDATE decisions SET {edit} WHERE id = :d4")
    assert erase_from_log(log.ctx, "A4", ANONYMOUS) == (1, 0, 0)
    assert log.problems() == {"record_edited"}


def test_a_record_cannot_pass_for_erased_nor_come_back(log):
    rows = log.sql("SELECT salt, applicant_id, features, result FROM decisions WHERE id IN (:d4, :d5) ORDER BY id")
    erase_from_log(log.ctx, "A5", ANONYMOUS)
    assert log.problems(log.head) == set()
    erasure = "(SELECT id FROM decision_blocks WHERE kind = 'erasure')"
    log.sql(
        f"UPDATE decisions SET {EMPTIED}, content_hash = :content, erased_by = {erasure} WHERE id = :d4",
        content=hashing.content_hash(*rows[0]),
    )
    assert log.problems() == {"erasure_not_recorded"}
    restored = "reference = 'R5', salt = :salt, applicant_id = :applicant_id, features = :features, result = :result"
    log.sql(
        f"UPDATE decisions SET {restored}, content_hash = NULL, erased_by = NULL WHERE id = :d5", **rows[1]._asdict()
    )
    assert log.problems() == {"erasure_not_recorded", "erasure_undone"}


@pytest.mark.parametrize("url", [pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True)
def test_retention_comes_again_when_another_server_is_sealing(log):
    with log.ctx.db.write() as sealing:
        assert take_chain(log.ctx, sealing)
        assert apply_retention(log.ctx) and len(log.sql("SELECT id FROM decisions")) == 12
    assert apply_retention(log.ctx) and len(log.sql("SELECT id FROM decisions")) == 6


def test_retention_deletes_only_what_is_old_and_leaves_the_log_valid(log):
    rows = [{"decision_id": log.ids[at], "outcome": "repaid"} for at in (0, 6)]
    record_outcomes(log.ctx, OutcomeReport(rows=rows), ANONYMOUS)
    erase_from_log(log.ctx, "A1", ANONYMOUS)
    assert apply_retention(log.ctx) and not apply_retention(log.ctx)
    assert [id for (id,) in log.sql("SELECT id FROM decisions ORDER BY id")] == log.ids[6:]
    assert log.sql("SELECT decision_id FROM decision_entries") == [(log.ids[6],)]
    report = log.verify(log.head)
    assert (report.valid, report.checked, report.expired, report.retention_days) == (True, 6, 6, 25)

    set_period(log.ctx, 15, ANONYMOUS, confirmed=True)
    assert apply_retention(log.ctx)
    report = log.verify(log.head)
    assert (report.valid, report.checked, report.expired, report.retention_days) == (True, 3, 9, 15)
    log.sql("DELETE FROM decisions")
    assert log.problems() == {"record_removed"}


@pytest.mark.parametrize("tampering", ["UPDATE decisions SET caller = 'x'", "DELETE FROM decisions"])
def test_retention_does_not_hide_tampering(log, tampering):
    log.sql(f"{tampering} WHERE id = :d4")
    apply_retention(log.ctx)
    assert [(each.code, each.block) for each in log.verify().problems] == [("altered_before_expiry", log.blocks[1])]


@pytest.mark.parametrize("days_ago", [0, 25])
def test_a_forged_retention_cannot_cover_young_decisions(log, days_ago):
    note = {
        "days": 25,
        "before": clock.time_text(clock.days_ago(days_ago)),
        "through": 4,
        "decisions": 12,
        "damaged": [],
    }
    with log.ctx.db.write() as connection:
        chain.add_block(connection, "retention", note=note)
    log.sql("DELETE FROM decisions")
    assert "record_removed" in log.problems()


def test_old_idempotency_keys_are_forgotten(log):
    log.add()
    forget_old_keys(log.ctx)
    assert log.sql("SELECT first_decision FROM idempotency_keys") == [(log.ids[12],)]


@sqlite_only
def test_a_server_seals_and_applies_retention_by_itself(log, tmp_path):
    log.add()
    with Server(log.url, tmp_path, "--no-worker"):
        done = "SELECT count(*), count(number) FROM decision_blocks"
        wait_until(lambda: log.sql(done) == [(6, 6)], "retention and sealing")
    assert log.verify().expired == 6


def test_a_shorter_retention_period_first_shows_what_would_go(log):
    set_period(log.ctx, None, ANONYMOUS)
    asked = run_command(log.url, "retention", "--days", "15")
    assert asked.returncode == 1 and "9 of the 12 decisions" in asked.stderr and "--yes" in asked.stderr
    assert not apply_retention(log.ctx)
    assert "kept for 15 days" in run_command(log.url, "retention", "--days", "15", "--yes").stdout
    set_period(log.ctx, 35, ANONYMOUS)
    with pytest.raises(Conflict, match="6 of the 12"):
        set_period(log.ctx, 25, ANONYMOUS)
    assert apply_retention(log.ctx) and log.verify().expired == 3


@sqlite_only
def test_the_command_exits_1_and_names_what_was_altered_even_in_a_read_only_copy(log, tmp_path):
    log.add()
    log.sql("UPDATE decisions SET caller = 'x' WHERE id = :d4")
    run = run_command(f"sqlite:///file:{log.ctx.db.engine.url.database}?mode=ro&uri=true", "verify", "--head", log.head)
    assert run.returncode == 1 and log.ids[4] in run.stdout and "not yet sealed: 1" in run.stdout, run
    mistyped = run_command(f"sqlite:///{tmp_path}/other.db", "verify")
    assert mistyped.returncode == 1 and "no decision log" in mistyped.stderr
    assert not (tmp_path / "other.db").exists()


@sqlite_only
def test_the_documented_program_checks_a_log_without_whytree(log, pytestconfig):
    page = (pytestconfig.rootpath / "docs/reference/decision-log.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", page, re.S)
    command = [sys.executable, "-I", "-S", "-c", program, log.ctx.db.engine.url.database]
    log.follow_up()
    erase_from_log(log.ctx, "A8", ANONYMOUS)
    asyncio.run(
        make_decisions(log.ctx, ANONYMOUS, Question("loans", [Applicant(features=EXAMPLE_FEATURES | {"home": "甕"})]))
    )
    apply_retention(log.ctx)
    head = log.verify().head
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == head
    for tampering, at in [
        ("DELETE FROM decision_entries WHERE kind = 'review'", 7),
        ("UPDATE decision_entries SET caller = 'x'", 7),
        ("UPDATE decisions SET caller = 'x' WHERE id = :d9", 9),
    ]:
        before = subprocess.run(command, capture_output=True, text=True).stderr
        log.sql(tampering)
        after = subprocess.run(command, capture_output=True, text=True).stderr
        assert log.ids[at] in after and after != before


def test_format_1_never_changes():
    content = hashing.content_hash(bytes(range(16)), "é", '{"a":1}', '{"leaf":0}')
    decision = hashing.decision_hasher("loans", 3, b"\xab", "", "web")("01", "2026-03-31T14:30:00.000000Z", content)
    digest = hashing.block_digest([decision, decision])
    row = SimpleNamespace(id=7, kind="decisions", written_at="written", size=2, digest=digest, note="")
    block = hashing.block_hash(row, hashing.GENESIS, 1, "sealed")
    assert block.hex() == "f3ad63025ed07c2957faf2cdd5a6e43aaf9dc6cb04a6c3e6e81cbba10e517e3e"


def test_the_hash_of_an_entry_never_changes():
    written = b'whytree entry 2\x0001\x00outcome\x002\x00then\x00k\x00web\x00ab\x00"repaid"'
    entry = hashing.EntryFields("01", "outcome", 2, "then", "k", "web", b"\xab", '"repaid"')
    assert hashing.entry_hash(entry) == sha256(written).digest()


@sqlite_only
@pytest.mark.parametrize(
    ("wanted", "index"),
    [
        ({"applicant_id": "A1", "model": "loans@1"}, "ix_decisions_applicant_id_id"),
        ({"model": "loans", "from": "2020-01-01"}, "ix_decisions_model_id"),
        ({"model": "loans@1", "from": "2020-01-01"}, "ix_decisions_model_version_id"),
        ({"reference": "R1", "model": "loans"}, "ix_decisions_reference_id"),
        ({"action": "refer", "model": "loans@1"}, "ix_decisions_referred"),
        ({"action": "refer", "reviewed": False}, "ix_decisions_waiting"),
        ({"action": "refer", "reviewed": False, "model": "loans@1"}, "ix_decisions_waiting"),
    ],
)
def test_a_search_reads_one_index_and_sorts_nothing(log, wanted, index):
    query = search(log.ctx, DecisionQuery(**wanted)).order_by(decisions.c.id.desc()).limit(50)
    sql = query.compile(log.ctx.db.engine, compile_kwargs={"literal_binds": True})
    plan = " ".join(step.detail for step in log.sql(f"EXPLAIN QUERY PLAN {sql}"))
    assert f" decisions USING INDEX {index}" in plan and "TEMP B-TREE" not in plan
