"""What a population is measured against: the version's training rows, or only the approved among them."""

from whytree.core.analysis.monitoring.drift import DriftBaseline, drift_baseline
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.arrays import Ints
from whytree.core.kit.feedback import Notice
from whytree.core.policy.actions import DECLINE
from whytree.service.kit.context import Context
from whytree.service.populations.rows import version_rows
from whytree.service.populations.schemas import Population
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

_FEWEST_DECLINES = 20  # that must be expected before their absence tells anything
_DECLINES_LEFT = 0.15  # as a share of those expected: appeals and earlier policies let a few in


def baseline_of(ctx: Context, version: Version) -> tuple[DriftBaseline, list[Notice]]:
    """The version's baseline, and any warning about it.

    Formats 1 and 2 stored one that ignores weights, so it is worked out again from the training rows.
    """
    content = version.content
    if content.weight is None or content.drift.bands is not None:
        return content.drift, []
    if reason := why_rows_absent(ctx, version):
        message = (
            f"The version's baseline does not allow for the weights in {content.weight}, and it {reason}. So a shift"
            " that is found here may only be how the training rows were sampled."
        )
        return content.drift, [Notice("unweighted", message, content.weight)]
    train = version_rows(ctx, version).read_by(version.decider).train
    return drift_baseline(version.model, train.X, Observed.of(version.decider, train.X, train.y, train.weight)), []


def booked_only(version: Version, population: Population, actions: Ints | None) -> list[Notice]:
    """A warning if a data set lacks nearly all whom the version would decline, as a file of the loans made does."""
    usual = version.content.report.metrics.train.decline_rate
    if usual is None:  # formats 1 and 2 have only the share that passed
        usual = 1 - (version.content.report.favorable_rate or 1)
    if population.kind != "dataset" or actions is None:
        return []
    declined = int((actions == DECLINE).sum())
    expected = usual * len(actions)
    if expected < _FEWEST_DECLINES or declined > _DECLINES_LEFT * expected:
        return []
    message = (
        f"The version declines {declined / len(actions):.1%} of these rows, and {usual:.1%} of its training rows, so"
        " they seem to be only the loans that were made. They cannot show whom it turns down, or how those would have"
        " done. AUC is lower among the approved than among all applicants."
    )
    return [Notice("selected_outcomes", message)]
