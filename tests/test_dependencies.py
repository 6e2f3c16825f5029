"""pyproject.toml declares every library that the source imports, and constraints.txt pins it."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CALLS_US_FIRST = {"scikit-learn"}  # imported only inside methods that scikit-learn itself calls


def library(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


DECLARED = set(map(library, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["onnx"]))


def imported_modules():
    for folder in ("core", "service", "migrations"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module


def test_the_declared_libraries_are_those_that_the_source_imports():
    packages = {module.partition(".")[0] for module in imported_modules()} - sys.stdlib_module_names - {"whytree"}
    providers = packages_distributions()
    imported = {library(providers.get(package, [package])[0]) for package in packages}
    assert imported - CALLS_US_FIRST == DECLARED


def test_every_declared_library_is_pinned():
    pinned = set(map(library, (ROOT / "constraints.txt").read_text().splitlines()))
    assert DECLARED - pinned == set()
