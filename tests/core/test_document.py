from dataclasses import replace

import numpy as np
import pytest

from whytree.core.columns import Column
from whytree.core.data import TrainingData
from whytree.core.document import fingerprint, from_document, to_document
from whytree.core.feedback import InputError
from whytree.core.grow import grow
from whytree.core.params import Params
from whytree.core.select.decide import decide

COLUMNS = (Column("x"), Column("c", "categorical", tuple("abcde")))


def random_model(seed, **params):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=200), random.integers(0, 5, 200)])
    X[random.random(X.shape) < 0.15] = np.nan
    if params.get("criterion") == "r2":
        data = TrainingData(X, COLUMNS, random.normal(size=200))
    else:
        data = TrainingData(X, COLUMNS, random.integers(0, 2, 200).astype(np.int32), ("no", "yes"), favorable=1)
    return decide(grow(data, Params(max_depth=4, **params)), data), X


@pytest.mark.parametrize("params", [{}, {"categorical_split": "multiway"}, {"criterion": "r2"}])
def test_a_model_survives_its_document(params):
    model, X = random_model(0, **params)
    again = from_document(to_document(model))
    assert np.array_equal(again.tree.predict(X), model.tree.predict(X))
    assert fingerprint(again) == fingerprint(model) != fingerprint(random_model(1, **params)[0])


def test_the_fingerprint_ignores_a_category_that_no_split_saw():
    model, _ = random_model(0)
    wider = (COLUMNS[0], replace(COLUMNS[1], categories=("0", *"abcde")))
    shifted = replace(model, columns=wider, tree=replace(model.tree, category_code=model.tree.category_code + 1))
    assert model.tree.category_code.size and fingerprint(shifted) == fingerprint(model)
    assert fingerprint(replace(model, columns=wider)) != fingerprint(model)
    assert fingerprint(replace(model, decision=1 - model.decision)) != fingerprint(model)


def test_a_cycle_is_refused():
    document = to_document(random_model(0)[0])
    tree = document.tree
    backwards = replace(tree, kind=tree.kind[::-1], n_children=tree.n_children[::-1])
    with pytest.raises(InputError, match="cycle"):
        from_document(replace(document, tree=backwards))


def test_a_document_with_any_index_altered_is_refused_or_routes_every_row_to_a_leaf():
    model, X = random_model(0, categorical_split="multiway")
    document, random, refusals = to_document(model), np.random.default_rng(0), 0
    links = ["kind", "feature", "n_children", "missing_branch", "category_start", "category_code", "category_branch"]
    for _ in range(400):
        name = random.choice(links)
        items = list(getattr(document.tree, name))
        items[random.integers(len(items))] = int(random.choice([-2, -1, 0, 1, 2, 3, 7, 2**31 - 1, 2**40]))
        try:
            tree = from_document(replace(document, tree=replace(document.tree, **{name: items}))).tree
        except InputError:
            refusals += 1
            continue
        for row in X[:40].tolist():  # plain Python, where a stray index raises
            nodes, _ = tree.walk(row)
            assert nodes == tree.path_to(nodes[-1]) and tree.is_leaf[nodes[-1]]
    assert 200 < refusals < 400
