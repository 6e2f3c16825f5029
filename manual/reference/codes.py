"""The page of codes. The source says which there are, and meanings.toml says what each means."""

import ast
import tomllib
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from manual import ROOT
from manual.reference.markdown import as_code, bullets, joined
from whytree.service.kit.errors import Problem

_INTRODUCTION = """\
Programs can rely on a code, and people read the message beside it, which names the cause and the remedy. A later
release may add codes."""
_STATUS_BY_CLASS = {kind.__name__: kind.status for kind in (Problem, *Problem.__subclasses__())}
_JOB_FAILURE = "_failure"
# The functions and classes whose first argument is a code.
_KIND_BY_MAKER = {
    "Notice": "Warnings",
    "warn": "Warnings",
    "concern": "Concerns",
    "Fault": "Concerns",
    "finding": "Findings",
    **dict.fromkeys([*_STATUS_BY_CLASS, _JOB_FAILURE], "Errors"),
}


def page() -> str:
    """Every code of an error, a warning, a concern and a finding."""
    meanings = tomllib.loads(Path(__file__).with_name("meanings.toml").read_text())
    made = sorted(set(_codes_in_source()))
    blocks = ["# Codes", _INTRODUCTION, "## Errors", _errors(made, meanings.pop("Errors"))]
    for kind, groups in meanings.items():
        _check(kind, groups, {code for maker, code in made if _KIND_BY_MAKER[maker] == kind})
        blocks.append(f"## {kind}")
        for title, group in groups.items():
            blocks += [f"### {title}", bullets(f"{as_code(codes.split())}: {text}" for codes, text in group.items())]
    return joined(*blocks)


def _errors(made: list[tuple[str, str]], put_together: dict[str, list[str]]) -> str:
    """The codes of each status. `put_together` has those that the source builds from parts, by their class."""
    lines = []
    for maker, status in sorted(_STATUS_BY_CLASS.items(), key=lambda each: each[1]):
        codes = [code for name, code in made if name == maker] + put_together.get(maker, [])
        lines.append(f"**{status} {HTTPStatus(status).name.replace('_', ' ').lower()}:** {as_code(sorted(codes))}")
    of_requests = {code for maker, code in made if maker in _STATUS_BY_CLASS}
    of_jobs = [code for maker, code in made if maker == _JOB_FAILURE and code not in of_requests]
    return bullets([*lines, f"**In a failed job:** any of those, or {as_code(of_jobs)}"])


def _check(kind: str, groups: dict[str, dict[str, str]], in_source: set[str]) -> None:
    """Refuse a code that has no meaning, and a meaning whose code the source no longer holds."""
    explained = {code for group in groups.values() for codes in group for code in codes.split()}
    if unexplained := in_source - explained:
        raise ValueError(f"Add {sorted(unexplained)} to {kind} in meanings.toml.")
    source = "".join(path.read_text() for path in _source_files())
    if gone := [code for code in explained if f'"{code}"' not in source]:
        raise ValueError(f"Remove {sorted(gone)} from {kind} in meanings.toml.")


def _source_files() -> list[Path]:
    return [path for half in ("core", "service") for path in (ROOT / half).rglob("*.py")]


def _codes_in_source() -> Iterator[tuple[str, str]]:
    """Each code that is written out in a call, with the name of what is called."""
    for path in _source_files():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and node.args:
                maker = ast.unparse(node.func).rpartition(".")[2]
                if maker in _KIND_BY_MAKER:
                    yield from ((maker, code) for code in _literals(node.args[0]))


def _literals(argument: ast.expr) -> list[str]:
    if isinstance(argument, ast.IfExp):
        return _literals(argument.body) + _literals(argument.orelse)
    return [argument.value] if isinstance(argument, ast.Constant) and isinstance(argument.value, str) else []
