"""Concerns about a version's policy: by itself, and beside that of the version in production."""

from collections.abc import Iterator

from whytree.core.kit.numbers import percent
from whytree.core.policy.actions import ACTIONS, Action
from whytree.core.schema.columns import label_key
from whytree.service.building.warnings import grade_warnings
from whytree.service.monitoring.comparisons import mean_the_same
from whytree.service.populations.changes import PolicyChange
from whytree.service.populations.revisions import derived_clashes, policy_changes
from whytree.service.readiness.faults import concern, quoted
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version

_NEARLY_ALL = 0.99
# From this share, an action is too common if the others go to under a quarter as many as the outcomes call for.
_MOST = 0.95
_FEW_OF_THOSE_DUE = 0.25


def one_action(version: Version) -> Iterator[Concern]:
    """A blocking concern if nearly everyone gets one action, or with no favorable label one prediction.

    Nearly everyone is 99% of the training rows. Unless training chose the cutoff, 95% is enough if the rest are
    under a quarter as many as the outcomes call for. Approving at most 1% counts too.
    """
    decider = version.decider
    model = decider.model
    fact = None
    if decider.favorable is not None:
        fact = _commonest_action(version)
    elif decider.classes and len(given := set(decider.decisions[model.segments].tolist())) == 1:
        fact = f"It gives every applicant {decider.classes[given.pop()]!r}."
    if fact is None:
        return
    if not model.depth or any(warning.code == "no_signal" for warning in version.content.report.warnings):
        remedy = "The model found nothing that tells applicants apart. Train again with other columns, or more rows."
    elif decider.cutoff is None:
        remedy = "Train again with a favorable label and a cutoff, or with costs."
    else:
        remedy = f"Choose another cutoff from the table of cutoffs{', and check its rules' if decider.rules else ''}."
    yield concern("one_action", f"{fact} {remedy}", blocking=True)


def _commonest_action(version: Version) -> str | None:
    """A sentence on the action that nearly everyone gets, if there is one."""
    decider = version.decider
    report = version.content.report
    trained = report.metrics.train
    if report.favorable_rate is None:  # nothing counts its rows, but all its leaves may agree
        given = set(decider.segment_actions[decider.model.segments].tolist())
        return f"Its score {ACTIONS[given.pop()]}s every applicant." if len(given) == 1 else None
    counts = decider.model.trees[0][0].counts
    good = counts[decider.favorable or 0] / max(sum(counts), 1)
    # For each action, its share of the training rows, and the share whose outcomes call for another.
    shares: dict[Action, tuple[float | None, float]] = {
        "approve": (report.favorable_rate, 1 - good),
        "decline": (trained.decline_rate, good),
        "refer": (trained.referral_rate, 1.0),
    }
    is_chosen = report.default_cutoff or report.approval_rate is not None
    for action, (share, due) in shares.items():
        if share is None:
            continue
        if share >= _NEARLY_ALL or (share >= _MOST and 1 - share < _FEW_OF_THOSE_DUE * due and not is_chosen):
            if share == 1:
                return f"It {action}s all of its training rows{'' if action == 'approve' else ', and approves none'}."
            return f"It {action}s {percent(share)} of its training rows, of which {percent(good)} were favorable."
    if report.favorable_rate <= 1 - _NEARLY_ALL:
        return (
            f"It approves {percent(report.favorable_rate) if report.favorable_rate else 'none'} of its training rows."
        )
    return None


def unclear_answers(version: Version) -> Iterator[Concern]:
    """A concern if a backend cannot act on `action` or on `favorable`."""
    decider = version.decider
    if decider.classes and decider.favorable is None:
        text = (
            "It has no favorable label, so nobody is approved, referred or declined: action is null, and no safeguard"
            " applies. If it is to decide about people, train or import it again with one."
        )
        yield concern("no_favorable_label", text)
    elif decider.favorable is not None and decider.policy.favorable_when_referred:
        text = (
            "It is of an earlier release, so it can call an applicant favorable whom it refers. Have your backend read"
            " the action, or revise it with no change for a version that cannot."
        )
        yield concern("favorable_when_referred", text)


def against_production(version: Version, production: Version, *, is_revision: bool) -> Iterator[Concern]:
    """What would break a backend, or be dropped from the policy, if the version took production's place.

    In a revision of production, each new cutoff, band or price was asked for. But a list replaces the old one whole,
    so what is gone may still have been forgotten.
    """
    changes = policy_changes(production, version)
    clashes = derived_clashes(production, version)
    if clashes:
        remedy = (
            "No request suits both versions, so have your backend name its version while you change over, or give the"
            " derived field another name."
        )
        yield concern("derived_input", " ".join([*clashes.values(), remedy]), list(clashes), blocking=True)
    inputs = [change for change in changes if change.part == "input" and change.name not in clashes]
    if new := [change.name or "" for change in inputs if change.change == "added"]:
        what, them = ("an input", "it") if len(new) == 1 else ("inputs", "them")
        text = (
            f"It needs {what} that production does not: {', '.join(new)}. Every request without {them} will be refused,"
            " so change your backend first."
        )
        yield concern("new_input", text, new, blocking=True)
    if changed := [change for change in inputs if change.change == "changed"]:
        text = " ".join([*(change.text for change in changed), "Change your backend first."])
        yield concern("changed_input", text, [change.name or "" for change in changed], blocking=True)
    yield from _terms_dropped(version, production)
    yield from _firm_rules_dropped(version, production)
    if not mean_the_same(production, version):
        of_label = [change.text for change in changes if change.part == "favorable"]
        text = " ".join([_meaning(version), *of_label, "Check that your backend expects that."])
        yield concern("other_meaning", text)
    unasked = [change for change in changes if change.change == "removed"] if is_revision else changes
    if lost := [change.text for change in unasked if _is_lost(change, version, production)]:
        text = " ".join(["It does not keep production's policy.", *lost, "If that is not meant, revise it."])
        yield concern("policy_dropped", text)


def _firm_rules_dropped(version: Version, production: Version) -> Iterator[Concern]:
    """A blocking concern if a rule that nobody may override in production is gone, or could now be overridden."""
    kept = [rule for rule in version.decider.policy.rules if not rule.overridable]
    firm = (rule for rule in production.decider.policy.rules if not rule.overridable)
    if lost := [rule.name for rule in firm if not any(rule.name == new.name or rule.when == new.when for new in kept)]:
        text = (
            f"In production, nobody may approve what {quoted(lost)} declines. In this version that rule is gone, or a"
            " review can override it. If that is not meant, revise it."
        )
        yield concern("firm_rule_dropped", text, blocking=True)


def _terms_dropped(version: Version, production: Version) -> Iterator[Concern]:
    """A blocking concern if a backend that lends on production's grades or terms would no longer be told them."""
    offered = {name for grade in version.decider.grades for name in grade.terms}
    lost = dict.fromkeys(name for grade in production.decider.grades for name in grade.terms if name not in offered)
    if production.decider.grades and not version.decider.grades:
        fact = "It has no grades, and production has, so every approval's grade and terms will be null."
    elif lost:
        fact = f"No grade has the term{'s' * (len(lost) > 1)} {quoted(lost)}, which production's approvals carry."
    else:
        return
    yield concern("terms_dropped", f"{fact} Revise its grades, or change your backend first.", blocking=True)


def ungraded(version: Version) -> Iterator[Concern]:
    """A blocking concern if some approvals have no grade, and so no terms to lend on."""
    for warning in grade_warnings(version.decider):
        if warning.code == "ungraded":
            yield concern("ungraded", warning.message, blocking=True)


def _meaning(version: Version) -> str:
    label = version.decider.favorable_label
    favoring = "no favorable label" if label is None else f"{label_key(label)} as the favorable label"
    return f"Its answers do not mean the same as production's. It predicts {version.content.target}, with {favoring}."


def _is_lost(change: PolicyChange, version: Version, production: Version) -> bool:
    """Whether a change drops part of production's policy. One default cutoff that gives way to another does not."""
    if change.part == "cutoff" and version.content.report.default_cutoff and production.content.report.default_cutoff:
        return False
    if change.part == "grade" and not version.decider.grades:  # that has a concern of its own
        return False
    if change.part == "input":
        return change.change == "removed"
    return change.part != "favorable" and change.change != "added"
