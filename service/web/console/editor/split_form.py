"""The ways to give a node its split: one of those that compete there, or one that is typed."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.learn.editing.trees import NodeSplit
from whytree.core.learn.exact import FeatureSplit, node_splits, quoted
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.fit import Fit
from whytree.core.learn.shaping.thresholds import roundest
from whytree.core.schema.columns import Column, plain_number
from whytree.service.web.console.editor.edges import edge_text, read_edge
from whytree.service.web.console.editor.steps import NodeStep
from whytree.service.web.console.forms import Form

FIELDS = ("split.feature", "split.threshold", "split.categories", "split.missing_branch")

_OFFERED = 30
_BRANCHES: dict[str, Literal[0, 1]] = {"0": 0, "1": 1}


@dataclass(frozen=True)
class Offer:
    """A competing split, with the text of the step that would make it."""

    feature: str
    words: str
    gain: float
    step: str


def offers_at(fit: Fit, data: TrainingData, node: int) -> list[Offer]:
    """Each feature's best split of a node's training rows, the highest gain first."""
    (tree,) = fit.model.trees
    leaves_under = [leaf for leaf in tree.leaves.tolist() if node in tree.path_to(leaf)]
    reaching = np.isin(tree.apply(data.X, threads=1), leaves_under)
    positions = {column.name: at for at, column in enumerate(data.columns)}
    offers = []
    for found in quoted(node_splits(data, fit.params, fit.model, node)[:_OFFERED], fit.model.columns):
        feature = positions[found.feature]
        split = _rounded(_as_given(found, fit), data.X[reaching, feature])
        step = NodeStep(node=node, split=split).model_dump_json(exclude_defaults=True)
        offers.append(Offer(found.feature, _in_words(split, data.columns[feature]), found.gain, step))
    return offers


def _as_given(found: FeatureSplit, fit: Fit) -> NodeSplit:
    """A competing split as an edit gives it. Where silence must not pay, the edit itself places missing values."""
    is_capped = fit.safeguards is not None and found.feature in fit.safeguards.capped
    missing_branch = None if is_capped or found.missing_branch is None else _BRANCHES[str(min(found.missing_branch, 1))]
    return NodeSplit(found.feature, found.threshold, [*found.groups[0]] if found.groups else None, missing_branch)


def _rounded(split: NodeSplit, values: Floats) -> NodeSplit:
    """The same split, with the roundest threshold that parts the node's values in the same way."""
    if not isinstance(split.threshold, int | float):
        return split
    below = values[values <= split.threshold]
    above = values[values > split.threshold]
    if not (len(below) and len(above)):
        return split
    return replace(split, threshold=plain_number(roundest(float(below.max()), float(above.min()))))


def _in_words(split: NodeSplit, column: Column) -> str:
    or_missing = " or missing" if split.missing_branch == 0 else ""
    if split.threshold is not None:
        return f"at most {edge_text(column, split.threshold)}{or_missing}"
    if split.categories is not None:
        return f"{', '.join(map(str, split.categories))}{or_missing}, against the rest"
    return "missing or not"


def split_in(form: Form, columns: tuple[Column, ...]) -> NodeSplit | None:
    """The split that was typed. None if its fields are blank, or if one is wrong."""
    if not form.filled(*FIELDS):
        return None
    column = next((each for each in columns if each.name == form.get("split.feature")), None)
    if column is None:
        form.refuse("split.feature", "Choose the feature to split on.")
        return None
    if column.type == "categorical" and form.filled("split.threshold"):
        form.refuse("split.threshold", f"{column.name!r} holds categories, so it has no threshold. Clear this.")
    given = form.read("threshold", under="split.", reader=partial(read_edge, column))
    given |= form.read("categories", under="split.", reader=partial(_read_categories, column))
    return NodeSplit(column.name, **given, missing_branch=_BRANCHES.get(form.get("split.missing_branch")))


def _read_categories(column: Column, typed: str) -> list[str]:
    """Categories that are parted by semicolons, or by commas unless a comma is part of a category's name."""
    categories: list[str] = []
    for part in map(str.strip, typed.split(";")):
        categories += [part] if part in column.positions else re.split(r"\s*,\s*", part)
    return [category for category in categories if category]
