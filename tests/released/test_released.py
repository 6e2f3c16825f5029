"""What each release stored, from synthetic data, still opens whole. `record.py` makes a release's folder."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from tests.client import cut_like, finish, ok
from tests.processes import postgres_programs, run_command
from tests.service.ledger.steps import logged, review
from whytree import __version__

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sqlite.db.gz"))


def test_this_release_is_recorded():
    assert __version__ in [release.name for release in RELEASES]


def restore(release, url):
    """Fill the empty database, and return what the release answered from it."""
    kind, _, place = url.partition("://")
    if kind == "sqlite":
        Path(place[1:]).write_bytes(gzip.decompress((release / "sqlite.db.gz").read_bytes()))
    else:
        subprocess.run([postgres_programs() / "pg_restore", "-O", "-d", url, release / "postgresql.dump"], check=True)
    return json.loads(gzip.decompress((release / f"{kind}.json.gz").read_bytes()))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_released_database_answers_as_it_did_and_goes_on_working(release, database_url, start_server):
    then = restore(release, database_url)
    as_it_stands = run_command(database_url, "verify", "--head", then["head"])
    assert as_it_stands.returncode == 0, as_it_stands.stdout + as_it_stands.stderr
    api = start_server(database_url).client
    api.headers["Authorization"] = f"Bearer {then['key']}"
    for address, answer in then["pages"].items():
        assert cut_like(ok(api.get(address)), answer) == answer, address
    for body, answer in then["what_ifs"]:
        assert cut_like(ok(api.post("/explain", json=body)), answer) == answer
    assert api.get(then["download"][0]).text == then["download"][1]

    for address, file in then["pages"].items():
        if address.endswith("/export"):
            number = ok(api.post("/models/imported/import", json=file), 201)["version"]
            assert ok(api.get(f"/models/imported/versions/{number}"))["fingerprint"] == file["fingerprint"]
    old = then["pages"]["/models/loans/versions/2"]
    again = {field: old[field] for field in ("model", "dataset", "target", "protected", "params")}
    assert finish(api, "/train", again)["version"] == then["pages"]["/models/loans"]["latest_version"] + 1
    ok(api.post("/predict", json=then["what_ifs"][0][0] | {"record": True}))
    for decision in logged(api, model="loans")[-3:]:
        assert ok(review(api, decision, False, "On appeal"))["review"]["reason"] == "On appeal"
        assert "\n1. " in api.get(f"/decisions/{decision['decision_id']}/notice?format=text").text
    verified = run_command(database_url, "verify", "--head", then["head"])
    assert verified.returncode == 0, verified.stdout + verified.stderr
