"""The file's own nodes, and what each would predict."""

import math
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from whytree.core.imports.pmml.elements import PmmlError, amount, child, choice, described, number, text
from whytree.core.imports.pmml.predicates import TAGS, Predicate, PredicateReader
from whytree.core.schema.columns import Label, plain_number

_PARTS = {*TAGS, "Node", "ScoreDistribution", "Partition"}
_CASTS = {"round": lambda value: math.floor(value + 0.5), "ceiling": math.ceil, "floor": math.floor}
_MOST_ROWS = 1e15
ROUNDING = 0.011  # how far a share that was written with two digits may be off


@dataclass(eq=False, slots=True)
class FileNode:
    """A node of the file. Its figures by class are in the file's order, which settles ties."""

    predicate: Predicate = True
    children: list["FileNode"] = field(default_factory=list)
    default: "FileNode | None" = None
    score: Label | None = None  # None if it gives no prediction
    rows: float = 0.0
    states_rows: bool = False  # whether it has any recordCount, even one of 0
    counts: dict[Label, float] = field(default_factory=dict)
    probabilities: dict[Label, float] = field(default_factory=dict)
    states_probabilities: bool = False
    confidences: dict[Label, float] = field(default_factory=dict)


class Target:
    """What the model predicts: its classes, or how its numbers are scaled."""

    def __init__(self, model: Element, data: Element | None) -> None:
        self.classifies = choice(model, "functionName", ("classification", "regression")) == "classification"
        self._type = "string" if data is None else data.get("dataType", "string")
        found = model.find("Targets/Target")
        self._target = Element("Target") if found is None else found
        values = [] if data is None else data.findall("Value")
        self._listed = [each for each in values if each.get("property", "valid") == "valid"]
        self._met: set[Label] = set()

    def label(self, written: str, element: Element) -> Label:
        """Read a class label as the target's type, and note that it was met."""
        label: Label = written
        if self._type == "boolean":
            label = written.strip().lower() in ("true", "1")
        elif self._type in ("integer", "float", "double"):
            label = plain_number(_finite(number(written, element), element))
        self._met.add(label)
        return label

    def classes(self) -> tuple[Label, ...]:
        """The classes that the nodes name.

        A dictionary may list more, as RapidMiner's does, so it is the last resort.
        """
        if not self.classifies:
            return ()
        if len(self._met) < 2:
            for value in self._listed:
                self.label(text(value, "value"), value)
        if len(self._met) < 2:
            raise PmmlError("The <TreeModel> names fewer than two classes.")
        return tuple(sorted(self._met))

    def prediction(self, written: str, element: Element) -> float:
        """A regression's score, after the limits, scale and rounding of its Target."""
        value = number(written, element)
        target = self._target
        for attribute, limited in (("min", max), ("max", min)):
            if (limit := amount(target, attribute)) is not None:
                value = limited(value, limit)
        factor = amount(target, "rescaleFactor")
        value = _finite(
            value * (1.0 if factor is None else factor) + (amount(target, "rescaleConstant") or 0.0), element
        )
        return float(_CASTS[choice(target, "castInteger", _CASTS)](value)) if "castInteger" in target.attrib else value

    def fallback(self) -> FileNode | None:
        """What its Target gives where the tree gives nothing."""
        values = self._target.findall("TargetValue")
        if not self.classifies:
            default = amount(values[0], "defaultValue") if values else None
            return None if default is None else FileNode(score=default)
        stated = [each for each in values if "priorProbability" in each.attrib]
        priors = shares_of(
            {self.label(text(each, "value"), each): amount(each, "priorProbability", 0) or 0.0 for each in stated}
        )
        return FileNode(score=likeliest(priors), probabilities=priors) if priors else None


def read_nodes(model: Element, target: Target, predicates: PredicateReader) -> tuple[FileNode, list[FileNode]]:
    """Read every <Node>. Returns a node above the root, and the list of the file's own.

    The node above has no prediction. It is there because the root has a predicate too.
    """
    top = FileNode()
    file_nodes = []
    pending: list[tuple[Element, FileNode, str | None]] = [(child(model, "Node"), top, None)]
    for element, parent, wanted in pending:  # the list grows as it is read
        if (strange := next((part for part in element if part.tag not in _PARTS), None)) is not None:
            raise PmmlError(f"{described(element)} holds {described(strange)}. Only a tree of plain nodes is read.")
        predicate = next((part for part in element if part.tag in TAGS), None)
        if predicate is None:
            raise PmmlError(f"{described(element)} has no predicate.")
        file_node = FileNode(predicates.read(predicate))
        _read_figures(file_node, element, target)
        parent.children.append(file_node)
        file_nodes.append(file_node)
        if wanted is not None and element.get("id") == wanted:
            parent.default = file_node
        pending += [(each, file_node, element.get("defaultChild")) for each in element.iterfind("Node")]
    return top, file_nodes


def _read_figures(file_node: FileNode, element: Element, target: Target) -> None:
    score = element.get("score")
    file_node.rows = amount(element, "recordCount", 0) or 0.0
    file_node.states_rows = (
        "recordCount" in element.attrib or element.find("ScoreDistribution[@recordCount]") is not None
    )
    if target.classifies:
        rows = {target.label(text(each, "value"), each): each for each in element.iterfind("ScoreDistribution")}
        file_node.counts = _by_class(rows, "recordCount")
        stated = _by_class(rows, "probability")
        confidences = _by_class(rows, "confidence")
        if file_node.rows > 1 and math.isclose(
            sum(file_node.counts.values()), 1, abs_tol=ROUNDING
        ):  # shares of its rows
            file_node.counts = {label: share * file_node.rows for label, share in shares_of(file_node.counts).items()}
        # RapidMiner gives every split a recordCount of 0.
        file_node.rows = sum(file_node.counts.values()) or file_node.rows
        shares = shares_of(stated) or shares_of(file_node.counts) or shares_of(confidences)
        file_node.score = likeliest(shares) if score is None else target.label(score, element)
        file_node.probabilities = shares or ({} if file_node.score is None else {file_node.score: 1.0})
        file_node.states_probabilities = any(stated.values())
        file_node.confidences = confidences if any(confidences.values()) else file_node.probabilities
    elif score is not None:
        file_node.score = target.prediction(score, element)
    if file_node.rows > _MOST_ROWS:
        raise PmmlError(f"{described(element)} has a recordCount that is out of range.")


def _by_class(distributions: dict[Label, Element], attribute: str) -> dict[Label, float]:
    """One attribute of each <ScoreDistribution>, or 0. A node with no rows may have its shares written as NaN."""
    return {
        label: 0.0 if each.get(attribute) == "NaN" else amount(each, attribute, 0) or 0.0
        for label, each in distributions.items()
    }


def likeliest(shares: dict[Label, float]) -> Label | None:
    """The class with the greatest share, or the first of equals. None if there are no shares."""
    return max(shares, key=shares.__getitem__, default=None)


def shares_of(amounts: dict[Label, float]) -> dict[Label, float]:
    """Each amount's share of their total, or nothing if all are 0.

    Probabilities that miss 1 only by rounding are kept.
    """
    total = sum(amounts.values())
    return amounts if abs(total - 1) < 1e-12 else {label: each / total for label, each in amounts.items() if total}


def _finite(value: float, element: Element) -> float:
    if not math.isfinite(value):
        raise PmmlError(f"{described(element)} has a value that is not finite.")
    return value
