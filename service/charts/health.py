"""Whether a version still works, as an evaluation found. `event` is what a rate is of, and None in regression."""

from collections.abc import Sequence

from markupsafe import Markup

from whytree.core.analysis.monitoring.calibration import CalibrationBand
from whytree.core.analysis.monitoring.drift import MAJOR, MODERATE
from whytree.core.analysis.monitoring.evaluation import PeriodFigures
from whytree.service.charts.draw import trends
from whytree.service.charts.plots import plot


def over_time(periods: Sequence[PeriodFigures], event: str | None, *, roomy: bool = True) -> Markup | None:
    def panel(title: str, name: str, *, shares: bool = False, beside: str | None = None) -> trends.Panel:
        values = [getattr(period, name) for period in periods]
        intervals = [getattr(period, f"{name}_interval", None) for period in periods]
        guide = [getattr(period, beside) for period in periods] if beside else []
        return trends.Panel(title, values, intervals, guide, shares, (MODERATE, MAJOR) if name == "psi" else ())

    outcomes = f"Share {event}" if event else "Mean outcome"
    panels = [
        panel("AUC", "auc") if event else panel("RMSE", "rmse"),
        panel(f"{outcomes}; dashed, as stated", "actual", shares=bool(event), beside="expected"),
        panel("Share approved", "favorable_rate", shares=True),
        *[panel("Share referred", "referral_rate", shares=True)] * any(period.referral_rate for period in periods),
        panel("Stability index; dashed, what chance may give", "psi", beside="chance_psi"),
    ]
    panels = [each for each in panels if any(value is not None for value in each.values)]
    if len(periods) < 2 or not panels:
        return None
    caption = "Each dot is one period, and its bar is the 95% interval. A gap is a period with too few rows."
    return plot(caption, trends.by_period, [period.period for period in periods], panels, roomy=roomy)


def calibration(bands: Sequence[CalibrationBand], event: str | None) -> Markup | None:
    if not bands:
        return None
    caption = "On the diagonal, what the model states comes true. Larger dots hold more rows."
    if any(trends.is_off(band) for band in bands):
        caption += " Diamonds are off it by more than chance."
    return plot(caption, trends.stated_against_actual, bands, event)
