"""The SVG elements that drawings share."""

from html import escape

FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"


def svg_rect(x: float, y: float, width: float, height: float, fill: str, more: str = "") -> str:
    """A rectangle. `more` is markup for further attributes, and must not hold users' text."""
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{fill}"{more}/>'


def svg_text(x: float, y: float, words: str, size: float, fill: str, more: str = "", *, bold: bool = False) -> str:
    """A line of text, escaped. `more` is as for `svg_rect`."""
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{fill}"{weight}{more}>{escape(words)}</text>'
