"""What a training request comes to, from the data set's description and its target column alone.

It is worked out once before queueing, so that a mistake gets a 422, and again by the job.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whytree.core.analysis.explain.feature_info import FeatureInfo, check_feature_info, with_labels
from whytree.core.analysis.fairness.groups import check_bands
from whytree.core.kit.feedback import InputError, Notice
from whytree.core.learn.inputs.directions import SIGNS, signs_by_position
from whytree.core.learn.inputs.holdout import holdout
from whytree.core.learn.inputs.orders import order_of
from whytree.core.learn.inputs.params import Params, check_monotonic
from whytree.core.learn.selection.cutoffs import DEFAULT_CUTOFF, check_decision, cutoff_for_costs
from whytree.core.learn.selection.fit import Tune, check_choice, check_family, is_automatic, is_safeguarded
from whytree.core.models.points import Points
from whytree.core.policy.grades import check_grades
from whytree.core.policy.policy import Policy
from whytree.core.schema.columns import Column, Label
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.reading import FORMAT_VERSION, Reading, formulas_in
from whytree.service.building.inputs import check_derived_info, codes_in_dataset, with_derived, with_inputs
from whytree.service.building.labels import by_label, class_reading, find_label
from whytree.service.building.orders import read_orders
from whytree.service.building.policy import check_band, check_has_cutoff
from whytree.service.building.rules import read_rules
from whytree.service.datasets.matrix import check_categories
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.outcomes import load_targets
from whytree.service.populations.rows import RowsWanted
from whytree.service.registry.content import Setup
from whytree.service.registry.sample import Sample
from whytree.service.training.out_of_time import later_rows
from whytree.service.training.protected import with_protected
from whytree.service.training.roles import check_roles, choose_features
from whytree.service.training.sample import account_of, choose_sample, where_steps
from whytree.service.training.schemas import DEFAULT_TEST_FRACTION, TrainRequest
from whytree.service.training.tables import check_tables, without_removed_features
from whytree.service.training.target import LABELS_ADVICE
from whytree.service.training.where import read_where


@dataclass(frozen=True, eq=False)
class TrainingPlan(RowsWanted):
    """A training request once it has been checked: the rows to load, and the settings to fit and decide by."""

    params: Params | None
    tune: Tune | None
    costs: dict[str, float] | None
    match_outcomes: bool  # whether the cutoff is to approve the share that was favorable
    policy: Policy  # as it was asked for, with no columns yet
    warnings: list[Notice]


def plan_training(ctx: Context, request: TrainRequest, revealing: Mapping[str, str] | None = None) -> TrainingPlan:
    """Check a training request, and fill in its defaults.

    `revealing` has the columns whose values give a protected one away, which only the job takes time to find.
    """
    dataset = get_dataset(ctx, request.dataset)
    test_dataset = None if request.test_dataset is None else get_dataset(ctx, request.test_dataset)
    scale = (request.points or Points()) if request.family == "scorecard" else None
    request = without_removed_features(request.in_probabilities(scale), dataset)
    readings = with_policy_fields(ctx, request, dataset)
    request, withheld = with_protected(request, dataset, revealing or {})
    check_roles(request, dataset)
    features, warnings = choose_features(request, dataset, readings, withheld)
    check_categories(ctx, dataset, [name for name in (*features, *request.protected) if name not in request.derived])
    check_tables(ctx, request, dataset, readings, features)
    where = read_where(request.where, readings)
    read = {"feature_info": read_orders(request.feature_info, readings), "where": where}
    request = request.model_copy(update=read)
    setup = _setup(request, dataset, test_dataset)
    sample = choose_sample(ctx, request, dataset, readings)
    targets = sample.targets
    classes = sample.classes
    setup = setup.model_copy(update={"sample": sample.account})
    warnings += sample.warnings

    reading = class_reading(setup, readings)
    favorable = None
    if request.favorable is not None:
        if not classes:
            detail = f"favorable is for classification, and {request.target!r} is read as a number."
            raise Invalid("bad_favorable", f"{detail} Remove it, or give task classification.", "favorable")
        favorable = find_label(request.favorable, classes, reading, "favorable")
    costs = request.costs and by_label(request.costs, classes, reading, "costs")
    params, tune = _class_weights_by_label(request.params, request.tune, classes, reading)

    held_out = np.zeros(dataset.rows, np.bool_)
    held_out[targets.usable] = holdout(targets.y[targets.usable], len(classes), setup.test_fraction or 0, request.seed)
    if setup.test_from is not None:
        held_out, undated = later_rows(ctx, dataset, setup.test_from, targets, classes)
        warnings += undated
    if setup.test_fraction and not held_out.any():
        warnings.append(Notice("no_test_rows", "There are too few rows to hold any out, so nothing was tested."))

    n_rows = int(targets.usable.sum() - held_out.sum())
    if request.family == "scorecard" and len(classes) > 2 and request.labels is None:
        detail = f"A scorecard needs two classes, and this target has {len(classes)} classes. Train a tree instead."
        raise InputError(f"{detail} {LABELS_ADVICE}", "family")
    check_family(request.family, params, tune, request.points, len(classes), favorable)
    check_choice(params, tune, "classification" if classes else "regression", len(classes), n_rows)
    check_decision(classes, favorable, request.cutoff, costs, request.approval_rate)
    check_has_cutoff(request, classes, favorable)
    if request.approval_rate is not None and request.approval_rate * n_rows < 1 and request.weight is None:
        detail = f"An approval_rate of {request.approval_rate:g} would refuse everyone. Give a share, such as 0.7."
        raise Invalid("approval_rate_unreachable", detail, "approval_rate")
    is_left_open = (request.cutoff, request.costs, request.approval_rate) == (None, None, None)
    match_outcomes = is_left_open and is_automatic(params, tune) and len(classes) == 2 and favorable is not None
    # A cutoff that depends on the model is not known yet. The job warns if it leaves the refer band empty.
    if favorable is not None and request.approval_rate is None and not match_outcomes:
        cutoff = cutoff_for_costs(classes, favorable, costs) if costs else request.cutoff
        cutoff = DEFAULT_CUTOFF if cutoff is None else cutoff
        check_band(request.refer_from, cutoff, scale if request.speaks_in_scores else None)
    rules = read_rules(request.rules, readings, request.target)
    check_grades(request.grades, has_scores=scale is not None)
    formulas = formulas_in(readings)
    ruled = [condition.feature for rule in rules for condition in rule.when]
    parts = [part for name in formulas for part in parts_behind(name, formulas)]
    inputs = list(dict.fromkeys([*features, *ruled, *formulas, *parts]))
    columns = [_bare_column(request, name, readings[name]) for name in inputs]
    _check_columns(request, columns, readings, classes, favorable)
    if test_dataset is not None:
        tested_by = [condition.feature for condition in where]
        in_files = [name for name in (*inputs, *tested_by) if name in dataset.positions]
        _check_test_columns(test_dataset, setup, in_files)
        tested = _test_sample(ctx, test_dataset, setup, classes, readings)
        setup = setup.model_copy(update={"test_sample": tested})
        warnings += _test_rows_left_out(tested, setup.target)
        if test_dataset.sha256 == dataset.sha256:
            message = (
                "The test data set is the same file as the training one, so the test metrics may flatter the tree."
            )
            warnings.append(Notice("tested_on_training_file", message))
    return TrainingPlan(
        setup=setup,
        readings=readings,
        features=features,
        classes=classes,
        favorable=favorable,
        held_out=held_out,
        directions=request.monotonic,
        params=params,
        tune=tune,
        costs=costs,
        match_outcomes=match_outcomes,
        policy=Policy(favorable, request.cutoff, {}, request.refer_from, tuple(rules), tuple(request.grades)),
        warnings=warnings,
    )


def readings_of(dataset: Dataset) -> dict[str, Reading]:
    """How the new version reads each column: by the latest rules, whichever release stored its data set."""
    readings = {}
    for column in dataset.columns:
        zero_one = 0 < column.distinct <= 2 and all(each.value in (0, 1) for each in column.commonest)
        readings[column.name] = replace(dataset.readings[column.name], format_version=FORMAT_VERSION, zero_one=zero_one)
    return readings


def with_policy_fields(ctx: Context, request: TrainRequest, dataset: Dataset) -> dict[str, Reading]:
    """The readings of the data set's columns, and of the request's inputs and derived fields."""
    readings = with_inputs(readings_of(dataset), request.inputs, request.rules, request.target)
    codes_in = codes_in_dataset(ctx, dataset.id, readings, request.feature_info)
    readings = with_derived(readings, request.derived, request.target, codes_in)
    check_derived_info(readings, request.feature_info)
    return readings


def _setup(request: TrainRequest, dataset: Dataset, test_dataset: Dataset | None) -> Setup:
    given = [field for field in ("test_fraction", "test_dataset", "test_from") if getattr(request, field)]
    if len(given) > 1:
        raise Invalid("two_test_sets", f"Give {given[0]} or {given[1]}, not both.", given[0])
    fraction = DEFAULT_TEST_FRACTION if request.test_fraction is None else request.test_fraction
    shared = Setup.model_fields.keys() & TrainRequest.model_fields.keys()
    fields = {field: getattr(request, field) for field in shared}
    fields["test_fraction"] = None if test_dataset or request.test_from else fraction
    fields["feature_info"] = with_labels(request.feature_info, dataset.labels)
    return Setup(
        **fields,
        dataset_name=dataset.name,
        dataset_sha256=dataset.sha256,
        test_dataset_sha256=test_dataset.sha256 if test_dataset else None,
    )


def _class_weights_by_label(
    params: Params | None, tune: Tune | None, classes: tuple[Label, ...], reading: Reading
) -> tuple[Params | None, Tune | None]:
    def spelled(weights: Any, field: str) -> Any:
        return by_label(weights, classes, reading, field) if isinstance(weights, Mapping) else weights

    if params is not None:
        params = replace(params, class_weight=spelled(params.class_weight, "params.class_weight"))
    if tune is not None and tune.grid and "class_weight" in tune.grid:
        tried = [spelled(weights, "tune.grid.class_weight") for weights in tune.grid["class_weight"]]
        tune = replace(tune, grid=tune.grid | {"class_weight": tried})
    return params, tune


def _bare_column(request: TrainRequest, name: str, reading: Reading) -> Column:
    """A column as far as it is known without its rows: its type, its categories and their order."""
    column = Column(name, reading.type, reading.labels)
    return replace(column, order=order_in_training(request, column, request.feature_info.get(name)))


def order_in_training(request: TrainRequest, column: Column, info: FeatureInfo | None) -> tuple[str, ...]:
    """A column's order. The one that it spells counts under the safeguards, or if `monotonic` gives it a direction."""
    is_directed = SIGNS[request.monotonic.get(column.name, "none")] != 0
    return order_of(column, info, recognise=is_directed or is_safeguarded(request.params, request.tune))


def _check_columns(
    request: TrainRequest,
    columns: list[Column],
    readings: Mapping[str, Reading],
    classes: tuple[Label, ...],
    favorable: int | None,
) -> None:
    signs = signs_by_position(columns, request.monotonic)
    check_monotonic(columns, signs, len(classes), request.params)
    if signs and classes and favorable is None:
        detail = "monotonic constrains the probability of the favorable label. Give favorable too."
        raise Invalid("favorable_needed", detail, "monotonic")
    check_feature_info(columns, request.feature_info, request.protected)
    for name, edges in request.bands.items():
        check_bands(Column(name, readings[name].type), edges)


def _check_test_columns(dataset: Dataset, setup: Setup, features: list[str]) -> None:
    known = dict.fromkeys(column.name for column in dataset.columns)
    for name in (setup.target, setup.weight, *features):
        if name is not None and name not in known:
            detail = f"The test data set has no column {name!r}, which training uses. {suggestion(name, known)}"
            raise Invalid("unknown_column", detail, "test_dataset")


def _test_sample(
    ctx: Context, dataset: Dataset, setup: Setup, classes: tuple[Label, ...], readings: Mapping[str, Reading]
) -> Sample:
    """The account of a test data set's rows. Some must be left."""
    steps, _ = where_steps(ctx, dataset, setup.where, readings)
    targets = load_targets(ctx, dataset.id, setup, classes, readings, "test_dataset")
    if not targets.usable.any():
        lacked = "an outcome and is in the sample" if setup.defines_sample else f"a {setup.target!r}"
        detail = f"No row of the test data set has {lacked}. Send one with outcomes."
        raise Invalid("empty_target", detail, "test_dataset")
    return account_of(setup, steps, targets, classes)


def _test_rows_left_out(sample: Sample, target: str) -> list[Notice]:
    """A warning about any test rows that were left out, though not at the request's word."""
    count = sum(step.left_out for step in sample.steps if step.step in ("missing_target", "zero_weight"))
    message = f"Test rows left out for no target, or a weight of 0: {count:,}."
    return [Notice("test_rows_left_out", message, target)] if count else []
