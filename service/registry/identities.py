"""What tells versions apart, kept so that comparing one with many others does not load them all each time."""

from functools import lru_cache
from typing import NamedTuple

from whytree.service.kit.context import Context
from whytree.service.registry.lookup import version_fields
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version, read_version


class Identity(NamedTuple):
    """A version's fingerprints, and the files that it was made from."""

    model_fingerprint: str
    fingerprint: str
    own_files: frozenset[str | None]  # the hashes of its training and test data

    @classmethod
    def of(cls, version: Version) -> "Identity":
        content = version.content
        own_files = frozenset([content.dataset_sha256, content.test_dataset_sha256])
        return cls(version.model_fingerprint, version.fingerprint, own_files)


class Identities:
    """The identities of stored versions. `of` takes a model's name and a number, and reads each version only once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.of = lru_cache(4096)(self._read)

    def _read(self, name: str, number: int) -> Identity:
        """Read a version past the usual cache, which a scrape must not fill, and which would send it to a helper."""
        with self._ctx.db.read() as connection:
            row = version_fields(connection, name, number, *model_versions.c)
        try:
            return Identity.of(read_version(row))
        except ValueError:  # it is damaged, so it shares its model with no other
            return Identity(f"{name}@{number}", "", frozenset())
