"""The order that a request gives a column's categories, in `feature_info`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.orders import order_of
from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading, shown
from whytree.service.kit.errors import Invalid, suggestion


def read_orders(feature_info: Mapping[str, FeatureInfo], readings: Mapping[str, Reading]) -> dict[str, FeatureInfo]:
    """Check each `order`, and read its entries as an applicant's values would be read."""
    read = dict(feature_info)
    for name, info in feature_info.items():
        if info.order and name in readings:
            read[name] = replace(info, order=_read_order(name, info.order, readings[name]))
    return read


def _read_order(name: str, entries: Sequence[str], reading: Reading) -> list[str]:
    def refusal(problem: str) -> Invalid:
        field = f"feature_info.{name}.order"
        return Invalid("bad_order", f"{field} {problem}", field)

    if reading.type != "categorical":
        held = "dates" if reading.type == "date" else "numbers"
        raise refusal(
            f"is for categories, but {name!r} holds {held}, which have an order already. Leave it out, or upload the"
            " file again with the column in `categorical`."
        )
    known = set(reading.labels)
    order: dict[str, None] = {}
    for entry in entries:
        category = reading.read(entry)
        if category is None:
            raise refusal(f"has {shown(entry)}, which is read as missing and stands outside any order. Remove it.")
        if category not in known:
            advice = suggestion(entry, reading.labels)
            raise refusal(f"has {shown(entry)}, which is not a category of {name!r}. {advice}")
        if category in order:
            raise refusal(f"has the category {shown(category)} twice. Give it once.")
        order[str(category)] = None
    if len(order) == 1:
        raise refusal("has one category. Give at least two, from low to high, or [] for no order.")
    return list(order)


def check_orders_kept(columns: Sequence[Column], feature_info: Mapping[str, FeatureInfo]) -> None:
    """Refuse a revision that changes the order of a feature's categories, since the model was learned in that order."""
    for column in columns:
        info = feature_info.get(column.name)
        if info and info.order is not None and order_of(column, info, recognise=False) != column.order:
            had = f"the order {shown(list(column.order))}" if column.order else "no order"
            detail = f"The model was trained with {had} for {column.name!r}. Train anew to change it."
            raise Invalid("order_fixed", detail, f"feature_info.{column.name}.order")
