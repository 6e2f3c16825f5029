"""Lists are paged by key, so that a late page costs what the first does."""

import base64
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Select
from sqlalchemy.sql import ColumnElement

from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.schemas import Body, Text, storable

Item = TypeVar("Item")


class Paging(Body):
    limit: int = Field(50, ge=1, le=1000, description="The most items on a page.")
    cursor: Text | None = Field(None, description="The `next` of the page before.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page; null on the last.")


_MARK = "after:"
_LIGHT_ITEMS = 100


def cursor_after(key: int | str) -> str:
    """The cursor of the page that follows the item with this key."""
    return base64.urlsafe_b64encode(f"{_MARK}{key}".encode()).decode().rstrip("=")


def read_cursor(cursor: str, key_type: type) -> Any:
    """The key in a cursor. One that `cursor_after` could not have made is refused."""
    try:
        text = storable(base64.urlsafe_b64decode(cursor + "==").decode())
        key = key_type(text.removeprefix(_MARK))
        if cursor_after(key) == cursor and (key_type is str or 0 <= key < 2**63):
            return key
    except ValueError:
        pass
    raise Invalid("bad_cursor", "cursor is not one that this list gave. Send the `next` of the page before.", "cursor")


def page_of(
    connection: Connection,
    query: Select[Any],
    key: ColumnElement[Any],
    paging: Paging,
    item: Callable[[Row[Any]], Item],
    *,
    descending: bool = True,
) -> Page[Item]:
    """One page of `query`, ordered by `key`: a unique column that the query selects."""
    if paging.cursor is not None:
        last = read_cursor(paging.cursor, key.type.python_type)
        query = query.where(key < last if descending else key > last)
    query = query.order_by(key.desc() if descending else key)
    rows = connection.execute(query.limit(paging.limit + 1)).all()  # one more shows whether a page follows
    shown = rows[: paging.limit]
    if len(shown) > _LIGHT_ITEMS:
        hand_over("page")
    following = cursor_after(shown[-1]._mapping[key]) if len(rows) > len(shown) else None
    return Page(items=[item(row) for row in shown], next=following)
