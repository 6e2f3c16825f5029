"""The feed of reviews: in order, with none missed or repeated, and only what is the caller's own."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from tests.client import new_name, ok, refused
from tests.processes import run_command, wait_until
from tests.released.test_released import RELEASES, restore
from tests.service.ledger.steps import REFERRED, apply, batch, changes, decide, ids, logged, review
from whytree.service.kit.access.callers import ANONYMOUS
from whytree.service.kit.access.keys import create_key, revoke_key
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.ledger.feed import pages
from whytree.service.ledger.removal.retention import apply_retention, set_period
from whytree.service.ledger.storage import clock
from whytree.service.ledger.storage.entries import add_entries


def told(items):
    return [(item["reference"], item["final_action"]) for item in items]


def test_reviews_and_corrections_come_in_order_and_erased_ones_do_not(each_api, install):
    api = each_api
    model = install(api)
    _, start = changes(api)
    leaver = new_name()
    first = apply(api, model, "first", **REFERRED)
    second = apply(api, model, "second")
    erased = apply(api, model, "erased", leaver)
    approval = ok(review(api, second, True))["review"]
    ok(review(api, erased, True))
    _, at_erased = changes(api, start)
    ok(api.post("/outcomes", json={"decision_id": second["decision_id"], "outcome": "repaid"}))
    ok(review(api, first, False))
    ok(review(api, second, False, replaces=approval["reviewed_at"]))
    ok(api.post("/decisions/erase", json={"applicant_id": leaver}))

    expected = [("second", "approve"), ("first", "decline"), ("second", "decline")]
    for limit in (1, 2, 1000):
        items, end = changes(api, start, limit=limit)
        assert told(items) == expected
    assert (ids(items), items[0]["reviewed_at"]) == (ids([second, first, second]), approval["reviewed_at"])
    assert told(changes(api, at_erased)[0]) == expected[1:]
    assert changes(api, end)[0] == []


def test_a_bad_cursor_or_wait_is_refused(api, install):
    ok(review(api, decide(api, install(api)), True))
    _, cursor = changes(api)
    number, _, hash = cursor.partition("-")
    for after, status, code in [
        ("soon", 422, "bad_cursor"),
        ("9" * 30 + f"-{hash}", 422, "bad_cursor"),
        (f"{number}-{'0' * 16}", 409, "unknown_cursor"),  # as after a restored backup has grown again
        (f"{int(number) + 10**9}-{hash}", 409, "unknown_cursor"),
    ]:
        problem = refused(api.get("/decisions/changes", params={"after": after}), status)
        assert (problem["code"], problem["field"]) == (code, "after")
    for wait in (61, -1, "nan"):
        assert refused(api.get("/decisions/changes", params={"wait": wait}), 422)["field"] == "wait"


def test_two_servers_miss_and_repeat_nothing_while_many_review_at_once(database_url, start_server, install):
    servers = [start_server(database_url, "--no-worker").client for _ in range(2)]
    model = install(servers[0])
    decisions = ok(servers[0].post("/predict/batch", json=batch(model, *[None] * 24)))["results"]

    def review_and_correct(at):
        made = []
        for turn in range(3):
            api = servers[(at + turn) % 2]
            decide(api, model)
            replaces = made[-1]["reviewed_at"] if made else None
            made.append(ok(review(api, decisions[at], (at + turn) % 2 == 0, replaces=replaces))["review"])
        return [(each["reviewed_at"], "approve" if each["favorable"] else "decline") for each in made]

    seen = []
    cursor = ""
    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(review_and_correct, at) for at in range(len(decisions))]
        while not all(writer.done() for writer in writers):
            query = {"after": cursor, "limit": 5, "wait": 0.2}
            page = ok(servers[len(seen) % 2].get("/decisions/changes", params=query))
            seen += page["items"]
            cursor = page["next"]
    seen += changes(servers[0], cursor)[0]

    for id, writer in zip(ids(decisions), writers, strict=True):
        own = [(item["reviewed_at"], item["final_action"]) for item in seen if item["decision_id"] == id]
        assert own == writer.result()
    assert changes(servers[1])[0] == seen
    assert ok(servers[1].get("/decisions/verify"))["valid"]


@pytest.mark.postgres
def test_a_review_that_began_first_and_commits_last_is_not_missed(postgres, start_server, install):
    url = postgres.new_database()
    api = start_server(url, "--no-worker").client
    model = install(api)
    slow = apply(api, model, "slow")
    quick = apply(api, model, "quick")
    with closing(Context(Settings(database_url=url)).db) as db, db.write() as connection:
        add_entries(connection, "review", [(slow["decision_id"], 1, '{"favorable":true,"reason":"Seen"}')], ANONYMOUS)
        ok(review(api, quick, False))
        items, cursor = changes(api)
        assert told(items) == [("quick", "decline")]
    # Its writer never seals it, as if it had crashed.
    page = ok(api.get("/decisions/changes", params={"after": cursor, "wait": 30}))
    assert told(page["items"]) == [("slow", "approve")]


def test_a_wait_takes_no_room_and_ends_on_a_review_elsewhere_or_a_shutdown(sqlite_url, start_server, install):
    server = start_server(sqlite_url, "--no-worker", max_concurrent_requests=4)
    other = start_server(sqlite_url, "--no-worker").client
    decision = apply(other, install(other), "awaited")

    def wait(after):
        return ok(server.client.get("/decisions/changes", params={"after": after, "wait": 60}))

    with ThreadPoolExecutor(12) as pool:
        waiting = []
        for _ in range(12):  # more than the server has threads, or room for requests at work
            waiting.append(pool.submit(wait, ""))
            time.sleep(0.05)
        ok(server.client.get("/decisions/head"))
        assert not any(each.done() for each in waiting)
        ok(review(other, decision, True))
        answers = [each.result(timeout=10) for each in waiting]
        assert [told(answer["items"]) for answer in answers] == [[("awaited", "approve")]] * 12

        last = pool.submit(wait, answers[0]["next"])
        time.sleep(0.3)
        server.process.terminate()
        assert last.result(timeout=5) == {"items": [], "next": answers[0]["next"]}


def test_a_scorer_follows_and_finds_only_its_own_even_once_its_key_is_replaced(sqlite_url, start_server, install):
    server = start_server(sqlite_url, "--no-worker")
    model = install(server.client)
    ctx = Context(Settings(database_url=sqlite_url))

    def client(key):
        return httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {key}"}, trust_env=False)

    roles = {"admin": "admin", "old": "scorer", "rival": "scorer"}
    keys = [create_key(ctx, name, role, ANONYMOUS) for name, role in roles.items()]
    create_key(ctx, "between", "scorer", ANONYMOUS, replaces="old")
    made = run_command(sqlite_url, "keys", "create", "--name", "new", "--role", "scorer", "--replaces", "between")
    with client(keys[0]) as admin, client(keys[1]) as old, client(keys[2]) as rival, client(made.stdout.strip()) as new:
        own = [apply(each, model, "loan") for each in (old, new)]
        theirs = [apply(rival, model, reference) for reference in ("loan", "only theirs")]
        for decision in own + theirs:
            ok(review(admin, decision, True))

        for scorer in (old, new):
            items, cursor = changes(scorer)
            assert (ids(items), cursor) == (ids(own), changes(admin)[1])
            assert ids(logged(scorer, reference="loan", order="oldest", limit=1)) == ids(own)
            assert [scorer.get(f"/decisions/{id}").status_code for id in ids(own + theirs)] == [200, 200, 403, 403]
        assert ids(changes(rival)[0]) == ids(theirs)
        assert ok(new.get("/decisions?reference=only theirs")) == {"items": [], "next": None}
        for search in (
            "",
            "?action=refer",
            "?applicant_id=A",
            "?reference=loan&format=csv",
            "?reference=loan&format=parquet",
        ):
            refused(new.get(f"/decisions{search}"), 403)

        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(old.get, "/decisions/changes", params={"after": cursor, "wait": 30}, timeout=30)
            revoke_key(ctx, "old", ANONYMOUS)
            wait_until(lambda: old.get("/decisions/changes").status_code == 401, "the revocation")
            ok(review(admin, apply(new, model, "later"), True))
            refused(waiting.result(), 401)
        assert told(changes(new, cursor)[0]) == [("later", "approve")]
    ctx.db.close()


def test_an_altered_review_approves_nothing_and_a_cursor_outlasts_retention(
    sqlite_url, start_server, install, monkeypatch
):
    api = start_server(sqlite_url, "--no-worker").client
    model = install(api)
    altered = apply(api, model, "altered")
    ok(review(api, altered, False))
    _, cursor = changes(api)
    ok(review(api, apply(api, model, "sound"), False))
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"), timeout=30)) as db, db:
        edit = "UPDATE decision_entries SET content = replace(content, 'false', 'true') WHERE decision_id = ?"
        db.execute(edit, [altered["decision_id"]])
    answer = ok(api.get("/decisions/changes"))
    assert told(answer["items"]) == [("altered", None), ("sound", "decline")]

    ctx = Context(Settings(database_url=sqlite_url))
    monkeypatch.setattr(pages, "_BLOCKS_A_READ", 1)  # as in a long log, which takes many reads
    assert pages.read_page(ctx, None, 50, ANONYMOUS).changes.model_dump(mode="json") == answer
    set_period(ctx, 1, ANONYMOUS, confirmed=True)
    monkeypatch.setattr(clock, "days_ago", lambda _: clock.microseconds())
    assert apply_retention(ctx)
    ctx.db.close()
    ok(review(api, apply(api, model, "later"), True))
    assert told(changes(api, cursor)[0]) == [("later", "approve")]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda release: release.name)  # the first had no reviews
def test_the_feed_holds_the_reviews_that_a_release_stored(release, database_url, start_server):
    then = restore(release, database_url)
    api = start_server(database_url).client
    api.headers["Authorization"] = f"Bearer {then['key']}"
    reviewed = {each["decision_id"]: each["final_action"] for each in logged(api, reviewed=True)}
    assert reviewed
    assert {each["decision_id"]: each["final_action"] for each in changes(api)[0]} == reviewed
