"""Which rows of a population a version has learned from. Its figures on those would look too good."""

from typing import Literal, NamedTuple

import numpy as np

from whytree.core.analysis.monitoring.overlap import repeats_training
from whytree.core.kit.arrays import Bools, Floats
from whytree.service.kit.context import Context
from whytree.service.populations.own_rows import own_rows
from whytree.service.populations.rows import held_out_rows, sampled_rows, version_rows
from whytree.service.populations.sources import LoadedPopulation
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

_SPLIT = ("dataset_sha256", "test_dataset_sha256", "test_fraction", "test_from", "seed", "target", "weight")
_SAMPLE = ("labels", "where")


class LearnedRows(NamedTuple):
    """The rows of a population that one version was trained on, and how sure that is."""

    rows: Bools
    # `possible` is for another tool's model, whose training rows are unknown, on loans that may be among them.
    certainty: Literal["known", "possible"] = "known"


def learned_rows(ctx: Context, version: Version, X: Floats, loaded: LoadedPopulation, baseline: Version) -> LearnedRows:
    """The rows of a population that `version` was trained on.

    `X` is the population in the version's columns. Any test rows are those of the `baseline`.
    """
    content = version.content
    population = loaded.population
    nobody = np.zeros(population.rows, np.bool_)
    same_file = population.dataset_sha256 == content.dataset_sha256
    if content.report.source:
        is_baselines_file = population.dataset_sha256 == baseline.content.dataset_sha256
        is_possible = same_file or is_baselines_file or own_rows(ctx, version, X).any()
        return LearnedRows(nobody, "possible" if is_possible else "known")
    split_alike = all(getattr(content, field) == getattr(baseline.content, field) for field in (*_SPLIT, *_SAMPLE))
    if population.kind == "test_rows" and split_alike:
        return LearnedRows(nobody)
    if why_rows_absent(ctx, version):
        return LearnedRows(~nobody if same_file else own_rows(ctx, version, X))
    if same_file and len(held_out := held_out_rows(ctx, version)) == _rows_in_file(loaded):
        learned = sampled_rows(ctx, version, content.dataset) & ~held_out
        return LearnedRows(learned if loaded.positions is None else learned[loaded.positions])
    trained = version_rows(ctx, version).train.X
    return LearnedRows(repeats_training(X[:, : trained.shape[1]], trained))


def _rows_in_file(loaded: LoadedPopulation) -> int:
    """The rows of the population's whole data set.

    One file can give two that differ, if it was read with other options.
    """
    return loaded.population.rows if loaded.positions is None else len(loaded.positions)
