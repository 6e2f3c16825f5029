"""`whytree control`. Control is set only here, by someone who can reach the database, so no stolen key can lift it."""

import sys
import time
from typing import Annotated

import typer

from whytree.service.app.commands import open_context, operator

_MOST_APPROVALS = 10


def control(
    model: Annotated[str, typer.Option(help="The model's name.")],
    approvals: Annotated[
        int | None,
        typer.Option(min=0, max=_MOST_APPROVALS, help="How many other people must approve. 0 lifts control."),
    ] = None,
) -> None:
    """Show or set how many people must approve a change of a model's production version."""
    from whytree.service.kit.access.callers import needs_credentials
    from whytree.service.promotions.control import control_of, set_control
    from whytree.service.registry.control import TRUSTED_SECONDS

    ctx = open_context()
    if approvals is not None:
        set_control(ctx, model, approvals, operator())
        time.sleep(TRUSTED_SECONDS)  # so that it holds on every server when the command ends
    needed = control_of(ctx, model).approvals
    if not needed:
        print(f"{model!r} is not under control.")
        return
    print(f"{model!r} is under control. Approvals needed to change its production version: {needed}.")
    if not needs_credentials(ctx):
        advice = "Make keys, or set up single sign-on."
        print(f"Warning: with no keys everyone is the same person, so nobody can approve. {advice}", file=sys.stderr)
