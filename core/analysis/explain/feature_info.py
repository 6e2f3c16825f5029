"""What a lender tells us about a feature: how to name it, and how it may change."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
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
    """`label` replaces the column's name in text. `reason` and `reason_code` are given when the feature hurt.

    The rest bound counterfactuals. `min` and `max` are inclusive, and ISO dates for a date column. However
    `direction` is spelled, it is stored as `increasing` or `decreasing`. `codes` gives the values that are not
    amounts, each with its meaning or an empty text. `order` has categories from low to high, and `missing` says what a
    missing value means. `reason_low` and `reason_high` take the place of `reason` on each side of a number that turns.
    """

    label: str | None = None
    reason: str | None = None
    reason_code: str | None = None
    mutable: bool | None = None
    direction: Literal["increasing", "increase", "up", "decreasing", "decrease", "down"] | None = None
    min: float | str | None = None
    max: float | str | None = None
    codes: dict[str, str] | None = None
    order: list[str] | None = None
    missing: str | None = None
    reason_low: str | None = None
    reason_high: str | None = None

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
