"""The commands of the README, the tutorial and the guides, run as written against real servers."""

import os
import shutil
import subprocess

import pytest

from manual.sample import SAMPLE, sample_loans
from tests.docs.runner import ROOT, blocks, check, stand_in_clone
from tests.processes import Server, environment, free_port, postgres_programs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, ("curl", "jq", "git"))), reason="needs curl, jq and git"),
]

DEPLOY = ROOT / "docs/guides/deploy.md"
GUIDES_ON_THE_DEMO = sorted(set(ROOT.glob("docs/guides/*.md")) - {DEPLOY})


def with_no_database():
    return {name: value for name, value in environment("").items() if name != "WHYTREE_DATABASE_URL"}


@pytest.fixture
def make_run(tmp_path):
    """The server that `make run` starts in a fresh copy of the repository."""
    clone = tmp_path / "clone"
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name, follow_symlinks=False)
    server = Server("", clone)
    server.command = ["make", "run", f"PORT={server.port}"]
    for name in ("WHYTREE_DATABASE_URL", "PYTHONPATH", "MAKEFLAGS"):
        server.env.pop(name, None)
    server.env["PIP_COMPILE"] = "false"  # Python then translates only the few modules that it imports
    with server:
        assert (clone / "whytree.db").exists()
        yield server


def test_the_readme_gets_the_answer_that_it_shows(make_run, tmp_path):
    start, request, answer = blocks((ROOT / "README.md").read_text())[:3]
    assert start.text.startswith("make run ") and answer.language == "json"
    check([request, answer], tmp_path, make_run.port, with_no_database())


def test_the_tutorial_runs_as_written(tmp_path):
    page = blocks((ROOT / "docs/tutorial.md").read_text())
    check(page, stand_in_clone(tmp_path), free_port(), with_no_database())
    assert "occupation" in (tmp_path / "whytree-tutorial/audit.html").read_text()


@pytest.mark.parametrize("guide", GUIDES_ON_THE_DEMO, ids=lambda guide: guide.stem)
def test_a_guide_runs_as_written_on_the_demo(guide, start_server, copy_of_demo, tmp_path):
    clone, server = stand_in_clone(tmp_path), start_server(copy_of_demo())
    activated = server.env | {"PATH": f"{clone / '.venv/bin'}{os.pathsep}{os.environ['PATH']}"}
    check(blocks(guide.read_text()), clone, server.port, activated)


@pytest.mark.postgres
def test_the_guide_to_deploying_runs_as_written(postgres, tmp_path):
    env = with_no_database() | {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "postgres"}
    env["PATH"] = f"{postgres_programs()}{os.pathsep}{env['PATH']}"  # pg_dump must be as new as the server
    check(blocks(DEPLOY.read_text()), stand_in_clone(tmp_path), free_port(), env)


def test_the_sample_file_is_what_its_program_writes():
    assert SAMPLE.read_bytes() == sample_loans(), "run `python -m manual.sample`"
