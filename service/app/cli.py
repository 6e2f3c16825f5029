"""The `whytree` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import gc
import json
import os
import sys
from typing import Annotated

import typer

from whytree import __version__
from whytree.service.app.commands import open_context
from whytree.service.app.control_command import control
from whytree.service.app.key_commands import keys
from whytree.service.app.log_commands import retention, verify
from whytree.service.kit.errors import Problem

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
cli.add_typer(keys, name="keys")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@cli.callback()
def whytree(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Decision trees that explain every decision. Settings are WHYTREE_* variables."""


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Add a tree and a scorecard of synthetic loans.")] = False,
    processes: Annotated[int, typer.Option(min=1, max=256, help="How many processes answer requests.")] = 1,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave jobs to `whytree worker`.")] = False,
) -> None:
    """Migrate the database, then serve the API and the console, with one worker."""
    from whytree.service.app import serving

    serving.serve(open_context(), host, port, processes=processes, worker=not no_worker, demo=demo)


@cli.command()
def worker(supervised_as: Annotated[str | None, typer.Option(hidden=True)] = None) -> None:
    """Run jobs, on any machine that reaches the database."""
    from whytree.service.app.handlers import HANDLERS
    from whytree.service.kit.database.database import new_id
    from whytree.service.kit.jobs.worker import work

    with open(os.devnull, "w") as nowhere:  # SciPy's solver prints debugging lines, which would land in the JSON log
        os.dup2(nowhere.fileno(), 1)
    supervised = supervised_as is not None
    work(open_context(migrate=not supervised), HANDLERS, supervised_as or new_id(), supervised=supervised)


@cli.command()
def migrate() -> None:
    """Bring the database up to date, and exit."""
    open_context()
    print("The database is up to date.")


cli.command()(verify)
cli.command()(retention)
cli.command()(control)


@cli.command("compile")
def compile_learner() -> None:
    """Compile the learner now, so that no job waits for it."""
    from whytree.service.app.compiling import compile_kernels

    compile_kernels()
    print("The learner is compiled.")


@cli.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from whytree.service.app.factory import create_app

    print(json.dumps(create_app().openapi(), indent=2))


def main() -> None:
    """Run the command line, and print a Problem as one line of error."""
    gc.set_threshold(50_000)  # at Python's 700, a third of the time to start goes into collections that free nothing
    try:
        cli(prog_name="whytree")
    except Problem as problem:
        sys.exit(f"Error: {problem.detail}")
