"""Reading a PMML file as a model. Start here: `read_pmml` calls each of the other modules in turn.

A node's answer is its `score`, even if another class is likelier. Its probabilities are those stated, or else the
shares of its record counts. Where the file gives no prediction, a row gets the answer of the last node reached or of
the largest branch, and is flagged for review.
"""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from whytree.core.analysis.export.runnable.pmml_writer import APPLICATION, HAS_GRADES, HAS_POLICY
from whytree.core.imports.imported import Imported
from whytree.core.imports.pmml.assembly import assemble, breadth_first
from whytree.core.imports.pmml.casts import resolve_casts
from whytree.core.imports.pmml.counts import add_leaves_for_the_rest, counts_real_rows, prefer_confidences
from whytree.core.imports.pmml.elements import PmmlError, child, described, parse, text
from whytree.core.imports.pmml.field_types import read_field
from whytree.core.imports.pmml.fields import ORDERINGS, Field
from whytree.core.imports.pmml.nodes import Target, read_nodes
from whytree.core.imports.pmml.predicates import PredicateReader
from whytree.core.imports.pmml.scoring import ScoringProcedure
from whytree.core.imports.pmml.unfolding import UnfoldedNode, Unfolding
from whytree.core.kit.feedback import Notice
from whytree.core.models.gaps import Gaps
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.reading import shown

_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")
_NAMES_SHOWN = 10
_CONFIDENCES = Notice(
    "confidences_used",
    "The file's confidences are not the shares of its record counts, as when a tree was fitted with priors. They were"
    " taken as its probabilities, which is what R predicts. A PMML engine gives the shares of the counts instead.",
)


def read_pmml(document: bytes, most_classes: int = 100) -> Imported:
    """Read the tree in a PMML file. Raises `PmmlError`, which names the element at fault."""
    root = parse(document)
    application = root.find("Header/Application")
    if application is not None and application.get("name") == APPLICATION:
        _check_own_file(root)
    element = _tree_model(root)
    resolve_casts(root, element)
    fields, target_data = _schema(root, element)
    target = Target(element, target_data)
    top, file_nodes = read_nodes(element, target, PredicateReader(fields))
    scoring = ScoringProcedure(element, target)
    classes = target.classes()
    if len(classes) > most_classes:
        raise PmmlError(f"The <TreeModel> has {len(classes):,} classes, and the limit is {most_classes:,}.")
    notes = [_CONFIDENCES] if prefer_confidences(file_nodes) else []
    has_rows = counts_real_rows(file_nodes)
    if has_rows and scoring.stops_at_splits:
        add_leaves_for_the_rest(file_nodes, is_compacted=element.get("algorithmName", "").startswith("sklearn."))
    unfolded = Unfolding(fields, scoring, len(file_nodes)).run(top)
    nodes = breadth_first(unfolded.root)
    tree = assemble(nodes, classes, has_rows=has_rows)
    model = TreeModel(tuple(field.column for field in fields), classes, tree, _gaps(fields, nodes))
    policy = Policy()
    if classes:  # a node's score need not be its likeliest class
        decisions = policy.by_probability(model.values)
        for leaf in model.segments.tolist():
            if stated := nodes[leaf].prediction_of:
                decisions[leaf] = classes.index(stated.score)
        policy = policy.giving(np.array(decisions), model.values)
    written_by = None
    if application is not None:
        written_by = " ".join(application.get(each, "") for each in ("name", "version"))[:200].strip()
    return Imported(
        Decider(model, policy),
        "pmml",
        None if target_data is None else target_data.get("name"),
        written_by,
        missing_values={field.name: field.missing_values for field in fields},
        warnings=[*notes, *_warnings(element, len(file_nodes), len(nodes), unfolded.most_missing)],
    )


def _check_own_file(root: Element) -> None:
    """Refuse a file of whytree's own that holds more than a plain tree.

    A policy is written as outputs and derived fields, so its tree alone would decide otherwise.
    """
    is_plain_tree = root.find("TreeModel") is not None and root.find("TreeModel/LocalTransformations") is None
    if not is_plain_tree or root.findtext("Header/Annotation") in (HAS_POLICY, HAS_GRADES):
        raise PmmlError(
            "whytree wrote this PMML for other programs to run, and it holds more than a plain tree: rules, a refer"
            " band, formulas, grades, a scorecard or linear leaves. To move a version whole, import the file that"
            " GET /models/{name}/versions/{version}/export gives."
        )


def _tree_model(root: Element) -> Element:
    models = [element for element in root if element.tag not in _NOT_MODELS]
    if other := [element for element in models if element.tag != "TreeModel"]:
        raise PmmlError(f"The file holds a {described(other[0])}. Only a single <TreeModel> can be imported.")
    if len(models) != 1:
        raise PmmlError(f"The file holds {len(models)} <TreeModel> elements. Send a file that holds one.")
    (model,) = models
    if model.get("isScorable") in ("false", "0"):
        raise PmmlError('The <TreeModel> has isScorable="false", so it must not be used to decide.')
    return model


def _schema(root: Element, model: Element) -> tuple[list[Field], Element | None]:
    """The inputs, and the target's DataField if it names one."""
    dictionary = {text(data, "name"): data for data in child(root, "DataDictionary").iterfind("DataField")}
    ordered = {test.get("field") for test in model.iter("SimplePredicate") if test.get("operator") in ORDERINGS}
    fields = []
    targets = []
    named = set()
    for mining in child(model, "MiningSchema").iterfind("MiningField"):
        name = text(mining, "name")
        usage = mining.get("usageType", "active")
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


def _gaps(fields: Sequence[Field], nodes: list[UnfoldedNode]) -> Gaps | None:
    gaps = Gaps(
        [at for at, node in enumerate(nodes) if not node.children and node.prediction_of is None],
        [span for feature, field in enumerate(fields) for span in field.spans(feature, field.refused)],
        [feature for feature, field in enumerate(fields) if field.is_required],
    )
    return None if gaps == Gaps() else gaps


def _warnings(model: Element, n_file_nodes: int, n_nodes: int, most_missing: int | None) -> Iterator[Notice]:
    if n_nodes > n_file_nodes:
        message = (
            f"The file's {n_file_nodes:,} nodes became {n_nodes:,}, since a split here tests one feature, and each way"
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
