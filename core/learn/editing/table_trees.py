"""Making the tree of a table that holds one feature: its bands, then any rows for special codes and missing values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Ints
from whytree.core.learn.editing.bands import NO_BAND, Bands
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.shaping.rebuild import Split, build_tree
from whytree.core.models.routing import CATEGORY, CODE, PRESENCE, THRESHOLD
from whytree.core.models.tree import Tree


class TableTree(NamedTuple):
    """A table's tree, whose figures are yet to be filled in."""

    tree: Tree
    band_leaves: list[int]  # in the order of the bands
    missing_leaf: int | None  # if missing values have a row of their own


def table_tree(data: TrainingData, feature: int, bands: Bands, least_rows: int, *, missing_apart: bool) -> TableTree:
    """Make the tree of one feature's bands, each of which has training rows.

    Special codes, and the categories that are in no group, get rows of their own as far as those have `least_rows`.
    Missing values that are not set apart go with the typical band.
    """
    column = data.columns[feature]
    values = data.X[:, feature]
    places = bands.of(column, values)  # each row's place: its band, or after the bands a row of another kind
    typical = _typical_band(data, feature, bands)
    is_missing = np.isnan(values)
    missing_place = bands.count if missing_apart and is_missing.any() else typical
    places[is_missing] = missing_place
    first_other = max(missing_place + 1, bands.count)
    if column.type == "categorical":
        unnamed = places == NO_BAND
        places[unnamed] = first_other if unnamed.sum() >= least_rows else typical
        tree = _of_categories(data, feature, bands, places)
        leaves = {place: place + int(tree.n_nodes > 1) for place in range(places.max() + 1)}
    else:
        _place_codes(data, feature, bands, places, first_other, least_rows)
        tree, leaves = _of_amounts(data, feature, bands, places, first_other)
    missing_leaf = leaves[missing_place] if missing_place == bands.count else None
    return TableTree(tree, [leaves[band] for band in range(bands.count)], missing_leaf)


def sending_missing_to(tree: Tree, leaf: int) -> Tree:
    """The same table, in which a missing value, though no training row had one, reaches this leaf."""
    branches = tree.missing_branch.copy()
    for node in tree.path_to(leaf)[1:]:
        branches[tree.parent[node]] = node - tree.first_child[tree.parent[node]]
    return replace(tree, missing_branch=branches)


def listing(stump: Tree, branches: Ints) -> Tree:
    """A tree of one split on categories, listing each that has a branch in `branches`, whether or not a row has it."""
    listed = np.flatnonzero(branches != NO_BAND).astype(np.int32)
    starts = np.append(0, np.full(stump.n_nodes, len(listed))).astype(np.int32)
    return replace(
        stump, category_start=starts, category_code=listed, category_branch=branches[listed].astype(np.int32)
    )


def _typical_band(data: TrainingData, feature: int, bands: Bands) -> int:
    column = data.columns[feature]
    band = NO_BAND if column.typical is None else int(bands.of(column, np.array([column.typical]))[0])
    return int(bands.sizes(column, data.X[:, feature]).argmax()) if band == NO_BAND else band


def _of_categories(data: TrainingData, feature: int, bands: Bands, places: Ints) -> Tree:
    """One split, with a branch for each place."""
    n_places = int(places.max()) + 1
    split = Split(CATEGORY, feature, places), [False] * n_places
    tree, _ = build_tree(data, True, lambda is_root, _: split if is_root and n_places > 1 else None)
    if n_places == 1:
        return tree
    column = data.columns[feature]
    branches = bands.of(column, np.arange(len(column.categories), dtype=np.float64))
    branches[tree.category_code] = tree.category_branch
    return listing(tree, branches)


def _place_codes(data: TrainingData, feature: int, bands: Bands, places: Ints, first: int, least_rows: int) -> None:
    """Give each row that has a special code a place, from `first` on.

    Rare codes share one. If even that is too thin they join the commonest code or, with no other, the nearest amounts.
    """
    values = data.X[:, feature]
    coded = places == NO_BAND
    codes, counts = np.unique(values[coded], return_counts=True)
    is_common = counts >= least_rows
    by_code = first + np.cumsum(is_common) - 1
    if counts[~is_common].sum() >= least_rows:
        by_code[~is_common] = first + is_common.sum()
    elif is_common.any():
        by_code[~is_common] = by_code[counts.argmax()]
    else:
        by_code = np.searchsorted(bands.edges, codes)
    places[coded] = by_code[np.searchsorted(codes, values[coded])]


def _of_amounts(
    data: TrainingData, feature: int, bands: Bands, places: Ints, first_code: int
) -> tuple[Tree, dict[int, int]]:
    """The tree, and each place's leaf. Special codes are set apart first, then missing values, and the rest halved."""
    sizes = np.bincount(places)

    def split_of(span: range, rows: Ints) -> tuple[Split, list[range]] | None:
        if len(span) == 1:
            return None
        threshold = np.nan
        if span.stop > first_code:
            kind, cut = CODE, max(first_code, span.start + 1)
        elif span.stop > bands.count:
            kind, cut = PRESENCE, bands.count
        else:
            below = np.cumsum(sizes[span.start : span.stop])
            kind, cut = THRESHOLD, span.start + 1 + int(np.abs(2 * below[:-1] - below[-1]).argmin())
            threshold = bands.edges[cut - 1]
        split = Split(kind, feature, (places[rows] >= cut).astype(np.intp), threshold)
        return split, [range(span.start, cut), range(cut, span.stop)]

    tree, spans = build_tree(data, range(len(sizes)), split_of)
    return tree, {spans[leaf].start: leaf for leaf in tree.leaves.tolist()}
