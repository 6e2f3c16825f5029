"""The commands in the README and on the training page, run as written against `make run` in a fresh copy."""

import json
import re
import shutil
import subprocess

import pytest

from tests.client import cut_like, ok
from tests.processes import Server
from whytree.service.demo import synthetic_loans

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, ("curl", "jq", "git"))), reason="needs curl, jq and git"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory, pytestconfig):
    root, clone = pytestconfig.rootpath, tmp_path_factory.mktemp("clone")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=root, text=True).split("\0")[:-1]:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, clone / name, follow_symlinks=False)
    server = Server("", clone)
    server.command = ["make", "run", f"PORT={server.port}"]
    for name in ("WHYTREE_DATABASE_URL", "PYTHONPATH", "MAKEFLAGS"):
        server.env.pop(name, None)
    server.env["PIP_COMPILE"] = "false"  # Python then translates only the few modules that it imports
    with server:
        assert (clone / "whytree.db").exists()
        yield server


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def run(script, server, folder):
    strict = 'curl() { command curl --fail-with-body --noproxy "*" "$@"; }\n'
    command = ["bash", "-euo", "pipefail", "-c", strict + script.replace("localhost:8000", f"localhost:{server.port}")]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_readme_gets_the_answer_that_it_shows(server, tmp_path, pytestconfig):
    readme = pytestconfig.rootpath / "README.md"
    start, ask, _ = blocks(readme, "sh")
    assert start.startswith("make run ")
    refusal, offer = map(json.loads, blocks(readme, "json"))
    assert cut_like(json.loads(run(ask, server, tmp_path)), refusal) == refusal
    advised = refusal["counterfactuals"][0]["changes"]["credit_score"]
    ask = re.sub(r'"credit_score": \d+', f'"credit_score": {advised}', ask)
    assert cut_like(json.loads(run(ask, server, tmp_path)), offer) == offer


def test_the_readme_trains_on_a_file_and_audits(server, tmp_path, pytestconfig):
    (tmp_path / "loans.csv").write_bytes(synthetic_loans(rows=2000, seed=1))
    said = run(blocks(pytestconfig.rootpath / "README.md", "sh")[-1], server, tmp_path)
    assert '"version": 1' in said and "credit_score" in said
    assert "occupation" in (tmp_path / "audit.html").read_text()


def test_the_training_page_trains_promotes_and_moves_a_version(server, tmp_path, pytestconfig):
    run("\n".join(blocks(pytestconfig.rootpath / "docs/reference/training.md", "sh")), server, tmp_path)
    api = server.client
    assert ok(api.get("/models/loans"))["aliases"] == {"production": 2}
    original, copy = (ok(api.get(f"/models/{name}/versions/1")) for name in ("loans", "loans-copy"))
    assert original["fingerprint"] == copy["fingerprint"]
    ok(api.put("/models/loans/aliases/production", json={"version": 1}))
