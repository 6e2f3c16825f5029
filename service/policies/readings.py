"""How a revision reads each column: the training file's own, and the inputs and derived fields of its policy."""

from contextlib import suppress

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.schema.reading import Reading
from whytree.service.building.inputs import (
    check_derived_info,
    codes_in_dataset,
    own_readings,
    with_derived,
    with_inputs,
)
from whytree.service.building.rules import with_all_labels
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.policies.schemas import Revision
from whytree.service.registry.version import Version


def revised_readings(ctx: Context, version: Version, request: Revision, *, has_rows: bool) -> dict[str, Reading]:
    """The readings under the request's inputs and formulas, or under the version's own where it is silent."""
    content = version.content
    decider = version.decider
    given = request.model_fields_set
    info = request.feature_info_over(content.feature_info)
    readings = own_readings(content.readings)
    if has_rows:
        readings = with_all_labels(readings, get_dataset(ctx, content.dataset))
    inputs = request.inputs if "inputs" in given else content.inputs
    rules = request.rules if "rules" in given else decider.policy.rules
    readings = with_inputs(readings, inputs, rules, content.target)

    known = {column.name: column.codes for column in decider.columns}
    for formula in decider.policy.derived.values():
        known |= formula.codes
    in_dataset = codes_in_dataset(ctx, content.dataset, readings, info)
    imported_with = _numbers_imported_with(ctx, version)

    def codes_in(name: str) -> tuple[float, ...]:
        if has_rows or name in imported_with:
            return in_dataset(name)
        own = info.get(name, FeatureInfo())
        return known.get(name, ()) if own.codes is None else tuple(sorted(code_meanings(own)))

    kept = {name: formula.text for name, formula in decider.policy.derived.items()}
    derived = request.derived if "derived" in given else kept
    readings = with_derived(readings, derived, content.target, codes_in, fixed=version.fixed_formulas)
    check_derived_info(readings, request.feature_info)
    return readings


def _numbers_imported_with(ctx: Context, version: Version) -> set[str]:
    """The columns of numbers in the data set that another tool's model was imported with, if it is still here."""
    content = version.content
    if content.report.source and content.dataset:
        with suppress(NotFound):
            return {name for name, own in get_dataset(ctx, content.dataset).readings.items() if own.type == "numeric"}
    return set()
