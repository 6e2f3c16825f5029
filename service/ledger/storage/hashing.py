"""The log's hashes, as docs/reference/decision-log.md defines them. Stored logs depend on every byte of this.

Each hash is SHA-256 of UTF-8 fields joined by NUL, which no stored text can hold. The first field names the hash,
and the format that brought it.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

FORMAT_VERSION = 2
KNOWN_FORMATS = (1, 2)
GENESIS = bytes(32)


def content_hash(salt: bytes, applicant_id: str | None, features: str, result: str) -> bytes:
    """The hash of the applicant's part of a decision. Once the salt is erased, no guess can be tested against it."""
    return sha256(f"whytree content 1\0{salt.hex()}\0{applicant_id or ''}\0{features}\0{result}".encode()).digest()


@lru_cache(maxsize=256, typed=True)
def decision_hasher(
    model: str, version: int, version_sha256: bytes, key_id: str, caller: str
) -> Callable[[str, str, bytes], bytes]:
    """What hashes the decisions that share these fields, each from its ID, its time and the hash of its content."""
    shared = f"{model}\0{version}\0{version_sha256.hex()}\0{key_id}\0{caller}"

    def decision_hash(id: str, decided_at: str, content: bytes) -> bytes:
        return sha256(f"whytree decision 1\0{id}\0{decided_at}\0{shared}\0{content.hex()}".encode()).digest()

    return decision_hash


class EntryFields(NamedTuple):
    """What the hash of a review or an outcome covers."""

    decision_id: str
    kind: str
    number: int
    made_at: str
    key_id: str
    caller: str
    salt: bytes
    content: str


def entry_hash(entry: Any) -> bytes:
    """The hash of a review or an outcome, which is anything that has the `EntryFields`."""
    return sha256(
        f"whytree entry 2\0{entry.decision_id}\0{entry.kind}\0{entry.number}\0{entry.made_at}\0{entry.key_id}"
        f"\0{entry.caller}\0{entry.salt.hex()}\0{entry.content}".encode()
    ).digest()


def block_digest(decision_hashes: Iterable[bytes]) -> bytes:
    """The hash of a block's decisions, in order."""
    return sha256("\0".join(["whytree digest 1", *map(bytes.hex, decision_hashes)]).encode()).digest()


def block_hash(block: Any, previous: bytes, number: int, sealed_at: str) -> bytes:
    """The hash that seals a row of `decision_blocks` into the chain, at `number`, after the hash `previous`."""
    return sha256(
        f"whytree block 1\0{previous.hex()}\0{number}\0{sealed_at}\0{block.id}\0{block.kind}\0{block.written_at}"
        f"\0{block.size}\0{block.digest.hex()}\0{block.note}".encode()
    ).digest()
