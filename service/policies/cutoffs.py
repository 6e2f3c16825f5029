"""The table that a cutoff is chosen from."""

from whytree.core.analysis.statistics.cutoffs import cutoff_table
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.policies.schemas import Cutoffs, Stakes
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version


def cutoffs_of(ctx: Context, version: Version, stakes: Stakes) -> Cutoffs:
    name, decider = f"{version.name}@{version.number}", version.decider
    if decider.cutoff is None:
        raise Invalid("no_cutoff", f"{name} has no cutoff. That takes two classes, one of them favorable.", "model")
    if (stakes.gain is None) != (stakes.loss is None):
        absent = "gain" if stakes.gain is None else "loss"
        raise Invalid("half_the_stakes", f"Profit needs both gain and loss. Give {absent} too.", absent)
    test = version_rows(ctx, version).read_by(decider).test
    if test is None:
        raise Conflict("no_test_rows", f"{name} was trained on all its rows. Train it with a test_fraction.")
    return Cutoffs(items=cutoff_table(decider, test.X, test.y, test.weight, stakes.gain, stakes.loss))
