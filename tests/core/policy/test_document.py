from dataclasses import replace

import numpy as np
import pytest

from tests.core.random_models import with_model
from whytree.core.kit.feedback import InputError
from whytree.core.learn.exact import grow
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.cutoffs import decide
from whytree.core.policy.document import fingerprint, from_document, to_document
from whytree.core.policy.policy import Policy
from whytree.core.schema.columns import Column

COLUMNS = (Column("x"), Column("c", "categorical", tuple("abcde")))


def random_model(seed, **params):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=200), random.integers(0, 5, 200)])
    X[random.random(X.shape) < 0.15] = np.nan
    if params.get("criterion") == "r2":
        data = TrainingData(X, COLUMNS, random.normal(size=200))
    else:
        data = TrainingData(X, COLUMNS, random.integers(0, 2, 200).astype(np.int32), ("no", "yes"), favorable=1)
    return decide(data.model_of(grow(data, Params(max_depth=4, **params))), data), X


@pytest.mark.parametrize("params", [{}, {"categorical_split": "multiway"}, {"criterion": "r2"}])
def test_a_model_survives_its_document(params):
    decider, X = random_model(0, **params)
    again = from_document(to_document(decider))
    assert np.array_equal(again.model.predict(X), decider.model.tree.predict(X))
    assert fingerprint(again) == fingerprint(decider) != fingerprint(random_model(1, **params)[0])


def test_the_fingerprint_ignores_a_category_that_no_split_saw():
    decider, _ = random_model(0)
    wider = (COLUMNS[0], replace(COLUMNS[1], categories=("0", *"abcde")))
    shifted = with_model(
        decider, columns=wider, tree=replace(decider.model.tree, category_code=decider.model.tree.category_code + 1)
    )
    assert decider.model.tree.category_code.size and fingerprint(shifted) == fingerprint(decider)
    assert fingerprint(with_model(decider, columns=wider)) != fingerprint(decider)
    assert fingerprint(replace(decider, policy=Policy(1, 2.0))) != fingerprint(decider)


def test_a_cycle_is_refused():
    document = to_document(random_model(0)[0])
    tree = document.tree
    backwards = replace(tree, kind=tree.kind[::-1], n_children=tree.n_children[::-1])
    with pytest.raises(InputError, match="cycle"):
        from_document(replace(document, tree=backwards))


def test_a_document_with_any_index_altered_is_refused_or_routes_every_row_to_a_leaf():
    decider, X = random_model(0, categorical_split="multiway")
    document, random, refusals = to_document(decider), np.random.default_rng(0), 0
    links = ["kind", "feature", "n_children", "missing_branch", "category_start", "category_code", "category_branch"]
    for _ in range(400):
        name = random.choice(links)
        items = list(getattr(document.tree, name))
        items[random.integers(len(items))] = int(random.choice([-2, -1, 0, 1, 2, 3, 7, 2**31 - 1, 2**40]))
        try:
            tree = from_document(replace(document, tree=replace(document.tree, **{name: items}))).model.tree
        except InputError:
            refusals += 1
            continue
        for row in X[:40].tolist():  # plain Python, where a stray index raises
            nodes, _ = tree.walk(row)
            assert nodes == tree.path_to(nodes[-1]) and tree.is_leaf[nodes[-1]]
    assert 200 < refusals < 400
