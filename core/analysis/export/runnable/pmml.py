"""A model under its policy as PMML 4.4: a TreeModel, a Scorecard, or for linear leaves a RegressionModel."""

from collections.abc import Iterator, Mapping

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.runnable.pmml_terms import (
    apply,
    block,
    by_leaf,
    constant,
    data_type,
    element,
    first_of,
    predicate,
    reference,
    simple,
    start,
)
from whytree.core.analysis.export.runnable.pmml_writer import Writer
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.nodes import Nodes
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.reading import Reading

_REASON_CODES = 4
_TRUE = "<True/>"
_DECLINED = "declined-"


def to_pmml(
    decider: Decider,
    target: str = "target",
    feature_info: Mapping[str, FeatureInfo] | None = None,
    readings: Mapping[str, Reading] | None = None,
) -> str:
    """The text of a PMML file.

    `target` names a tree's predicted field, and `feature_info` gives a card's reason codes. `readings` say which
    columns are declared inputs.
    """
    readings = readings or {}
    if decider.model.card:
        return _Card(decider, "predicted_score", readings, feature_info or {}).document()
    if decider.model.linear_features:
        return _Equations(decider, target, readings).document()
    return _Tree(decider, target, readings).document()


class _Tree(Writer):
    """A tree, as a TreeModel."""

    def body(self) -> str:
        prediction = self.output("prediction", data_type(self.classes or [0.0]), feature="predictedValue")
        for label in self.classes:
            self.output(f"probability({label_key(label)})", "double", feature="probability", value=label)
        if self.declined:
            node = self.output("node", "string", feature="entityId", isFinalResult=False)
            leaf = self.output("leaf", "string", apply("replace", node, constant(f"^{_DECLINED}(.+)$"), constant("$1")))
        else:
            leaf = self.output("leaf", "string", feature="entityId")
        self.add_policy_outputs(prediction, leaf)
        function = "classification" if self.classes else "regression"
        return block("TreeModel", [*self.preamble(), *self._nodes()], functionName=function)

    def _nodes(self) -> Iterator[str]:
        """The tree's nested Node elements, in pieces.

        A predicate that is unknown counts as false, so a split's last branch takes all that the others do not.
        """
        (tree,) = self.model.trees
        stack: list[tuple[int, str] | None] = [(0, _TRUE)]
        while stack:
            if (entry := stack.pop()) is None:
                yield "</Node>"
                continue
            node, test = entry
            if self.declined and tree[node].is_leaf and self.decider.approves[node]:
                # A rule is in the tree itself, so that an engine which reads no Output still obeys it.
                yield self._node(tree, node, test, f"leaf-{node}", self.decider.prediction_at(node))
                refusal = self.classes[self.decider.unfavorable]
                declined = simple(self.declined, "equal", True)
                yield self._node(tree, node, declined, f"{_DECLINED}{node}", refusal) + "</Node>"
                yield self._node(tree, node, _TRUE, node, self.decider.prediction_at(node)) + "</Node></Node>"
            elif tree[node].is_leaf:
                yield self._node(tree, node, test, node, self.decider.prediction_at(node)) + "</Node>"
            else:
                yield self._node(tree, node, test, node, self.decider.prediction_at(node))
                column = self.columns[tree[node].feature]
                last = tree[node].fallback_child
                stack += [None, (last, _TRUE)]
                stack += [
                    (child, predicate(column, tree.edge(child))) for child in tree[node].children[::-1] if child != last
                ]

    def _node(self, tree: Nodes, node: int, test: str, id: Label, score: Label) -> str:
        rows = tree[node].samples if tree[0].samples else None  # an imported tree may have counted none
        if rows is None and not tree[node].is_leaf:
            return start("Node", id=id) + test
        shares = zip(self.classes, tree[node].counts, self.model.values[node].tolist(), strict=False)
        distribution = "".join(
            element("ScoreDistribution", value=label, recordCount=count, probability=share)
            for label, count, share in shares
        )
        return start("Node", id=id, score=score, recordCount=rows) + test + distribution


class _Equations(Writer):
    """A tree with linear leaves, as a RegressionModel.

    Engines do not run a regression inside a TreeModel, so the tree is an expression, which is the one predictor.
    """

    def body(self) -> str:
        (tree,) = self.model.trees
        leaf = self.derive("node", "string", by_leaf(self.columns, tree, lambda node: constant(str(node))))
        equation = self.derive("equation", "double", by_leaf(self.columns, tree, self._equation))
        prediction = self.output("prediction", "double", feature="predictedValue")
        self.add_policy_outputs(prediction, self.output("leaf", "string", reference(leaf)))
        table = element("RegressionTable", element("NumericPredictor", name=equation, coefficient=1), intercept=0)
        return block("RegressionModel", [*self.preamble(), table], functionName="regression")

    def _equation(self, leaf: int) -> str:
        """A leaf's equation, whose terms are added in the model's own order."""
        total = constant(self.decider.prediction_at(leaf))
        for feature, slope, center in self.model.slopes(leaf):
            value = reference(self.columns[feature].name)
            term = apply("*", constant(slope), apply("-", value, constant(center)))
            total = apply("+", total, apply("if", apply("isMissing", value), constant(0.0), term))
        return total


class _Card(Writer):
    """A scorecard, as a Scorecard."""

    def __init__(
        self, decider: Decider, target: str, readings: Mapping[str, Reading], feature_info: Mapping[str, FeatureInfo]
    ) -> None:
        super().__init__(decider, target, readings)
        codes = (feature_info.get(column.name, FeatureInfo()).reason_code for column in self.columns)
        self._reason_codes = [code or column.name for code, column in zip(codes, self.columns, strict=True)]

    def body(self) -> str:
        decider = self.decider
        model = self.model
        assert model.card is not None and decider.favorable_label is not None
        characteristics = [self._characteristic(at, points) for at, points in enumerate(model.card.points)]
        score = self.output("score", "double", feature="predictedValue")
        for rank in range(1, _REASON_CODES + 1):
            self.output(f"reason_code_{rank}", "string", feature="reasonCode", rank=rank)
        for at, label in enumerate(decider.classes):
            self.output(f"probability({label_key(label)})", "double", self._probability(score, at, model.segments))
        kind = data_type(decider.classes)
        good = constant(decider.favorable_label, kind)
        bad = constant(decider.classes[decider.unfavorable], kind)
        cases = [(reference(self.declined), bad)] if self.declined else []
        cases.append((apply("greaterOrEqual", score, constant(float(decider.cutoff_score or 0))), good))
        prediction = self.output("prediction", kind, first_of(cases, bad))
        self.add_policy_outputs(prediction, score)
        return block(
            "Scorecard",
            [*self.preamble(), block("Characteristics", characteristics)],
            functionName="regression",
            initialScore=model.card.base_points,
            useReasonCodes=True,
            reasonCodeAlgorithm="pointsBelow",
            baselineMethod="mean",
        )

    def in_segments(self, segments: Ints, place: str) -> str:
        least, most = (constant(float(self.model.score_at(segments.item(end)) or 0)) for end in (0, -1))
        return apply("and", apply("greaterOrEqual", place, least), apply("lessOrEqual", place, most))

    def _probability(self, score: str, label: int, segments: Ints) -> str:
        """A class's probability, found by a search among the scores, since engines' exponentials differ in the last
        digits.
        """
        if not (half := len(segments) // 2):
            return constant(self.model.values.item(segments[0], label))
        is_low = apply("lessThan", score, constant(float(self.model.score_at(segments[half]) or 0)))
        return apply("if", is_low, *(self._probability(score, label, part) for part in np.split(segments, [half])))

    def _characteristic(self, at: int, points: list[int]) -> str:
        """One tree as a characteristic.

        That may test only one field, so a tree of several features tests its own leaf.
        """
        tree = self.model.trees[at]
        columns = self.columns
        means = self.model.effects(at, self.decider.favorable or 0)
        regions = list(tree.leaf_regions())
        if len(tree.features) > 1:
            field = self.derive(f"leaf({at})", "integer", by_leaf(columns, tree, constant))
            tests = [simple(field, "equal", leaf) for leaf, _ in regions]
        else:
            tests = [
                next((predicate(columns[feature], values) for feature, values in region.items()), _TRUE)
                for _, region in regions
            ]
        attributes = []
        for (leaf, _), test in zip(regions, tests, strict=True):
            code = self._reason_codes[_costliest(tree, means, leaf)]
            attributes.append(element("Attribute", test, partialScore=points[leaf], reasonCode=code))
        name = ", ".join(columns[feature].name for feature in tree.features)
        return block("Characteristic", attributes, name=name, baselineScore=means.item(0))


def _costliest(tree: Nodes, means: Floats, leaf: int) -> int:
    """The feature whose steps lost most points on the way to a leaf."""
    changes: dict[int, float] = {}
    for node in tree.path_to(leaf)[1:]:
        parent = tree[node].parent
        changes[tree.tested[parent]] = changes.get(tree.tested[parent], 0.0) + means[node] - means[parent]
    return min(changes, key=changes.__getitem__, default=0)
