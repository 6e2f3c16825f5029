"""The tree viewer's markup. `static/tree.js` adds panning, zooming and folding; without it the drawing scrolls."""

from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

from whytree.core.analysis.export.readable.svg import legend_entries, to_svg
from whytree.core.policy.policy import Decider

_MOST_NODES = 511

_SWATCH = Markup(
    '<li><svg width="12" height="12" aria-hidden="true"><rect width="12" height="12" rx="3" fill="{}"/></svg>{}</li>'
)
_VIEWER = Markup("""<div class="tree-view{compact}" data-current="{current}">
  <div class="tree-bar">
    <ul class="tree-legend" aria-label="Colours">{legend}</ul>
    <div class="tree-tools" hidden>
      <span role="group" aria-label="Folding">
        <button type="button" data-do="summary">{summary}</button>
        <button type="button" data-do="unfold">Unfold all</button>
      </span>
      <span role="group" aria-label="Zoom">
        <button type="button" data-do="out" aria-label="Zoom out">&minus;</button>
        <button type="button" data-do="in" aria-label="Zoom in">+</button>
        <button type="button" data-do="fit">Fit</button>
      </span>
      <span><button type="button" data-do="expand" aria-pressed="false">Full window</button></span>
    </div>
  </div>
  <div class="tree-frame">{svg}</div>
  <p class="tree-help" hidden>Drag to pan; pinch or Ctrl-scroll to zoom.<span> With the keyboard, arrows move between
    nodes, Space folds, {enter}and +, &minus; and 0 zoom.</span></p>
</div>""")


def tree_view(
    decider: Decider,
    *,
    root: int = 0,
    path: Sequence[int] = (),
    marks: Mapping[int, str] | None = None,
    link: Callable[[int], str] | None = None,
    current: int | None = None,
    compact: bool = False,
) -> Markup:
    """The subtree under `root`, with `path` lit, notes on the nodes of `marks`, and `current` ringed.

    `link` gives a node's address. What is too much to draw is counted in a note, which links to the node above it.
    """
    svg = to_svg(decider, root=root, max_nodes=_MOST_NODES, path=path, marks=marks, link=link, legend=False)
    return _VIEWER.format(
        compact=" compact" if compact else "",
        current="" if current is None else current,
        legend=Markup().join(_SWATCH.format(colour, name) for name, colour in legend_entries(decider)),
        summary="Path only" if path else "Overview",
        svg=Markup(svg),
        enter="Enter opens, " if link else "",
    )
