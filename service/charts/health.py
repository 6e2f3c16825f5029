"""Charts of whether a version still works, as an evaluation found.

`event` is what a rate is of. It is None in regression.
"""

from collections.abc import Sequence

from markupsafe import Markup

from whytree.core.analysis.monitoring.calibration import CalibrationBand
from whytree.core.analysis.monitoring.drift import MAJOR, MODERATE
from whytree.core.analysis.monitoring.evaluation import PeriodFigures
from whytree.service.charts.draw import trends
from whytree.service.charts.draw.axes import short_name
from whytree.service.charts.draw.calibration import CalibrationDot, stated_against_actual
from whytree.service.charts.plots import plot


def over_time(periods: Sequence[PeriodFigures], event: str | None, *, roomy: bool = True) -> Markup | None:
    """A chart of an evaluation's figures by period. None if there are fewer than two periods, or no figures."""

    def panel(title: str, name: str, *, shares: bool = False, beside: str | None = None) -> trends.Panel:
        values = [getattr(period, name) for period in periods]
        intervals = [getattr(period, f"{name}_interval", None) for period in periods]
        guide = [getattr(period, beside) for period in periods] if beside else []
        limits = (MODERATE, MAJOR) if name == "psi" else ()
        return trends.Panel(title, values, intervals, guide, shares, limits)

    outcomes = f"Share {event}" if event else "Mean outcome"
    panels = [
        panel("AUC", "auc") if event else panel("RMSE", "rmse"),
        panel(f"{outcomes}; dashed, as stated", "actual", shares=bool(event), beside="expected"),
        panel("Share approved", "favorable_rate", shares=True),
    ]
    if any(period.referral_rate for period in periods):
        panels.append(panel("Share referred", "referral_rate", shares=True))
    panels.append(panel("Stability index; dashed, what chance may give", "psi", beside="chance_psi"))
    panels = [each for each in panels if any(value is not None for value in each.values)]
    if len(periods) < 2 or not panels:
        return None
    caption = "Each dot is one period, and its bar is the 95% interval. A gap is a period with too few rows."
    return plot(caption, trends.by_period, [period.period for period in periods], panels, roomy=roomy)


def calibration(bands: Sequence[CalibrationBand], event: str | None) -> Markup | None:
    """A chart of what the model stated against what happened, in each leaf or band of scores."""
    if not bands:
        return None
    dots = [
        CalibrationDot(band.expected, band.actual, band.count, band.actual_interval, _is_off(band)) for band in bands
    ]
    caption = "On the diagonal, what the model states comes true. Larger dots hold more rows."
    off = sum(dot.is_off for dot in dots)
    if off:
        caption += " Diamonds are off it by more than chance."
    actual = f"Share {short_name(event, 30)}" if event else "Mean outcome"
    summary = f"{off} of {len(dots)} groups differ from what is stated by more than chance"
    return plot(caption, stated_against_actual, dots, "As the model states", actual, summary, shares=bool(event))


def _is_off(band: CalibrationBand) -> bool:
    return band.adjusted_p_value is not None and band.adjusted_p_value < 0.05
