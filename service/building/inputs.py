"""A policy's own inputs and derived fields, as readings beside those of the data set's columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from whytree.core.analysis.explain.feature_info import FeatureInfo, code_meanings
from whytree.core.kit.feedback import InputError
from whytree.core.learn.inputs.codes import codes_of
from whytree.core.policy.rules import Rule
from whytree.core.schema.columns import Label
from whytree.core.schema.formulas import Formula, check_formulas, formula_error, place_of
from whytree.core.schema.reading import Reading, formulas_in, shown
from whytree.service.kit.context import Context
from whytree.service.populations.rows import load_column
from whytree.service.registry.content import Input

CodesIn: TypeAlias = Callable[[str], tuple[float, ...]]
"""The special codes of a column of numbers, by its name."""


def own_readings(readings: Mapping[str, Reading]) -> dict[str, Reading]:
    """The readings of the training file's columns, without those that a policy added."""
    own = {name: each for name, each in readings.items() if not (each.declared or each.formula)}
    return {name: replace(each, only_labels=False) for name, each in own.items()}


def with_inputs(
    readings: Mapping[str, Reading], inputs: Mapping[str, Input], rules: Sequence[Rule], target: str
) -> dict[str, Reading]:
    """The readings with one for each input. An input that names a column of the data set adds categories to it."""
    extended = dict(readings)
    for name, declared in inputs.items():
        field = f"inputs.{name}"
        if declared.values is not None and declared.type != "categorical":
            raise InputError(f"{field}.values is for categories. Leave it out, or change the type.", f"{field}.values")
        if name == target:
            raise InputError(f"{field} is the target, which is not known when deciding.", field)
        if name not in readings:
            _check_name(name, extended, field)
            reading = Reading(type=declared.type, declared=True)
            if declared.type == "categorical":
                reading = _with_labels(reading, declared.values or _named_by(rules, name), field)
            extended[name] = replace(reading, only_labels=declared.values is not None)
        elif readings[name].type != declared.type:
            why = f"the data set has this column, of the type {readings[name].type}"
            raise InputError(
                f"{field} is {declared.type}, but {why}. Give that type, or another name.", f"{field}.type"
            )
        elif readings[name].labels:  # without any, rules' categories are taken on trust already
            reading = _with_labels(readings[name], declared.values or (), field)
            # A list of all its categories is closed, so that a flag stays checked once training files have it.
            listed = set(map(reading.read, declared.values or ()))
            extended[name] = replace(reading, only_labels=listed.issuperset(reading.labels))
    return extended


def with_derived(
    readings: Mapping[str, Reading],
    derived: Mapping[str, str],
    target: str,
    codes_in: CodesIn,
    fixed: Mapping[str, Formula] | None = None,
) -> dict[str, Reading]:
    """The readings with one for each derived field. Those that are `fixed` went into a training, and cannot change."""
    fixed = fixed or {}
    formulas = {name: Formula(text) for name, text in derived.items()}
    taken = dict(readings)
    for name in formulas:
        _check_name(name, taken, f"derived.{name}")
        taken[name] = Reading(type="numeric")
    check_formulas({**fixed, **formulas}, {name: reading.type for name, reading in readings.items()})
    for name, formula in formulas.items():
        if target in formula.parts:
            why = f"{target!r} is the target, which is not known when deciding."
            raise formula_error(name, formula, place_of(formula, target), why)
        if name in fixed and not formula.is_same_as(fixed[name]):
            why = f"The model was trained with this field as {fixed[name].text!r}. Train anew to change its formula."
            raise InputError(f"derived.{name}: {why}", f"derived.{name}")
        amounts = (part for part in formula.parts if part in readings and readings[part].type == "numeric")
        formulas[name] = replace(formula, codes={part: codes for part in amounts if (codes := codes_in(part))})
    # The order that was given is kept, since it settles that of the columns, which is in the fingerprint.
    formulas = {name: formula for name, formula in fixed.items() if name not in formulas} | formulas | dict(fixed)
    return {**readings, **{name: Reading(type="numeric", formula=formula) for name, formula in formulas.items()}}


def codes_in_dataset(
    ctx: Context, dataset: str, readings: Mapping[str, Reading], info: Mapping[str, FeatureInfo]
) -> CodesIn:
    """Gives the codes that `info` states for a column, or else those that are found in a data set."""

    @cache
    def codes_in(name: str) -> tuple[float, ...]:
        if readings[name].declared:
            return tuple(sorted(code_meanings(info.get(name, FeatureInfo()))))
        return codes_of(*load_column(ctx, dataset, name), info.get(name))

    return codes_in


def check_derived_info(readings: Mapping[str, Reading], feature_info: Mapping[str, FeatureInfo]) -> None:
    """Refuse a limit on advice that is set on a derived field, where it would do nothing."""
    for name, formula in formulas_in(readings).items():
        info = feature_info.get(name, FeatureInfo())
        limits = {"min": info.min is not None, "max": info.max is not None, "mutable": info.mutable is False}
        if option := next((option for option, is_set in limits.items() if is_set), None):
            field = f"feature_info.{name}.{option}"
            parts = ", ".join(map(repr, formula.parts))
            raise InputError(f"{field} limits advice, which changes only a formula's parts. Set it on {parts}.", field)


def _check_name(name: str, taken: Mapping[str, Reading], field: str) -> None:
    """Refuse a name that is blank or padded, or that a file could not tell from one in use."""
    if not name or name != name.strip():
        raise InputError(f"{field} needs a name, with no space at either end.", field)
    if same := next((other for other in taken if other.casefold() == name.casefold()), None):
        raise InputError(f"{field} has the name of the column {same!r}. Choose another.", field)


def _named_by(rules: Sequence[Rule], name: str) -> list[Label]:
    """The values that some rules list for a column."""
    operands = (each.operand for rule in rules for each in rule.when if each.feature == name)
    return [value for operand in operands if isinstance(operand, list) for value in operand]


def _with_labels(reading: Reading, values: Sequence[Label], field: str) -> Reading:
    """A reading that also knows some categories, each as it is first spelt."""
    known = {label.casefold() for label in reading.labels}
    added = []
    for value in values:
        label = None
        with suppress(ValueError):
            label = reading.read(value)
        if not isinstance(label, str):
            raise InputError(f"{field}.values has {shown(value)}, which stands for a missing value.", f"{field}.values")
        if label not in reading.labels and (reading.match_case or label.casefold() not in known):
            added.append(label)
            known.add(label.casefold())
    return replace(reading, labels=tuple(dict.fromkeys([*reading.labels, *added])))
