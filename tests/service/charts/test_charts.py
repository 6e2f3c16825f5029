import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.client import new_name, ok, train, upload
from whytree.core.analysis.monitoring.drift import measure_drift
from whytree.service.charts import populations, quality, splits
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.settings import Settings
from whytree.service.populations.rows import version_rows
from whytree.service.registry.cache import load_version
from whytree.service.web.console.subjects import sample_of, subject_of

pytestmark = pytest.mark.slow

PRICE, HOME, GOOD, BAD = "$x$ <b>", "it's & co", "_ok $1$", "<script>"
FEATURES = [PRICE, HOME, "opened", "late"]


@pytest.fixture(scope="module")
def ctx(sqlite_server):
    return Context(Settings(database_url=sqlite_server.database_url))


@pytest.fixture(scope="module")
def trained(api, ctx):
    rng, lines = np.random.default_rng(0), [",".join([*FEATURES, "status", "grade", "loss"])]
    for _ in range(600):
        price, home, day, late = rng.integers(100), rng.integers(3), rng.integers(900), rng.choice([0, 1, 1, 1, 2])
        loss = 2.0 * (price > 60) + (home == 1) + 1.5 * (late == 2) + day / 900 + rng.normal(0, 0.2)
        cells = [price, ["</svg>", "$own$", "年収"][home], np.datetime64("2020-01-01") + day, late]
        lines.append(",".join(map(str, [*cells, BAD if loss > 2 else GOOD, round(loss), loss])))
    dataset = upload(api, "\n".join(lines).encode())

    def trained(target, **options):
        return load_version(ctx, train(api, dataset, target, **{"features": FEATURES} | options)["model"], 1)

    return trained


@pytest.fixture(scope="module")
def loans(trained):
    return trained("status", favorable=GOOD, tune={"grid": {"max_leaf_nodes": [2, 4, 8, 32]}})


@pytest.fixture(scope="module")
def losses(trained):
    return trained("loss", params={"max_depth": 3})


def shown(ctx, version):
    return subject_of(version), sample_of(ctx, version)


def gains(ctx, version, node, feature):
    rows, params = version_rows(ctx, version).train, version.content.report.params
    return splits.threshold_gains(version.model, rows, params, node, feature)


def read(figure):
    """A chart's texts and its caption. It must be well formed, and need nothing that a strict policy forbids."""
    svg, caption = ElementTree.fromstring(figure)
    assert svg.get("aria-label")
    elements = [(element.tag.rpartition("}")[2], element) for element in svg.iter()]
    assert not {tag for tag, _ in elements} & {"style", "script", "image", "b"}
    assert not any("style" in element.attrib for _, element in elements)
    return [element.text for tag, element in elements if tag == "text"], caption.text


def test_scores_are_drawn_as_the_version_reports_them(ctx, loans):
    report = loans.content.report
    texts, _ = read(quality.importances(loans.content.report.importances))
    assert {PRICE, HOME, f"{report.importances[PRICE]:.0%}"} <= set(texts)
    texts, caption = read(quality.confusion_matrix(subject_of(loans)))
    assert (texts.count(GOOD), texts.count(BAD), caption[:13]) == (2, 2, "120 test rows")
    assert [int(text) for text in texts if text.isdigit()] == np.ravel(report.metrics.test.confusion_matrix).tolist()
    assert f"AUC {report.metrics.test.auc:.3f}" in read(quality.roc(subject_of(loans)))[0]
    assert f"Predicted probability of “{GOOD}”" in read(quality.calibration(subject_of(loans)))[0]
    (chosen,) = (each for each in report.selection.candidates if each.chosen)
    assert f"Chosen: {chosen.leaves} leaves" in read(quality.validation_curve(loans.content.report.selection))[0]


def test_regions_name_their_decisions_and_how_other_features_are_held(ctx, loans):
    texts, caption = read(splits.decision_regions(*shown(ctx, loans), PRICE, HOME))
    assert {PRICE, HOME, GOOD, BAD, "</svg>", "$own$", "年収"} <= set(texts)
    assert {text.partition(" · ")[0] for text in texts if " · " in text} == {GOOD, BAD}
    assert "median" in caption and "late = 1" in caption and "the 120 test rows" in caption


def test_regression_is_drawn_over_numbers_dates_and_categories(ctx, losses):
    assert "Actual loss" in read(quality.predicted_against_actual(*shown(ctx, losses)))[0]
    assert {"2021", "loss", "late"} <= set(read(splits.decision_regions(*shown(ctx, losses), "opened", "late"))[0])
    assert {"$own$", "Predicted", "Actual"} <= set(read(splits.fitted_curve(*shown(ctx, losses), HOME))[0])


def test_gains_mark_the_chosen_threshold_or_the_split_that_won(ctx, losses):
    assert "Chosen: 60.5" in read(gains(ctx, losses, 0, PRICE))[0]
    assert {"Best: 1.5", f"The split made, on {PRICE}"} <= set(read(gains(ctx, losses, 0, "late"))[0])


def test_drift_is_named_in_words_as_well_as_colour(ctx, loans):
    X = version_rows(ctx, loans).train.X
    features = measure_drift(loans.model, loans.content.drift, X[X[:, 0] > 50]).features
    assert {PRICE, f"{features[0].psi:.2f} major"} <= set(read(populations.drift(features))[0])
    (home,) = (each for each in features if each.feature == HOME)
    assert {"</svg>", "Training", "Now", f"{home.bins[0].actual:.0%}"} <= set(read(populations.feature_drift(home))[0])


def test_alternatives_that_coincide_share_a_label():
    points = [(1, 0.4, 0.86), (2, 0.9, 0.8), (3, 0.9, 0.8), (4, None, 0.5)]
    baseline, *others = (SimpleNamespace(version=v, impact_ratio=ratio, accuracy=a) for v, ratio, a in points)
    texts, _ = read(populations.alternatives(baseline, others))
    assert [text for text in texts if text.startswith("v")] == ["v1", "v2, v3"]


def test_a_chart_that_does_not_apply_is_none(ctx, trained, loans, losses):
    grades = trained("grade", task="classification", params={"max_depth": 4}, test_fraction=0)
    assert "none were held out" in read(quality.confusion_matrix(subject_of(grades)))[1]
    assert (
        quality.roc(subject_of(grades))
        is quality.calibration(subject_of(grades))
        is splits.fitted_curve(*shown(ctx, grades), PRICE)
        is None
    )
    assert (
        quality.confusion_matrix(subject_of(losses))
        is quality.validation_curve(losses.content.report.selection)
        is None
    )
    assert gains(ctx, loans, 0, HOME) is None


def test_an_imported_version_has_regions_without_dots(api, ctx, loans):
    name, file = new_name(), api.get(f"/models/{loans.name}/versions/1/export").content
    ok(api.post(f"/models/{name}/import", content=file, headers={"Content-Type": "application/json"}), 201)
    texts, caption = read(splits.decision_regions(*shown(ctx, load_version(ctx, name, 1)), PRICE, "late"))
    assert BAD in texts and "Dots are" not in caption


@pytest.mark.parametrize(("x", "y", "field"), [("lat", PRICE, "x"), ("late", "late", "y")])
def test_a_wrong_feature_is_refused_by_field(ctx, loans, x, y, field):
    with pytest.raises(Invalid) as refusal:
        splits.decision_regions(*shown(ctx, loans), x, y)
    assert refusal.value.field == field


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_constant_empty_and_extreme_columns_never_fail_a_page(api, ctx, task):
    lines = ["same,empty,huge,tiny,ages,y"] + [
        f"5,,{(-1) ** n * 1.7e308},{n * 1e-300},{'9999-12-31' if n % 3 else '0001-01-01'},{n % 4}" for n in range(24)
    ]
    dataset, names = upload(api, "\n".join(lines).encode()), lines[0].split(",")[:-1]
    version = load_version(ctx, train(api, dataset, "y", task=task, features=names, params={})["model"], 1)
    assert "same" in read(splits.decision_regions(*shown(ctx, version), "same", "tiny"))[0]
    for name, why in {"empty": "no values", "huge": "too extreme", "ages": "too extreme"}.items():
        assert why in splits.decision_regions(*shown(ctx, version), name, "tiny")


def test_the_server_does_not_load_matplotlib():
    program = "import sys, whytree.service.web.console.routes; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
