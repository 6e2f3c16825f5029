"""Derived fields. One that only renames a field or changes its precision is resolved, and any other is refused."""

from collections import defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from whytree.core.imports.pmml.elements import PmmlError, child, described, number, text
from whytree.core.imports.pmml.fields import ORDERINGS

_NUMBERS = ("integer", "float", "double")


def resolve_casts(root: Element, model: Element) -> None:
    """Rewrite each predicate on a derived field as the same test of the applicant's own field.

    Functions, and derived fields that no predicate tests, play no part in the prediction.
    """
    holders = (*root.iterfind("TransformationDictionary"), *model.iterfind("LocalTransformations"))
    derived = {text(field, "name"): field for holder in holders for field in holder.iterfind("DerivedField")}
    dictionary = {data.get("name"): data for data in child(root, "DataDictionary").iterfind("DataField")}
    origins: dict[str, tuple[str, list[str]]] = {}
    roundings: dict[str, set[bool]] = defaultdict(set)  # by field, whether each test of it rounds it to a float
    for test in (*model.iter("SimplePredicate"), *model.iter("SimpleSetPredicate")):
        tested = text(test, "field")
        if tested not in origins:
            origins[tested] = _origin(tested, derived, dictionary)
        name, types = origins[tested]
        test.set("field", name)
        if "value" in test.attrib or test.tag == "SimpleSetPredicate":
            roundings[name].add("float" in types)
            if "float" in types and types[0] == "double":
                _compare_as_float(test, derived[tested])
    for name, rounded in roundings.items():
        if len(rounded) > 1:
            raise PmmlError(f"{described(dictionary[name])} is tested both as it is and rounded to a float.")
        if True in rounded:
            dictionary[name].set("dataType", "float")


def _origin(name: str, derived: dict[str, Element], dictionary: dict[str | None, Element]) -> tuple[str, list[str]]:
    """The field that a derived one copies, and the types that the value has on its way, last first."""
    chain: list[Element] = []
    while name in derived and name not in dictionary:
        field = derived[name]
        copies = len(field) == 1 and field[0].tag == "FieldRef" and "mapMissingTo" not in field[0].attrib
        if not copies or len(chain) == len(derived):  # the second is a circle
            raise _transformation(field)
        chain.append(field)
        name = text(field[0], "field")
    if name not in dictionary:  # reading the predicate says so
        return name, []
    types = [dictionary[name].get("dataType", "")]
    for field in reversed(chain):
        kind = field.get("dataType", types[0])
        if kind != types[0] and not (types[0] in _NUMBERS and kind in ("float", "double")):
            raise _transformation(field)
        types.insert(0, kind)
    return name, types


def _compare_as_float(test: Element, field: Element) -> None:
    """Replace a double with the float that parts the floats at the same place, which may not be the nearest."""
    operator = test.get("operator")
    if operator is None:
        raise _transformation(field)
    constant = number(text(test, "value"), test)
    with np.errstate(over="ignore"):
        nearest = np.float32(constant)
    if float(nearest) == constant:
        return
    if operator not in ORDERINGS:
        raise _transformation(field)
    rounds_down = operator in ("lessOrEqual", "greaterThan")
    if rounds_down != (float(nearest) < constant):
        nearest = np.nextafter(nearest, np.float32(-np.inf if rounds_down else np.inf))
    test.set("value", repr(float(nearest)))


def _transformation(field: Element) -> PmmlError:
    return PmmlError(
        f"The tree tests {described(field)}. Transformations cannot be imported, since a reason must quote the"
        " applicant's own value. Train the tree on columns that are already transformed."
    )
