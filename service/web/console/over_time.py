"""An evaluation's chart by period, in two forms: panels side by side, and for a phone one under another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from whytree.core.analysis.monitoring.drift import MAJOR, MODERATE
from whytree.core.analysis.monitoring.evaluation import PeriodFigures
from whytree.service.charts import health
from whytree.service.charts.draw.trends import Panel, by_period
from whytree.service.charts.plots import NARROW, plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANEL_HEIGHT = 1.9  # inches


def over_time(periods: Sequence[PeriodFigures], event: str | None) -> Markup | None:
    """Both forms, of which the style sheet shows one. None if there is nothing to draw."""
    if (wide := health.over_time(periods, event)) is None:
        return None

    def series(name: str) -> list:
        return [getattr(period, name) for period in periods]

    def panel(title: str, name: str, *, shares: bool, beside: Sequence[float | None] = ()) -> Panel:
        return Panel(title, series(name), series(f"{name}_interval"), list(beside), shares, ())

    outcomes = f"Share {event}" if event else "Mean outcome"
    panels = [
        panel("AUC", "auc", shares=False) if event else panel("RMSE", "rmse", shares=False),
        panel(f"{outcomes}; dashed, as stated", "actual", shares=bool(event), beside=series("expected")),
        panel("Share approved", "favorable_rate", shares=True),
        *([panel("Share referred", "referral_rate", shares=True)] if any(series("referral_rate")) else []),
        Panel("Stability index", series("psi"), [None] * len(periods), series("chance_psi"), False, (MODERATE, MAJOR)),
    ]
    drawn = [each for each in panels if any(value is not None for value in each.values)]
    narrow = plot("Each dot is one period, and its bar is the 95% interval.", _stacked, series("period"), drawn)
    return Markup('<div class="wide-only">{}</div><div class="phone-only">{}</div>').format(wide, narrow)


def _stacked(figure: "Figure", labels: Sequence[str], panels: Sequence[Panel]) -> str:
    description = by_period(figure, labels, panels)
    figure.set_size_inches(NARROW, _PANEL_HEIGHT * len(panels))
    column = figure.add_gridspec(len(panels), 1)
    for row, axes in enumerate(figure.axes):
        axes.set_subplotspec(column[row])
    return description
