"""A search's recipes and cautions in plain words."""

from collections.abc import Iterator, Sequence

from whytree.core.kit.feedback import Notice
from whytree.core.learn.alternatives.inputs import Recipe
from whytree.core.models.model import Family
from whytree.service.alternatives.plan import SearchPlan
from whytree.service.alternatives.schemas import Contender, SearchSettings
from whytree.service.registry.content import Content, Draft


def describe(recipe: Recipe | None, family: Family) -> str:
    """A sentence on how a candidate was made. With no recipe, it is the baseline."""
    if recipe is None:
        return "The baseline."
    start = f"Retrained without {', '.join(recipe.dropped)}" if recipe.dropped else "Retrained on the same features"
    if recipe.target is None:
        return f"{start}."
    penalty = "a penalty on the gap and " if recipe.method == "penalized" else ""
    chosen = "its points" if family == "scorecard" else "its leaves' decisions"
    return f"{start}, with {penalty}{chosen} chosen for a parity of {recipe.target:g}."


def other_proxies(content: Content, attribute: str) -> str:
    """The proxies that a version splits on for its other protected attributes, or nothing."""
    uses = (use for use in content.fairness.proxies if use.attribute != attribute)
    return "; ".join(f"{use.feature}, a proxy for {use.attribute}" for use in uses)


def cautions(
    plan: SearchPlan,
    settings: SearchSettings,
    baseline: Contender,
    candidates: Sequence[Contender],
    drafts: Sequence[Draft],
) -> Iterator[Notice]:
    """The warnings that a search's reader needs. `drafts` are those of the candidates' versions."""
    name = plan.grouping.name
    if not settings.targets:
        message = f"On its training rows the baseline already reaches every target for {name}, so nothing was tried."
        yield Notice("no_gap", message, name)
    elif not candidates:
        message = "No model narrowed the gap within the limits. Try milder targets, or more max_leaves."
        yield Notice("no_alternative", message, name)
    elif all(candidate.verdict != "no_disparity" for candidate in candidates):
        message = f"The test rows do not show that any candidate is above {settings.threshold:g}. Read the intervals."
        yield Notice("not_confirmed", message, name)
    if unproven := [str(each.version) for each in candidates if (each.parity or 0.0) <= (baseline.parity or 0.0)]:
        message = f"On the test rows these versions are no nearer parity than the baseline: {', '.join(unproven)}."
        yield Notice("no_narrower", message, name)
    present = [group for group, size in zip(plan.grouping.labels, plan.grouping.sizes(), strict=True) if size]
    if others := [group for group in present if group not in plan.groups]:
        message = f"These groups were not compared, so audit a candidate for them: {', '.join(others)}."
        yield Notice("groups_left_out", message, name)
    tuned = [each for each in candidates if each.proxies and each.recipe and each.recipe.target is not None]
    if tuned:
        proxies = dict.fromkeys(proxy.feature for candidate in tuned for proxy in candidate.proxies)
        message = (
            f"These versions were tuned for parity, and split on proxies for {name} ({', '.join(proxies)}): "
            f"{', '.join(str(candidate.version) for candidate in tuned)}. They may narrow the gap by favoring a "
            "group through a proxy, so read the tree before promoting one."
        )
        yield Notice("leans_on_proxy", message, name)
    sentences = [
        f"Version {candidate.version} splits on {uses}."
        for candidate, draft in zip(candidates, drafts, strict=True)
        if (uses := other_proxies(draft.content, name))
    ]
    if sentences:
        yield Notice("other_proxy", " ".join([f"The search narrows only the gap by {name}.", *sentences]), name)
    yield from _of_policy(name, candidates, drafts)


def _of_policy(name: str, candidates: Sequence[Contender], drafts: Sequence[Draft]) -> Iterator[Notice]:
    """The warnings about what the baseline's rules and grades come to under the candidates."""
    if not drafts:
        return
    decider = drafts[0].decider
    if any(column.name == name for column in decider.sent_columns):
        message = f"The baseline's rules depend on {name}. Every candidate keeps them, so requests must still send it."
        yield Notice("attribute_in_rules", message, name)
    ungraded = [
        str(candidate.version)
        for candidate, draft in zip(candidates, drafts, strict=True)
        if any(warning.code == "ungraded" for warning in draft.content.report.warnings)
    ]
    if ungraded:
        message = (
            f"These versions approve some applicants who reach no grade, and so get no terms: {', '.join(ungraded)}."
            f" Before promoting one, revise it so that the grade {decider.grades[-1].name!r} starts from 0."
        )
        yield Notice("ungraded", message)
    yield from (each for each in drafts[0].content.report.warnings if each.code == "rules_not_counted")
