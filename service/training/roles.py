"""Which columns a request makes the target, the features and the protected attributes."""

from collections.abc import Iterator

from whytree.core.kit.feedback import Notice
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


def check_roles(request: TrainRequest, dataset: Dataset) -> None:
    """Refuse an unknown column, and a column with two roles that contradict each other."""
    known = dict.fromkeys(column.name for column in dataset.columns)
    named = dict(_named_columns(request))
    for field, names in named.items():
        seen = set()
        for name in names:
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


def choose_features(request: TrainRequest, dataset: Dataset, so_far: list[Notice]) -> tuple[list[str], list[Notice]]:
    """The features in the data set's order, which breaks ties between splits, and what the user should know."""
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
    if not features:
        reasons = "".join(f" {warning.message}" for warning in warnings)
        raise Invalid("no_features", f"No column is left to learn from. Name one in features.{reasons}", "features")
    for name in request.monotonic:
        if name not in features:
            detail = f"monotonic names {name!r}, which is not among the features. Remove it, or add it to features."
            raise Invalid("not_a_feature", detail, "monotonic")
    return features, warnings
