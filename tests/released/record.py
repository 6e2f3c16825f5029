"""Store one of everything with this release, and keep the databases and their answers for later releases to open."""

import gzip
import json
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.client import finish, ok, train, upload
from tests.processes import Postgres, Server, postgres_programs, run_command
from whytree import __version__
from whytree.service.demo import synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES

DATED = b"opened;rate;grade;loss\n" + b"".join(
    f"{13 + n % 15}.{1 + n % 12}.2024;{n % 17},5%;{'ABC'[n % 3]};{n % 17 * 10 + n % 12 * 7}\n".encode()
    for n in range(120)
)


def store_everything(api):
    """The addresses of all that was stored, and what-ifs to ask again."""
    loans, dated = upload(api, synthetic_loans(rows=1500), "synthetic.csv"), upload(api, DATED, "synthetic-dated.csv")
    roles = {"favorable": "repaid", "protected": ["sex"], "feature_info": {"credit_score": {"reason_code": "R03"}}}
    train(api, loans, "status", "loans", **roles, tune={"max_leaves": 8})
    train(
        api, loans, "status", "loans", **roles, params={"max_depth": 3, "categorical_split": "multiway"}, promote=True
    )
    train(api, dated, "loss", "losses", params={"criterion": "r2", "max_depth": 2})

    asked = [
        {"model": "loans@1", "features": EXAMPLE_FEATURES | {"age": 34, "sex": "female"}},
        {"model": "loans", "features": EXAMPLE_FEATURES | {"age": 70, "occupation": "pilot", "credit_score": None}},
        {"model": "losses", "features": {"opened": "20.3.2024", "rate": "4,5%", "grade": "b"}},
    ]
    decided = [ok(api.post("/predict", json=body | {"applicant_id": "A-17"}))["decision_id"] for body in asked]
    ok(api.post("/outcomes", json={"decision_id": decided[0], "outcome": "repaid"}))
    ok(api.post("/predict", json=asked[0] | {"applicant_id": "A-18"}))
    ok(api.post("/decisions/erase", json={"applicant_id": "A-18"}))

    audit = finish(api, "/audits", {"model": "loans@1"})["audit"]
    finish(api, "/alternatives", {"model": "loans@1", "attribute": "sex", "targets": [0.8]})
    finish(api, "/scorings", {"model": "losses", "dataset": dated["id"]})
    search, scoring = (ok(api.get(route))["items"][0]["id"] for route in ("/alternatives", "/scorings"))

    addresses = ["/jobs", "/models/loans", "/models/loans/versions", f"/audits/{audit}", f"/alternatives/{search}"]
    addresses += [f"/scorings/{scoring}", "/decisions?applicant_id=A-17", *(f"/decisions/{id}" for id in decided)]
    addresses += [f"/datasets/{each['id']}{part}" for each in (loans, dated) for part in ("", "/rows?limit=5")]
    versions = ("loans/versions/1", "loans/versions/2", "losses/versions/1")
    addresses += [f"/models/{version}{part}" for version in versions for part in ("", "/tree", "/export")]
    return addresses, [body | {"record": False} for body in asked], f"/scorings/{scoring}/download"


def record(url, work):
    key = run_command(url, "keys", "create", "--name", "tests", "--role", "admin").stdout.strip()
    with Server(url, work) as server:
        api = server.client
        api.headers["Authorization"] = f"Bearer {key}"
        addresses, what_ifs, download = store_everything(api)
        answers = {
            "key": key,
            "head": ok(api.get("/decisions/verify"))["head"],
            "pages": {address: ok(api.get(address)) for address in addresses},
            "what_ifs": [[body, ok(api.post("/explain", json=body))] for body in what_ifs],
            "download": [download, api.get(download).text],
        }
    return gzip.compress(json.dumps(answers).encode())


def main():
    folder = Path(__file__).parent / __version__
    folder.mkdir()  # fails rather than replace what a release stored
    with tempfile.TemporaryDirectory() as work, Postgres() as cluster:
        (folder / "sqlite.json.gz").write_bytes(record(f"sqlite:///{work}/whytree.db", work))
        with closing(sqlite3.connect(f"{work}/whytree.db")) as connection:
            connection.execute("VACUUM INTO ?", [f"{work}/copy.db"])
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(Path(work, "copy.db").read_bytes()))
        url = cluster.new_database()
        (folder / "postgresql.json.gz").write_bytes(record(url, work))
        subprocess.run([postgres_programs() / "pg_dump", "-Fc", "-f", folder / "postgresql.dump", url], check=True)


if __name__ == "__main__":
    main()
