"""What an audit is to cover, refusing what does not fit the version."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from whytree.core.analysis.fairness.age import age_features, can_check_age
from whytree.core.analysis.fairness.audit import with_intersections
from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.kit.feedback import Notice
from whytree.core.schema.names import words_of
from whytree.service.audits.repeats import repeated_columns
from whytree.service.audits.schemas import AuditRequest
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.estimates import estimated_groupings, probability_columns, unplaced_rows
from whytree.service.populations.groups import attribute_names, check_among, make_groupings
from whytree.service.populations.sources import LoadedPopulation, PopulationSource
from whytree.service.registry.version import Version


def audited_population(ctx: Context, version: Version, request: AuditRequest) -> PopulationSource:
    """The rows to audit. An audit judges the policy with the model, so it leaves out other policies' decisions."""
    return replace(PopulationSource.of(ctx, version, request), same="policy")


def audited_names(request: AuditRequest, version: Version) -> list[str]:
    """The audited attributes that are known for certain. An estimate takes the place of a column of its name."""
    names = [name for name in attribute_names(request, version) if name not in request.probabilities]
    if request.protected is None:  # training withholds a column such as p_black, which is here no attribute itself
        names = [name for name in names if name not in probability_columns(request.probabilities)]
    if not names and not request.probabilities:
        detail = 'There is no protected attribute to audit. Name the columns, such as "protected": ["sex"].'
        raise Invalid("no_attribute", detail, "protected")
    for crossed in request.intersections or []:
        check_among(crossed, [*names, *request.probabilities], "intersections")
        if len(set(crossed)) < len(crossed):
            raise Invalid("bad_intersection", "An intersection names each attribute once.", "intersections")
    return names


class AuditedGroups(NamedTuple):
    """The groups of each column and then of each intersection."""

    groupings: list[Grouping]
    same_as: dict[str, str]  # by column, another that speaks for its attribute
    warnings: list[Notice]


def audited_groups(request: AuditRequest, version: Version, loaded: LoadedPopulation) -> AuditedGroups:
    """Group the rows. A column that the request gives a reference is reported in full, even if it is a repeat."""
    estimated = estimated_groupings(request.probabilities, loaded)
    singles = [*make_groupings(loaded.attributes, request, version), *estimated]
    same_as = repeated_columns(singles, asked_for=request.reference)
    groupings, left_out = with_intersections(singles, request.intersections, same_as)
    unplaced = [notice for each in estimated for notice in unplaced_rows(each)]
    return AuditedGroups(groupings, same_as, [*left_out, *unplaced])


def audited_ages(request: AuditRequest, version: Version, protected: Collection[str]) -> list[int]:
    """The positions of the columns that the age check is about. `account_age` is not one, unless it is protected."""
    columns = version.decider.columns
    if request.age_feature is None:
        worded = [at for at, each in enumerate(columns) if each.name in protected and "age" in words_of(each.name)]
        return (age_features(version.decider) or worded) if version.model.classes else []
    if not version.model.classes:
        detail = "The age check is about favorable decisions, which regression does not make. Remove age_feature."
        raise Invalid("bad_age_feature", detail, "age_feature")
    usable = {column.name: at for at, column in enumerate(columns) if can_check_age(column)}
    if request.age_feature not in usable:
        detail = (
            f"age_feature names {request.age_feature!r}, which is not a numeric feature, nor one of bands, a flag or"
            f" dates of birth. {suggestion(request.age_feature, usable)}"
        )
        raise Invalid("bad_age_feature", detail, "age_feature")
    return [usable[request.age_feature]]
