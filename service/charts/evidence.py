"""The chart of one characteristic. It is plain SVG, since the editor draws it for every preview.

Lengths across are percentages, so it fills any width and its text keeps its size. Bands are numbered from 1, since
their texts can be long: put it beside a table that numbers them too.
"""

import math
from collections.abc import Iterator

from markupsafe import Markup, escape

from whytree.core.analysis.export.readable.palette import BLUE, INK, LINE, MUTED, ORANGE, PAPER, tint
from whytree.core.kit.numbers import counted, percent, signed, whole_percent
from whytree.core.learn.editing.evidence import Characteristic

# Heights, in pixels from the top.
_HIGHEST_RATE = 40
_ZERO_RATE = 118
_TALLEST_BAR = 146
_FOOT_OF_BARS = 196
_HEIGHT = 214

_MOST_RATES = 12  # with more bands, their rates would overlap on a phone, so only the extremes are written
_MOST_NUMBERS = 20
_BAR_WIDTH = 0.72  # of a band's room
_GOOD = tint(BLUE, 0.45)


def characteristic_chart(found: Characteristic) -> Markup:
    """Each band's bad rate, over a bar of its good and bad rows. A line joins only the true bands."""
    description = escape(f"The bad rate and the rows of each band of {found.feature}")
    parts = "".join([*_rates(found), *_bars(found), *_tips(found)])
    return Markup(
        f'<svg class="characteristic" role="img" aria-label="{description}" width="100%" height="{_HEIGHT}"'
        f' font-size="11" fill="{MUTED}">{parts}</svg>'
    )


def _across(found: Characteristic, bands: float) -> str:
    """The length of so many bands."""
    return f"{100 * bands / len(found.bands):.2f}%"


def _rule(y: float, more: str = "") -> str:
    return f'<line x2="100%" y1="{y:.1f}" y2="{y:.1f}" stroke="{LINE}" {more}/>'


def _rates(found: Characteristic) -> Iterator[str]:
    """The upper panel: a dot for each band's bad rate, on a scale that starts at zero."""
    rates = {at: band.bad_rate for at, band in enumerate(found.bands) if band.bad_rate is not None}
    highest = max(rates.values(), default=0.0)
    extremes = {choose(rates, key=rates.__getitem__) for choose in (min, max) if rates}

    def height(rate: float) -> float:
        return round(_ZERO_RATE - (_ZERO_RATE - _HIGHEST_RATE) * rate / (highest or 1.0), 1)

    yield f'<text y="12"><tspan fill="{INK}" font-weight="600">Bad rate</tspan>'
    yield f'<tspan dx="8">dashed: all rows, {percent(found.bad_rate)}</tspan></text>'
    yield _rule(_ZERO_RATE)
    yield _rule(height(found.bad_rate), 'stroke-dasharray="4 3"')
    for at, rate in rates.items():
        if at - 1 in rates and found.bands[at].kind == found.bands[at - 1].kind == "band":
            yield (
                f'<line x1="{_across(found, at - 0.5)}" y1="{height(rates[at - 1])}" x2="{_across(found, at + 0.5)}"'
                f' y2="{height(rate)}" stroke="{ORANGE}" stroke-width="2"/>'
            )
    for at, rate in rates.items():
        x = _across(found, at + 0.5)
        fill = ORANGE if found.bands[at].kind == "band" else PAPER
        yield f'<circle cx="{x}" cy="{height(rate)}" r="3.5" fill="{fill}" stroke="{ORANGE}" stroke-width="1.5"/>'
        if len(found.bands) <= _MOST_RATES or at in extremes:
            text = escape(percent(rate) if highest < 0.1 else whole_percent(rate))
            yield (
                f'<text x="{x}" y="{height(rate) - 8:.1f}" text-anchor="middle" fill="{INK}" stroke="{PAPER}"'
                f' stroke-width="3" paint-order="stroke">{text}</text>'
            )


def _bars(found: Characteristic) -> Iterator[str]:
    """The lower panel: each band's share of the rows, with the bad ones at the foot, and its number."""
    scale = (_FOOT_OF_BARS - _TALLEST_BAR) / (max(band.share for band in found.bands) or 1.0)
    step = math.ceil(len(found.bands) / _MOST_NUMBERS)
    yield f'<text y="{_TALLEST_BAR - 8}"><tspan fill="{INK}" font-weight="600">Rows</tspan>'
    yield f'<tspan dx="8" fill="{_GOOD}">■</tspan> good<tspan dx="8" fill="{ORANGE}">■</tspan> bad</text>'
    for at, band in enumerate(found.bands):
        place = f'x="{_across(found, at + (1 - _BAR_WIDTH) / 2)}" width="{_across(found, _BAR_WIDTH)}"'
        whole = max(scale * band.share, 1.0) if band.count else 0.0
        for tall, colour in ((whole, _GOOD), (whole * (band.bad_rate or 0.0), ORANGE)):
            yield f'<rect {place} y="{_FOOT_OF_BARS - tall:.1f}" height="{tall:.1f}" fill="{colour}"/>'
        if at % step == 0:
            yield f'<text x="{_across(found, at + 0.5)}" y="{_HEIGHT - 4}" text-anchor="middle">{at + 1}</text>'


def _tips(found: Characteristic) -> Iterator[str]:
    """Each band's text and figures, for a pointer that rests on it."""
    for at, band in enumerate(found.bands):
        figures = f"{percent(band.bad_rate)} bad, weight of evidence {signed(band.weight_of_evidence)}"
        tip = escape(f"{band.text}: {counted(band.count, 'row')}, {figures}")
        place = f'x="{_across(found, at)}" width="{_across(found, 1)}"'
        yield f'<rect {place} height="{_HEIGHT}" fill="transparent"><title>{tip}</title></rect>'
