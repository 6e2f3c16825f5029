"""From a request's names to groups of rows, refusing what does not fit the version or the population."""

from collections.abc import Iterable, Mapping, Sequence

from whytree.core.analysis.fairness.groups import Grouping, group_rows
from whytree.core.schema.columns import label_key, plain_number
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.attributes import Attribute
from whytree.service.populations.schemas import GroupedRows, GroupName
from whytree.service.registry.version import Version


def attribute_names(request: GroupedRows, version: Version) -> list[str]:
    """The attributes that a request groups by: those that it names, or else the version's protected columns."""
    names = list(dict.fromkeys(version.content.protected if request.protected is None else request.protected))
    check_among(request.bands, names, "bands")
    return names


def make_groupings(attributes: Sequence[Attribute], request: GroupedRows, version: Version) -> list[Grouping]:
    """Each attribute's groups, in the request's bands or else the version's."""
    bands = version.content.bands | request.bands
    return [group_rows(column, values, bands.get(column.name)) for column, values in attributes]


def named_references(given: Mapping[str, GroupName], groupings: Sequence[Grouping]) -> dict[str, str]:
    """By attribute, the label of the reference group that a request names."""
    by_name = {grouping.name: grouping for grouping in groupings}
    check_among(given, list(by_name), "reference")
    return {name: group_label(by_name[name], group, f"reference.{name}") for name, group in given.items()}


def group_label(grouping: Grouping, given: GroupName, field: str) -> str:
    """The group that a request means. As in files, letter case and padding do not matter, and 2.0 is 2."""
    label = label_key(plain_number(given) if isinstance(given, float) else given)
    if label not in grouping.labels:
        label = {known.casefold(): known for known in grouping.labels}.get(label.strip().casefold(), label)
    return grouping.labels[grouping.position(label, field)]


def check_among(given: Iterable[str], names: Sequence[str], field: str) -> None:
    """Refuse a `field` of the request that names anything but the attributes in `names`."""
    for name in given:
        if name not in names:
            advice = suggestion(name, names) if names else "Name it in protected too."
            detail = f"{field} names {name!r}, which is not among the protected attributes. {advice}"
            raise Invalid("unknown_attribute", detail, field)
