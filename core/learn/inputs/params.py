"""The parameters of a tree, and the checks that need no rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Task
from whytree.core.schema.columns import Column, Label, label_key

Criterion: TypeAlias = Literal["gini", "entropy", "error", "squared_error", "absolute_error", "r2"]
CategoricalSplit: TypeAlias = Literal["subset", "one_vs_rest", "multiway"]
Prune: TypeAlias = Literal["reduced_error", "cost_complexity"]

CRITERIA: dict[Task, tuple[Criterion, ...]] = {
    "classification": ("gini", "entropy", "error"),
    "regression": ("squared_error", "absolute_error", "r2"),
}
"""Each task's criteria, the default first."""


# The parameters with which the exact learner grows and prunes one tree.
@dataclass(frozen=True)
class Params:
    """How a tree is grown and pruned. Names, meanings and defaults are scikit-learn's where it has them.

    Where a parameter takes a count or a share, a whole number is a count, whatever its type.

    A `purity` is the sum of the classes' squared shares. For a number it is R squared: that of the node's own line
    under `r2`, and otherwise the share of the root's impurity that the node no longer has. Sample weights and
    `class_weight` multiply, and limits on rows count rows and not weight. `class_weight` is keyed by label, or by the
    label as text.
    """

    criterion: Criterion | None = field(
        default=None,
        metadata={
            "description": "The impurity that splits reduce. By default `gini`, or `squared_error` for a number."
        },
    )
    max_depth: int | None = field(default=None, metadata={"description": "The most splits on a path."})
    min_samples_split: int | float = field(
        default=2, metadata={"description": "The fewest rows in a node that splits, as a count or a share."}
    )
    min_samples_leaf: int | float = field(default=1, metadata={"description": "The fewest rows in a leaf, likewise."})
    min_weight_fraction_leaf: float = field(
        default=0.0, metadata={"description": "A leaf's least share of the total weight."}
    )
    max_leaf_nodes: int | None = field(
        default=None, metadata={"description": "The most leaves. The tree then grows best first."}
    )
    min_impurity_decrease: float = field(
        default=0.0, metadata={"description": "A split's least gain, times its node's share of the weight."}
    )
    max_features: int | float | Literal["sqrt", "log2"] | None = field(
        default=None, metadata={"description": "How many features are drawn at each node, or what share."}
    )
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = field(
        default=None, metadata={"description": "`balanced`, or a weight for each label."}
    )
    categorical_split: CategoricalSplit = field(
        default="subset",
        metadata={"description": "The best two groups, one category against the others, or a branch for each."},
    )
    purity: float | None = field(
        default=None,
        metadata={"description": "Stop at a node whose sum of squared class shares, or R squared, reaches this."},
    )
    ccp_alpha: float = field(default=0.0, metadata={"description": "Prune at this price for each leaf."})
    prune: Prune | None = field(default=None, metadata={"description": "Prune by the error on rows set aside."})
    validation_fraction: float = field(default=0.1, metadata={"description": "The share that `prune` sets aside."})


def check_params(params: Params, task: Task) -> Params:
    """Check `params`, and return them with the criterion filled in and plain Python numbers, counts as `int`.

    Raises `InputError`.
    """
    p = params
    checked = replace(
        p,
        criterion=_choice("criterion", CRITERIA[task][0] if p.criterion is None else p.criterion, CRITERIA[task], task),
        max_depth=None if p.max_depth is None else _count("max_depth", p.max_depth, 1),
        min_samples_split=_count_or_share("min_samples_split", p.min_samples_split, 2),
        min_samples_leaf=_count_or_share("min_samples_leaf", p.min_samples_leaf, 1),
        min_weight_fraction_leaf=_at_most_half("min_weight_fraction_leaf", p.min_weight_fraction_leaf),
        max_leaf_nodes=None if p.max_leaf_nodes is None else _count("max_leaf_nodes", p.max_leaf_nodes, 2),
        min_impurity_decrease=_not_negative("min_impurity_decrease", p.min_impurity_decrease),
        max_features=_max_features(p.max_features),
        class_weight=_class_weight(p.class_weight, task),
        categorical_split=_choice("categorical_split", p.categorical_split, get_args(CategoricalSplit)),
        purity=None if p.purity is None else _share("purity", p.purity, whole_too=True),
        ccp_alpha=_not_negative("ccp_alpha", p.ccp_alpha),
        prune=None if p.prune is None else _choice("prune", p.prune, get_args(Prune)),
        validation_fraction=_share("validation_fraction", p.validation_fraction, whole_too=False),
    )
    if checked.prune == "cost_complexity" and checked.ccp_alpha > 0:
        message = "prune=cost_complexity chooses ccp_alpha on validation rows. Give one of the two, not both."
        raise InputError(message, "params.ccp_alpha")
    return checked


def check_monotonic(
    columns: Sequence[Column], monotonic: Sequence[int] | None, n_classes: int, params: Params | None
) -> None:
    """Refuse constraints that no tree of this kind can keep. `n_classes` is 0 for regression."""
    if monotonic is None:
        return
    if len(monotonic) != len(columns) or any(sign not in (-1, 0, 1) for sign in monotonic):
        raise InputError(f"monotonic needs one of -1, 0 and 1 for each of the {len(columns)} features.", "monotonic")
    constrained = [column for column, sign in zip(columns, monotonic, strict=True) if sign]
    for column in constrained:
        if not column.is_ordered:
            message = (
                f"{column.name!r} is categorical, and has no order to keep. Give it an order in feature_info, or remove"
                " it from monotonic."
            )
            raise InputError(message, "monotonic")
    if constrained and n_classes > 2:
        message = f"monotonic needs two classes or a numeric target, and this target has {n_classes} classes."
        raise InputError(message, "monotonic")
    if constrained and params is not None and params.criterion == "r2":
        message = "monotonic cannot be kept by the linear leaves of criterion r2. Use squared_error or absolute_error."
        raise InputError(message, "monotonic")


def check_class_weight(params: Params, classes: Sequence[Label]) -> dict[int, float]:
    """The weights that `class_weight` names, by position in `classes`. Refuses a label that is not among them."""
    if not isinstance(params.class_weight, Mapping):
        return {}
    positions: dict[Label, int] = {label_key(label): position for position, label in enumerate(classes)}
    positions.update({label: position for position, label in enumerate(classes)})
    for label in params.class_weight:
        if label not in positions:
            known = ", ".join(repr(label_key(label)) for label in classes[:20])
            message = f"params.class_weight names {label!r}, which is no class of the target. Choose from {known}."
            raise InputError(message, "params.class_weight")
    return {positions[label]: weight for label, weight in params.class_weight.items()}


def rows_for(count_or_share: float, n_rows: int, least: int) -> int:
    """Turn a checked `min_samples_split` or `min_samples_leaf` into a number of rows."""
    return max(least, math.ceil(count_or_share * n_rows) if count_or_share < 1 else int(count_or_share))


def features_for(params: Params, n_features: int) -> int:
    """Turn a checked `max_features` into a number of features."""
    wanted = params.max_features
    if wanted is None:
        return n_features
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(n_features) if wanted == "sqrt" else math.log2(max(n_features, 1))))
    return min(n_features, max(1, int(wanted * n_features if wanted < 1 else wanted)))


def _refusal(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name} must be {wanted}, not {value!r}.", f"params.{name}")


def _number(value: object) -> float:
    """A finite number as a float. Anything else is NaN, which fails every comparison."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return math.nan
    try:
        return float(value) if math.isfinite(value) else math.nan
    except OverflowError:
        return math.nan


def _choice(name: str, value: Any, choices: Sequence[str], task: str = "") -> Any:
    if not isinstance(value, str) or value not in choices:
        raise _refusal(name, f"one of {', '.join(choices)}" + (f" for {task}" if task else ""), value)
    return value


def _count(name: str, value: object, least: int, otherwise: str = "") -> int:
    number = _number(value)
    if not (number >= least and number.is_integer()):
        raise _refusal(name, f"a whole number of at least {least}{otherwise}", value)
    return int(number)


def _count_or_share(name: str, value: object, least: int) -> int | float:
    number = _number(value)
    return number if 0 < number < 1 else _count(name, value, least, ", or a share between 0 and 1")


def _share(name: str, value: object, *, whole_too: bool) -> float:
    number = _number(value)
    if not (0 < number < 1 or (whole_too and number == 1)):
        raise _refusal(name, f"above 0 and {'at most' if whole_too else 'below'} 1", value)
    return number


def _at_most_half(name: str, value: object) -> float:
    if not 0 <= _number(value) <= 0.5:
        raise _refusal(name, "a share from 0 to 0.5", value)
    return _number(value)


def _not_negative(name: str, value: object) -> float:
    if not _number(value) >= 0:
        raise _refusal(name, "a finite number of at least 0", value)
    return _number(value)


def _max_features(value: Any) -> Any:
    if value is None or (isinstance(value, str) and value in ("sqrt", "log2")):
        return value
    number = _number(value)
    return number if 0 < number < 1 else _count("max_features", value, 1, ", a share between 0 and 1, sqrt or log2")


def _class_weight(value: Any, task: Task) -> Any:
    if value is None:
        return None
    if task == "regression":
        raise InputError("class_weight is for classification. Use sample weights instead.", "params.class_weight")
    if isinstance(value, str) and value == "balanced":
        return value
    if not isinstance(value, Mapping) or not all(_number(weight) >= 0 for weight in value.values()):
        raise _refusal("class_weight", "balanced, or a finite weight of at least 0 for each label", value)
    return {label: float(weight) for label, weight in value.items()}
