"""Whether an export, run by its own engine, says all that a decision does."""

import math

import numpy as np

from tests import engines
from tests.core.random_models import NEW_CATEGORY
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import sql_outputs, to_sql
from whytree.core.schema.columns import label_key


def hard_rows(decider, count, seed=0):
    """Typed values at and beside each threshold and limit, codes, unseen categories and missing values, mixed."""
    rng, axes = np.random.default_rng(seed), []
    for at, column in enumerate(decider.columns):
        marks = [*decider.model.thresholds(at), *column.codes, 0, 1, 2, 3]
        if column.type == "categorical":
            usual, rare = list(column.categories), [NEW_CATEGORY]
        elif column.type == "date":
            usual = [column.decode(mark + seconds / 86400) for mark in marks[:-4] or [19_001] for seconds in (-1, 0, 1)]
            rare = ["1999-01-01", "2031-05-05T10:00:00"]
        else:
            usual, rare = beside(marks), beside(column.plausible or [-1e9])
        axes.append(([*usual], [*rare, None]))
    drawn = ([axis[int(rng.random() < 0.08)] for axis in axes] for _ in range(count))
    return [[values[rng.integers(len(values))] for values in row] for row in drawn]


def beside(marks):
    near = (math.nextafter(mark, side) for mark in marks for side in (-math.inf, mark, math.inf))
    return [value for value in near if math.isfinite(value)]


def decided(decider, rows):
    """By output, each row's answer from the code that /predict runs. What a model cannot give is left out."""
    answers = list(map(Explainer(decider).decide, rows))
    names = ("prediction", "probabilities", "favorable", "action", "needs_review", "leaf", "score")
    found = {name: [getattr(each, name) for each in answers] for name in names if getattr(answers[0], name) is not None}
    return found | (
        {"probabilities": [list(each.probabilities.values()) for each in answers]} if decider.classes else {}
    )


def inputs_of(decider, rows):
    return {
        column.name: [column.encode(value) if value and column.type == "date" else value for value in values]
        for column, values in zip(decider.columns, zip(*rows, strict=True), strict=True)
    }


def by_onnx(decider, rows):
    return engines.onnx_answers(to_onnx(decider), inputs_of(decider, rows))


def by_pmml(decider, rows):
    return from_pmml(engines.pmml_answers(to_pmml(decider), inputs_of(decider, rows)), decider.classes)


def from_pmml(found, classes):
    """PMML's outputs under the names and types of a decision's."""
    if classes:
        by_class = [found.pop(f"probability({label_key(label)})") for label in classes]
        found["probabilities"] = list(map(list, zip(*by_class, strict=True)))
    if "leaf" in found:
        found["leaf"] = list(map(int, found["leaf"]))
    return {name: values for name, values in found.items() if not name.startswith("reason_code")}


def assert_sql_agrees(engine, decider, rows):
    expected, types = decided(decider, rows), {column.name: column.type for column in decider.columns}
    if decider.classes:
        labels = expected["prediction"] if decider.favorable is None else [decider.favorable_label] * len(rows)
        pairs = zip(expected["probabilities"], labels, strict=True)
        expected["probability"] = [shares[decider.classes.index(label)] for shares, label in pairs]
    assert set(sql_outputs(decider)) == expected.keys() - {"probabilities", "favorable", "needs_review"}
    for output in sql_outputs(decider):
        found = engines.answers(engine, to_sql(decider, output), types, rows)
        is_double = isinstance(expected[output][0], float)
        assert (list(map(float, found)) if is_double else found) == expected[output], output
