"""Reading models and their numbered versions, which never change once they are published."""

import hashlib
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row, select

from whytree.service.kit.context import Context
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.registry.cache import load_version
from whytree.service.registry.content import Setup
from whytree.service.registry.lookup import aliases_of, model_row, version_fields
from whytree.service.registry.publishing import (
    size_fields,
)
from whytree.service.registry.schemas import (
    AliasChange,
    ModelDetail,
    ModelSummary,
    VersionDetail,
    VersionSummary,
)
from whytree.service.registry.tables import alias_changes, model_versions, models
from whytree.service.registry.version import Version


def why_rows_absent(ctx: Context, version: Version) -> str | None:
    """Why a version's rows are not here, as the end of a sentence that starts with its name. None if they are here."""
    if version.imported:
        return "was imported, so its training and test rows are not on this server"
    with ctx.db.read() as connection:
        row = version_fields(
            connection, version.name, version.number, *model_versions.c["dataset_id", "test_dataset_id"]
        )
    if row.dataset_id is None:
        return f"was trained on {version.content.dataset_name!r}, whose rows have been deleted"
    if row.test_dataset_id is None and version.content.test_dataset is not None:
        return "was tested on a data set whose rows have been deleted"
    return None


def versions_of(ctx: Context, dataset_id: str) -> list[tuple[str, int]]:
    """The model and number of each version that was trained or tested on the data set."""
    versions = model_versions.c
    used = (versions.dataset_id == dataset_id) | (versions.test_dataset_id == dataset_id)
    query = select(versions.model, versions.version).where(used).order_by(versions.model, versions.version)
    with ctx.db.read() as connection:
        return [(name, number) for name, number in connection.execute(query)]


def list_models(ctx: Context, paging: Paging) -> Page[ModelSummary]:
    """A page of the models, by name."""
    with ctx.db.read() as connection:

        def summary(row: Row[Any]) -> ModelSummary:
            return ModelSummary(**row._asdict(), aliases=aliases_of(connection, row.name))

        return page_of(connection, select(models), models.c.name, paging, summary, descending=False)


def get_model(ctx: Context, name: str) -> ModelDetail:
    """A model, with its aliases and their history."""
    changes = select(alias_changes).where(alias_changes.c.model == name).order_by(alias_changes.c.id.desc())
    with ctx.db.read() as connection:
        return ModelDetail(
            **model_row(connection, name)._asdict(),
            aliases=aliases_of(connection, name),
            history=[AliasChange(**change._asdict()) for change in connection.execute(changes)],
        )


def _pointing_at(aliases: dict[str, int], number: int) -> list[str]:
    return [alias for alias, target in aliases.items() if target == number]


def list_versions(ctx: Context, name: str, paging: Paging) -> Page[VersionSummary]:
    """A page of a model's versions, newest first."""
    versions = model_versions.c
    imported = versions.held_out.is_(None).label("imported")
    query = select(*versions["version", "summary", "created_at", "created_by"], imported)
    with ctx.db.read() as connection:
        model_row(connection, name)
        aliases = aliases_of(connection, name)

        def summary(row: Row[Any]) -> VersionSummary:
            # Release 1.0.0 left the family and its counts out of the summary.
            form = {} if "family" in row.summary else size_fields(load_version(ctx, name, row.version).model)
            return VersionSummary(
                **row.summary | form,
                model=name,
                version=row.version,
                aliases=_pointing_at(aliases, row.version),
                imported=row.imported,
                created_at=row.created_at,
                created_by=row.created_by,
            )

        return page_of(connection, query.where(versions.model == name), versions.version, paging, summary)


def get_version(ctx: Context, name: str, number: int) -> VersionDetail:
    """All that the API tells of one version."""
    version = load_version(ctx, name, number)
    model = version.model
    with ctx.db.read() as connection:
        aliases = _pointing_at(aliases_of(connection, name), number)
    return VersionDetail(
        **{field: getattr(version.content, field) for field in Setup.model_fields},
        **dict(version.content.report) | {"directions": version.content.directions},
        model=name,
        version=number,
        aliases=aliases,
        task=model.task,
        **size_fields(model),
        fingerprint=version.fingerprint,
        sha256=version.sha256,
        imported=version.imported,
        has_rows=why_rows_absent(ctx, version) is None,
        created_at=version.created_at,
        created_by=version.created_by,
        features=[column.name for column in version.decider.sent_columns],
        columns=list(version.decider.columns),
        default_labels={name: words.name for name, words in version.content.guidance.words.items()},
        classes=list(model.classes),
        favorable=version.decider.favorable_label,
        cutoff=version.decider.cutoff,
        refer_from=version.decider.policy.refer_from,
        derived={name: formula.text for name, formula in version.decider.policy.derived.items()},
        rules=list(version.decider.policy.rules),
        grades=list(version.decider.policy.grades),
        points=model.card and model.card.scale,
        cutoff_score=version.decider.cutoff_score,
        refer_score=version.decider.refer_score,
    )


def stored_digests(ctx: Context) -> Iterator[tuple[str, int, str, str]]:
    """For every version: its model, its number, the hash noted when it was stored, and its document's hash now."""
    versions = model_versions.c
    with ctx.db.read() as connection:
        noted = connection.execute(select(*versions["model", "version", "sha256"])).all()
    for name, number, sha256 in noted:
        with ctx.db.read() as connection:
            query = select(versions.document).where(versions.model == name, versions.version == number)
            document = connection.scalar(query) or b""
        yield name, number, sha256, hashlib.sha256(document if isinstance(document, bytes) else b"").hexdigest()
