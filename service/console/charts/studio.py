"""The process in which charts are drawn.

matplotlib holds the interpreter's lock for tenths of a second at a time, and decisions would wait for it. The process
starts with the first chart and ends when its input closes, so it cannot outlive the server.
"""

import logging
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from whytree.service.context import Context

Arguments = ParamSpec("Arguments")

NARROW, WIDE = 5.4, 9.0  # inches, for about 520 and 900 pixels
_KEPT = 128

log = logging.getLogger(__name__)


class Studio:
    def __init__(self, _ctx: "Context") -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.svg = lru_cache(_KEPT)(self._svg)

    def _svg(self, order: bytes) -> str:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-c", f"import {__name__} as studio; studio.work()"]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert self._process.stdin and self._process.stdout
            pickle.dump(order, self._process.stdin)
            self._process.stdin.flush()
            svg, failure = pickle.load(self._process.stdout)
        if failure:
            raise ChildProcessError(failure)
        return svg


def plot(
    ctx: "Context",
    caption: str,
    draw: Callable[Concatenate["Figure", Arguments], str],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Markup:
    """`draw` fills a figure, which it may resize, and returns what it shows in words."""
    try:
        svg = Markup(ctx.part(Studio).svg(pickle.dumps((draw, args, kwargs))))
    except (OSError, EOFError, pickle.UnpicklingError):
        # Numbers near 1e308 or dates near the year 9999 are past matplotlib. The rest of the page is still of use.
        log.exception("a chart could not be drawn")
        return Markup('<figure class="plot"><figcaption>This chart could not be drawn.</figcaption></figure>')
    kind = "plot wide" if f'width="{WIDE * 72:g}pt"' in svg[:400] else "plot"
    words = Markup("<figcaption>{}</figcaption>").format(caption) if caption else ""
    return Markup('<figure class="{}">{}{}</figure>').format(kind, svg, words)


def work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to the server's children too
    from whytree.service.charts import chart, to_svg

    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        draw, args, kwargs = pickle.loads(pickle.load(sys.stdin.buffer))
        try:
            with chart(NARROW, 3.4) as figure:
                answer = to_svg(figure, draw(figure, *args, **kwargs)), ""
        except Exception:
            answer = "", traceback.format_exc()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
