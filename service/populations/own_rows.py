"""Recognising, in any table, the rows that a version was made from."""

from contextlib import suppress

import numpy as np

from whytree.core.analysis.monitoring.overlap import repeats_training
from whytree.core.kit.arrays import Bools, Floats
from whytree.service.datasets.matrix import load_as
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.populations.rows import sampled_rows
from whytree.service.registry.version import Version


def own_rows(ctx: Context, version: Version, X: Floats) -> Bools:
    """The rows of `X` that are in the version's training or test data, as far as those are still on this server."""
    columns = version.model.columns
    content = version.content
    found = np.zeros(len(X), np.bool_)
    for dataset in content.datasets:
        with suppress(NotFound):
            own = load_as(ctx, dataset, columns, content.readings)
            if content.defines_sample:  # a loan that was still running then is a fair test now
                own = own[sampled_rows(ctx, version, dataset)]
            found |= repeats_training(X[:, : len(columns)], own)
    return found
