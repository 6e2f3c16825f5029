"""From a PMML file to a model."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from whytree.core.imports.imported import Imported
from whytree.core.imports.pmml.assembly import assemble, breadth_first
from whytree.core.imports.pmml.elements import PmmlError, child, described, parse, text
from whytree.core.imports.pmml.fields import ORDERINGS, Field, read_field
from whytree.core.imports.pmml.nodes import Target, read_nodes
from whytree.core.imports.pmml.predicates import PredicateReader
from whytree.core.imports.pmml.scoring import Scoring
from whytree.core.imports.pmml.unfolding import Plain, Unfolding
from whytree.core.kit.feedback import Notice
from whytree.core.models.gaps import Gaps
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.reading import shown

_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")
_NAMES_SHOWN = 10


def read_pmml(document: bytes, most_classes: int = 100) -> Imported:
    """Raises `PmmlError`, which names the element at fault."""
    root = parse(document)
    element = _tree_model(root)
    fields, target_data = _schema(root, element)
    target = Target(element, target_data)
    top, n_sources = read_nodes(element, target, PredicateReader(fields))
    scoring, classes = Scoring(element, target), target.classes()
    if len(classes) > most_classes:
        raise PmmlError(f"The <TreeModel> has {len(classes):,} classes, and the limit is {most_classes:,}.")
    unfolded = Unfolding(fields, scoring, n_sources).run(top)
    nodes = breadth_first(unfolded.root)
    model = TreeModel(tuple(field.column for field in fields), classes, assemble(nodes, classes), _gaps(fields, nodes))
    policy = Policy()
    if classes:  # a node's score need not be its likeliest class
        decisions = policy.by_probability(model.values)
        for leaf in model.segments.tolist():
            if says := nodes[leaf].says:
                decisions[leaf] = classes.index(says.score)
        policy = policy.giving(np.array(decisions), model.values)
    application = root.find("Header/Application")
    return Imported(
        Decider(model, policy),
        "pmml",
        None if target_data is None else target_data.get("name"),
        None
        if application is None
        else " ".join(application.get(each, "") for each in ("name", "version"))[:200].strip(),
        missing_values={field.name: field.missing_values for field in fields},
        warnings=list(_warnings(element, n_sources, len(nodes), unfolded.most_missing)),
    )


def _tree_model(root: Element) -> Element:
    models = [element for element in root if element.tag not in _NOT_MODELS]
    if other := [element for element in models if element.tag != "TreeModel"]:
        raise PmmlError(f"The file holds a {described(other[0])}. Only a single <TreeModel> can be imported.")
    if len(models) != 1:
        raise PmmlError(f"The file holds {len(models)} <TreeModel> elements. Send a file that holds one.")
    (model,) = models
    for holder in (*root.iterfind("TransformationDictionary"), *model.iterfind("LocalTransformations")):
        if len(holder):
            raise PmmlError(
                f"The <{holder.tag}> holds {described(holder[0])}. Transformations cannot be imported, since a reason"
                " must quote the applicant's own value. Train the tree on columns that are already transformed."
            )
    if model.get("isScorable") in ("false", "0"):
        raise PmmlError('The <TreeModel> has isScorable="false", so it must not be used to decide.')
    return model


def _schema(root: Element, model: Element) -> tuple[list[Field], Element | None]:
    """The inputs, and the target's DataField if it names one."""
    dictionary = {text(data, "name"): data for data in child(root, "DataDictionary").iterfind("DataField")}
    ordered = {test.get("field") for test in model.iter("SimplePredicate") if test.get("operator") in ORDERINGS}
    fields, targets, named = [], [], set()
    for mining in child(model, "MiningSchema").iterfind("MiningField"):
        name, usage = text(mining, "name"), mining.get("usageType", "active")
        if not name or name in named or name not in dictionary:
            raise PmmlError(f"{described(mining)} has no name, is repeated, or is not in the <DataDictionary>.")
        named.add(name)
        if usage == "active":
            fields.append(read_field(dictionary[name], mining, is_ordered=name in ordered))
        elif usage in ("target", "predicted"):
            targets.append(dictionary[name])
    if len(targets) > 1 or not fields:
        raise PmmlError("The <MiningSchema> must have an active field, and at most one target.")
    return fields, targets[0] if targets else None


def _gaps(fields: Sequence[Field], nodes: list[Plain]) -> Gaps | None:
    gaps = Gaps(
        [at for at, node in enumerate(nodes) if not node.children and node.says is None],
        [span for feature, field in enumerate(fields) for span in field.spans(feature, field.refused)],
        [feature for feature, field in enumerate(fields) if field.is_required],
    )
    return None if gaps == Gaps() else gaps


def _warnings(model: Element, n_sources: int, n_nodes: int, most_missing: int | None) -> Iterator[Notice]:
    if n_nodes > n_sources:
        message = (
            f"The file's {n_sources:,} nodes became {n_nodes:,}, since a split here tests one feature, and each way"
            " that the file treats a missing or invalid value is a branch of its own."
        )
        yield Notice("nodes_added", message)
    if most_missing is not None:
        message = (
            f"There is room to follow the file for a row whose path meets at most {most_missing} missing or invalid"
            " values. A row that meets more may be flagged for review instead. Fewer surrogates would leave more room."
        )
        yield Notice("missing_values_limited", message)
    if computed := [shown(output.get("name")) for output in model.iterfind("Output/OutputField") if len(output)]:
        names = ", ".join(computed[:_NAMES_SHOWN])
        yield Notice(
            "outputs_left_out", f"The outputs that are worked out after the prediction were left out: {names}."
        )
