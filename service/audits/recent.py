"""The recent audits that bear on a version, and how far each was from the usual one.

Whoever runs an audit chooses its rows and its settings, so a later audit does not cancel an earlier one's concerns.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import select

from whytree.core.analysis.fairness.age import OLDER_FROM
from whytree.core.analysis.fairness.figures import THRESHOLD
from whytree.service.audits.schemas import Audit, AuditSettings, AuditSummary
from whytree.service.audits.store import AUDITS
from whytree.service.kit.context import Context
from whytree.service.populations.estimates import probability_columns
from whytree.service.registry.cache import load_version
from whytree.service.registry.identities import Identities
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version
from whytree.service.reports.findings import Finding

_RECENT = timedelta(days=90)
_AUDITS_SEARCHED = 20
_MOST_BY_ONE_PERSON = 10  # not in all, or one person's audits could crowd out another's


def recent_audits(ctx: Context, version: Version) -> Iterator[Audit]:
    """The latest audit of the version or of one that decides alike, and then those made not long before it."""
    audits = AUDITS.table.c
    versions = model_versions.c
    alike = select(versions.version).where(
        versions.model == version.name, versions.summary["fingerprint"].as_string() == version.fingerprint
    )
    query = select(audits.summary).where(audits.model == version.name, audits.version.in_(alike))
    with ctx.db.read() as connection:
        summaries = [AuditSummary.model_validate(each) for each in connection.scalars(query.order_by(audits.id.desc()))]
    made: Counter[str] = Counter()
    for summary in summaries:
        made[summary.created_by] += 1
        if made[summary.created_by] <= _MOST_BY_ONE_PERSON and summaries[0].created_at - summary.created_at <= _RECENT:
            yield AUDITS.get(ctx, summary.id)


def last_audited_with_same_model(ctx: Context, version: Version) -> Version | None:
    """Of the versions that were audited lately, the last that has the same model, under whatever policy."""
    audits = AUDITS.table.c
    query = select(audits.version).where(audits.model == version.name).order_by(audits.id.desc())
    with ctx.db.read() as connection:
        numbers = connection.scalars(query.limit(_AUDITS_SEARCHED)).all()
    for number in numbers:
        if ctx.part(Identities).of(version.name, number).model_fingerprint == version.model_fingerprint:
            return load_version(ctx, version.name, number)
    return None


def unrepeated_concerns(audits: Sequence[Audit]) -> Iterator[tuple[Audit, list[Finding]]]:
    """Each audit, with those of its concerns that none before it in the list has."""
    seen: set[tuple[str, str | None]] = set()
    for audit in audits:
        concerns = [each for each in audit.findings if each.level == "concern"]
        yield audit, [each for each in concerns if (each.code, each.attribute) not in seen]
        seen.update((each.code, each.attribute) for each in concerns)


def left_out(settings: AuditSettings, version: Version) -> list[str]:
    """The version's protected attributes that an audit did not cover."""
    covered = {*settings.protected, *settings.probabilities, *probability_columns(settings.probabilities)}
    return [name for name in version.content.protected if name not in covered]


def unusual_settings(settings: AuditSettings) -> Iterator[str]:
    """A sentence for each of an audit's settings that is not the default."""
    if settings.threshold != THRESHOLD:
        yield f"Its threshold for a disparity is {settings.threshold:g}, where the default is {THRESHOLD:g}."
    for name in settings.other_bands:
        edges = ", ".join(map(str, settings.bands.get(name, [])))
        yield f"It was given its own bands for {name!r}: {edges or 'none'}."
    for name, group in settings.reference.items():
        yield f"It compares the groups of {name!r} with {group!r}, where the default is the best-treated one."
    for name in settings.probabilities:
        yield f"The groups of {name!r} are only estimated."
    if settings.intersections_named:
        crossed = "; ".join(" with ".join(names) for names in settings.intersections)
        yield f"It was told which attributes to cross: {crossed or 'none'}."
    if settings.age_feature_named:
        yield f"It was told to take {settings.age_feature or 'another feature'} as the applicant's age."
    if settings.older_from != OLDER_FROM:
        yield f"It counts applicants as older from {settings.older_from:g}, where the default is {OLDER_FROM:g}."
    if settings.seed:
        yield f"Its seed is {settings.seed}, where the default is 0."
