"""Checking the whole log, in bounded memory and short reads, while servers go on writing to it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from sqlalchemy import Row, inspect, select
from sqlalchemy.exc import DBAPIError

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.kit.settings import Settings
from whytree.service.ledger.schemas import LogProblem, Verification
from whytree.service.ledger.storage import hashing
from whytree.service.ledger.storage.chain import seal
from whytree.service.ledger.storage.integrity import (
    MALFORMED,
    block_name,
)
from whytree.service.ledger.storage.reads import careful_read, snapshot
from whytree.service.ledger.tables import blocks, decisions, promotion_evidence
from whytree.service.ledger.verification.contents import (
    ContentCheck,
    add_problem,
)
from whytree.service.ledger.verification.control import control_problems
from whytree.service.ledger.verification.shares import Share, process_pool, shares_of

_BLOCKS_A_READ = 2000
_COUNTS = ("checked", "unsealed", "erased", "expired")


def verify_log(ctx: Context, head: str | None = None, *, processes: int = 1) -> Verification:
    """Check the chain, every block, entry and step of control, and that every decision is what its version decides.

    `head` is one noted earlier, in hexadecimal, which the chain must still contain. Only a command may ask for more
    `processes`.
    """
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head := head.strip().lower()):
        raise Invalid("bad_head", "head is 64 hexadecimal digits, as an earlier verification gave it.", "head")
    with suppress(DBAPIError, *MALFORMED):  # a read-only copy, or a damaged log, is checked as it stands
        seal(ctx)
    report = Verification(head=hashing.GENESIS.hex())
    contents = ContentCheck(ctx, report)
    own, *others = shares_of(ctx, processes)
    with ExitStack() as stack:
        checked: Iterable[Verification] = ()
        if others:
            pool = stack.enter_context(process_pool(ctx, len(others)))
            checked = pool.map(partial(_check_share, ctx.settings), others)
        _check_chain(ctx, report, head)
        contents.check(own)
        for share in checked:
            _merge(report, share)
    if contents.has_entries:
        contents.check_entries()
    if inspect(ctx.db.engine).has_table(promotion_evidence.name):  # a copy of an earlier release's log has none
        with snapshot(ctx) as connection:
            for problem in control_problems(connection):
                add_problem(report, problem)
    return report


def _check_share(settings: Settings, share: Share) -> Verification:
    report = Verification(head="")
    ContentCheck(Context(settings, read_only=True), report).check(share)
    return report


def _merge(report: Verification, share: Verification) -> None:
    """Add a share's findings to the report.

    Every share reads the versions and retentions, so each finds their problems.
    """
    known = {problem.detail for problem in report.problems}
    for problem in share.problems:
        if problem.detail not in known:
            add_problem(report, problem)
    report.problem_count += share.problem_count - len(share.problems)
    report.retention_days = min(filter(None, (report.retention_days, share.retention_days)), default=None)
    for name in _COUNTS:
        setattr(report, name, getattr(report, name) + getattr(share, name))


def require_log(ctx: Context) -> None:
    """Refuse a database that has no log, so that a mistyped address does not pass for an empty, valid one."""
    if ctx.db.is_absent or not inspect(ctx.db.engine).has_table(decisions.name):
        raise NotFound("no_log", f"The database {ctx.db.place} holds no decision log. Check WHYTREE_DATABASE_URL.")


def _sealed_blocks(ctx: Context) -> Iterator[Row[Any]]:
    rest = query = select(blocks).where(blocks.c.number.is_not(None)).order_by(blocks.c.number).limit(_BLOCKS_A_READ)
    while True:
        with careful_read(ctx) as connection:
            some = connection.execute(rest).all()
        yield from some
        if len(some) < _BLOCKS_A_READ:
            return
        rest = query.where(blocks.c.number > some[-1].number)


def _check_chain(ctx: Context, report: Verification, wanted: str | None) -> None:
    previous = hashing.GENESIS
    number = 0
    reached = wanted in (None, previous.hex())
    for block in _sealed_blocks(ctx):
        linked = False
        with suppress(*MALFORMED):
            linked = block.hash == hashing.block_hash(block, previous, block.number, block.sealed_at)
        if block.number != number + 1:
            detail = f"The chain goes from number {number} to number {block.number}: blocks were removed or moved."
            add_problem(report, LogProblem.of_block("block_removed", block.id, detail))
        elif not linked:
            detail = f"{block_name(block)} does not match its hash: it, or the block before it, was edited or moved."
            add_problem(report, LogProblem.of_block("block_edited", block.id, detail))
        previous = block.hash if isinstance(block.hash, bytes) else b""
        number = block.number if isinstance(block.number, int) else number
        report.head = previous.hex()
        report.blocks += 1
        reached = reached or report.head == wanted
    if not reached:
        detail = f"The chain does not contain the head {wanted}: the log was cut short or rewritten, or is another log."
        add_problem(report, LogProblem(code="head_not_found", detail=detail))
