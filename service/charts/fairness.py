"""Charts of how a model treats groups, as an audit found."""

from collections.abc import Callable

from markupsafe import Markup

from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.figures import GroupFigures
from whytree.service.charts.draw import groups
from whytree.service.charts.plots import bare

MOST_GROUPS = 24
_MOST_FEATURES = 8


def ratio_chart(attribute: AttributeFigures, threshold: float, *, roomy: bool = True) -> Markup:
    """A chart of each group's impact ratio, or for regression its score gap, beside that of the recorded outcomes."""
    present = [group for group in attribute.groups if group.count]
    largest = sorted(present, key=lambda group: (not group.is_reference, -group.count))[:MOST_GROUPS]
    shown = [group for group in present if group in largest]
    return bare(groups.ratios, attribute.name, shown, threshold, roomy=roomy)


def gap_chart(group: GroupFigures, write: Callable[[float], str]) -> Markup:
    """A chart of each feature's part of a group's gap. `write` words a gap."""
    no_feature = "rules, reviews" if group.gap_from_policy else "within leaves"
    parts = [(part.feature or no_feature, part.gap) for part in group.gap_by_feature]
    if len(parts) > _MOST_FEATURES:
        rest = parts[_MOST_FEATURES - 1 :]
        parts[_MOST_FEATURES - 1 :] = [(f"{len(rest)} other features", sum(gap for _, gap in rest))]
    is_regression = group.favorable_count is None
    scale = 1 if is_regression else 100
    unit = "mean prediction" if is_regression else "favorable rate, in percentage points"
    return bare(groups.gap_parts, group.group, [(name, gap * scale, write(gap)) for name, gap in parts], unit)


def proxy_chart(attribute: AttributeFigures) -> Markup:
    """A chart of the features that reveal most about the attribute."""
    proxies = [proxy for proxy in attribute.proxies if proxy.strength_interval is not None]
    return bare(groups.proxy_strengths, attribute.name, proxies[:_MOST_FEATURES])
