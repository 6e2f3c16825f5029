"""Learning what advice may change, and how. docs/reference/reasons.md lists the limits.

No advice is better than absurd advice, so a feature in doubt is left alone. A number that turns moves only the way that
everybody expects. An unordered category that the lender has made mutable moves only to a common one that clearly does
better. A number with few different values moves only to one that people really have.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from whytree.core.analysis.explain.advice import MISSING, ColumnWords, Guidance, Latitude
from whytree.core.analysis.explain.feature_info import FeatureInfo, permitted_range
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.inputs.column_words import column_words
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import SIGNS, Trend
from whytree.core.learn.inputs.holdout import sample
from whytree.core.learn.inputs.lenders_wording import misworded
from whytree.core.schema.ages import holds_age
from whytree.core.schema.columns import EXACT, Column
from whytree.core.schema.expectations import expected_sign
from whytree.core.schema.names import says, words_of
from whytree.core.schema.topics import names_circumstance, names_credit_held, names_request, names_time_served

_MOST_ROWS = 200_000
_TAIL = 0.01  # at each end, the share of people whose values are too rare to propose
_FEW_VALUES = 30
_QUANTILES = 51
_SAYS_NOTHING = {"unknown", "other", "others", "unspecified", "undisclosed", "missing"}
_GRADE = re.compile(r"[A-Z]{1,3}[ -]?\d?[-+]?")


def learn_guidance(
    data: TrainingData,
    trends: Mapping[str, Trend],
    monotonic: Mapping[str, str],
    feature_info: Mapping[str, FeatureInfo],
    protected: Collection[str],
    kept: Mapping[str, str] | None = None,
) -> Guidance:
    """Learn from the rows which features advice may change, in which direction and how far.

    `monotonic` is as it was given, and `kept` has the directions that the model keeps, however weak their trends.
    Either may say that a feature has none.
    """
    words = column_words(data.columns, feature_info)
    signs = {}
    latitudes = {}
    neutral = []
    data = sample(data, _MOST_ROWS, 0)
    for at, column in enumerate(data.columns):
        name = column.name
        info = feature_info.get(name, FeatureInfo())
        if (trend := trends.get(name)) is None:
            continue
        given = info.direction or monotonic.get(name)
        direction = given or (kept or {}).get(name)
        signs[name] = SIGNS[direction] if direction else trend.sign
        supported = signs[name] if given else _supported_sign(column, info, trend, signs[name])
        is_plain = supported or (signs[name] and signs[name] == expected_sign(name))
        if not is_plain or (_is_circumstance(column) and not _is_opened(info)):
            neutral.append(name)  # "too low" would read as advice to raise it
        if name not in protected and may_change(column, info, words[name]):
            turns = direction == "none" and not given
            advised = expected_sign(name) if turns else supported  # less debt is sound advice as far as the turn
            latitude = latitude_of(replace(column, order=order_in(column, words)), data.X[:, at], info, trend, advised)
            if latitude.sign or latitude.better or latitude.when_missing is not None:
                latitudes[name] = latitude
    signs = {name: sign for name, sign in signs.items() if sign}
    return Guidance(signs, latitudes, neutral, words, misworded(data.columns, signs, feature_info, monotonic))


def order_in(column: Column, words: Mapping[str, ColumnWords]) -> tuple[str, ...]:
    """A column's own order, or else the one that is stored with its words."""
    return column.order or tuple(words[column.name].order)


def may_change(column: Column, info: FeatureInfo, words: ColumnWords) -> bool:
    """Whether advice may change a column at all. No list of names is whole, so a category or a flag needs consent."""
    if info.mutable is False or holds_age(column):
        return False
    if _is_opened(info):
        return True
    if column.type == "date" or _is_circumstance(column):
        return False
    if column.type == "numeric":
        return words.kind not in ("flag", "group")
    order = column.order or words.order
    is_scale = len(order) > 2 and not all(map(_GRADE.fullmatch, order))
    return is_scale or (bool(order) and names_request(column.name))


def moves_in_order(column: Column, sign: int, proposable: Collection[int]) -> dict[int, list[int]]:
    """For each ordered category, those of `proposable` that lie beyond it toward `sign`, the nearest first."""
    line = [int(column.positions[category]) for category in column.order][::sign]
    moves = {old: [new for new in line[place + 1 :] if new in proposable] for place, old in enumerate(line)}
    return {old: others for old, others in moves.items() if others}


def _is_circumstance(column: Column) -> bool:
    """Whether a column is not the applicant's to change. Days that are counted back from today are a date."""
    is_counted_back = column.high is not None and column.high <= 0 and says(column.name, "days|months")
    return is_counted_back or names_circumstance(column.name)


def _is_opened(info: FeatureInfo) -> bool:
    """Whether the lender has said that a feature may change, or how."""
    return bool(info.mutable) or any(each is not None for each in (info.direction, info.min, info.max))


def _supported_sign(column: Column, info: FeatureInfo, trend: Trend, sign: int) -> int:
    """A learned direction if an applicant can be told of it, and otherwise 0.

    The rows must show it: steadily, unless it is what everybody expects. One that goes against that is never told.
    """
    usual = expected_sign(column.name)
    if sign == usual:
        return sign if trend.sign == sign or trend.finding == "turns" else 0
    if sign != trend.sign or usual:
        return 0
    return sign if trend.finding == "steady" or _is_opened(info) else 0


def latitude_of(column: Column, values: Floats, info: FeatureInfo, trend: Trend, sign: int) -> Latitude:
    """How advice may change a column that it may change. `sign` is its supported direction."""
    is_request = names_request(column.name) and column.is_ordered
    if is_request and not info.direction:
        sign = -1  # asking for less harms nobody, and nobody is told to borrow more
    elif names_time_served(column.name) and not _is_opened(info):
        sign = 0
    elif sign > 0 and names_credit_held(column.name) and not _is_opened(info):
        sign = 0  # nor is anybody told to take on more credit
    if column.type == "categorical":
        latitude = _for_categories(column, values, sign if column.order else 0, info, trend)
    else:
        latitude = _for_amounts(column, values, sign, info)
        if MISSING not in trend.better or info.missing:
            latitude = replace(latitude, when_missing=None)
    return replace(latitude, is_request=is_request)


def _for_categories(column: Column, values: Floats, sign: int, info: FeatureInfo, trend: Trend) -> Latitude:
    """The changes of category that advice may propose. Nobody can be advised to become "unknown"."""
    named = [_SAYS_NOTHING.isdisjoint(words_of(category)) for category in column.categories]
    better = {old: [new for new in others if named[new]] for old, others in trend.better.items()}
    better = {old: others for old, others in better.items() if others and not (old == MISSING and info.missing)}
    if not column.order:
        return Latitude(better=better)
    line = [int(column.positions[category]) for category in column.order]
    sizes = np.array([(values == position).sum() for position in line])
    if sign or not info.mutable:
        common = [position for position, size in zip(line, sizes, strict=True) if size >= _TAIL * sizes.sum()]
        better = moves_in_order(column, sign, common) if sign else {}
    return Latitude(sign, better=better, quantiles=list(map(float, line)), shares_below=_shares_below(sizes).tolist())


def _for_amounts(column: Column, values: Floats, sign: int, info: FeatureInfo) -> Latitude:
    """The amounts that advice may propose: those permitted, or else those that are common."""
    amounts = values[~np.isnan(values) & ~np.isin(values, column.codes)]
    distinct, sizes = np.unique(amounts, return_counts=True)
    is_flag = len(distinct) == 2 and not (_is_opened(info) or names_request(column.name))
    if not len(amounts) or is_flag:
        return Latitude()
    common_low, typical, common_high = np.quantile(amounts, [_TAIL, 0.5, 1 - _TAIL], method="nearest").tolist()
    least, most = permitted_range(column, info)
    if column.whole and len(distinct) <= _FEW_VALUES and common_low < 0 < common_high:
        common_low = 0.0  # a count's negative values say something else, as -1 months of delay means "paid in full"
    low = common_low if info.min is None else least
    high = common_high if info.max is None else most
    listed = distinct[(distinct >= low) & (distinct <= high) & (sizes >= _TAIL / 10 * len(amounts))]
    is_few = len(distinct) <= _FEW_VALUES and low >= distinct[0] and high <= distinct[-1] and len(listed)
    if not is_few and column.type == "numeric":
        typical = float(f"{typical:.2g}")
        typical = float(round(typical)) if column.whole else typical
    quantiles = distinct
    if len(distinct) > _QUANTILES:
        quantiles = np.unique(np.quantile(amounts, np.linspace(0, 1, _QUANTILES), method="nearest"))
    return Latitude(
        sign=sign,
        low=low,
        high=high,
        values=listed.tolist() if is_few else [],
        codes=list(column.codes),
        when_missing=typical,
        least_step=0.0 if is_few or column.type == "date" else _least_step(common_high - common_low),
        quantiles=quantiles.tolist(),
        shares_below=_shares_below(sizes)[np.searchsorted(distinct, quantiles)].tolist(),
    )


def _least_step(extent: float) -> float:
    """The largest power of ten that is at most a hundredth of the common amounts' extent, or 0 if that is under 10."""
    return 10.0 ** (len(str(int(extent))) - 3) if 1000 <= extent <= EXACT else 0.0


def _shares_below(sizes: Ints) -> Floats:
    """For values with these counts, from low to high: the share of people below each, with half of its own."""
    return np.round((np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1), 6).astype(np.float64)
