"""Sharing a verification among processes, each of which checks a run of blocks."""

from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import func, select

from whytree.service.kit.children import start_pool
from whytree.service.kit.context import Context
from whytree.service.ledger.tables import decisions

_FEWEST_DECISIONS = 10_000  # in a share, to be worth a process


class Share(NamedTuple):
    """The blocks with after < ID <= last. None leaves that end open."""

    after: int | None = None
    last: int | None = None


def shares_of(ctx: Context, most: int) -> list[Share]:
    """Divide the log into at most `most` shares.

    They cover every block once, whatever the log holds or comes to hold.
    """
    if most == 1:
        return [Share()]
    in_order = select(decisions.c.block).order_by(decisions.c.block).limit(1)
    with ctx.db.read() as connection:
        total = connection.execute(select(func.count()).select_from(decisions)).scalar_one()
        count = min(most, total // _FEWEST_DECISIONS)
        cuts = {connection.scalar(in_order.offset(total * at // count)) for at in range(1, count)}
    return [Share(*ends) for ends in pairwise([None, *sorted(cut for cut in cuts if isinstance(cut, int)), None])]


def process_pool(ctx: Context, size: int) -> ProcessPoolExecutor:
    """Start the processes that check the shares, for a command."""
    ctx.db.close()  # no connection may cross a fork
    return start_pool(size)
