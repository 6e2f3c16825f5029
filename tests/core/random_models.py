"""Small models with arbitrary splits of every kind, and the rows that tell their leaves apart.

They are built without the learner, which would never choose most of these shapes.
"""

import itertools
import math
from collections import deque
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.routing import CATEGORY, LEAF, PRESENCE, THRESHOLD, UNSEEN_BRANCH
from whytree.core.models.tree import Tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import UNSEEN, Column, describe_column

NEW_CATEGORY = "never seen"


def model_from(columns, X, y, split_at, classes=("bad", "good"), favorable=1):
    """`split_at(rows, depth)` gives None or (feature, kind, threshold or {code: branch}, missing)."""
    X, y = np.asarray(X, float), np.asarray(y)
    nodes, queue = [], deque([(np.arange(len(y)), 0)])
    while queue:
        rows, depth = queue.popleft()
        feature, kind, how, missing = split_at(rows, depth) or (-1, LEAF, None, UNSEEN_BRANCH)
        branches = np.zeros(0, int)
        if kind != LEAF:
            x = X[rows, feature]
            if kind == CATEGORY:
                branches = np.array([how.get(value, 0) for value in x])
            else:
                branches = (x > how).astype(int) if kind == THRESHOLD else np.zeros(len(x), int)
            branches[np.isnan(x)] = missing
            queue.extend((rows[branches == branch], depth + 1) for branch in range(branches.max() + 1))
        nodes.append((rows, feature, kind, how, missing, branches.max(initial=-1) + 1))
    rows, feature, kind, how, missing, n_children = zip(*nodes, strict=True)
    tables = [sorted(table.items()) if isinstance(table, dict) else [] for table in how]
    samples = np.array([len(part) for part in rows])
    if classes:
        counts = np.array([np.bincount(y[part], minlength=len(classes)) for part in rows])
        value = counts / samples[:, None]
        impurity = 1 - (value**2).sum(axis=1)
    else:
        counts, value = np.zeros((len(rows), 0), np.int64), np.array([[y[part].mean()] for part in rows])
        impurity = np.array([y[part].var() for part in rows])
    tree = Tree(
        kind=np.int32(kind),
        feature=np.int32(feature),
        threshold=np.array([cut if of == THRESHOLD else math.nan for of, cut in zip(kind, how, strict=True)], float),
        n_children=np.int32(n_children),
        missing_branch=np.int32(missing),
        category_start=np.cumsum([0, *map(len, tables)], dtype=np.int32),
        category_code=np.array([code for table in tables for code, _ in table], np.int32),
        category_branch=np.array([branch for table in tables for _, branch in table], np.int32),
        samples=samples,
        weight=samples.astype(float),
        impurity=impurity,
        value=value,
        counts=counts,
    )
    cutoff = 0.5 if len(classes) == 2 and favorable is not None else None
    return Decider(TreeModel(tuple(columns), classes, tree), Policy(favorable if classes else None, cutoff))


def with_model(decider, **changes):
    return replace(decider, model=replace(decider.model, **changes))


def stump(column, threshold, **options):
    """Bad up to `threshold`, and good above it."""
    X = [[threshold], [math.nextafter(threshold, math.inf)]]
    return model_from([column], X, [0, 1], lambda _, depth: None if depth else (0, THRESHOLD, threshold, -1), **options)


def chain(depth):
    """x = 0, 1, 2, ... with alternating labels, peeled off one at each level."""
    x = np.arange(depth + 1.0)
    return model_from(
        [describe_column("x", "numeric", x)],
        x[:, None],
        np.arange(depth + 1) % 2,
        lambda rows, level: (0, THRESHOLD, level + 0.5, UNSEEN_BRANCH) if len(rows) > 1 else None,
    )


def fan(width):
    """One split, with a branch for each of `width` categories."""
    column = Column("zip", "categorical", tuple(f"z{code:05}" for code in range(width)))
    split = (0, CATEGORY, {code: code for code in range(width)}, UNSEEN_BRANCH)
    return model_from([column], np.arange(width)[:, None], np.arange(width) % 2, lambda _, at: None if at else split)


def random_model(
    seed, classes=("bad", "good"), favorable=1, depth=5, linear=False, names=None, categories="abcd", features=range(5)
):
    rng, n = np.random.default_rng(seed), 120
    X = np.column_stack(
        [
            rng.integers(0, 5, n),
            rng.integers(0, 4, n) / 10,
            rng.integers(0, 4, n),
            rng.integers(0, 2, n),
            19_000 + rng.integers(0, 3, n),
        ]
    ).astype(float)
    X[rng.random(X.shape) < rng.choice([0, 0.03, 0.2], 5)] = np.nan
    names = names or ("count", "ratio", "grade", "owner", "opened")
    types = ("numeric", "numeric", "categorical", "categorical", "date")
    listed = ((), (), tuple(categories), ("no", "yes"), ())
    columns = [describe_column(*spec) for spec in zip(names, types, X.T, listed, strict=True)]
    y = rng.integers(0, len(classes), n) if classes else rng.integers(0, 3, n) + linear * rng.random(n)

    def split_at(rows, level):
        if level >= depth or (level > 1 and rng.random() < 0.15):
            return None
        feature = int(features[rng.integers(len(features))])
        return _random_split(rng, feature, columns[feature], X[rows, feature])

    decider = model_from(columns, X, y, split_at, classes, favorable if classes else None)
    if linear:
        shape = (decider.model.tree.n_nodes, 5)
        slope = rng.normal(size=shape) * (rng.random(shape) < 0.4) * [1, 1, 0, 0, 1]
        decider = with_model(
            decider, tree=replace(decider.model.tree, slope=slope, center=np.tile(np.nanmean(X, 0), (shape[0], 1)))
        )
    return decider


def _random_split(rng, feature, column, x):
    seen, has_missing = np.unique(x[~np.isnan(x)]), np.isnan(x).any()
    if has_missing and len(seen) and (len(seen) == 1 or rng.random() < 0.2):
        return feature, PRESENCE, None, 1
    if len(seen) < 2:
        return None
    if column.type != "categorical":
        at = rng.integers(len(seen) - 1)
        missing = int(rng.integers(2)) if has_missing else UNSEEN_BRANCH
        return feature, THRESHOLD, float(seen[at] + seen[at + 1]) / 2, missing
    width = len(seen) if rng.random() < 0.3 else 2
    table = dict(zip(seen.astype(int).tolist(), rng.permutation(np.arange(len(seen)) % width).tolist(), strict=True))
    return feature, CATEGORY, table, int(rng.integers(width + 1)) if has_missing else UNSEEN_BRANCH


def domains(decider):
    """For each column of a random model, typed values that between them take every branch in every way."""
    return [
        [0, 1, 2, 3, 4, 1.25, 2.25, 0.75, 1.75, 2.75, 3.25, None],
        [0, 0.075, 0.125, 0.175, 0.225, 0.3, 0.1, 0.2, None],
        [*decider.columns[2].categories, NEW_CATEGORY, None],
        ["no", "yes", NEW_CATEGORY, None],
        ["2022-01-08", "2022-01-09", "2022-01-09T06:00:00", "2022-01-10", None],
    ]


def encode(decider, rows):
    return np.array(
        [[column.encode(value) for column, value in zip(decider.columns, row, strict=True)] for row in rows]
    )


def grid(decider, axes):
    """Every combination of the typed values in `axes`, encoded, with the last column changing fastest."""
    encoded = [[column.encode(value) for value in axis] for column, axis in zip(decider.columns, axes, strict=True)]
    return np.stack(np.meshgrid(*encoded, indexing="ij"), axis=-1).reshape(-1, len(axes))


def applicants(decider, seed, count):
    rng, axes = np.random.default_rng(seed), domains(decider)
    return [[axis[rng.integers(len(axis))] for axis in axes] for _ in itertools.repeat(None, count)]


def as_released(decider):
    """As a version of format 1 or 2, whose `favorable` and advice go by the score and the declining rules alone."""
    return Decider(decider.model, replace(decider.policy, favorable_when_referred=True))


def actions_one_by_one(decider, X):
    """Each encoded row's action, from the code that /predict runs."""
    explainer = Explainer(decider)
    typed = (
        [
            NEW_CATEGORY if column.categories and value == UNSEEN else column.decode(value)
            for column, value in zip(decider.columns, row, strict=True)
        ]
        for row in X.tolist()
    )
    return np.array([explainer.decide(values).action for values in typed])


def method_1(decider, feature_info=None, protected=()):
    """The explainer of a version that 1.0.0 trained."""
    return Explainer(as_released(decider), feature_info, protected, Wording(method=1))
