"""What an audit is to cover, refusing what does not fit the version."""

import re
from collections.abc import Iterable
from dataclasses import replace

from whytree.core.analysis.fairness.audit import with_intersections
from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.kit.feedback import Notice
from whytree.service.audits.schemas import AuditRequest
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.estimates import estimated_groupings, unplaced_rows
from whytree.service.populations.groups import attribute_names, check_among, make_groupings
from whytree.service.populations.sources import LoadedPopulation, PopulationSource
from whytree.service.registry.version import Version

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def audited_population(ctx: Context, version: Version, request: AuditRequest) -> PopulationSource:
    """The rows to audit. An audit judges the policy with the model, so it leaves out other policies' decisions."""
    return replace(PopulationSource.of(ctx, version, request), same="policy")


def audited_names(request: AuditRequest, version: Version) -> list[str]:
    """The audited attributes that are known for certain. An estimate takes the place of a column of its name."""
    names = [name for name in attribute_names(request, version) if name not in request.probabilities]
    if not names and not request.probabilities:
        detail = 'There is no protected attribute to audit. Name the columns, such as "protected": ["sex"].'
        raise Invalid("no_attribute", detail, "protected")
    for crossed in request.intersections or []:
        check_among(crossed, [*names, *request.probabilities], "intersections")
        if len(set(crossed)) < len(crossed):
            raise Invalid("bad_intersection", "An intersection names each attribute once.", "intersections")
    return names


def audited_groups(
    request: AuditRequest, version: Version, loaded: LoadedPopulation
) -> tuple[list[Grouping], list[Notice]]:
    """The groups of each attribute and then of each intersection, with any warnings about them."""
    estimated = estimated_groupings(request.probabilities, loaded)
    singles = [*make_groupings(loaded.attributes, request, version), *estimated]
    groupings, left_out = with_intersections(singles, request.intersections)
    return groupings, [*left_out, *(notice for each in estimated for notice in unplaced_rows(each))]


def age_feature(request: AuditRequest, version: Version, protected: Iterable[str]) -> int | None:
    """The position of the feature that the age check is about. `account_age` is not it, unless it is protected."""
    model = version.model
    numbers = {column.name: at for at, column in enumerate(version.decider.columns) if column.type == "numeric"}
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
    candidates = plain + worded
    return numbers[candidates[0]] if model.classes and candidates else None
