"""The table that a cutoff is chosen from."""

import numpy as np

from whytree.core.analysis.statistics.cutoffs import cutoff_table
from whytree.core.kit.arrays import Floats, Ints
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.policies.schemas import Cutoffs, Stakes
from whytree.service.populations.rows import version_rows
from whytree.service.populations.sources import PopulationSource
from whytree.service.registry.version import Version


def cutoffs_of(ctx: Context, version: Version, stakes: Stakes) -> Cutoffs:
    """A version's table of cutoffs, on its test rows or on the data set that `stakes` names."""
    name = version.reference
    decider = version.decider
    if decider.cutoff is None:
        raise Invalid("no_cutoff", f"{name} has no cutoff. That takes two classes, one of them favorable.", "model")
    if (stakes.gain is None) != (stakes.loss is None):
        absent = "gain" if stakes.gain is None else "loss"
        raise Invalid("half_the_stakes", f"Profit needs both gain and loss. Give {absent} too.", absent)
    # Another tool's model has no test rows, but may have been imported with a data set.
    if dataset := stakes.dataset or (version.content.report.source and version.content.dataset):
        return Cutoffs(items=cutoff_table(decider, *_known(ctx, version, dataset), stakes.gain, stakes.loss))
    if version.content.report.source:
        detail = f"{name} was imported with no data set. Import its file again with one, or send dataset."
        raise Conflict("rows_absent", detail)
    test = version_rows(ctx, version).read_by(decider).test
    if test is None:
        raise Conflict("no_test_rows", f"{name} was trained on all its rows. Train it with a test_fraction.")
    return Cutoffs(items=cutoff_table(decider, test.X, test.y, test.weight, stakes.gain, stakes.loss))


def _known(ctx: Context, version: Version, dataset: str) -> tuple[Floats, Ints, Floats | None]:
    """The rows that have an outcome, those outcomes, and their weights if they have any."""
    loaded = PopulationSource(ctx, version, dataset).load([version], outcomes=True)
    if loaded.y is None or not (known := ~np.isnan(loaded.y)).any():
        detail = f"No row of the data set has a known {version.content.target!r}. Send another dataset."
        raise Invalid("empty_target", detail, "dataset")
    weight = None if loaded.weight is None else loaded.weight[known]
    return loaded.matrices[0][known], loaded.y[known].astype(np.int32), weight
