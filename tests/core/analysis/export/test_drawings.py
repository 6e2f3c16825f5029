"""The text, DOT and SVG forms."""

import itertools
import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.random_models import chain, fan, model_from, random_model, stump
from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.lettering import told_apart
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.models.routing import CATEGORY, THRESHOLD
from whytree.core.schema.columns import Column

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ['say "hi"', "<script>&amp;", "two\nlines", "back\\N\\", "\x00\x1b\u202e\ud800"]
AS_SHOWN = ['say "hi"', "<script>&amp;", "two\\nlines", "back\\N\\", "\\x00\\x1b\\u202e\\ud800"]


def svg_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def groups(svg):
    return {int(g.get("data-node")): g for g in ElementTree.fromstring(svg) if g.get("data-node")}


def graphviz(dot):
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    return subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True).stdout


def test_text_is_an_outline_of_conditions_and_figures():
    columns = [Column("credit", "categorical", ("excellent", "fair", "poor")), Column("income")]
    X = [[0, 9e4], [0, 3e4], [1, 8e4], [1, 4e4], [2, 2e4], [2, float("nan")]]
    splits = {6: (0, CATEGORY, {0: 0, 1: 1, 2: 1}, -1), 4: (1, THRESHOLD, 6e4, 0)}
    decider = model_from(columns, X, [1, 1, 1, 0, 0, 0], lambda rows, _: splits.get(len(rows)), ("risky", "safe"))
    assert to_text(decider).splitlines()[:5] == [
        "all rows  [node 0; 6 rows; 50% risky, 50% safe]",
        "├── credit is excellent → safe  [node 1; 2 rows; 100% safe]",
        "└── credit in {fair, poor}  [node 2; 4 rows; 75% risky, 25% safe]",
        "    ├── income ≤ 60,000 or missing → risky  [node 3; 3 rows; 100% risky]",
        "    └── income > 60,000 → safe  [node 4; 1 row; 100% safe]",
    ]


@given(st.lists(st.lists(st.sampled_from(["months", "Since", "LAST", "_", " ", "12", "年"])).map("".join), unique=True))
def test_shortened_names_fit_and_stay_different(names):
    short = told_apart(names, 16)
    assert len(set(short)) == len(names) and all(len(text) <= 17 for text in short)
    assert all(text == name for text, name in zip(short, names, strict=True) if len(name) <= 16)


def test_shortened_names_keep_the_words_that_differ():
    names = [f"bureau_months_since_{event}_as_reported_at_origination" for event in ("arrears", "origination")]
    assert told_apart([*names, "income"], 26) == ["…arrears…", "…origination", "income"]


@pytest.mark.parametrize("export", [to_text, to_dot, to_svg])
def test_an_estimated_probability_is_told_apart_from_the_rows_counted(export):
    splits = {10: (0, THRESHOLD, 7.5, -1)}
    X, y = [[x] for x in range(10)], [1] * 8 + [0] * 2
    counted = model_from([Column("x")], X, y, lambda rows, _: splits.get(len(rows)), ("bad", "good"))
    assert "100% good" in export(counted) and "est" not in export(counted)
    value = counted.model.tree.value.copy()
    value[1] = 0.374, 0.626
    text = export(replace(counted, model=replace(counted.model, tree=replace(counted.model.tree, value=value))))
    assert "8 rows: 8 good" in text and "estimated 63% good, 37% bad" in text


@pytest.mark.parametrize("export", [to_text, to_dot, to_svg])
@pytest.mark.parametrize("threshold", [2.5e-9, 16777216.5, 1.6e308, 0.1 + 0.2, -1.2345678901234567e-300])
def test_every_form_quotes_the_exact_threshold(export, threshold):
    quoted = re.findall(r"(?:≤|&gt;|[^-]>) (-?[\d,.e+-]+)", export(stump(Column("x"), threshold)))
    assert len(quoted) >= 2
    assert {float(digits.replace(",", "")) for digits in quoted} == {threshold}


@pytest.mark.parametrize("y", [[1e-9, 5e-9], [1e9, 1e9 + 1], [1e15, 1e15 + 1]])
def test_close_or_tiny_predictions_are_told_apart(y):
    decider = model_from([Column("x")], [[0], [1]], y, lambda _, depth: None if depth else (0, THRESHOLD, 0.5, -1), ())
    assert [float(shown.replace(",", "")) for shown in re.findall(r"→ (\S+)", to_text(decider))] == y


@pytest.mark.parametrize(("name", "shown"), list(zip(AWKWARD, AS_SHOWN, strict=True)), ids=range(len(AWKWARD)))
def test_awkward_names_categories_and_labels_stay_text(name, shown):
    column, split = Column(name, "categorical", (name, "plain")), (0, CATEGORY, {0: 0, 1: 1}, -1)
    decider = model_from([column], [[0], [1]], [0, 1], lambda _, depth: None if depth else split, (name, "plain"))
    assert f"├── {shown} is {shown} → {shown}  [" in to_text(decider).splitlines()[1]
    svg = to_svg(decider, marks={2: name}, link=lambda node: f'/nodes/{node}?a="&b=<')
    assert svg_texts(svg).count(shown) == 5  # legend, split, edge, leaf and mark
    assert groups(svg)[1].find(f"{SVG}a").get("href") == '/nodes/1?a="&b=<'
    assert svg_texts(graphviz(to_dot(decider))).count(shown) == 3


def test_graphviz_draws_every_node_and_edge():
    decider = random_model(2, depth=4)
    titles = {title.text for title in ElementTree.fromstring(graphviz(to_dot(decider))).iter(f"{SVG}title")}
    assert titles >= {f"{decider.model.tree.parent[node]}->{node}" for node in range(1, decider.model.tree.n_nodes)}


def test_svg_can_be_inlined_under_a_strict_content_security_policy():
    elements = list(ElementTree.fromstring(to_svg(random_model(0), path=[0, 1], marks={1: "gap"})).iter())
    assert {element.tag.removeprefix(SVG) for element in elements} == {"svg", "g", "rect", "path", "text", "title"}
    assert not {"style", "id"} & {name for element in elements for name in element.attrib}


def test_folding_keeps_the_path_and_the_marks():
    decider = random_model(4, depth=7)
    tree, marked = decider.model.tree, int(decider.model.tree.leaves[len(decider.model.tree.leaves) // 2])
    path = tree.path_to(tree.n_nodes - 1)
    svg = to_svg(decider, max_nodes=5, path=path, marks={marked: "gap"})
    drawn = groups(svg)
    assert {node for node, group in drawn.items() if group.get("data-on-path")} == set(path)
    assert marked in drawn
    assert all(int(group.get("data-parent")) == tree.parent[node] in drawn for node, group in drawn.items() if node)
    assert len(drawn) < tree.n_nodes


def test_a_folded_split_counts_its_leaves():
    svg = to_svg(chain(40), max_nodes=9)
    assert len(groups(svg)) == 9
    assert "37 leaves folded" in svg_texts(svg)


def test_a_subtree_is_drawn_alone():
    decider = random_model(4)
    drawn = groups(to_svg(decider, root=2, path=decider.model.tree.path_to(decider.model.tree.first_child[1])))
    assert set(drawn) == {node for node in range(decider.model.tree.n_nodes) if 2 in decider.model.tree.path_to(node)}


def test_a_split_with_too_many_branches_counts_the_rest():
    assert "71 more branches" in svg_texts(to_svg(fan(100), max_nodes=30))


@pytest.mark.browser
def test_in_a_browser_no_text_overlaps_or_leaves_its_card():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    names = ("WWWWW MMMMM " * 5, "debt_to_income", "年収の区分", "i", "opened")
    categories = ("Married-spouse-absent", "Wholesale & Manufacturing Management", "Zürich", "x")
    models = [
        random_model(2, depth=10, names=names, categories=categories),
        random_model(4, classes=tuple(f"class number {n}" for n in range(14)), depth=3),
        random_model(4, classes=(), linear=True, depth=3),
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for decider in models:
            page.set_content(to_svg(decider, path=decider.model.tree.path_to(decider.model.tree.n_nodes - 1)))
            boxes = json.loads(page.evaluate(MEASURE))
            assert all(inside(text, boxes["page"]) for text in boxes["texts"])
            assert not any(overlap(*pair) for pair in itertools.combinations(boxes["texts"], 2))
            assert not any(overlap(*pair) for pair in itertools.combinations(boxes["cards"], 2))
            for text, card in itertools.product(boxes["texts"], boxes["cards"]):
                assert inside(text, card) or not overlap(text, card)


MEASURE = """() => {
    const boxes = (selector) => [...document.querySelectorAll(selector)].map((each) => each.getBoundingClientRect());
    return JSON.stringify({page: boxes("svg")[0], texts: boxes("text"), cards: boxes("title + rect")});
}"""


def inside(inner, outer):
    return all(inner[low] >= outer[low] and inner[high] <= outer[high] for low, high in SIDES)


def overlap(one, other):
    """By more than the empty space above and below letters."""
    return all(min(one[high], other[high]) - max(one[low], other[low]) > 2 for low, high in SIDES)


SIDES = (("left", "right"), ("top", "bottom"))
