"""How a drawing function becomes a captioned <figure>, and is kept for the next request."""

import logging
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

# Widths in inches. The first is legible on a phone, and the second scrolls there.
NARROW = 4.7
WIDE = 9.0
_KEPT = 128

log = logging.getLogger(__name__)


def plot(
    caption: str,
    draw: Callable[Concatenate["Figure", Arguments], str],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Markup:
    """A chart with its caption. `draw` fills a figure, which it may resize, and returns what it shows in words."""
    try:
        svg, is_wide = _drawn(pickle.dumps((draw, args, kwargs)))
    except (ValueError, ArithmeticError):
        # Numbers near 1e308 and dates near the year 9999 are past matplotlib. The rest of the page is still of use.
        log.warning("the chart %s could not be drawn", draw.__name__)
        return apology("These values are too extreme to draw.")
    figure = Markup('<figure class="plot{}">{}<figcaption>{}</figcaption></figure>')
    return figure.format(" wide" if is_wide else "", Markup(svg), caption)


def bare(
    draw: Callable[Concatenate["Figure", Arguments], str], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Markup:
    """A chart's <svg> alone, for a page that has its own frame and caption."""
    return Markup(_drawn(pickle.dumps((draw, args, kwargs)))[0])


def apology(why: str) -> Markup:
    """A figure that holds only a sentence, saying why there is no chart."""
    return Markup('<figure class="plot"><figcaption>{}</figcaption></figure>').format(why)


@lru_cache(_KEPT)
def _drawn(order: bytes) -> tuple[str, bool]:
    """The SVG of a drawing function and its arguments, and whether it is wide.

    The order is pickled only so that lists and arrays can key the cache.
    """
    from whytree.service.charts.canvas import chart, to_svg  # matplotlib takes half a second to load

    draw, args, kwargs = pickle.loads(order)
    with chart(NARROW, 3.2) as figure:
        description = draw(figure, *args, **kwargs)
        return to_svg(figure, description), figure.get_figwidth() == WIDE
