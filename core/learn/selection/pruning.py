"""Growing a tree as its parameters say, with the pruning that they ask for."""

from dataclasses import dataclass, replace

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import InputError, Progress, no_progress, part_of
from whytree.core.learn.exact import Presorted, restate
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.holdout import holdout
from whytree.core.learn.inputs.params import Params, Prune
from whytree.core.learn.selection.cuts import cheapest_cut, deciding_nodes, pruning_path, risk
from whytree.core.models.tree import Tree


@dataclass(frozen=True)
class Pruning:
    """What pruning removed.

    The errors are means over the validation rows: misclassification, or the criterion's own error for regression.
    """

    method: Prune
    leaves_before: int
    leaves_after: int
    depth_before: int
    depth_after: int
    ccp_alpha: float | None = None
    validation_rows: int | None = None
    validation_error_before: float | None = None
    validation_error_after: float | None = None


def prune_by_alpha(tree: Tree, alpha: float) -> tuple[Tree, Pruning | None]:
    """Prune a tree by cost and complexity at this `ccp_alpha`, and say what that removed.

    An alpha of 0 removes nothing.
    """
    if alpha == 0:
        return tree, None
    _check_scale(tree)
    pruned = tree.collapse(cheapest_cut(tree, risk(tree), alpha))
    return pruned, _report("cost_complexity", tree, pruned, alpha)


def grow_and_prune(
    presorted: Presorted,
    data: TrainingData,
    params: Params,
    *,
    rows: Bools | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> tuple[Tree, Pruning | None]:
    """Grow a tree, and prune it as `params` ask.

    `data` is what was presorted, though its weights may differ. `rows` picks those to learn from.
    """

    def grow_on(rows: Bools | None, progress: Progress) -> Tree:
        return presorted.grow(params, rows=rows, weight=data.weight, seed=seed, threads=threads, progress=progress)

    if params.prune is None:
        return prune_by_alpha(grow_on(rows, progress), params.ccp_alpha)
    weight = _validation_weight(data, params, rows)
    present = weight > 0
    aside = _set_aside(data, present, params.validation_fraction, seed)
    trial = grow_on(present & ~aside, part_of(progress, 0.0, 0.5))
    _check_scale(trial)
    loss = _validation_loss(trial, data.take(aside), weight[aside], params)
    alpha = None
    if params.prune == "reduced_error":
        grown = trial
        cut = cheapest_cut(trial, loss, 0.0)
        tree = restate(trial.collapse(cut), data if rows is None else data.take(rows), params)
    else:
        alpha = _best_alpha(trial, loss)
        cut = cheapest_cut(trial, risk(trial), alpha) if alpha else trial.is_leaf
        grown = grow_on(rows, part_of(progress, 0.5, 1.0))
        tree, _ = prune_by_alpha(grown, alpha)
    before = float(loss[trial.leaves].sum())
    after = float(loss[np.unique(deciding_nodes(trial, cut)[trial.leaves])].sum())
    return tree, replace(
        _report(params.prune, grown, tree, alpha),
        validation_rows=int(aside.sum()),
        validation_error_before=_finite(before),
        validation_error_after=_finite(after),
    )


def _check_scale(tree: Tree) -> None:
    """Refuse impurities that overflowed or vanished.

    Pruning weighs them against each other, and would cut everything.
    """
    if tree.n_nodes > 1 and not 0 < tree.impurity[0] < np.finfo(np.float64).max:
        raise InputError(
            "The target is too large or too small to square, so pruning cannot judge it. Rescale it.", "target"
        )


def _finite(error: float) -> float | None:
    return error if np.isfinite(error) else None


def _report(method: Prune, grown: Tree, pruned: Tree, alpha: float | None) -> Pruning:
    return Pruning(method, len(grown.leaves), len(pruned.leaves), grown.depth, pruned.depth, alpha)


def _set_aside(data: TrainingData, present: Bools, fraction: float, seed: int) -> Bools:
    aside = np.zeros(data.n_rows, np.bool_)
    aside[present] = holdout(data.y[present], len(data.classes), fraction, seed)
    if not aside.any():
        message = (
            f"A validation_fraction of {fraction} sets aside none of {present.sum()} rows. Raise it, or drop prune."
        )
        raise InputError(message, "params.validation_fraction")
    return aside


def _validation_weight(data: TrainingData, params: Params, rows: Bools | None) -> Floats:
    weight = np.ones(data.n_rows) if data.weight is None else data.weight
    return weight if rows is None else weight * rows


def _validation_loss(tree: Tree, aside: TrainingData, weight: Floats, params: Params) -> Floats:
    """Each node's part of the mean error on the rows set aside, were it a leaf."""
    loss = np.zeros(tree.n_nodes)
    share = weight / weight.sum()
    likeliest = tree.value.argmax(axis=1)
    rows = np.arange(aside.n_rows)
    nodes = tree.apply(aside.X, threads=1)
    while len(rows):
        if aside.classes:
            errors = likeliest[nodes] != aside.y[rows]
        else:
            predicted = tree.value[nodes] if tree.slope is None else tree.values_at(nodes, aside.X[rows])
            errors = np.abs(predicted[:, 0] - aside.y[rows]) ** (1 if params.criterion == "absolute_error" else 2)
        np.add.at(loss, nodes, share[rows] * errors)
        rows = rows[nodes > 0]
        nodes = tree.parent[nodes[nodes > 0]]
    return loss


def _best_alpha(tree: Tree, loss: Floats) -> float:
    """The alpha whose tree has the least validation loss, the smaller tree of equals.

    It lies at the geometric middle of that tree's range of alphas, since it is to prune a tree grown on more rows.
    """
    path = pruning_path(tree, loss)
    alphas = path.ccp_alphas
    losses = path.impurities
    best = np.flatnonzero(losses <= losses.min() + 1e-12 * loss[0])[-1]
    return float(np.sqrt(alphas[best : best + 2]).prod() if best + 1 < len(alphas) else 2 * alphas[best])
