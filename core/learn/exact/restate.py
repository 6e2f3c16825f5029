"""Giving a tree's splits the figures of other rows or targets."""

from dataclasses import replace

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.learn.exact.assemble import figures_of
from whytree.core.learn.exact.buckets import without_buckets
from whytree.core.learn.exact.job import make_job, plan_fit
from whytree.core.learn.exact.kernels.growth import describe_nodes
from whytree.core.learn.exact.kernels.layout import ABSOLUTE_ERROR, FitRows
from whytree.core.learn.exact.memory import new_family, new_growth
from whytree.core.learn.exact.monotonic import keep_monotonic
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.models.tree import Tree


def restate(tree: Tree, data: TrainingData, params: Params) -> Tree:
    """Give a tree the same splits, with every node's figures worked out from the rows of `data` that reach it.

    A node that no row reaches has no samples, and its parent's value.
    """
    plan = plan_fit(data, params)
    buckets = without_buckets(data.X)
    buckets.columns["categorical"] = [column.type == "categorical" for column in data.columns]
    job = make_job(data, buckets, plan)
    size = len(plan.index)
    leaves = tree.apply(data.X)[job.rows.index[:size]]
    samples = tree.sum_upward(np.bincount(leaves, minlength=tree.n_nodes))
    starts = _starts(tree, samples)
    by_leaf = np.sort(starts[leaves] << 32 | np.arange(size)) & 0xFFFFFFFF  # a stable argsort, but quicker
    _reorder(job.rows, slice(0, size), by_leaf)

    growth = new_growth(job, tree.n_nodes)
    family = new_family(job, 2)
    growth.nodes["start"] = starts
    growth.nodes["samples"] = samples
    growth.nodes["unit"] = 1.0
    if job.rules.criterion == ABSOLUTE_ERROR:
        for node in np.flatnonzero(samples)[::-1]:  # from the leaves up, since a node's sort mixes its children
            span = slice(starts[node], starts[node] + samples[node])
            _reorder(job.rows, span, np.argsort(job.rows.target[span], kind="stable"))
            growth.tally["nodes"] = 1
            one = growth._replace(nodes=growth.nodes[node:], value=growth.value[node:], counts=growth.counts[node:])
            describe_nodes(family, job, one)
    else:
        growth.tally["nodes"] = tree.n_nodes
        describe_nodes(family, job, growth)
    for node in np.flatnonzero(samples == 0):
        growth.value[node] = growth.value[tree.parent[node]]
    figures = figures_of(growth, job.rules, plan.weight_unit, np.arange(tree.n_nodes))
    return keep_monotonic(replace(tree, **{"slope": None, "center": None} | figures), data)  # type: ignore[arg-type]


def _starts(tree: Tree, samples: Ints) -> Ints:
    """Where each node's rows begin, if every split lays its children side by side."""
    before = np.cumsum(samples) - samples
    starts = np.zeros(tree.n_nodes, np.int64)
    for level in tree.levels[1:]:
        parents = tree.parent[level]
        starts[level] = starts[parents] + before[level] - before[tree.first_child[parents]]
    return starts


def _reorder(rows: FitRows, span: slice, order: Ints) -> None:
    for array in rows:
        if len(array):
            array[span] = array[span][order]
