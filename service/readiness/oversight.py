"""Concerns that audits, evaluations and searches for alternatives have raised, or that there have been none."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from whytree.core.analysis.fairness.figures import THRESHOLD
from whytree.service.alternatives.store import SEARCHES
from whytree.service.audits.recent import last_audited_with_same_model, left_out, recent_audits, unrepeated_concerns
from whytree.service.audits.schemas import Audit
from whytree.service.building.warnings import FIELD_WARNINGS
from whytree.service.evaluations.health import evaluations_of_model, open_concerns
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.readiness.faults import concern, quoted
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version
from whytree.service.reports.findings import MOST_NAMED, Finding

_ALSO_READ_FROM_THE_MODEL = ("protected_feature", "age_fails")


def latest_audit(ctx: Context, version: Version) -> Audit | None:
    """The latest audit of the version, or of one that decides alike, as a revision of its wording does."""
    return next(recent_audits(ctx, version), None)


def of_audits(ctx: Context, version: Version, stated: Collection[str]) -> Iterator[Concern]:
    """The concerns of recent audits, and what none of them covered. Direct use of those `stated` is not repeated.

    Recent audits are the latest of any version that decides alike, and those of the 90 days before it, up to ten by
    each person. An attribute is not covered if they all left it out, or judged it with a `threshold` under 0.8.
    A version with none has the concerns about its model under another policy, so that no revision clears them.
    """
    audits = list(recent_audits(ctx, version))
    decider = version.decider
    if not audits:
        if decider.favorable is not None or (version.content.protected and not decider.classes):
            rows = "" if version.content.protected else ", on rows that have protected attributes such as sex or age"
            yield concern("not_audited", f"It has had no fairness audit. Run one{rows}.")
        if other := last_audited_with_same_model(ctx, version):
            source = f"version {other.number}, which has the same model under another policy"
            for audit, concerns in unrepeated_concerns(list(recent_audits(ctx, other))):
                lead = f"From an audit of {source}:"
                yield from _of_findings(version, _by_attribute(audit, concerns, stated), lead, "Audit this version.")
        return
    remedy = "Read the audit, and search for a fairer alternative." if decider.classes else "Read the audit."
    for audit, concerns in unrepeated_concerns(audits):
        source = "the latest audit" if audit is audits[0] else f"an earlier audit, by {audit.created_by}"
        yield from _of_findings(version, _by_attribute(audit, concerns, stated), f"From {source}:", remedy)
    gaps = [left_out(audit.settings, version) for audit in audits if audit.settings.threshold >= THRESHOLD]
    if missed := [name for name in version.content.protected if all(name in gap for gap in gaps)]:
        text = f"No recent audit has covered {quoted(missed)} with a threshold of {THRESHOLD:g} or more. Run one."
        yield concern("not_audited", text, missed)


def _of_findings(
    version: Version, by_attribute: dict[str | None, list[Finding]], lead: str, remedy: str
) -> Iterator[Concern]:
    """One concern for each attribute's findings."""
    for name, findings in by_attribute.items():
        about = [name] if name in version.content.readings else []
        yield concern("audit_concern", f"{lead} {_titles(findings)} {remedy}", about)


def _by_attribute(audit: Audit, concerns: list[Finding], stated: Collection[str]) -> dict[str | None, list[Finding]]:
    """Some of an audit's concerns, by attribute, without those that would add little."""
    by_attribute: dict[str | None, list[Finding]] = {}
    for finding in concerns:
        if not (finding.code in _ALSO_READ_FROM_THE_MODEL and finding.attribute in stated):
            by_attribute.setdefault(finding.attribute, []).append(finding)
    for attribute in audit.attributes:  # a gap between pairs of groups adds little to one between the groups
        if len(attribute.columns) > 1 and by_attribute.keys() & set(attribute.columns):
            by_attribute.pop(attribute.name, None)
    return by_attribute


def of_evaluations(ctx: Context, version: Version) -> Iterator[Concern]:
    """One concern for all that evaluations of the version's model have found and not settled."""
    evaluations = evaluations_of_model(ctx, version)
    if not evaluations:
        yield concern("not_evaluated", "It has had no evaluation. Run one, on later loans if you have any.")
        return
    latest = [finding for finding in evaluations[0].findings if finding.level == "concern"]
    if findings := list({each.title: each for each in [*latest, *open_concerns(ctx, version)]}.values()):
        text = f"From its evaluations: {_titles(findings)} Read them, and train again on recent rows if this holds."
        about = {finding.attribute for finding in findings}
        yield concern("evaluation_concern", text, [name for name in about if name and len(about) == 1])


def of_search(ctx: Context, version: Version) -> Iterator[Concern]:
    """One concern for the cautions of the search for alternatives that made the version."""
    if id := version.content.report.search:
        with suppress(NotFound):  # an imported version's search stayed behind
            warnings = SEARCHES.get(ctx, id).warnings
            if messages := [warning.message for warning in warnings if warning.code not in FIELD_WARNINGS]:
                lead = "From the search for alternatives that made it:"
                yield concern("search_caution", " ".join([lead, *messages, "Read the search beside its own audit."]))


def _titles(findings: Sequence[Finding]) -> str:
    sentences = [f"{finding.title}." for finding in findings[:MOST_NAMED]]
    if more := findings[MOST_NAMED:]:
        sentences.append(f"Further findings: {len(more)}.")
    return " ".join(sentences)
