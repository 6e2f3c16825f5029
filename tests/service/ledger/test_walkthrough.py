import re
import shlex
import shutil
import subprocess

import pytest

from tests.processes import environment, whytree


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_walkthrough_runs_as_written(start_server, copy_of_demo, tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/walkthrough.md").read_text()
    script = [f'whytree() {{ {shlex.join(whytree())} "$@"; }}', *re.findall(r"```bash\n(.*?)```", page, re.S)]
    url = copy_of_demo()
    env = environment(url) | {"URL": start_server(url, "--demo").url, "no_proxy": "127.0.0.1"}
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "\n".join(script)], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    for said in (
        '"action": "decline"',
        '"action":"refer"',
        '"reviewer": "underwriter-1"',
        "Example Lender",
        '"L-9999"',
        '"decision_id": null',
        '"recorded": 1',
        '"checked": 3',
        '"erased": 1',
    ):
        assert said in run.stdout
    assert '"code": "R0' in run.stdout and "insufficient_evidence" in run.stdout and "The log is valid." in run.stdout
    assert len((tmp_path / "decisions.csv").read_text().splitlines()) == 4
    assert "could not verify your credit score" in (tmp_path / "notice.html").read_text()
    assert "<html" in (tmp_path / "audit.html").read_text()
    assert "Where purpose is business" in run.stdout and "since 2025-09" in (tmp_path / "validation.html").read_text()
