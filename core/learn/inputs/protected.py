"""Telling from its values that a column holds a protected attribute. docs/training.md gives the rules."""

from collections.abc import Iterable

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.schema.columns import Column
from whytree.core.schema.names import words_of

ALL_BUT_DETERMINES = 0.85
_BANDS = 100
_BAND_ROWS = 10
_LEAST_MISTAKES = 20  # with fewer to avoid, a column can avoid them all by chance


def categories_say_sex(categories: Iterable[str]) -> bool:
    """Whether categories name the sexes, as "female" and "single male" do, or a bare F and M."""
    said = [words_of(category) for category in categories]
    words = {word for each in said for word in each}
    bare = {" ".join(each) for each in said} - {"", "u", "x", "unknown", "other"}
    return {"male", "female"} <= words or bare in ({"m", "f"}, {"man", "woman"}, {"men", "women"})


def determination(column: Column, values: Floats, attribute: Grouping) -> float:
    """The share of wrong guesses at a row's group that knowing its value avoids: Goodman and Kruskal's lambda.

    Each half of the rows is guessed from the other, so a column of many values gains nothing by being memorised.
    """
    known = ~attribute.missing[attribute.positions]
    groups = attribute.positions[known].astype(np.intp)
    width = len(attribute.labels)
    sizes = np.bincount(groups, minlength=width)
    if (mistakes := len(groups) - sizes.max(initial=0)) < _LEAST_MISTAKES:
        return 0.0
    bands = _bands(column, values[known])
    first = np.random.default_rng(0).permutation(len(groups)) % 2 == 0
    left = 0
    for half in (first, ~first):
        table = np.bincount(bands[half] * width + groups[half], minlength=(bands.max() + 1) * width).reshape(-1, width)
        guesses = (table + sizes / (sizes.sum() + 1)).argmax(axis=1)  # with nothing to go by, the largest group
        left += int((guesses[bands[~half]] != groups[~half]).sum())
    return float(1 - left / mistakes)


def _bands(column: Column, values: Floats) -> Ints:
    """Each row's category or band of amounts, numbered from 1; 0 for missing."""
    present = np.sort(values[~np.isnan(values)])
    edges = np.unique(present)
    if column.type != "categorical" and len(edges) > _BANDS:
        edges = np.unique(present[:: max(len(present) // _BANDS, _BAND_ROWS)])
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values, side="right"))
