"""An audit as one HTML file. The audit and its version never change, so it is drawn afresh for each reader."""

from dataclasses import dataclass

from markupsafe import Markup

from whytree.core.analysis.export.readable.captions import Captions
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.fairness.audit import AttributeFigures
from whytree.core.analysis.fairness.figures import GroupFigures
from whytree.core.analysis.fairness.proxies import PROXY_STRENGTH
from whytree.core.analysis.fairness.terms import FEWEST_APPROVALS
from whytree.core.analysis.fairness.tracing import SplitGap
from whytree.core.analysis.statistics.intervals import excludes
from whytree.core.kit import numbers
from whytree.core.policy.policy import Decider
from whytree.service.audits.group_findings import judged_groups
from whytree.service.audits.store import AUDITS
from whytree.service.audits.summary import summarise
from whytree.service.charts import fairness
from whytree.service.kit.context import Context
from whytree.service.registry.cache import load_version
from whytree.service.registry.version import Version
from whytree.service.reports.frame import render
from whytree.service.reports.rules import formulas_text, start_text, terms_text

_SPLITS_SHOWN = 6
_NOTABLE_PART = 0.03  # of the largest
_MARKED_PART = 0.05
_LEGIBLE_DEPTH = 3
_DEEPEST_DRAWN = 12
_NODES_DRAWN = 7


@dataclass(frozen=True)
class _Cause:
    """Where one group's gap comes from."""

    group: GroupFigures
    splits: list[SplitGap]
    rest: float
    tree: Markup | None


def render_report(ctx: Context, id: str) -> str:
    """One audit's report, as a self-contained HTML file."""
    audit = AUDITS.get(ctx, id)
    version = load_version(ctx, audit.model, audit.version)
    summary = summarise(audit)
    singles = [line.attribute for line in summary.lines]
    crossed = [attribute for attribute in audit.attributes if len(attribute.columns) > 1]
    in_full = [each for each in crossed if audit.settings.intersections_named or len(crossed) == 1]
    concerns = {each.attribute for each in audit.findings if each.level != "note"}
    traced = [each for each in singles if each.name in concerns] or singles
    causes = [(attribute, cause) for attribute in traced if (cause := _cause(attribute, version))]
    return render(
        "whytree.service.audits",
        audit=audit,
        version=version,
        regression=audit.favorable is None,
        summary=summary,
        singles=singles,
        in_full=[*singles, *in_full],
        in_brief=[each for each in audit.attributes if each.same_as or (each in crossed and not in_full)],
        judged_groups=judged_groups,
        causes=causes,
        charts=fairness,
        captions=[Captions(version.decider, tree) for tree in range(len(version.model.trees))],
        formulas_text=formulas_text,
        start_text=start_text,
        terms_text=terms_text,
        PROXY_STRENGTH=PROXY_STRENGTH,
        FEWEST_APPROVALS=FEWEST_APPROVALS,
    )


def _cause(attribute: AttributeFigures, version: Version) -> _Cause | None:
    """Where the gap of the group that is most surely behind comes from, unless it may be nothing but chance."""
    group = next((each for each in judged_groups(attribute) if excludes(each.gap_interval, 0.0)), None)
    if group is None or group.gap is None:
        return None
    described = [split for split in group.gap_by_split[:_SPLITS_SHOWN] if split.better_branch is not None]
    splits = [split for split in described if abs(split.gap) >= _NOTABLE_PART * abs(described[0].gap)]
    tree = None
    if not version.model.card:
        tree = _marked_tree(version.decider, splits, rates=group.favorable_count is not None)
    return _Cause(group, splits, group.gap - sum(split.gap for split in splits), tree)


def _marked_tree(decider: Decider, splits: list[SplitGap], *, rates: bool) -> Markup:
    """A picture of only the ways to the main splits. Each level would widen the drawing, and so shrink its text."""
    marks = {}
    branches = []
    for rank, split in enumerate(splits):
        if split.node is None or split.better_branch is None or abs(split.gap) < _MARKED_PART * abs(splits[0].gap):
            continue
        if decider.model.trees[0][split.node].depth <= (_LEGIBLE_DEPTH if rank else _DEEPEST_DRAWN):
            marks[split.node] = f"{numbers.points(split.gap)} points" if rates else numbers.amount(split.gap)
            branches.append(split.better_branch.node)
    return Markup(to_svg(decider, max_nodes=_NODES_DRAWN, path=branches, marks=marks))
