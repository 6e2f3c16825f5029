"""Versions that share one model, and what differs in their policies."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from sqlalchemy import select

from whytree.core.analysis.monitoring.comparison import matching_classes
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import Rule
from whytree.core.schema.columns import label_key
from whytree.core.schema.reading import Reading
from whytree.service.kit.context import Context
from whytree.service.populations.changes import PolicyChange, formula_changes, grade_changes
from whytree.service.populations.schemas import VersionSpan
from whytree.service.registry.cache import load_version
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version
from whytree.service.reports.findings import listed
from whytree.service.reports.rules import TAKEN, conditions_text

_MOST_CHANGES_NAMED = 5
_TYPE_WORDS = {"numeric": "a number", "categorical": "a category", "date": "a date"}


def sharing_the_model(ctx: Context, version: Version, numbers: Iterable[int]) -> dict[int, Version]:
    """Those of the numbered versions that give every applicant the same score as `version`, as its revisions do."""
    others = (version if number == version.number else load_version(ctx, version.name, number) for number in numbers)
    return {other.number: other for other in others if other.model_fingerprint == version.model_fingerprint}


def revises(ctx: Context, version: Version, earlier: Version) -> bool:
    """Whether a version, which need not be stored yet, comes from `earlier` by revisions alone."""
    if version.model_fingerprint != earlier.model_fingerprint:
        return False
    versions = model_versions.c
    query = select(versions.version, versions.summary["revised_from"].as_integer()).where(
        versions.model == version.name
    )
    with ctx.db.read() as connection:
        parents: dict[int, int | None] = dict(connection.execute(query).all())
    number = version.content.report.revised_from
    while number is not None and number != earlier.number:
        number = parents.pop(number, None)  # an import keeps another server's numbers, which could make a loop
    return number is not None


def policy_changes(before: Version, after: Version) -> list[PolicyChange]:
    """What differs in how the two decide, and in what they must be sent. Wording is left out."""
    old = before.decider
    new = after.decider
    changes = [*_of_favorable(old, new), *_of_cutoff(old, new), *_of_band(old, new), *_of_rules(old, new)]
    if before.model_fingerprint == after.model_fingerprint and old.relabelled != new.relabelled:
        text = f"{len(new.relabelled)} leaves are decided against their probability, where {len(old.relabelled)} were."
        changes.append(PolicyChange(part="relabelling", change="changed", text=text))
    return [*changes, *formula_changes(old, new), *grade_changes(old, new), *input_changes(before, after)]


def policy_change_warnings(ctx: Context, own: Version, spans: Sequence[VersionSpan]) -> Iterator[Notice]:
    """A warning wherever one policy gave way to another in some decisions. `own` comes last if it has yet to decide."""
    steps: list[tuple[Version, datetime | None]] = [
        (load_version(ctx, own.name, span.version), span.first_at) for span in spans
    ]
    if spans and not any(span.same_policy for span in spans):
        steps.append((own, None))
    for (before, _), (after, since) in pairwise(steps):
        texts = [change.text for change in policy_changes(before, after) if change.part != "input"]
        if not texts:
            continue
        if len(texts) > _MOST_CHANGES_NAMED:
            texts[_MOST_CHANGES_NAMED:] = [f"Further changes: {len(texts) - _MOST_CHANGES_NAMED}."]
        if since is None:
            lead = (
                f"These decisions were made by the same model under other policies. Version {after.number} has made"
                f" none of them, and differs from version {before.number}."
            )
        else:
            lead = (
                f"The policy changed on {since:%Y-%m-%d}, from that of version {before.number} to that of version"
                f" {after.number}. The model is the same."
            )
        yield Notice("policy_changed", " ".join([lead, *texts]))


def input_changes(before: Version, after: Version) -> Iterator[PolicyChange]:
    """The inputs that a request which suits `before` lacks, or sends in a form that `after` does not read.

    Last come the inputs of the earlier policy that the later one no longer reads.
    """
    known = [column.name for column in before.decider.sent_columns]
    needed = [column.name for column in after.decider.sent_columns]
    clashes = derived_clashes(before, after)
    for name, text in clashes.items():
        yield PolicyChange(part="input", change="changed", name=name, text=text)
    # A protected column need not be sent, but one that is sent is checked.
    for name in dict.fromkeys([*needed, *after.content.protected]):
        if name in clashes:
            continue
        if name in needed and name not in known:
            text = f"A request must now send {name}, and is refused without it."
            yield PolicyChange(part="input", change="added", name=name, text=text)
        elif name in known or name in before.content.protected:
            was = before.content.readings[name]
            now = after.content.readings[name]
            if why := _unreadable(name, was, now) or _recoded(name, before, after):
                yield PolicyChange(part="input", change="changed", name=name, text=why)
    for name in known:
        if before.content.readings[name].declared and name not in needed and name not in clashes:
            text = f"The input {name} is no longer read, so it plays no part in a decision."
            yield PolicyChange(part="input", change="removed", name=name, text=text)


def derived_clashes(before: Version, after: Version) -> dict[str, str]:
    """The fields that one version is sent and the other derives, so that no request suits both. Each has a sentence."""
    was_sent = {*(column.name for column in before.decider.sent_columns), *before.content.protected}
    clashes = {
        name: f"{name} is now worked out, as {formula.text}. Every request that sends it as before is refused."
        for name, formula in after.decider.policy.derived.items()
        if name in was_sent and name not in before.decider.policy.derived
    }
    for column in after.decider.sent_columns:
        if (name := column.name) in before.decider.policy.derived:
            clashes[name] = f"{name} is no longer worked out. A request must now send it, and is refused without it."
    return clashes


def _unreadable(name: str, was: Reading, now: Reading) -> str | None:
    """Why a value that was sent for the one reading would be refused by the other, if it would."""
    if was.type != now.type and now.type != "categorical":
        change = f"is now {_TYPE_WORDS[now.type]}, and was {_TYPE_WORDS[was.type]}"
    elif was.type == now.type and was.unit not in (None, now.unit):
        change = f"is no longer written in {was.unit}"
    elif now.only_labels and not (was.only_labels and _folded(was.labels) <= _folded(now.labels)):
        change = f"now takes only {listed(now.labels)}"
    else:
        return None
    return f"The input {name} {change}. A request that sends it as before can be refused."


def _folded(labels: Iterable[str]) -> set[str]:
    return {label.casefold() for label in labels}


def _recoded(name: str, before: Version, after: Version) -> str | None:
    """Why a value that suited the one version would be an unknown category to the other, if it would."""
    was = before.content.readings[name].type
    is_category = any(column.name == name and column.type == "categorical" for column in after.decider.columns)
    old = _categories_learned(before, name)
    new = _categories_learned(after, name)
    if is_category and was != "categorical":
        change = f"is now a category, and was {_TYPE_WORDS[was]}"
    elif old and new and old.isdisjoint(new):
        change = "has none of the categories that it had"
    else:
        return None
    return f"The input {name} {change}. A value that is sent as before can count as never seen in training."


def _categories_learned(version: Version, name: str) -> set[str]:
    """All of a feature's categories in training. Empty for another tool's model, which may list only some."""
    columns = () if version.content.report.source else version.model.columns
    return {category.casefold() for column in columns if column.name == name for category in column.categories}


def _of_favorable(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    was, now = (None if each.favorable is None else label_key(each.classes[each.favorable]) for each in (old, new))
    if was is None and now is not None:
        yield PolicyChange(part="favorable", change="added", text=f"There is now a favorable label, “{now}”.")
    elif was is not None and now is None:
        text = f"The favorable label “{was}” is gone, so nobody is approved, referred or declined: action is null."
        yield PolicyChange(part="favorable", change="removed", text=text)
    elif new.favorable is not None and matching_classes(old, new)[new.favorable] != old.favorable:
        text = f"The favorable label is “{now}”, and was “{was}”, so it approves those likely to be “{now}”."
        yield PolicyChange(part="favorable", change="changed", text=text)


def _levels(old: tuple[float | None, int | None], new: tuple[float | None, int | None]) -> list[str | None]:
    """Two cutoffs or starts of a band, each a probability and any score, with digits enough to tell them apart."""
    was, now = (100 * (probability or 0) for probability, _ in (old, new))
    digits = next((count for count in range(4, 17) if f"{was:.{count}g}" != f"{now:.{count}g}"), 17)

    def worded(probability: float, score: int | None) -> str:
        return f"{100 * probability:.{digits}g}%" + ("" if score is None else f" (a score of {score})")

    return [None if probability is None else worded(probability, score) for probability, score in (old, new)]


def _of_cutoff(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    if old.cutoff == new.cutoff:
        return
    was, now = _levels((old.cutoff, old.cutoff_score), (new.cutoff, new.cutoff_score))
    if was is None:
        yield PolicyChange(part="cutoff", change="added", text=f"There is now a cutoff, of {now}.")
    elif now is None:
        text = f"The cutoff of {was} is gone, and the likeliest class is predicted."
        yield PolicyChange(part="cutoff", change="removed", text=text)
    else:
        yield PolicyChange(part="cutoff", change="changed", text=f"The cutoff is {now}, and was {was}.")


def _of_band(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    if old.policy.refer_from == new.policy.refer_from:
        return
    was, now = _levels((old.policy.refer_from, old.refer_score), (new.policy.refer_from, new.refer_score))
    if was is None:
        yield PolicyChange(part="refer_band", change="added", text=f"There is now a refer band, from {now}.")
    elif now is None:
        yield PolicyChange(part="refer_band", change="removed", text=f"The refer band from {was} is gone.")
    else:
        text = f"The refer band starts at {now}, and started at {was}."
        yield PolicyChange(part="refer_band", change="changed", text=text)


def _of_rules(old: Decider, new: Decider) -> Iterator[PolicyChange]:
    earlier = {rule.name: rule for rule in old.policy.rules}
    kept = {rule.name for rule in new.policy.rules}
    for rule in new.policy.rules:
        was = earlier.pop(rule.name, None)
        alike = [name for name, each in earlier.items() if _substance(each) == _substance(rule)]
        if was is None and (renamed := next((name for name in alike if name not in kept), None)):
            text = f"The rule “{earlier.pop(renamed).name}” is now called “{rule.name}”."
            yield PolicyChange(part="rule", change="changed", name=rule.name, text=text)
        elif was is None:
            text = f"The new rule “{rule.name}” {_effect(rule)}."
            yield PolicyChange(part="rule", change="added", name=rule.name, text=text)
        elif _substance(was) != _substance(rule):
            text = f"The rule “{rule.name}” now {_effect(rule)}. Before, it {_effect(was, past=True)}."
            yield PolicyChange(part="rule", change="changed", name=rule.name, text=text)
    for rule in earlier.values():
        text = f"The rule “{rule.name}” is gone. It {_effect(rule, past=True)}."
        yield PolicyChange(part="rule", change="removed", name=rule.name, text=text)


def _substance(rule: Rule) -> tuple[object, ...]:
    """All of a rule but its name and wording."""
    return rule.action, rule.when, rule.overridable


def _effect(rule: Rule, *, past: bool = False) -> str:
    verb = TAKEN[rule.action] if past else f"{rule.action}s"
    text = f"{verb} where {conditions_text(rule)}"
    return text if rule.overridable else f"{text}, with no override"
