"""Checks of stored rows against their hashes. A row may have been altered into anything, and must only fail them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, select

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.schemas import LogProblem
from whytree.service.ledger.storage import hashing
from whytree.service.ledger.storage.reads import DecisionRow
from whytree.service.ledger.tables import blocks
from whytree.service.registry.cache import load_version
from whytree.service.registry.version import Version

_Decoded = TypeVar("_Decoded")
_MAKER = slice(DecisionRow._fields.index("model"), DecisionRow._fields.index("caller") + 1)  # as the hasher takes them

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a row raises if it holds a null, the wrong type or broken JSON."""


def content_hash_of(row: Any) -> bytes:
    """The hash of the applicant's part of a row as it stands now, whether or not that is what was written."""
    try:
        if row.applicant_id == "":  # would hash as no ID does, and is never written
            return b""
        return hashing.content_hash(row.salt, row.applicant_id, row.features, row.result)
    except MALFORMED:
        return b""


def matches_its_hash(row: Any) -> bool:
    """Whether a decision's row is as it was written, or as an erasure left it."""
    unused: tuple[Any, ...]
    if row.erased_by is None:
        content = content_hash_of(row)
        unused = (row.content_hash,)
    else:
        content = row.content_hash
        unused = (row.salt, row.applicant_id, row.features, row.result)
    try:
        hash_of = hashing.decision_hasher(row.model, row.version, row.version_sha256, row.key_id, row.caller)
        expected = hash_of(row.id, row.decided_at, content)
    except MALFORMED:
        return False
    return expected == row.hash and unused.count(None) == len(unused)


def edited_rows(rows: Sequence[DecisionRow]) -> list[DecisionRow]:
    """The rows that fail `matches_its_hash`, found at two thirds of its cost."""
    doubted = rows
    with suppress(*MALFORMED):
        doubted = list(_not_plainly_sound(rows))
    return [row for row in doubted if not matches_its_hash(row)]


def _not_plainly_sound(rows: Sequence[DecisionRow]) -> Iterator[DecisionRow]:
    """All but the rows that were never erased, and match their hashes."""
    maker: tuple[Any, ...] = ()
    for row in rows:
        if row.erased_by is not None or row.content_hash is not None or row.applicant_id == "":
            yield row
            continue
        if row[_MAKER] != maker:
            maker = row[_MAKER]
            hash_of = hashing.decision_hasher(*maker)
        content = hashing.content_hash(row.salt, row.applicant_id, row.features, row.result)
        if hash_of(row.id, row.decided_at, content) != row.hash:
            yield row


def decode_each(decode: Callable[[str], _Decoded], texts: Sequence[str], ids: Sequence[str]) -> list[_Decoded]:
    """Decode a stored text of each of the decisions `ids`. One that whytree cannot have written counts as altered."""
    decoded: list[_Decoded] = []
    try:
        decoded.extend(map(decode, texts))
    except MALFORMED:
        raise decision_altered(ids[len(decoded)]) from None
    return decoded


def require_unaltered(ctx: Context, row: Any) -> Version:
    """The version that made a recorded decision, if both are as they were written."""
    if matches_its_hash(row):
        version = load_version(ctx, row.model, row.version)
        if version.sha256 == row.version_sha256.hex():
            return version
    raise record_altered(row)


def record_altered(row: Any) -> Conflict:
    """The error for a row that fails its check."""
    return decision_altered(row.id)


def decision_altered(id: str) -> Conflict:
    """The error for a decision that fails its check, or whose review or outcome does."""
    detail = f"Decision {id} or the version that made it has been altered. Run `whytree verify` to learn what changed."
    return Conflict("record_altered", detail)


def block_name(block: Any) -> str:
    """The words with which a message about a block begins."""
    return f"Block {block.id}, written at {block.written_at},"


def block_problems(block: Any, rows: Sequence[Any]) -> Iterator[LogProblem]:
    """How `rows`, a block's decisions in order of position, differ from what the block committed to."""
    for row in edited_rows(rows):
        yield LogProblem.of_decision("record_edited", row, "does not match its hash: it was edited or forged.")
    yield from digest_problems(block, rows)


def digest_problems(block: Any, rows: Sequence[Any]) -> Iterator[LogProblem]:
    """As `block_problems`, for rows that are known to match their own hashes."""
    positions = [row.position for row in rows]
    if not isinstance(block.size, int):
        yield LogProblem.of_block("block_edited", block.id, f"{block_name(block)} has no valid size.")
    elif len(rows) != block.size:
        code, change = ("record_removed", "removed") if len(rows) < block.size else ("record_inserted", "inserted")
        detail = (
            f"{block_name(block)} was written with {block.size} decisions and holds {len(rows)}: some were {change}."
        )
        yield LogProblem.of_block(code, block.id, detail)
    elif positions != list(range(block.size)) or _digest(rows) != block.digest:
        detail = f"{block_name(block)} does not match its digest: its decisions were reordered or replaced."
        yield LogProblem.of_block("records_reordered", block.id, detail)


def _digest(rows: Sequence[Any]) -> bytes | None:
    try:
        return hashing.block_digest([row.hash for row in rows])
    except MALFORMED:
        return None


class ErasureNote(BaseModel):
    """The note of an erasure block."""

    caller: str
    key_id: str
    decisions: list[str]
    damaged: list[int] = []  # the blocks of entries that failed their hash. Deleting them must not hide that.


def read_erasure(block: Any) -> ErasureNote | None:
    """An erasure block's note, or None if the block is no valid one."""
    try:
        return ErasureNote.model_validate_json(block.note) if block.kind == "erasure" else None
    except MALFORMED:
        return None


def unlisted_erasures(connection: Connection, rows: Sequence[Any]) -> Iterator[Any]:
    """The rows that claim to be erased by a block which does not list them."""
    by_erasure = defaultdict(list)
    for row in rows:
        if row.erased_by is not None:
            by_erasure[row.erased_by].append(row)
    for erasure, erased in by_erasure.items():
        note = read_erasure(connection.execute(select(blocks).where(blocks.c.id == erasure)).first())
        listed = set(note.decisions if note else ())
        yield from (row for row in erased if row.id not in listed)
