"""From a request's names to groups of rows, refusing what does not fit the version or the population."""

import re
from collections.abc import Iterable, Mapping, Sequence

from whytree.core.columns import label_key, plain_number
from whytree.core.fairness.groups import Grouping, group_rows
from whytree.service.audits.population import Attribute
from whytree.service.audits.schemas import AuditRequest, GroupedRows, GroupName
from whytree.service.errors import Invalid, suggestion
from whytree.service.models.version import Version

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def attribute_names(request: GroupedRows, version: Version) -> list[str]:
    names = list(dict.fromkeys(version.content.protected if request.protected is None else request.protected))
    check_among(request.bands, names, "bands")
    return names


def audited_names(request: AuditRequest, version: Version) -> list[str]:
    names = attribute_names(request, version)
    if not names:
        detail = 'There is no protected attribute to audit. Name the columns, such as "protected": ["sex"].'
        raise Invalid("no_attribute", detail, "protected")
    for crossed in request.intersections or []:
        check_among(crossed, names, "intersections")
        if len(set(crossed)) < len(crossed):
            raise Invalid("bad_intersection", "An intersection names each attribute once.", "intersections")
    return names


def make_groupings(attributes: Sequence[Attribute], request: GroupedRows, version: Version) -> list[Grouping]:
    bands = version.content.bands | request.bands
    return [group_rows(column, values, bands.get(column.name)) for column, values in attributes]


def named_references(given: Mapping[str, GroupName], groupings: Sequence[Grouping]) -> dict[str, str]:
    by_name = {grouping.name: grouping for grouping in groupings}
    check_among(given, list(by_name), "reference")
    return {name: group_label(by_name[name], group, f"reference.{name}") for name, group in given.items()}


def group_label(grouping: Grouping, given: GroupName, field: str) -> str:
    """The group that a request means. As in files, letter case and padding do not matter, and 2.0 is 2."""
    label = label_key(plain_number(given) if isinstance(given, float) else given)
    if label not in grouping.labels:
        label = {known.casefold(): known for known in grouping.labels}.get(label.strip().casefold(), label)
    return grouping.labels[grouping.position(label, field)]


def age_feature(request: AuditRequest, version: Version, protected: Iterable[str]) -> int | None:
    """The position of the feature that the age check is about. `account_age` is not it, unless it is protected."""
    model = version.model
    numbers = {column.name: at for at, column in enumerate(model.columns) if column.type == "numeric"}
    if request.age_feature is not None:
        if not model.classes:
            detail = "The age check is about favorable decisions, which regression does not make. Remove age_feature."
            raise Invalid("bad_age_feature", detail, "age_feature")
        if request.age_feature not in numbers:
            advice = suggestion(request.age_feature, numbers)
            detail = f"age_feature names {request.age_feature!r}, which is not a numeric feature. {advice}"
            raise Invalid("bad_age_feature", detail, "age_feature")
        return numbers[request.age_feature]
    plain = [name for name in numbers if name.casefold() == "age"]
    worded = [name for name in protected if name in numbers and "age" in map(str.lower, _WORDS.findall(name))]
    return numbers[(plain + worded)[0]] if model.classes and plain + worded else None


def check_among(given: Iterable[str], names: Sequence[str], field: str) -> None:
    for name in given:
        if name not in names:
            advice = suggestion(name, names) if names else "Name it in protected too."
            detail = f"{field} names {name!r}, which is not among the protected attributes. {advice}"
            raise Invalid("unknown_attribute", detail, field)
