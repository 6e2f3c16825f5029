"""A request is never both acted on and started again, and the places that hand one over stay few."""

import re
from contextlib import closing, suppress
from pathlib import Path

import pytest

from whytree.service.kit.database.database import Database
from whytree.service.kit.http.heavy import TooHeavy, hand_over, heavy
from whytree.service.kit.restarting import Attempt, current_attempt

ROOT = Path(__file__).parents[3]
SOURCES = {str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / "service").rglob("*.py")}


@pytest.fixture
def db(tmp_path):
    """A database with one empty table, in the middle of a request to the server."""
    with closing(Database(f"sqlite:///{tmp_path}/notes.db")) as db:
        with db.write() as connection:
            connection.exec_driver_sql("CREATE TABLE notes (text)")
        token = current_attempt.set(Attempt(has_body=True))
        yield db
        current_attempt.reset(token)


def store(db, then=lambda: None):
    with db.write() as connection:
        connection.exec_driver_sql("INSERT INTO notes VALUES ('a')")
        then()


def stored(db):
    with db.read() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM notes").scalar()


def test_a_request_that_has_stored_something_is_never_started_again(db):
    store(db)
    hand_over("page")
    assert stored(db) == 1


def test_a_hand_over_undoes_the_transaction_that_it_is_in(db):
    with pytest.raises(TooHeavy):
        store(db, then=lambda: hand_over("page"))
    assert stored(db) == 0


def test_a_request_that_is_being_handed_over_can_store_nothing(db):
    with suppress(TooHeavy):  # as a careless `except` or `finally` would
        hand_over("page")
    with pytest.raises(TooHeavy):
        store(db)
    assert stored(db) == 0


def test_the_body_of_a_heavy_route_runs_only_outside_the_server(db):
    route = heavy("scan")(store)
    with pytest.raises(TooHeavy) as raised:
        route(db=db)
    assert (raised.value.lane, stored(db)) == ("scan", 0)
    current_attempt.set(None)
    route(db=db)
    assert stored(db) == 1


def test_heavy_is_written_under_the_router_where_it_takes_effect():
    assert [name for name, text in SOURCES.items() if re.search(r"^@heavy\(.*\n@", text, re.MULTILINE)] == []


def test_the_docs_list_every_module_that_hands_a_request_over():
    calling = {name for name, text in SOURCES.items() if re.search(r"^ +hand_over\(", text, re.MULTILINE)}
    section = (
        (ROOT / "docs/contributing/architecture.md").read_text().partition("### Heavy requests")[2].partition("\n#")[0]
    )
    assert calling == set(re.findall(r"`(service/\S+\.py)`", section))


def test_one_module_starts_child_processes():
    starts = re.compile(r"\.Process\(|Popen\(|subprocess\.run\(|ProcessPoolExecutor\(|os\.fork\(|parent_process\(")
    assert [name for name, text in SOURCES.items() if starts.search(text)] == ["service/kit/children.py"]
