"""A model under its policy as an ONNX graph. The trees find a row's segment, and tables give what it is told."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from whytree.core.analysis.export.flat_fields import flat_derived, flat_terms
from whytree.core.analysis.export.runnable.arithmetic import work_out
from whytree.core.analysis.export.runnable.onnx_formulas import OnnxArithmetic
from whytree.core.analysis.export.runnable.onnx_graph import ML_DOMAIN, Graph
from whytree.core.analysis.export.runnable.onnx_trees import FLAGS, SEGMENT, ensemble
from whytree.core.analysis.export.runnable.review import declined_regions, reviewed_regions, reviewed_segments
from whytree.core.policy.actions import Action
from whytree.core.policy.grades import NO_GRADE
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.reading import Reading


def to_onnx(decider: Decider, readings: Mapping[str, Reading] | None = None) -> bytes:
    """The bytes of an ONNX file, with an input for each column that is sent and an output for each part of a decision.

    `readings` say which columns are declared inputs.
    """
    graph = Graph(decider)
    work_out(decider, decider.derivation.formulas, OnnxArithmetic(graph, decider.sent_columns[0].name))
    inputs, trees = ensemble(decider)
    columns = (graph.listed(feature) if listed else decider.columns[feature].name for feature, listed in inputs)
    X = graph.op("Concat", *(graph.op("Unsqueeze", column, np.array([1])) for column in columns), axis=1)
    sums = graph.op("TreeEnsemble", X, domain=ML_DOMAIN, **trees)
    segment, flags = (graph.op("Gather", sums, np.array(target), axis=1) for target in (SEGMENT, FLAGS))
    segment = graph.op("Cast", segment, to=graph.type_of(np.int64))
    causes = [graph.op("Greater", flags, 0.0), graph.op("Gather", reviewed_segments(decider), segment)]
    needs_review = graph.either([*causes, *map(graph.within, reviewed_regions(decider, readings or {}))])
    declined = graph.either([np.array(False), *map(graph.within, declined_regions(decider))])
    if decider.classes:
        _add_classes(graph, decider, segment, needs_review, declined)
    else:
        graph.output("prediction", _number(graph, decider, segment), np.float64)
    graph.output("needs_review", needs_review, np.bool_)
    place = graph.op("Add", segment, np.array(decider.model.score_at(0) or 0, np.int64))
    graph.output(decider.model.segment_kind, place, np.int64)
    if decider.grades:
        _add_grade(graph, decider, segment, needs_review, declined)
    for name, feature in flat_derived(decider).items():
        graph.output(name, decider.columns[feature].name, np.float64)
    return graph.serialized({"classes": json.dumps(decider.classes)} if decider.classes else {})


def _add_classes(graph: Graph, decider: Decider, segment: str, needs_review: str, declined: str) -> None:
    """Add a classifier's outputs: its prediction and probabilities, and with a favorable label its action."""
    decision = graph.op("Gather", decider.decisions.astype(np.int64), segment)
    if decider.rules:
        decision = graph.op("Where", declined, np.array(decider.unfavorable, np.int64), decision)
    labels = _labels(decider.classes)
    graph.output("prediction", graph.op("Gather", labels, decision), labels.dtype)
    graph.output("probabilities", graph.op("Gather", decider.model.values, segment), np.float64, len(labels))
    if decider.favorable is not None:
        favorable = graph.op("Equal", decision, np.array(decider.favorable, np.int64))
        approve, refer, decline = (np.array(action, object) for action in get_args(Action))
        referred = graph.op("And", needs_review, graph.op("Not", declined))
        if not decider.policy.favorable_when_referred:
            favorable = graph.op("And", favorable, graph.op("Not", needs_review))
        graph.output("favorable", favorable, np.bool_)
        unless_referred = graph.op("Where", favorable, approve, decline)
        graph.output("action", graph.op("Where", referred, refer, unless_referred), object)


def _add_grade(graph: Graph, decider: Decider, segment: str, needs_review: str, declined: str) -> None:
    """Add the grade and each term. Where there is none, a text is empty and a number is NaN."""
    passes = graph.op("Or", graph.op("Gather", decider.approves, segment), needs_review)
    is_offered = graph.op("And", passes, graph.op("Not", declined))
    reached = graph.op("Gather", decider.segment_grades.astype(np.int64), segment)
    position = graph.op("Where", is_offered, reached, np.array(NO_GRADE, np.int64))

    def add(output: str, by_grade: Mapping[str, Label], none: Label, dtype: type) -> None:
        table = [by_grade.get(grade.name, none) for grade in decider.grades]
        table.append(none)  # NO_GRADE counts from the end
        graph.output(output, graph.op("Gather", np.array(table, dtype), position), dtype)

    add("grade", {grade.name: grade.name for grade in decider.grades}, "", object)
    for name, term in flat_terms(decider).items():
        if term.is_number:
            add(name, term.by_grade, math.nan, np.float64)
        else:
            add(name, term.by_grade, "", object)


def _labels(classes: Sequence[Label]) -> np.ndarray:
    labels = np.array(classes)
    return labels if labels.dtype.kind in "bif" else np.array(list(map(label_key, classes)), object)


def _number(graph: Graph, decider: Decider, segment: str) -> str:
    """A regression's prediction. A linear leaf's terms are added in the order of their features, as the model adds
    them.
    """
    model = decider.model
    slopes, centers = np.zeros((2, len(model.columns), len(model.values)))
    for leaf in model.segments.tolist() if model.linear_features else ():
        for feature, slope, center in model.slopes(leaf):
            slopes[feature, leaf] = slope
            centers[feature, leaf] = center
    total = graph.op("Gather", model.values[:, 0], segment)
    for feature in model.linear_features:
        distance = graph.op("Sub", model.columns[feature].name, graph.op("Gather", centers[feature], segment))
        term = graph.op("Mul", graph.op("Gather", slopes[feature], segment), distance)
        total = graph.op("Add", total, graph.op("Where", graph.op("IsNaN", term), 0.0, term))
    return total
