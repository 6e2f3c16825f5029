"""Which decisions a caller may read. Fetching, searching and the feed all ask here, so that they agree."""

from sqlalchemy import ColumnElement, true

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.keys import keys_in_line_with
from whytree.service.ledger.tables import decisions


def open_to(caller: Caller) -> ColumnElement[bool]:
    """The condition that a decision is open to the caller.

    A scorer has only its own: those asked for by its key, or by one that it replaces or that replaces it.
    """
    if caller.role != "scorer":
        return true()
    return decisions.c.key_id.in_(keys_in_line_with(caller.key_id))
