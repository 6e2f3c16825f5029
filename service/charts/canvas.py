"""The house style, and how a matplotlib figure becomes SVG. Only `plots` imports it, once a chart is wanted."""

import hashlib
import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import matplotlib
from matplotlib.figure import Figure

from whytree.core.analysis.export.readable.palette import INK, LINE, MUTED, tint

_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text: selectable, searchable, and in any script
    "svg.hashsalt": "whytree",
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
    "font.size": 9,
    "text.color": INK,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": tint(LINE, 0.3),
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
}
_SVG = "{http://www.w3.org/2000/svg}"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")

# matplotlib reads its settings, and shares its fonts, across the whole process.
_drawing = threading.RLock()


@contextmanager
def chart(width: float, height: float) -> Iterator[Figure]:
    """Open a figure of that many inches, in the house style. Draw on it and call `to_svg` inside the block."""
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the browser's fonts draw the text
        yield Figure(figsize=(width, height), layout="constrained")


def to_svg(figure: Figure, description: str) -> str:
    """The figure as an <svg class="chart">, with no style sheet or style attribute, to pass a strict content policy."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    source = _NOT_XML.sub("\ufffd", text.getvalue())
    prefix = "c" + hashlib.sha256(source.encode()).hexdigest()[:8]  # IDs must differ between the charts of one page
    root = ElementTree.fromstring(source)
    for element in list(root.iter()):
        for sheet in element.findall(f"{_SVG}style"):
            element.remove(sheet)
        element.tag = element.tag.removeprefix(_SVG)
        element.attrib = _presentation(element.attrib, prefix)
    root.attrib |= {
        "xmlns": _SVG.strip("{}"),
        "class": "chart",
        "role": "img",
        "aria-label": _NOT_XML.sub("\ufffd", description),
        "font-family": _FONTS,
        "stroke-linejoin": "round",
    }
    return ElementTree.tostring(root, encoding="unicode")


def _presentation(attributes: dict[str, str], prefix: str) -> dict[str, str]:
    """One element's attributes, with its style spelled out as attributes and its IDs under `prefix`."""
    plain = {name.rpartition("}")[2]: value for name, value in attributes.items()}
    for declaration in filter(str.strip, plain.pop("style", "").split(";")):
        name, _, value = declaration.partition(":")
        plain[name.strip()] = value.strip()
    for name in ("font-family", "white-space"):
        plain.pop(name, None)
    if "id" in plain:
        plain["id"] = prefix + plain["id"]
    if plain.get("href", "").startswith("#"):
        plain["href"] = f"#{prefix}{plain['href'][1:]}"
    return {name: value.replace("url(#", f"url(#{prefix}") for name, value in plain.items()}
