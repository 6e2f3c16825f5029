"""What a population's drift is measured from."""

from whytree.core.analysis.monitoring.drift import DriftBaseline, drift_baseline
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.kit.feedback import Notice
from whytree.service.kit.context import Context
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent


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
