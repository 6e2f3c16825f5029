"""Cross-validation of many settings, growing as few trees as can serve them all."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from whytree.core.kit.arrays import Bools, Floats
from whytree.core.kit.feedback import InputError, Progress
from whytree.core.kit.parallel import run_in_parallel
from whytree.core.learn.exact import Presorted
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params, check_params
from whytree.core.learn.selection.candidates import FoldScorer, SearchOptions
from whytree.core.learn.selection.cuts import CutFinder
from whytree.core.learn.selection.pruning import grow_and_prune
from whytree.core.models.model import Task

MAX_CANDIDATES = 1000

FoldRows = tuple[Bools, Bools]
"""A fold's training rows and its validation rows."""


def expand_grid(base: Params, grid: Mapping[str, Sequence[Any]], task: Task) -> list[Params]:
    """List every combination of the grid's values laid over `base`, checked. The last name varies fastest."""
    known = [field.name for field in fields(Params)]
    if not isinstance(grid, Mapping) or not grid:
        raise InputError("The grid needs at least one parameter, with a list of the values to try.", "tune.grid")
    for name, values in grid.items():
        if name not in known:
            raise InputError(f"The grid names {name!r}, which is not one of {', '.join(known)}.", f"tune.grid.{name}")
        if not isinstance(values, list | tuple | range | np.ndarray) or not len(values):
            raise InputError(f"The grid needs a list of at least one value for {name}.", f"tune.grid.{name}")
    size = math.prod(len(values) for values in grid.values())
    if size > MAX_CANDIDATES:
        message = f"The grid has {size:,} combinations, and the limit is {MAX_CANDIDATES:,}. Try fewer values."
        raise InputError(message, "tune.grid")
    combinations = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
    try:
        return [check_params(replace(base, **combination), task) for combination in combinations]
    except InputError as error:
        name = (error.field or "").removeprefix("params.")
        raise InputError(str(error), f"tune.grid.{name}" if name in grid else error.field) from None


def _loosest(limits: list[int | None]) -> int | None:
    return None if None in limits else max(limit or 0 for limit in limits)


def _families(settings: Sequence[Params]) -> list[tuple[Params, list[int]]]:
    """The trees to grow, each with the positions of the settings that can be cut from it."""
    members: dict[str, list[int]] = {}
    for position, params in enumerate(settings):
        # A tree pruned on validation rows is no cut of a larger one.
        shared = params if params.prune else replace(params, max_depth=None, max_leaf_nodes=None, ccp_alpha=0.0)
        members.setdefault(repr(shared), []).append(position)
    families = []
    for positions in members.values():
        family = [settings[position] for position in positions]
        depths = [params.max_depth for params in family]
        # Under a tighter depth, or when a wide split does not fit, best-first growth turns to nodes that the
        # loosest leaf limit never reached.
        nested = len(set(depths)) == 1 and family[0].categorical_split != "multiway"
        leaves = _loosest([params.max_leaf_nodes for params in family]) if nested or len(family) == 1 else None
        alpha = family[0].ccp_alpha if family[0].prune else 0.0
        families.append(
            (replace(family[0], max_depth=_loosest(depths), max_leaf_nodes=leaves, ccp_alpha=alpha), positions)
        )
    return families


def cross_validate(
    presorted: Presorted,
    data: TrainingData,
    settings: Sequence[Params],
    splits: Sequence[FoldRows],
    options: SearchOptions,
    progress: Progress,
    directions: Sequence[tuple[int, ...] | None] = (),
) -> Floats:
    """Score each setting on each fold. Returns (settings, folds, 3): the leaves, training score and validation score.

    `directions`, if given, has each fold's own in place of the data's.
    """
    scores = np.empty((len(settings), len(splits), 3))

    def score_family(loosest: Params, positions: list[int], fold: int, progress: Progress) -> None:
        train, validation = splits[fold]
        own = replace(presorted, data=replace(data, monotonic=directions[fold])) if directions else presorted
        tree, _ = grow_and_prune(own, data, loosest, rows=train, seed=options.seed, threads=1, progress=progress)
        cuts = CutFinder(tree)
        scorer = FoldScorer(tree, data, options.metric, train, validation)
        for position in positions:
            scores[position, fold] = scorer.score(tree.is_leaf if loosest.prune else cuts.at(settings[position]))
            progress(1.0, "")

    pieces = [
        partial(score_family, loosest, positions, fold)
        for loosest, positions in _families(settings)
        for fold in range(len(splits))
    ]
    run_in_parallel(pieces, options.threads, progress, "cross-validating")
    return scores
