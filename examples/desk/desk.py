"""A loan desk's backend. It keeps applications and their outcomes, and leaves every credit decision to whytree."""

import argparse
import hashlib
import json
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

import httpx

MODEL = "desk"
ATTEMPTS = 6
SCHEMA = """
CREATE TABLE IF NOT EXISTS applications (
    reference TEXT PRIMARY KEY, request TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'unsent', decision_id TEXT, grade TEXT, terms TEXT, problem TEXT);
CREATE TABLE IF NOT EXISTS feed (cursor TEXT NOT NULL);
INSERT INTO feed SELECT '' WHERE NOT EXISTS (SELECT * FROM feed);
"""


class Desk:
    """The lender's book of applications, in SQLite, with a client that holds a scorer's key."""

    def __init__(self, api: httpx.Client, book: str | Path) -> None:
        self.api = api
        self.book = sqlite3.connect(book)
        self.book.row_factory = sqlite3.Row
        self.book.executescript(SCHEMA)

    def apply(self, reference: str, applicant_id: str, features: dict[str, Any]) -> dict[str, Any]:
        """The outcome of an application, which is stored before it is sent. A reference is decided only once."""
        body = {"model": MODEL, "reference": reference, "applicant_id": applicant_id, "features": features}
        request = json.dumps(body, sort_keys=True)
        with self.book:
            self.book.execute("DELETE FROM applications WHERE reference = ? AND status = 'invalid'", [reference])
            self.book.execute(
                "INSERT OR IGNORE INTO applications (reference, request) VALUES (?, ?)", [reference, request]
            )
        if self._row(reference)["request"] != request:
            raise ValueError(f"The reference {reference} belongs to another application.")
        self.send_unsent()
        return self.outcome(reference)

    def outcome(self, reference: str) -> dict[str, Any]:
        """Where an application stands. Only an approval has a grade and terms."""
        row = self._row(reference)
        fields = {name: row[name] for name in ("reference", "status", "decision_id", "grade", "problem")}
        return fields | {"terms": json.loads(row["terms"] or "null")}

    def notice(self, reference: str) -> str:
        """The statement of reasons for a refusal, as text."""
        route = f"/decisions/{self._row(reference)['decision_id']}/notice"
        return self._call("GET", route, params={"format": "text"}).raise_for_status().text

    def send_unsent(self) -> None:
        """Send each application that has no answer. Its hash is its idempotency key, so a repeat is harmless."""
        unsent = self.book.execute("SELECT reference, request FROM applications WHERE status = 'unsent'").fetchall()
        for reference, request in unsent:
            headers = {"Idempotency-Key": hashlib.sha256(request.encode()).hexdigest()}
            response = self._call("POST", "/predict", json=json.loads(request), headers=headers)
            with self.book:
                if response.status_code == 422:
                    self.book.execute(
                        "UPDATE applications SET status = 'invalid', problem = ? WHERE reference = ?",
                        [response.json()["detail"], reference],
                    )
                    continue
                answer = response.raise_for_status().json()
                offer = (answer["grade"], answer["terms"]) if answer["action"] == "approve" else (None, None)
                self._store(reference, answer["decision_id"], answer["action"], *offer, only_unsent=True)

    def follow(self, wait: int = 0) -> int:
        """Apply the next page of reviews, store the cursor in the same transaction, and return how many there were."""
        (cursor,) = self.book.execute("SELECT cursor FROM feed").fetchone()
        page = self._call("GET", "/decisions/changes", params={"after": cursor, "wait": wait}).raise_for_status().json()
        with self.book:
            for item in page["items"]:
                if item["final_action"] is None:
                    raise RuntimeError(f"The record of decision {item['decision_id']} has been altered.")
                final = item["final_action"], item["final_grade"], item["final_terms"]
                self._store(item["reference"], item["decision_id"], *final, only_unsent=False)
            self.book.execute("UPDATE feed SET cursor = ?", [page["next"]])
        return len(page["items"])

    def _store(
        self, reference: str, decision_id: str, status: str, grade: str | None, terms: object, *, only_unsent: bool
    ) -> None:
        """Store an outcome. With `only_unsent`, a first answer never replaces a review that overtook it."""
        self.book.execute(
            "UPDATE applications SET decision_id = ?, status = ?, grade = ?, terms = ?"
            " WHERE reference = ? AND (status = 'unsent' OR NOT ?)",
            [decision_id, status, grade, json.dumps(terms), reference, only_unsent],
        )

    def _row(self, reference: str) -> sqlite3.Row:
        row = self.book.execute("SELECT * FROM applications WHERE reference = ?", [reference]).fetchone()
        if row is None:
            raise LookupError(f"No application has the reference {reference}.")
        return row

    def _call(self, method: str, route: str, **options: Any) -> httpx.Response:
        """The answer to a request, which is sent again after a broken connection, a timeout or a 503."""
        for attempt in range(ATTEMPTS - 1):
            try:
                response = self.api.request(method, route, **options)
            except httpx.TransportError:
                time.sleep(0.25 * 2**attempt)
                continue
            if response.status_code != 503:
                return response
            time.sleep(float(response.headers.get("Retry-After", 1)))
        return self.api.request(method, route, **options)


def main() -> None:
    """The command line, which reads WHYTREE_URL, DESK_KEY and DESK_BOOK from the environment."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("apply", help="send an application from a JSON file").add_argument("file", type=Path)
    commands.add_parser("show", help="print an outcome").add_argument("reference")
    commands.add_parser("notice", help="print the notice of a refusal").add_argument("reference")
    commands.add_parser("follow", help="follow the reviews").add_argument("--once", action="store_true")
    arguments = parser.parse_args()
    url = os.environ.get("WHYTREE_URL", "http://127.0.0.1:8000")
    api = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {os.environ['DESK_KEY']}"}, timeout=45)
    desk = Desk(api, os.environ.get("DESK_BOOK", "desk.db"))
    if arguments.command == "apply":
        print(json.dumps(desk.apply(**json.loads(arguments.file.read_text()))))
    elif arguments.command == "show":
        print(json.dumps(desk.outcome(arguments.reference)))
    elif arguments.command == "notice":
        print(desk.notice(arguments.reference))
    else:
        while True:
            desk.send_unsent()
            if not desk.follow(wait=0 if arguments.once else 30) and arguments.once:
                break


if __name__ == "__main__":
    main()
