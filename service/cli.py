"""The `whytree` command."""

import typer
import uvicorn

from whytree.service.app import create_app

cli = typer.Typer()


@cli.callback()
def whytree() -> None:
    """Decision trees that explain every decision."""


@cli.command()
def serve(host: str = "127.0.0.1", port: int = 8000, worker: bool = True) -> None:
    app = create_app()
    app.state.context.db.migrate()
    uvicorn.run(app, host=host, port=port)


def main() -> None:
    cli()
