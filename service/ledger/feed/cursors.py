"""The feed's cursor: the number of a sealed block, and the start of that block's hash.

Block IDs and clocks will not do, since on Postgres a later one can commit first. Numbers are given by one sealer at a
time, and only to what has committed, so nothing can ever appear behind one that a reader has seen.

The hash exposes a cursor from another database, or from after the backup that this one was restored from. Its number
alone would pass over reviews in silence.
"""

import re

from sqlalchemy import Connection, select

from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.ledger.storage.hashing import GENESIS
from whytree.service.ledger.tables import blocks

_HASH_DIGITS = 16
_CURSOR = re.compile(rf"(0|[1-9][0-9]{{0,17}})-[0-9a-f]{{{_HASH_DIGITS}}}")


def cursor_at(connection: Connection, position: int) -> str | None:
    """The cursor that follows the block with this number, or None if there is no such block. 0 is the beginning."""
    hash = connection.scalar(select(blocks.c.hash).where(blocks.c.number == position)) if position else GENESIS
    return None if hash is None else f"{position}-{hash.hex()[:_HASH_DIGITS]}"


def position_of(connection: Connection, cursor: str | None) -> int:
    """The number of the last block that a cursor has passed. One that this log did not give is refused."""
    if not cursor:
        return 0
    if (parts := _CURSOR.fullmatch(cursor)) is None:
        detail = "after is not a cursor of this feed. Send the `next` of an earlier answer, or leave it out."
        raise Invalid("bad_cursor", detail, "after")
    position = int(parts[1])
    if cursor_at(connection, position) != cursor:
        detail = (
            "after is not a place in this log. It came from another database, or this one has been restored from a "
            "backup. Leave it out, to read every review again."
        )
        raise Conflict("unknown_cursor", detail, "after")
    return position
