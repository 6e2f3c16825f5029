"""The few pieces of Markdown that the generated pages are made of."""

from collections.abc import Iterable


def joined(*blocks: str) -> str:
    """A page of these headings, paragraphs and lists."""
    return "\n\n".join(filter(None, blocks)) + "\n"


def bullets(items: Iterable[str]) -> str:
    """A list, with each item on one line."""
    return "\n".join(f"- {' '.join(item.split())}" for item in items)


def as_code(names: Iterable[object]) -> str:
    """Names in the code font, with commas between them."""
    return ", ".join(f"`{name}`" for name in names)
