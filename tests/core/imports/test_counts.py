"""The figures of an imported tree come from real rows, the file's or a data set's, or are absent. Worked by hand."""

import numpy as np
import pytest

from tests.core.imports.documents import LAST, TRUE, answers, document, field, node, simple, tag
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.nodes import tree_nodes
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.imports.figures import with_figures
from whytree.core.imports.imported import with_favorable
from whytree.core.imports.pmml.reader import read_pmml
from whytree.core.learn.inputs.data import TrainingData

FIELDS = {"x": field("x"), "n": field("n")}
LOW_X, LOW_N = simple("x", "lessThan", 2), simple("n", "lessThan", 2)
# Three leaves: x and n both low, only x low, and x high.
GOOD_SHARES, ROWS = (0.125, 0.375, 0.875), (8, 24, 168)
X = np.repeat([[1.0, 1.0], [1.0, 3.0], [3.0, 3.0]], ROWS, axis=0)
OF_ALL, OF_LOW_X = (1 + 9 + 147) / 200, (1 + 9) / 32


def leaf(test, share, total, rows=None, *children):
    counts = (("bad", (1 - share) * total), ("good", share * total))
    parts = [tag("ScoreDistribution", value=label, recordCount=count) for label, count in counts]
    return tag("Node", test, *parts, *children, score="good" if share > 0.5 else "bad", recordCount=rows)


def three_leaves(totals, rows=(None,) * 3):
    both, only_x, high = map(leaf, (LOW_N, TRUE, TRUE), GOOD_SHARES, totals, rows)
    return read_pmml(document(node(TRUE, None, node(LOW_X, None, both, only_x), high), FIELDS).encode())


def assert_weighed_by_rows(decider):
    explained = Explainer(with_favorable(decider, 1)).explain([1, 1])
    assert explained.baseline == pytest.approx(OF_ALL)
    assert explained.contributions == pytest.approx({"x": OF_LOW_X - OF_ALL, "n": 0.125 - OF_LOW_X})
    assert [step.samples for step in explained.path] == [32, 8]


NO_ROWS = {
    "shares": lambda: three_leaves([1] * 3, [1] * 3),
    "percentages": lambda: three_leaves([100] * 3),
    "shares of all rows": lambda: three_leaves([rows / 200 for rows in ROWS]),
}


@pytest.mark.parametrize("totals", [ROWS, (1, 1, 1)], ids=["counts", "shares beside the node's count"])
def test_splits_are_weighed_by_the_files_rows(totals):
    assert_weighed_by_rows(three_leaves(totals, ROWS).decider)


@pytest.mark.parametrize("kind", NO_ROWS)
def test_a_data_set_weighs_the_splits_of_a_file_that_counts_no_rows(kind):
    imported = NO_ROWS[kind]()
    model = imported.decider.model
    data = TrainingData(X, model.columns, np.arange(200) % 2, classes=model.classes)
    assert_weighed_by_rows(with_figures(imported, data))


def test_a_compacted_trees_splits_have_the_figures_of_the_leaves_that_they_swallowed():
    root = leaf(TRUE, 0.875, 168, None, leaf(LOW_X, 0.375, 24, None, leaf(LOW_N, 0.125, 8)))
    text = document(root, FIELDS, noTrueChildStrategy=LAST, algorithmName="sklearn.tree.DecisionTreeClassifier")
    assert_weighed_by_rows(read_pmml(text.encode()).decider)


def test_rows_that_stop_at_a_split_are_counted_there():
    root = leaf(TRUE, 0.8, 100, None, leaf(LOW_X, 0.5, 30))
    decider = read_pmml(document(root, FIELDS, noTrueChildStrategy=LAST).encode()).decider
    assert [each.counts["good"] for each in tree_nodes(decider)] == [80, 15, 65]
    assert answers(decider, {"x": [3], "n": [0]}) == [("good", pytest.approx(0.2), 0.8)]


def test_a_compacted_regression_takes_its_baseline_from_the_data_set():
    root = node(TRUE, 100, node(LOW_X, 50, node(LOW_N, 10)))
    imported = read_pmml(document(root, FIELDS, target="double", noTrueChildStrategy=LAST).encode())
    decider = with_figures(imported, TrainingData(X, imported.decider.columns, X[:, 0]))
    assert Explainer(decider).explain([1, 1]).baseline == pytest.approx((8 * 10 + 24 * 50 + 168 * 100) / 200)


@pytest.mark.parametrize("kind", NO_ROWS)
def test_with_no_rows_only_the_leaves_have_figures(kind):
    decider = with_favorable(NO_ROWS[kind]().decider, 1)
    for each in tree_nodes(decider):
        assert (each.samples, each.weight, each.counts, each.gain) == (None,) * 4
        assert (each.probabilities is None) == (each.prediction is None) == bool(each.children)
    assert to_text(decider).splitlines()[:3] == [
        "all rows  [node 0]",
        "├── x < 2  [node 1]",
        "│   ├── n < 2 → bad  [node 3; 88% bad, 12% good]",
    ]
    assert to_dot(decider).count("% good") == 3 and to_svg(decider).count("% good") == 6  # a card and its tooltip
    assert "0 rows" not in to_dot(decider) + to_svg(decider)
    assert to_pmml(decider).count("score=") == 3
    assert not decider.model.importances.any()


def test_with_no_rows_a_refusal_names_what_stands_in_the_way_and_weighs_no_step():
    explained = Explainer(with_favorable(NO_ROWS["shares"]().decider, 1)).explain([1, 1])
    assert (explained.baseline, explained.contributions) == (None, {})
    assert [(step.samples, step.prediction) for step in explained.path] == [(None, None), (None, "bad")]
    assert [(each.feature, each.effect, each.impact) for each in explained.reasons] == [("x", "hurt", 0)]
    assert [(each.text, each.impact) for each in explained.adverse_factors] == [("x is too low (1)", 0.875 - 0.125)]


@pytest.mark.parametrize(("confidence", "expected", "warned"), [(0.25, 0.25, True), (0.67, 2 / 3, False)])
def test_confidences_are_the_probabilities_unless_they_only_round_the_counts(confidence, expected, warned):
    good = tag("ScoreDistribution", value="good", recordCount=80, confidence=confidence)
    bad = tag("ScoreDistribution", value="bad", recordCount=40, confidence=1 - confidence)
    root = node(TRUE, None, node(LOW_X + good + bad, "bad"), node(TRUE, "good", counts={"good": 9, "bad": 1}))
    imported = read_pmml(document(root, FIELDS).encode())
    assert answers(imported.decider, {"x": [1], "n": [0]})[0][2] == pytest.approx(expected)
    assert ("confidences_used" in {warning.code for warning in imported.warnings}) == warned
