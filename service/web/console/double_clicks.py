"""A lock against double clicks. A form that is sent twice at once may reach two helpers, which then take turns."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def one_at_a_time(*request: object) -> Iterator[None]:
    """Wait until no other thread or process of this machine is handling the same request."""
    name = hashlib.sha256(repr((os.getuid(), request)).encode()).hexdigest()
    path = Path(tempfile.gettempdir(), f"whytree-form-{name}")
    descriptor = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        path.unlink(missing_ok=True)  # whoever comes after this finds the work done, and needs no turn
        os.close(descriptor)
