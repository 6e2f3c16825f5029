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
class Source:
    """A node of the file. Its figures by class are in the file's order, which settles ties."""

    predicate: Predicate = True
    children: list["Source"] = field(default_factory=list)
    default: "Source | None" = None
    score: Label | None = None  # None if it gives no prediction
    rows: float = 0.0
    states_rows: bool = False  # whether it has any recordCount, even one of 0
    counts: dict[Label, float] = field(default_factory=dict)
    probabilities: dict[Label, float] = field(default_factory=dict)
    states_probabilities: bool = False
    confidences: dict[Label, float] = field(default_factory=dict)


class Target:
    def __init__(self, model: Element, data: Element | None) -> None:
        self.classifies = choice(model, "functionName", ("classification", "regression")) == "classification"
        self._type = "string" if data is None else data.get("dataType", "string")
        found = model.find("Targets/Target")
        self._target = Element("Target") if found is None else found
        self._listed = (
            []
            if data is None
            else [each for each in data.iterfind("Value") if each.get("property", "valid") == "valid"]
        )
        self._met: set[Label] = set()

    def label(self, written: str, element: Element) -> Label:
        label: Label = written
        if self._type == "boolean":
            label = written.strip().lower() in ("true", "1")
        elif self._type in ("integer", "float", "double"):
            label = plain_number(_finite(number(written, element), element))
        self._met.add(label)
        return label

    def classes(self) -> tuple[Label, ...]:
        """Those that the nodes name. A dictionary may list more, as RapidMiner's does, so it is the last resort."""
        if not self.classifies:
            return ()
        for value in self._listed if len(self._met) < 2 else ():
            self.label(text(value, "value"), value)
        if len(self._met) < 2:
            raise PmmlError("The <TreeModel> names fewer than two classes.")
        return tuple(sorted(self._met))

    def prediction(self, written: str, element: Element) -> float:
        """A regression's score, after the limits, scale and rounding of its Target."""
        value, target = number(written, element), self._target
        for attribute, limited in (("min", max), ("max", min)):
            value = value if (limit := amount(target, attribute)) is None else limited(value, limit)
        factor = amount(target, "rescaleFactor")
        value = _finite(
            value * (1.0 if factor is None else factor) + (amount(target, "rescaleConstant") or 0.0), element
        )
        return float(_CASTS[choice(target, "castInteger", _CASTS)](value)) if "castInteger" in target.attrib else value

    def fallback(self) -> Source | None:
        """What its Target gives where the tree gives nothing."""
        values = self._target.findall("TargetValue")
        if not self.classifies:
            default = amount(values[0], "defaultValue") if values else None
            return None if default is None else Source(score=default)
        stated = [each for each in values if "priorProbability" in each.attrib]
        priors = shares_of(
            {self.label(text(each, "value"), each): amount(each, "priorProbability", 0) or 0.0 for each in stated}
        )
        return Source(score=likeliest(priors), probabilities=priors) if priors else None


def read_nodes(model: Element, target: Target, predicates: PredicateReader) -> tuple[Source, list[Source]]:
    """A node with no prediction whose one child is the root, since that has a predicate too; and the file's nodes."""
    top = Source()
    sources = []
    pending: list[tuple[Element, Source, str | None]] = [(child(model, "Node"), top, None)]
    for element, parent, wanted in pending:  # the list grows as it is read
        if (strange := next((part for part in element if part.tag not in _PARTS), None)) is not None:
            raise PmmlError(f"{described(element)} holds {described(strange)}. Only a tree of plain nodes is read.")
        predicate = next((part for part in element if part.tag in TAGS), None)
        if predicate is None:
            raise PmmlError(f"{described(element)} has no predicate.")
        source = Source(predicates.read(predicate))
        _read_figures(source, element, target)
        parent.children.append(source)
        sources.append(source)
        if wanted is not None and element.get("id") == wanted:
            parent.default = source
        pending += [(each, source, element.get("defaultChild")) for each in element.iterfind("Node")]
    return top, sources


def _read_figures(source: Source, element: Element, target: Target) -> None:
    score = element.get("score")
    source.rows = amount(element, "recordCount", 0) or 0.0
    source.states_rows = "recordCount" in element.attrib or element.find("ScoreDistribution[@recordCount]") is not None
    if target.classifies:
        rows = {target.label(text(each, "value"), each): each for each in element.iterfind("ScoreDistribution")}
        source.counts, stated, confidences = (
            # A node with no rows may have its shares written as NaN.
            {
                label: (each.get(attribute) != "NaN" and amount(each, attribute, 0)) or 0.0
                for label, each in rows.items()
            }
            for attribute in ("recordCount", "probability", "confidence")
        )
        if source.rows > 1 and math.isclose(sum(source.counts.values()), 1, abs_tol=ROUNDING):  # shares of its rows
            source.counts = {label: share * source.rows for label, share in shares_of(source.counts).items()}
        source.rows = sum(source.counts.values()) or source.rows  # RapidMiner gives every split a recordCount of 0
        shares = shares_of(stated) or shares_of(source.counts) or shares_of(confidences)
        source.score = likeliest(shares) if score is None else target.label(score, element)
        source.probabilities = shares or ({} if source.score is None else {source.score: 1.0})
        source.states_probabilities = any(stated.values())
        source.confidences = confidences if any(confidences.values()) else source.probabilities
    elif score is not None:
        source.score = target.prediction(score, element)
    if source.rows > _MOST_ROWS:
        raise PmmlError(f"{described(element)} has a recordCount that is out of range.")


def likeliest(shares: dict[Label, float]) -> Label | None:
    return max(shares, key=shares.__getitem__, default=None)


def shares_of(amounts: dict[Label, float]) -> dict[Label, float]:
    """Empty if all are 0. Probabilities that miss 1 only by rounding are kept as they are."""
    total = sum(amounts.values())
    return amounts if abs(total - 1) < 1e-12 else {label: each / total for label, each in amounts.items() if total}


def _finite(value: float, element: Element) -> float:
    if not math.isfinite(value):
        raise PmmlError(f"{described(element)} has a value that is not finite.")
    return value
