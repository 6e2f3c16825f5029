"""The page of commands, from the command line's own help."""

from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from manual.reference.markdown import bullets, joined
from whytree.service.app.cli import cli

_INTRODUCTION = """\
`make run` installs the command as `.venv/bin/whytree`. It works on the database that
[`WHYTREE_DATABASE_URL`](settings.md) names. `whytree --version` prints the version."""


def page() -> str:
    """Every command with its options."""
    return joined("# Commands", _INTRODUCTION, *_sections("whytree", get_command(cli)))


def _sections(name: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _sections(f"{name} {word}", inner)
        return
    yield f"## {name}"
    yield command.help
    yield bullets(_option(each) for each in command.params if not each.hidden)


def _option(parameter: Any) -> str:
    is_option = parameter.opts[0].startswith("--")
    name = parameter.opts[0] if is_option else parameter.name.upper()
    if parameter.required:
        return f"`{name}` (required): {parameter.help}"
    default = f" (`{parameter.default}`)" if parameter.default else ""
    return f"`{name}`{default}: {parameter.help}"
