"""An ONNX graph as it is built, and tests of a row's values within it."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.onnx_trees import FIRST_CATEGORY, category_numbers
from whytree.core.kit.feedback import InputError
from whytree.core.models.regions import Categories, Constraint, Region
from whytree.core.policy.policy import Decider

ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": 21, ML_DOMAIN: 5}  # the first with a TreeEnsemble that compares doubles
_IR_VERSION = 10


class Graph:
    """An ONNX graph, built one operation at a time. An operand is the name of a tensor, or a constant."""

    def __init__(self, decider: Decider) -> None:
        try:
            from onnx import helper, numpy_helper
        except ImportError:
            raise InputError("ONNX needs the extra of that name: pip install 'whytree[onnx]'.", "format") from None
        self._helper = helper
        self._tensor = numpy_helper.from_array
        self._columns = decider.columns
        self._sent = decider.sent_columns
        self._names = Names(column.name for column in decider.columns)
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

    def rename(self, tensor: str, name: str) -> None:
        """Give a tensor a further name."""
        self._nodes.append(self._helper.make_node("Identity", [tensor], [name]))

    def output(self, wanted: str, tensor: str, dtype: Any, *width: int) -> None:
        name = self._names.new(wanted)
        self.rename(tensor, name)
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
                domain=ML_DOMAIN,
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
        for column in self._sent:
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
            test = self.among(x, category_numbers(self._columns[feature], allowed))
        elif allowed.only is not None:
            test = self.among(x, sorted(allowed.only))
        else:
            test = self.op("And", self.op("Greater", x, allowed.low), self.op("LessOrEqual", x, allowed.high))
            if allowed.excluded:
                test = self.op("And", test, self.op("Not", self.among(x, allowed.excluded)))
        return self.op("Or", test, self.op("IsNaN", x)) if allowed.missing else test

    def among(self, x: str, values: Sequence[float]) -> str:
        if not values:
            return self.op("Less", x, -math.inf)
        keys = np.array(values, np.float64)
        found = self.op(
            "LabelEncoder", x, domain=ML_DOMAIN, keys_tensor=keys, values_int64s=[1] * len(keys), default_int64=0
        )
        return self.op("Cast", found, to=self.type_of(np.bool_))
