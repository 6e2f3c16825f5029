"""Derived fields in ONNX, where a missing value is NaN."""

import math

from whytree.core.analysis.export.runnable.onnx_graph import Graph
from whytree.core.schema.columns import Column
from whytree.core.schema.expressions import Operator

_KINDS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


class OnnxArithmetic:
    """An `Arithmetic` whose values are the names of a graph's tensors. `any_input` tells it how many rows there are."""

    def __init__(self, graph: Graph, any_input: str) -> None:
        self._graph = graph
        self._any_input = any_input

    def constant(self, value: float) -> str:
        # One for each row, since onnxruntime drops a step whose constant is 0 or 1 in single precision.
        return self._graph.op("Expand", value, self._graph.op("Shape", self._any_input))

    def part(self, column: Column, codes: tuple[float, ...]) -> str:
        graph = self._graph
        return graph.op("Where", graph.among(column.name, codes), math.nan, column.name) if codes else column.name

    def operate(self, operator: Operator, left: str, right: str) -> str:
        op = self._graph.op
        if operator in ("min", "max"):  # not every runtime's Min and Max spread a NaN
            wins = op("LessOrEqual" if operator == "min" else "GreaterOrEqual", left, right)
            return op("Where", op("Or", wins, op("IsNaN", left)), left, right)
        result = op(_KINDS[operator], left, right)
        return op("Where", op("Equal", right, 0.0), math.nan, result) if operator == "/" else result

    def define(self, name: str, value: str) -> None:
        op = self._graph.op
        self._graph.rename(op("Where", op("Less", op("Abs", value), math.inf), value, math.nan), name)
