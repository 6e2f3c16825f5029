"""`whytree verify` and `whytree retention`."""

from typing import TYPE_CHECKING, Annotated

import typer

from whytree.service.app.commands import open_context, operator

if TYPE_CHECKING:
    from whytree.service.ledger.schemas import Verification

_MOST_PROCESSES = 8  # each has its own memory, and its own connection


def verify(
    head: Annotated[str | None, typer.Option(help="A head noted earlier, which the chain must still contain.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as the API gives it.")] = False,
) -> None:
    """Check every hash in the decision log, and replay every decision. Exits with 1 if anything was altered."""
    from whytree.core.kit.threads import usable_cores
    from whytree.service.ledger.verification.verify import require_log, verify_log

    ctx = open_context(read_only=True)  # an auditor's copy may be read-only, and is evidence
    require_log(ctx)
    report = verify_log(ctx, head, processes=min(usable_cores(), _MOST_PROCESSES))
    print(report.model_dump_json(indent=2) if as_json else "\n".join(_in_words(report)))
    raise typer.Exit(0 if report.valid else 1)


def retention(
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Delete decisions older than this.")] = None,
    forever: Annotated[bool, typer.Option("--forever", help="Delete none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm a shorter period.")] = False,
) -> None:
    """Show or set how long decisions are kept. For a shorter period, it first shows what would be deleted."""
    from whytree.service.ledger.removal.retention import set_period, stored_period

    if days and forever:
        raise typer.BadParameter("Give --days or --forever, not both.")
    ctx = open_context()
    if days or forever:
        set_period(ctx, days, operator(), confirmed=yes)
    with ctx.db.read() as connection:
        days = stored_period(connection)
    period = f"{days:,} days" if days else "ever"
    print(f"Decisions are kept for {period}.")


def _in_words(report: "Verification") -> list[str]:
    """The report as lines for a terminal."""
    # A problem quotes altered rows, whose text must not steer the auditor's terminal.
    lines = [f"{problem.code}: {problem.detail.encode('unicode_escape').decode()}" for problem in report.problems]
    if report.problem_count > len(lines):
        lines.append(f"... and {report.problem_count - len(lines):,} more.")
    lines.append("The log is valid." if report.valid else "THE LOG HAS BEEN ALTERED.")
    lines.append(f"Decisions checked: {report.checked:,}, of which erased: {report.erased:,}")
    lines.append(f"Reviews and outcomes checked: {report.entries:,}")
    if report.retention_days is not None:
        lines.append(f"Deleted by retention: {report.expired:,}, after at least {report.retention_days:,} days")
    lines.append(f"Blocks in the chain: {report.blocks:,}, and not yet sealed: {report.unsealed:,}")
    return [*lines, f"Head: {report.head}"]
