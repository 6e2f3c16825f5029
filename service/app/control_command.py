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
    reason: Annotated[str, typer.Option(help="Why the number is changed. The log keeps it for good.")] = "",
) -> None:
    """Show or set how many people must approve a change of a model's production version."""
    from whytree.service.kit.access.callers import needs_credentials
    from whytree.service.promotions.control import control_of, set_control
    from whytree.service.registry.control import TRUSTED_SECONDS

    if reason and approvals is None:
        raise typer.BadParameter("it is the reason for a change, so give --approvals too.", param_hint="--reason")
    ctx = open_context()
    if approvals is not None:
        set_control(ctx, model, approvals, operator(), reason.strip() or None)
        time.sleep(TRUSTED_SECONDS)  # so that it holds on every server when the command ends
    history = control_of(ctx, model)
    needed = history.approvals
    if not needed:
        print(f"{model!r} is not under control.")
        return
    print(f"{model!r} is under control. Approvals needed to change its production version: {needed}.")
    cleared = ", ".join(f"{model}@{number}" for number in history.rollback_versions)
    print(f"Cleared as rollback targets, to which one approver can go back alone: {cleared or 'none'}.")
    if not needs_credentials(ctx):
        advice = "Make keys, or set up single sign-on."
        print(f"Warning: with no keys everyone is the same person, so nobody can approve. {advice}", file=sys.stderr)
