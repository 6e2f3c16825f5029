"""From a request to the groups that a search compares, refusing what does not fit. It reads no feature."""

from dataclasses import dataclass

import numpy as np

from whytree.core.analysis.fairness.figures import check_auditable
from whytree.core.analysis.fairness.groups import SIZEABLE_SHARE, Grouping, group_rows
from whytree.core.schema.formulas import parts_behind
from whytree.service.alternatives.schemas import MOST_GROUPS, SearchRequest
from whytree.service.building.inputs import own_readings
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.groups import check_among, group_label, named_references
from whytree.service.populations.outcomes import load_targets
from whytree.service.populations.rows import load_column, tested_rows
from whytree.service.registry.version import Version

_LEAST_ROWS = 30


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """The groups that a search is to bring together, and the columns that its models may not use."""

    grouping: Grouping  # of the training rows
    groups: list[str]
    reference: str | None  # if the request named one
    withheld: list[str]  # the attribute, and every protected column


def plan_search(ctx: Context, request: SearchRequest, version: Version) -> SearchPlan:
    """Check a request against its baseline, and settle the groups to compare."""
    content = version.content
    name = request.attribute
    withheld = list(dict.fromkeys([*content.protected, name]))
    _check_baseline(version, withheld)
    _check_attribute(name, version)
    check_among(request.bands, [name], "bands")
    tested_in, tested = tested_rows(ctx, version)
    if not tested.any():
        detail = "The baseline has no test rows to report on. Train it again with a test_fraction or a test_dataset."
        raise Invalid("no_test_rows", detail, "model")
    training = load_targets(ctx, content.dataset, content, version.model.classes, content.readings).usable
    if content.test_dataset is None:
        training = training & ~tested
    elif name.casefold() not in map(str.casefold, get_dataset(ctx, tested_in).positions):
        detail = f"The baseline's test data set has no column {name!r}. Train it again with one that does."
        raise Invalid("unknown_attribute", detail, "attribute")
    column, values = load_column(ctx, content.dataset, name)
    grouping = group_rows(column, values[training], (content.bands | request.bands).get(name))
    groups = _groups(request, grouping)
    reference = named_references(request.reference, [grouping]).get(name)
    if reference is not None and reference not in groups:
        detail = f"The reference {reference!r} is not among the groups compared, {groups}. Name it in groups too."
        raise Invalid("bad_reference", detail, f"reference.{name}")
    return SearchPlan(grouping, groups, reference, withheld)


def _check_baseline(version: Version, withheld: list[str]) -> None:
    model = version.model
    if version.imported:
        detail = "The baseline was imported, so its rows are not on this server. Search on the one that trained it."
        raise Invalid("rows_absent", detail, "model")
    if len(model.classes) != 2:
        found = f"has {len(model.classes)} classes" if model.classes else "predicts a number"
        detail = f"A search needs a model of two classes, and this one {found}. Train on a target with two values."
        raise Invalid("not_two_classes", detail, "model")
    check_auditable(version.decider)
    formulas = version.decider.policy.derived
    if all({column.name, *parts_behind(column.name, formulas)}.intersection(withheld) for column in model.columns):
        detail = "Every feature is protected, and an alternative may use none of those. Train with other features too."
        raise Invalid("no_feature_left", detail, "model")


def _check_attribute(name: str, version: Version) -> None:
    content = version.content
    known = [column for column in own_readings(content.readings) if column not in (content.target, content.weight)]
    if formula := version.decider.policy.derived.get(name):
        detail = f"A search needs a column of the data set, and {name!r} is {formula.text}. Search by one of its parts."
        raise Invalid("unknown_attribute", detail, "attribute")
    if name not in known:
        detail = f"{name!r} is not a column that the rows can be grouped by. {suggestion(name, known)}"
        raise Invalid("unknown_attribute", detail, "attribute")


def _groups(request: SearchRequest, grouping: Grouping) -> list[str]:
    """The groups to compare.

    A few rows cannot show a group's rate, and a tree fitted to them would follow their luck.
    """
    sizes = dict(zip(grouping.labels, grouping.sizes().tolist(), strict=True))
    if request.groups is None:
        least = max(_LEAST_ROWS, SIZEABLE_SHARE * len(grouping.positions))
        named = [grouping.labels[at] for at in np.flatnonzero(~grouping.set_aside)]
        groups = sorted(named, key=lambda group: -sizes[group])[:MOST_GROUPS]
    else:
        least = 0
        groups = [group_label(grouping, group, "groups") for group in request.groups]
        if small := [group for group in groups if sizes[group] < _LEAST_ROWS]:
            detail = f"{small[0]!r} has {sizes[small[0]]} training rows, and a search needs {_LEAST_ROWS}. Remove it."
            raise Invalid("small_group", detail, "groups")
    groups = [group for group in grouping.labels if group in groups and sizes[group] >= least]
    if len(groups) < 2:
        detail = (
            f"A search needs two different groups of {grouping.name!r} with at least {_LEAST_ROWS} training rows each. "
            "Name them in groups, use wider bands, or train on more rows."
        )
        raise Invalid("too_few_groups", detail, "attribute" if request.groups is None else "groups")
    return groups
