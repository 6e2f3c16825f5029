"""What every kind of PMML model shares: its fields, its formulas and the outputs of its policy."""

from collections.abc import Mapping

from whytree.core.analysis.export.flat_fields import flat_derived, flat_terms
from whytree.core.analysis.export.runnable.arithmetic import work_out
from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.analysis.export.runnable.pmml_formulas import PmmlArithmetic
from whytree.core.analysis.export.runnable.pmml_terms import (
    apply,
    block,
    constant,
    data_type,
    element,
    first_of,
    flagged,
    reference,
    within,
)
from whytree.core.analysis.export.runnable.review import declined_regions, reviewed_regions, reviewed_segments
from whytree.core.kit.arrays import Ints
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label
from whytree.core.schema.reading import Reading

APPLICATION = "whytree"
HAS_POLICY = "Rules or a refer band apply. The output named action has the whole decision."
HAS_GRADES = "Grades apply. The output named grade has the applicant's."


class Writer:
    """What every kind of model has: its fields, and the outputs that the policy works out from the model's own."""

    def __init__(self, decider: Decider, target: str, readings: Mapping[str, Reading]) -> None:
        self.decider = decider
        self.readings = readings
        self.model = decider.model
        self.columns = decider.columns
        self.names = Names(column.name for column in self.columns)
        self.target = self.names.new(target)
        self.classes = () if self.model.card else decider.classes
        self.outputs: list[str] = []
        self.derived: list[str] = []
        work_out(decider, decider.derivation.formulas, PmmlArithmetic(self.names, self.derived.append))
        regions = [within(self.columns, region) for region in declined_regions(decider)]
        self.declined = self.derive("declined_by_rule", "boolean", apply("or", *regions)) if regions else None

    def body(self) -> str:
        raise NotImplementedError

    def in_segments(self, segments: Ints, place: str) -> str:
        """An expression for whether the leaf or score `place` is among some segments. A card's are consecutive."""
        return apply("isIn", place, *(constant(str(leaf)) for leaf in segments.tolist()))

    def document(self) -> str:
        policy = self.decider.policy
        notes = [element("Annotation", HAS_POLICY)] if policy.rules or policy.refer_from is not None else []
        notes += [element("Annotation", HAS_GRADES)] if policy.grades else []
        header = element("Header", element("Application", name=APPLICATION), *notes)
        values = (element("Value", value=label) for label in self.classes)
        kind = data_type(self.classes or [0.0])
        optype = "categorical" if self.classes else "continuous"
        target = element("DataField", *values, name=self.target, optype=optype, dataType=kind)
        fields = block("DataDictionary", [*map(_data_field, self.decider.sent_columns), target])
        pmml = block("PMML", [header, fields, self.body()], xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{pmml}\n'

    def preamble(self) -> list[str]:
        """The first children of the model's element. Call it once every output and derived field has been added."""
        fields = [
            element("MiningField", name=column.name, invalidValueTreatment=_treatment(column))
            for column in self.decider.sent_columns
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

    def add_policy_outputs(self, prediction: str, place: str) -> None:
        """Add `needs_review`, `favorable`, `action`, the grade and the derived fields. `place` is the leaf or score."""
        decider = self.decider
        columns = self.columns
        reviewed = self.model.segments[reviewed_segments(decider)[self.model.segments]]
        causes = [self.in_segments(reviewed, place)] if len(reviewed) else []
        causes += [within(columns, region) for region in reviewed_regions(decider, self.readings)]
        causes += [expression for tree in self.model.trees for expression in flagged(columns, tree)]
        needs_review = self.output("needs_review", "boolean", apply("or", *causes))
        if (label := decider.favorable_label) is not None:
            passes = apply("equal", prediction, constant(label, data_type(decider.classes)))
            if not decider.policy.favorable_when_referred:
                passes = apply("and", passes, apply("not", needs_review))
            favorable = self.output("favorable", "boolean", passes)
            cases = [(reference(self.declined), constant("decline"))] if self.declined else []
            cases += [(needs_review, constant("refer")), (favorable, constant("approve"))]
            action = self.output("action", "string", first_of(cases, constant("decline")))
            if decider.grades:
                self._add_grade(action, place)
        for name, feature in flat_derived(decider).items():
            self.output(name, "double", reference(columns[feature].name))

    def _add_grade(self, action: str, place: str) -> None:
        """Add the grade and each term. An `if` with no other result leaves them missing."""
        decider = self.decider
        is_offered = apply("notEqual", action, constant("decline"))
        reached = decider.segment_grades[self.model.segments]
        tests = {}
        for at, grade in enumerate(decider.grades):
            segments = self.model.segments[reached == at]
            tests[grade.name] = self.in_segments(segments, place) if len(segments) else constant(False)

        def by_grade(values: Mapping[str, Label], kind: str) -> str:
            cases = [(tests[name], constant(value, kind)) for name, value in values.items()]
            return apply("if", is_offered, first_of(cases, ""))

        self.output("grade", "string", by_grade({name: name for name in tests}, "string"))
        for name, term in flat_terms(decider).items():
            kind = "double" if term.is_number else "string"
            self.output(name, kind, by_grade(term.by_grade, kind))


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
