"""Which columns a request makes the target, the features and the protected attributes."""

from collections.abc import Iterator, Mapping

from whytree.core.kit.feedback import Notice
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.names import protected_attribute_in
from whytree.core.schema.reading import Reading, formulas_in
from whytree.service.datasets.schemas import Dataset
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.training.data_warnings import identifies_rows
from whytree.service.training.schemas import TrainRequest


def _dated_by(request: TrainRequest) -> list[str]:
    return [] if request.test_from is None else [request.test_from.column]


def _named_columns(request: TrainRequest) -> Iterator[tuple[str, list[str]]]:
    yield "target", [request.target]
    yield "weight", [] if request.weight is None else [request.weight]
    yield "test_from.column", _dated_by(request)
    for field in ("features", "exclude", "protected", "bands", "monotonic", "feature_info"):
        yield field, list(getattr(request, field) or [])


def _policy_fields(request: TrainRequest, field: str) -> list[str]:
    """The inputs and derived fields that one of the request's fields may name."""
    if field == "feature_info":
        return [*request.derived, *request.inputs]
    return list(request.derived) if field in ("features", "exclude", "monotonic") else []


def check_roles(request: TrainRequest, dataset: Dataset) -> None:
    """Refuse an unknown column, and a column with two roles that contradict each other."""
    named = dict(_named_columns(request))
    for field, names in named.items():
        known = dict.fromkeys([*dataset.positions, *_policy_fields(request, field)])
        seen = set()
        for name in names:
            if name not in known and name in request.derived:
                detail = f"{field} takes only columns of the data set, and {name!r} is derived. Name one of its parts."
                raise Invalid("unknown_column", detail, field)
            if name not in known:
                detail = f"{field} names {name!r}, which is not a column of the data set. {suggestion(name, known)}"
                raise Invalid("unknown_column", detail, field)
            if name in seen:
                raise Invalid("repeated_column", f"{field} names {name!r} twice. Name it once.", field)
            seen.add(name)
    clashes = [("target", "weight"), ("target", "features"), ("target", "protected"), ("features", "exclude")]
    for first, second in clashes:
        if both := sorted(set(named[first]) & set(named[second])):
            detail = f"{both[0]!r} is named in both {first} and {second}. Remove it from one of them."
            raise Invalid("conflicting_roles", detail, second)
    for name in request.bands:
        if name not in request.protected:
            raise Invalid("not_protected", f"bands names {name!r}, which is not protected. Add it there.", "bands")


def choose_features(
    request: TrainRequest, dataset: Dataset, readings: Mapping[str, Reading], so_far: list[Notice]
) -> tuple[list[str], list[Notice]]:
    """The features, and what the user should know. Their order breaks ties: the data set's, and then derived fields."""
    withheld = {request.target, request.weight, *request.protected, *request.exclude}
    withheld.update(_dated_by(request))  # every test row lies past the dates that a split on it could learn
    features = []
    warnings = list(so_far)
    for column in dataset.columns:
        name = column.name
        is_wanted = name not in withheld if request.features is None else name in request.features
        if not is_wanted:
            continue
        if identifies_rows(column, dataset.rows):
            if request.features is None:
                message = f"{name!r} identifies rows, so it was left out. Name it in features to use it."
                warnings.append(Notice("identifier", message, name))
                continue
            warnings.append(Notice("identifier", f"{name!r} identifies rows, so its splits will not carry over.", name))
        if name in request.protected:
            warnings.append(Notice("protected_feature", f"{name!r} is protected, and the tree may split on it.", name))
        features.append(name)
    for name in _derived_features(request, readings):
        features.append(name)
        for part in (each for each in parts_behind(name, formulas_in(readings)) if _is_protected(each, request)):
            message = f"The formula of {name!r} uses {part!r}, which is protected, and the model may split on it."
            warnings.append(Notice("protected_feature", message, part))
    if not features:
        reasons = "".join(f" {warning.message}" for warning in warnings)
        raise Invalid("no_features", f"No column is left to learn from. Name one in features.{reasons}", "features")
    for name in request.monotonic:
        if name not in features:
            detail = f"monotonic names {name!r}, which is not among the features. Remove it, or add it to features."
            raise Invalid("not_a_feature", detail, "monotonic")
    return features, warnings


def _derived_features(request: TrainRequest, readings: Mapping[str, Reading]) -> Iterator[str]:
    """The derived fields that are features. One that needs an input cannot be, since no training row has it."""
    formulas = formulas_in(readings)
    for name in formulas:
        lacking = [part for part in parts_behind(name, formulas) if readings[part].declared]
        if request.features is None:
            if not lacking and name not in request.exclude:
                yield name
        elif name in request.features:
            if lacking:
                detail = f"features names {name!r}, whose formula uses {lacking[0]!r}, which no training row has."
                raise Invalid("not_a_feature", f"{detail} Only rules can test it.", "features")
            yield name


def _is_protected(name: str, request: TrainRequest) -> bool:
    return name in request.protected or (request.favorable is not None and bool(protected_attribute_in(name)))
