"""A model under its policy as an ONNX graph. The trees find a row's segment, and tables give what it is told."""

import json
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, get_args

import numpy as np

from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.onnx_trees import FIRST_CATEGORY, FLAGS, SEGMENT, category_numbers, ensemble
from whytree.core.analysis.export.runnable.review import declined_regions, reviewed_regions, reviewed_segments
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Region
from whytree.core.policy.actions import Action
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, label_key

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}  # the first with a TreeEnsemble that compares doubles
_IR_VERSION = 10


def to_onnx(decider: Decider) -> bytes:
    """The bytes of an ONNX file, with an input for each column and an output for each part of a decision."""
    graph = _Graph(decider.columns)
    inputs, trees = ensemble(decider)
    columns = (graph.listed(feature) if listed else decider.columns[feature].name for feature, listed in inputs)
    X = graph.op("Concat", *(graph.op("Unsqueeze", column, np.array([1])) for column in columns), axis=1)
    sums = graph.op("TreeEnsemble", X, domain=_ML, **trees)
    segment, flags = (graph.op("Gather", sums, np.array(target), axis=1) for target in (SEGMENT, FLAGS))
    segment = graph.op("Cast", segment, to=graph.type_of(np.int64))
    causes = [graph.op("Greater", flags, 0.0), graph.op("Gather", reviewed_segments(decider), segment)]
    needs_review = graph.either([*causes, *map(graph.within, reviewed_regions(decider))])
    if decider.classes:
        _add_classes(graph, decider, segment, needs_review)
    else:
        graph.output("prediction", _number(graph, decider, segment), np.float64)
    graph.output("needs_review", needs_review, np.bool_)
    place = graph.op("Add", segment, np.array(decider.model.score_at(0) or 0, np.int64))
    graph.output(decider.model.segment_kind, place, np.int64)
    return graph.serialized({"classes": json.dumps(decider.classes)} if decider.classes else {})


def _add_classes(graph: "_Graph", decider: Decider, segment: str, needs_review: str) -> None:
    """Add a classifier's outputs: its prediction and probabilities, and with a favorable label its action."""
    decision = graph.op("Gather", decider.decisions.astype(np.int64), segment)
    declined = graph.either([np.array(False), *map(graph.within, declined_regions(decider))])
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


def _labels(classes: Sequence[Label]) -> np.ndarray:
    labels = np.array(classes)
    return labels if labels.dtype.kind in "bif" else np.array(list(map(label_key, classes)), object)


def _number(graph: "_Graph", decider: Decider, segment: str) -> str:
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


class _Graph:
    """An ONNX graph, built one operation at a time. An operand is the name of a tensor, or a constant."""

    def __init__(self, columns: Sequence[Column]) -> None:
        try:
            from onnx import helper, numpy_helper
        except ImportError:
            raise InputError("ONNX needs the extra of that name: pip install 'whytree[onnx]'.", "format") from None
        self._helper = helper
        self._tensor = numpy_helper.from_array
        self._columns = columns
        self._names = Names(column.name for column in columns)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: list[Any] = []
        self._listed: dict[int, str] = {}

    def type_of(self, dtype: Any) -> int:
        return self._helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def op(self, kind: str, *operands: str | float | np.ndarray, **attributes: Any) -> str:
        """Add an operation, and return the name of its result."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        given = {key: self._tensor(each) if isinstance(each, np.ndarray) else each for key, each in attributes.items()}
        name = self._names.new(f"{kind}:{len(self._nodes)}")
        self._nodes.append(self._helper.make_node(kind, inputs, [name], **given))
        return name

    def output(self, wanted: str, tensor: str, dtype: Any, *width: int) -> None:
        name = self._names.new(wanted)
        self._nodes.append(self._helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(self._helper.make_tensor_value_info(name, self.type_of(dtype), ["N", *width]))

    def listed(self, feature: int) -> str:
        """A column's categories or special codes as numbers, as `EnsembleInput` describes, with NaN for missing."""
        if feature not in self._listed:
            column = self._columns[feature]
            count = len(column.codes or column.categories)
            keys: dict[str, Any] = {"keys_strings": [*column.categories, ""]}
            if column.codes:
                keys = {"keys_tensor": np.array([*column.codes, math.nan])}
            self._listed[feature] = self.op(
                "LabelEncoder",
                column.name,
                domain=_ML,
                **keys,
                values_tensor=np.append(FIRST_CATEGORY + np.arange(count), math.nan),
                default_tensor=np.array([FIRST_CATEGORY + count], np.float64),
            )
        return self._listed[feature]

    def either(self, tests: Sequence[Any]) -> Any:
        return reduce(lambda one, other: self.op("Or", one, other), tests)

    def within(self, region: Region) -> str:
        return reduce(lambda one, other: self.op("And", one, other), map(self._allowed, region, region.values()))

    def serialized(self, metadata: dict[str, str]) -> bytes:
        helper = self._helper
        inputs = []
        for column in self._columns:
            dtype = object if column.type == "categorical" else np.float64
            note = "Days since 1970-01-01" if column.type == "date" else ""
            inputs.append(helper.make_tensor_value_info(column.name, self.type_of(dtype), ["N"], note))
        graph = helper.make_graph(self._nodes, "whytree", inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="whytree")
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def _constant(self, value: float | np.ndarray) -> str:
        name = self._names.new(f"constant:{len(self._constants)}")
        self._constants.append(self._tensor(np.asarray(value), name))
        return name

    def _allowed(self, feature: int, allowed: Constraint) -> str:
        x = self.listed(feature) if isinstance(allowed, Categories) else self._columns[feature].name
        if isinstance(allowed, Categories):
            test = self._among(x, category_numbers(self._columns[feature], allowed))
        elif allowed.only is not None:
            test = self._among(x, sorted(allowed.only))
        else:
            test = self.op("And", self.op("Greater", x, allowed.low), self.op("LessOrEqual", x, allowed.high))
            if allowed.excluded:
                test = self.op("And", test, self.op("Not", self._among(x, allowed.excluded)))
        return self.op("Or", test, self.op("IsNaN", x)) if allowed.missing else test

    def _among(self, x: str, values: Sequence[float]) -> str:
        if not values:
            return self.op("Less", x, -math.inf)
        keys = np.array(values, np.float64)
        found = self.op("LabelEncoder", x, domain=_ML, keys_tensor=keys, values_int64s=[1] * len(keys), default_int64=0)
        return self.op("Cast", found, to=self.type_of(np.bool_))
