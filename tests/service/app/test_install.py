"""whytree as users get it: installed outside the checkout, from a wheel or a git URL."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.client import finish, ok
from tests.processes import Server
from whytree.service.examples import EXAMPLE_FEATURES, TRAIN_EXAMPLE

pytestmark = pytest.mark.slow
NOBODY = 65534
SOURCES = ("core", "service", "migrations")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, target):
    """Into `target`, read-only. The dependencies come from this environment, and are checked below."""
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", target, source)
    run("chmod", "-R", "a=rX", target)
    return target


@pytest.fixture(scope="module")
def outside():
    """A folder that another user can enter, which pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="whytree-install-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def from_wheel(outside, pytestconfig):
    run(sys.executable, "-m", "build", "--outdir", outside / "dist", pytestconfig.rootpath)  # by way of the sdist
    (wheel,) = (outside / "dist").glob("*.whl")
    return install(wheel, outside / "from-wheel")


def unprivileged(env):
    """A Python and Popen's options for a user who is not root. Root's own Python may be closed to others."""
    if os.geteuid() != 0:
        return sys.executable, {}
    options = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    for python in (shutil.which(f"python3.{sys.version_info.minor}", path=os.defpath), sys.executable):
        try:
            run(python, "-c", "import numpy, sqlite3", env=env, cwd="/", **options)
            return python, options
        except (OSError, AssertionError):
            continue
    pytest.skip("needs a Python that a user other than root can run")


def test_a_user_with_no_home_serves_the_demo_and_trains_twice_at_once_from_a_read_only_wheel(outside, from_wheel):
    data = outside / "data"
    data.mkdir()
    data.chmod(0o777)
    server = Server(f"sqlite:///{data}/whytree.db", data, "--demo")
    server.env |= {"HOME": "/nonexistent", "PYTHONPATH": f"{from_wheel}{os.pathsep}{sysconfig.get_path('purelib')}"}
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "WHYTREE_CACHE_DIR", "TMPDIR"):
        server.env.pop(name, None)
    python, server.options = unprivileged(server.env)
    where = run(python, "-c", "import whytree; print(whytree.__file__)", env=server.env, cwd=data, **server.options)
    assert where.startswith(str(from_wheel))
    server.command[:3] = [python, from_wheel / "bin" / "whytree"]
    with server:
        api = server.client
        explanation = ok(api.post("/explain", json={"model": "loans", "features": EXAMPLE_FEATURES}))
        assert explanation["favorable"] is False and explanation["path"] and explanation["reasons"]
        body = {**TRAIN_EXAMPLE, "tune": None, "params": {"max_depth": 3}}
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(lambda _: finish(api, "/train", body), range(2)))
        assert sorted(result["version"] for result in results) == [2, 3]
        assert "loans" in api.get("/", follow_redirects=True).text
        tree, charts = (api.get(f"/console/models/loans/versions/1{tab}").text for tab in ("", "/quality"))
        assert "<svg" in tree and "<svg" in charts
        assets = re.findall(r'"(/[^"]+\.(?:css|js))[?"]', tree)
        assert assets and all(api.get(asset).status_code == 200 for asset in assets)
    assert (data / "whytree.db").stat().st_uid != 0


def files(install):
    found = (path for path in (install / "whytree").rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(install): path.read_bytes() for path in found}


def test_a_git_url_installs_the_same_files_as_the_wheel(outside, from_wheel, pytestconfig):
    """So what the test above shows of the wheel holds for both."""
    repository = outside / "repository"
    run("git", "init", "--quiet", repository)
    git = ("git", "--git-dir", repository / ".git", "--work-tree", pytestconfig.rootpath)
    run(*git, "add", "--all", cwd=pytestconfig.rootpath)  # the files as they are now, committed or not
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--no-gpg-sign", "-qm", "Test")
    from_git = install(f"git+{repository.as_uri()}", outside / "from-git")
    assert files(from_git) == files(from_wheel)
    assert {path.name for path in from_git.iterdir() if path.suffix != ".dist-info"} == {"bin", "whytree"}


def test_every_import_is_a_declared_dependency(pytestconfig):
    root = pytestconfig.rootpath
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["onnx"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    declared |= {"anyio", "starlette", "pydantic-core", "llvmlite", "markupsafe", "cycler"}  # parts of those above
    imported = set()
    for path in (path for folder in SOURCES for path in (root / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            imported.update(name.partition(".")[0] for name in names)
    providers = packages_distributions()
    needed = {providers[name][0].lower().replace("_", "-") for name in imported - sys.stdlib_module_names - {"whytree"}}
    assert needed - declared <= {"scikit-learn"}  # which the estimators import only when scikit-learn calls them
