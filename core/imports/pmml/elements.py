"""Reading the XML, and the attributes of its elements."""

import math
import re
from collections.abc import Collection
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from whytree.core.kit.feedback import InputError
from whytree.core.schema.reading import shown

_ARRAY_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')


class PmmlError(InputError):
    """The file is not PMML, or has something that a tree cannot say."""


def parse(document: bytes) -> Element:
    """Parse a PMML file, and give its root.

    Names lose their namespace, since tools disagree on it, and Extensions are dropped.
    """
    try:
        root: Element = fromstring(document.lstrip())
    except DefusedXmlException:
        raise PmmlError("The file declares an XML entity, which PMML has no need of. Remove its DOCTYPE.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise PmmlError(f"The file is not well-formed XML: {error}.") from None
    pending = [root]
    for element in pending:  # the list grows as it is read
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if child.tag.rpartition("}")[2] != "Extension"]
        pending += element
    if root.tag != "PMML":
        raise PmmlError(f"The file is XML, but its root is {shown(root.tag)} and not PMML.")
    return root


def described(element: Element) -> str:
    """An element as a message names it: its tag, and its name or ID if it has one."""
    key = next((key for key in ("name", "id", "field") if key in element.attrib), None)
    named = f" {key}={shown(element.get(key))}" if key else ""
    return f"<{element.tag[:80]}{named}>"


def child(element: Element, tag: str) -> Element:
    """An element's first child with this tag, which it must have."""
    if (found := element.find(tag)) is None:
        raise PmmlError(f"{described(element)} has no <{tag}>.")
    return found


def text(element: Element, attribute: str) -> str:
    """The text of an attribute that the element must have."""
    if (found := element.get(attribute)) is None:
        raise PmmlError(f"{described(element)} has no {attribute}.")
    return found


def choice(element: Element, attribute: str, known: Collection[str], default: str | None = None) -> str:
    """An attribute that must be one of `known`. With no `default`, the element must have it."""
    found = text(element, attribute) if default is None else element.get(attribute, default)
    if found not in known:
        raise PmmlError(f"{described(element)} has {attribute}={shown(found)}. These are read: {', '.join(known)}.")
    return found


def number(written: str, element: Element) -> float:
    """The number that is written in an element, which may be infinite."""
    try:
        if not math.isnan(found := float(written)):
            return found
    except ValueError:
        pass
    raise PmmlError(f"{described(element)} has {shown(written)} where a number belongs.")


def amount(element: Element, attribute: str, least: float = -1e300) -> float | None:
    """An attribute as a finite number of at least `least`, or None if the element lacks it."""
    if (written := element.get(attribute)) is None:
        return None
    if not least <= (found := number(written, element)) <= 1e300:
        raise PmmlError(f"{described(element)} has {attribute}={shown(written)}, which is out of range.")
    return found


def array_items(array: Element) -> list[str]:
    """The items of an <Array>.

    They are parted by white space. One that holds any is in double quotes, with a backslash before its own.
    """
    return [bare or quoted.replace('\\"', '"') for quoted, bare in _ARRAY_ITEM.findall(array.text or "")]
