"""What a lender tells us about a feature: how to name it, and how it may change."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from difflib import get_close_matches
from typing import Literal, NoReturn

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Column, days_of
from whytree.core.schema.order import spelled_order

MOST_CODES = 100
_DIRECTIONS = {"increase": "increasing", "up": "increasing", "decrease": "decreasing", "down": "decreasing"}


@dataclass(frozen=True)
class FeatureInfo:
    """What a lender says of one column: how to word it, what its values mean, and how advice may change it.

    However `direction` is spelled, it is stored as `increasing` or `decreasing`. `direction`, `min` and `max` are
    refused on a feature that is protected or not mutable. Categories take no `min` or `max`, and need an order to take
    `direction`, `reason_low` or `reason_high`. A text has at most 1,000 characters.
    """

    label: str | None = field(
        default=None, metadata={"description": 'Replaces the name in sentences. It should read well before "is".'}
    )
    reason: str | None = field(default=None, metadata={"description": "Your wording for an adverse factor."})
    reason_code: str | None = field(default=None, metadata={"description": "Your code for that factor."})
    mutable: bool | None = field(
        default=None, metadata={"description": "Whether advice may change it. By default, training judges."}
    )
    direction: Literal["increasing", "increase", "up", "decreasing", "decrease", "down"] | None = field(
        default=None, metadata={"description": "The only way that advice may move it."}
    )
    min: float | str | None = field(
        default=None, metadata={"description": "The least number or ISO date that advice may propose."}
    )
    max: float | str | None = field(default=None, metadata={"description": "The greatest."})
    codes: dict[str, str] | None = field(
        default=None,
        metadata={
            "description": 'Values that are not amounts, with their meanings: `{"-7": "never late"}`. `{}` says there '
            "are none."
        },
    )
    order: list[str] | None = field(
        default=None, metadata={"description": "Categories from low to high. `[]` says they have no order."}
    )
    missing: str | None = field(
        default=None, metadata={"description": 'What a missing value means, such as "never late".'}
    )
    reason_low: str | None = field(
        default=None, metadata={"description": "Replaces `reason` for a value that is too low."}
    )
    reason_high: str | None = field(
        default=None, metadata={"description": "Replaces `reason` for a value that is too high."}
    )

    def __post_init__(self) -> None:
        if self.direction in _DIRECTIONS:
            object.__setattr__(self, "direction", _DIRECTIONS[self.direction])


def with_labels(info: Mapping[str, FeatureInfo], labels: Mapping[str, str]) -> dict[str, FeatureInfo]:
    """The same `info`, in which a column that was given no label has the one in `labels`."""
    labelled = dict(info)
    for name, label in labels.items():
        entry = info.get(name, FeatureInfo())
        labelled[name] = replace(entry, label=entry.label or label)
    return labelled


def code_meanings(info: FeatureInfo) -> dict[float, str]:
    """What each of a feature's special codes means, by its number."""
    return {float(code): meaning.strip() for code, meaning in (info.codes or {}).items()}


def permitted_range(column: Column, info: FeatureInfo) -> tuple[float, float]:
    """A feature's `min` and `max`, encoded, with infinities where there is none."""
    return (
        -math.inf if info.min is None else _encoded_bound(column, "min", info.min),
        math.inf if info.max is None else _encoded_bound(column, "max", info.max),
    )


def check_feature_info(columns: Sequence[Column], info: Mapping[str, FeatureInfo], protected: Collection[str]) -> None:
    """Refuse entries that name no column, or contradict it or themselves. A protected column need not be a feature."""
    by_name = {column.name: column for column in columns}
    for name, entry in info.items():
        if name not in by_name and name not in protected:
            near = get_close_matches(name, by_name, n=1)
            advice = f"Did you mean {near[0]!r}?" if near else "Remove it, or make it a feature."
            raise InputError(f"feature_info names {name!r}, which is not a feature. {advice}", f"feature_info.{name}")
        for option in ("label", "reason", "reason_code", "missing", "reason_low", "reason_high"):
            text = getattr(entry, option)
            if text is not None and not text.strip():
                _refuse(name, option, "is blank. Give some text, or leave it out.")
        if entry.codes:
            _check_codes(name, by_name.get(name), entry)
        for option in ("reason_low", "reason_high"):
            if getattr(entry, option) is not None and name in by_name and not _has_order(by_name[name], entry):
                _refuse(
                    name, option, f"needs an order, but {name!r} holds categories with none. Give order, or reason."
                )
        limits = [option for option in ("direction", "min", "max") if getattr(entry, option) is not None]
        if not limits:
            continue
        if name in protected:
            _refuse(name, limits[0], f"limits a change, but {name!r} is protected and never changed. Leave it out.")
        if entry.mutable is False:
            _refuse(name, limits[0], "limits a change, but mutable is false. Leave one of the two out.")
        if not _has_order(by_name[name], entry):
            _refuse(name, limits[0], f"needs an order, but {name!r} holds categories with none. Leave it out.")
        if by_name[name].type == "categorical" and limits != ["direction"]:
            _refuse(name, limits[-1], f"needs a number or a date, but {name!r} holds categories. Leave it out.")
        _check_limits(by_name[name], entry)


def _has_order(column: Column, info: FeatureInfo) -> bool:
    """Whether a column's values run from low to high: as numbers do, as the lender says, or as its categories spell."""
    if info.order is not None:
        return column.type != "categorical" or bool(info.order)
    return column.is_ordered or bool(spelled_order(column.name, column.categories))


def _check_codes(name: str, column: Column | None, info: FeatureInfo) -> None:
    if column is None or column.type != "numeric":
        _refuse(name, "codes", "is for a feature that holds numbers. Leave it out.")
    try:
        codes = code_meanings(info)
    except ValueError:
        codes = {math.nan: ""}
    if not all(map(math.isfinite, codes)) or len(codes) < len(info.codes or ()):
        _refuse(name, "codes", 'must have distinct numbers as its keys, as in {"-7": "never late"}.')
    if len(codes) > MOST_CODES:
        _refuse(
            name, "codes", f"has {len(codes):,} entries, and the limit is {MOST_CODES}. Make the column a category."
        )


def _check_limits(column: Column, info: FeatureInfo) -> None:
    if info.direction not in (None, "increasing", "decreasing"):
        _refuse(column.name, "direction", 'must be "increasing" or "decreasing".')
    low, high = permitted_range(column, info)
    if low > high:
        _refuse(column.name, "min", f"is {info.min}, which is above its max of {info.max}. Swap or widen them.")


def _encoded_bound(column: Column, option: str, bound: float | str) -> float:
    if column.type == "date":
        try:
            return days_of(datetime.fromisoformat(bound))  # type: ignore[arg-type]
        except (TypeError, ValueError):
            _refuse(column.name, option, 'must be a date with no time zone, such as "2024-01-31".')
    if isinstance(bound, str) or not math.isfinite(bound):
        _refuse(column.name, option, "must be a finite number.")
    return float(bound)


def _refuse(name: str, option: str, problem: str) -> NoReturn:
    field = f"feature_info.{name}.{option}"
    raise InputError(f"{field} {problem}", field)
