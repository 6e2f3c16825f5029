"""A model's health: what evaluations on later rows say of the version in production.

Only rows that came after a version was made can show that it still works. An evaluation of any version with the same
model counts, so that a new cutoff or new wording does not clear the record.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from whytree.core.analysis.statistics.shares import ACTION_RATES
from whytree.service.evaluations.schemas import EvaluationSummary, HealthStatus, ModelHealth, OpenConcern
from whytree.service.evaluations.store import EVALUATIONS
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.populations.schemas import Population
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.registry.identities import Identities, Identity
from whytree.service.registry.lookup import aliases_of, model_row
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.tables import aliases
from whytree.service.registry.version import Version

_EVALUATIONS_READ = 200


def _is_later(population: Population, identity: Identity) -> bool:
    if population.kind == "dataset":
        return population.dataset_sha256 not in identity.own_files
    return population.kind == "decisions"


def has_later_rows(population: Population, version: Version) -> bool:
    """Whether the rows are from other files than those that the version was trained and tested on."""
    return _is_later(population, Identity.of(version))


class HealthRecord(NamedTuple):
    """The evaluations that speak to one version's health."""

    version: int
    latest: EvaluationSummary
    concerns: list[OpenConcern]


def _of_same_model(ctx: Context, own: Identity, evaluations: list[EvaluationSummary]) -> list[EvaluationSummary]:
    identity_of = ctx.part(Identities).of
    return [
        each for each in evaluations if identity_of(each.model, each.version).model_fingerprint == own.model_fingerprint
    ]


def _on_later_rows(ctx: Context, evaluations: list[EvaluationSummary]) -> list[EvaluationSummary]:
    identity_of = ctx.part(Identities).of
    return [
        each
        for each in evaluations
        if each.later_rows is not False and _is_later(each.population, identity_of(each.model, each.version))
    ]


def _record(ctx: Context, name: str, number: int, evaluations: list[EvaluationSummary]) -> HealthRecord | None:
    """The record of one version, from its model's `evaluations`, newest first. None if none was on later rows."""
    identity_of = ctx.part(Identities).of
    later = _on_later_rows(ctx, _of_same_model(ctx, identity_of(name, number), evaluations))
    if not later:
        return None
    latest = later[0]
    is_other_policy = identity_of(name, latest.version).fingerprint != identity_of(name, number).fingerprint
    if is_other_policy and latest.population.kind == "dataset":  # its rows were decided under that policy
        latest = latest.model_copy(update={name + end: None for name in ACTION_RATES for end in ("", "_interval")})
    return HealthRecord(number, latest, _unsettled(later))


def _unsettled(newest_first: list[EvaluationSummary]) -> list[OpenConcern]:
    concerns = []
    settled: set[tuple[str, str]] = set()
    for each in newest_first:
        concerns += [
            OpenConcern(**dict(finding), evaluation=each.id, found_at=each.created_at)
            for finding in each.findings
            if finding.level == "concern" and (each.id, finding.title) not in settled
        ]
        settled |= {(concern.evaluation, concern.title) for concern in each.settles}
        if each.later_rows is None:  # release 2.0.0 made it, and there each evaluation replaced the one before
            break
    return concerns


def evaluations_of_model(ctx: Context, version: Version) -> list[EvaluationSummary]:
    """The recent evaluations of any version with the same model, the newest first. `version` need not be stored."""
    try:
        recent = _recent(ctx, version.name)
    except NotFound:  # it is to be the first version under its name
        return []
    return _of_same_model(ctx, Identity.of(version), recent) if recent else []


def open_concerns(ctx: Context, version: Version) -> list[OpenConcern]:
    """The concerns about the version's model that no evaluation has settled, the newest first."""
    return _unsettled(_on_later_rows(ctx, evaluations_of_model(ctx, version)))


def _recent(ctx: Context, name: str) -> list[EvaluationSummary]:
    return EVALUATIONS.page(ctx, ArchiveQuery(model=name, limit=_EVALUATIONS_READ)).items


def health_of(ctx: Context, name: str) -> ModelHealth:
    """The health of a model's version in production."""
    with ctx.db.read() as connection:
        model_row(connection, name)
        number = aliases_of(connection, name).get(PRODUCTION)
    if number is None:
        return ModelHealth(model=name, version=None, status="not_in_production")
    if (record := _record(ctx, name, number, _recent(ctx, name))) is None:
        return ModelHealth(model=name, version=number, status="never_evaluated")
    status: HealthStatus = "no_concern"
    if record.concerns:
        status = "concern"
    elif record.latest.cause:
        status = "not_measured"
    return ModelHealth(
        model=name,
        version=number,
        status=status,
        evaluation=record.latest,
        concerns=record.concerns,
        warnings=EVALUATIONS.get(ctx, record.latest.id).warnings,
    )


def all_records(ctx: Context) -> Iterator[HealthRecord]:
    """The record of each version that was evaluated on later rows, or is in production with the model of one."""
    with ctx.db.read() as connection:
        names = connection.scalars(select(EVALUATIONS.table.c.model).distinct()).all()
        production = select(aliases.c.model, aliases.c.version).where(aliases.c.alias == PRODUCTION)
        live = dict(connection.execute(production).all())
    for name in sorted(names):
        evaluations = _recent(ctx, name)
        for number in sorted({each.version for each in evaluations} | ({live[name]} if name in live else set())):
            if record := _record(ctx, name, number, evaluations):
                yield record
