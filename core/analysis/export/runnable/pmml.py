"""A model under its policy as PMML 4.4: a TreeModel, a Scorecard, or for linear leaves a RegressionModel."""

from collections.abc import Iterator, Mapping

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.pmml_terms import (
    apply,
    block,
    by_leaf,
    constant,
    data_type,
    element,
    first_of,
    flagged,
    predicate,
    reference,
    simple,
    start,
    within,
)
from whytree.core.analysis.export.runnable.review import declined_regions, reviewed_regions, reviewed_segments
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.models.nodes import Nodes
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label, label_key

APPLICATION = "whytree"
HAS_POLICY = "Rules or a refer band apply. The output named action has the whole decision."
_REASON_CODES = 4
_TRUE = "<True/>"
_DECLINED = "declined-"


def to_pmml(decider: Decider, target: str = "target", feature_info: Mapping[str, FeatureInfo] | None = None) -> str:
    """The text of a PMML file.

    `target` names a tree's predicted field, and `feature_info` gives a card's reason codes.
    """
    if decider.model.card:
        return _Card(decider, "predicted_score", feature_info or {}).document()
    if decider.model.linear_features:
        return _Equations(decider, target).document()
    return _Tree(decider, target).document()


class _Writer:
    """What every kind of model has: its fields, and the outputs that the policy works out from the model's own."""

    def __init__(self, decider: Decider, target: str) -> None:
        self.decider = decider
        self.model = decider.model
        self.columns = decider.columns
        self.names = Names(column.name for column in self.columns)
        self.target = self.names.new(target)
        self.classes = () if self.model.card else decider.classes
        self.outputs: list[str] = []
        self.derived: list[str] = []
        regions = [within(self.columns, region) for region in declined_regions(decider)]
        self.declined = self.derive("declined_by_rule", "boolean", apply("or", *regions)) if regions else None

    def body(self) -> str:
        raise NotImplementedError

    def document(self) -> str:
        policy = self.decider.policy
        notes = [element("Annotation", HAS_POLICY)] if policy.rules or policy.refer_from is not None else []
        header = element("Header", element("Application", name=APPLICATION), *notes)
        values = (element("Value", value=label) for label in self.classes)
        kind = data_type(self.classes or [0.0])
        optype = "categorical" if self.classes else "continuous"
        target = element("DataField", *values, name=self.target, optype=optype, dataType=kind)
        fields = block("DataDictionary", [*map(_data_field, self.columns), target])
        pmml = block("PMML", [header, fields, self.body()], xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{pmml}\n'

    def preamble(self) -> list[str]:
        """The first children of the model's element. Call it once every output and derived field has been added."""
        fields = [
            element("MiningField", name=column.name, invalidValueTreatment=_treatment(column))
            for column in self.columns
        ]
        schema = block("MiningSchema", [*fields, element("MiningField", name=self.target, usageType="target")])
        derived = [block("LocalTransformations", self.derived)] if self.derived else []
        return [schema, block("Output", self.outputs), *derived]

    def derive(self, wanted: str, kind: str, expression: str) -> str:
        """Add a derived field, and return its name."""
        name = self.names.new(wanted)
        self.derived.append(element("DerivedField", expression, name=name, optype=_optype(kind), dataType=kind))
        return name

    def output(self, wanted: str, kind: str, *expression: str, **attributes: Label) -> str:
        """Add an output, and return a reference to it."""
        name = self.names.new(wanted)
        attributes = attributes or {"feature": "transformedValue"}
        self.outputs.append(
            element("OutputField", *expression, name=name, optype=_optype(kind), dataType=kind, **attributes)
        )
        return reference(name)

    def add_policy_outputs(self, prediction: str, in_reviewed_segment: list[str]) -> None:
        """Add `needs_review`, `favorable` and `action`.

        `in_reviewed_segment` tests for a leaf or score under review.
        """
        decider = self.decider
        columns = self.columns
        causes = [within(columns, region) for region in reviewed_regions(decider)]
        causes += [expression for tree in self.model.trees for expression in flagged(columns, tree)]
        needs_review = self.output("needs_review", "boolean", apply("or", *in_reviewed_segment, *causes))
        if (label := decider.favorable_label) is not None:
            passes = apply("equal", prediction, constant(label, data_type(decider.classes)))
            if not decider.policy.favorable_when_referred:
                passes = apply("and", passes, apply("not", needs_review))
            favorable = self.output("favorable", "boolean", passes)
            cases = [(reference(self.declined), constant("decline"))] if self.declined else []
            cases += [(needs_review, constant("refer")), (favorable, constant("approve"))]
            self.output("action", "string", first_of(cases, constant("decline")))


def _optype(kind: str) -> str:
    return "continuous" if kind in ("double", "integer") else "categorical"


def _treatment(column: Column) -> str | None:
    return "asIs" if column.type == "categorical" else None


def _data_field(column: Column) -> str:
    """A column's entry in the data dictionary.

    Categories are not listed, since some engines then take any other for missing. Nor do they all compare dates.
    """
    if column.type == "categorical":
        empty = element("Value", value="", property="missing")
        return element("DataField", empty, name=column.name, optype="categorical", dataType="string")
    shown = f"{column.name}, in days since 1970-01-01" if column.type == "date" else None
    return element("DataField", name=column.name, displayName=shown, optype="continuous", dataType="double")


class _Tree(_Writer):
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
        leaves = self.model.segments[reviewed_segments(self.decider)[self.model.segments]].tolist()
        names = [constant(str(each)) for each in leaves]
        self.add_policy_outputs(prediction, [apply("isIn", leaf, *names)] if names else [])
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


class _Equations(_Writer):
    """A tree with linear leaves, as a RegressionModel.

    Engines do not run a regression inside a TreeModel, so the tree is an expression, which is the one predictor.
    """

    def body(self) -> str:
        (tree,) = self.model.trees
        leaf = self.derive("node", "string", by_leaf(self.columns, tree, lambda node: constant(str(node))))
        equation = self.derive("equation", "double", by_leaf(self.columns, tree, self._equation))
        prediction = self.output("prediction", "double", feature="predictedValue")
        self.output("leaf", "string", reference(leaf))
        self.add_policy_outputs(prediction, [])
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


class _Card(_Writer):
    """A scorecard, as a Scorecard."""

    def __init__(self, decider: Decider, target: str, feature_info: Mapping[str, FeatureInfo]) -> None:
        super().__init__(decider, target)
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
        band = [constant(float(model.score_at(segment) or 0)) for segment in np.flatnonzero(decider.refers).tolist()]
        in_band = []
        if band:
            in_band.append(apply("and", apply("greaterOrEqual", score, band[0]), apply("lessOrEqual", score, band[-1])))
        self.add_policy_outputs(prediction, in_band)
        return block(
            "Scorecard",
            [*self.preamble(), block("Characteristics", characteristics)],
            functionName="regression",
            initialScore=model.card.base_points,
            useReasonCodes=True,
            reasonCodeAlgorithm="pointsBelow",
            baselineMethod="mean",
        )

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
