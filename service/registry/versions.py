"""Models and their numbered versions, which are added and read but never changed."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, insert, select

from whytree.core.kit.feedback import Notice
from whytree.core.models.model import Model
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import dialect_insert, now
from whytree.service.kit.http.paging import Page, Paging, page_of
from whytree.service.registry.aliases import move_alias
from whytree.service.registry.cache import load_version
from whytree.service.registry.content import Draft, Setup
from whytree.service.registry.lookup import aliases_of, model_row, version_fields
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import (
    AliasChange,
    ModelDetail,
    ModelSummary,
    Published,
    VersionDetail,
    VersionSummary,
)
from whytree.service.registry.tables import alias_changes, model_versions, models
from whytree.service.registry.version import Version, write_document


def version_row(draft: Draft) -> dict[str, Any]:
    """What `publish` stores. Made beforehand, as a large tree takes a while and the transaction must be short."""
    file = write_document(draft)
    document = file.model_dump_json().encode()
    stayed_behind = draft.held_out is None
    return {
        "document": document,
        "sha256": hashlib.sha256(document).hexdigest(),
        "summary": _summary(draft, file.fingerprint),
        "dataset_id": None if stayed_behind else draft.content.dataset,
        "test_dataset_id": None if stayed_behind else draft.content.test_dataset,
        "held_out": None if draft.held_out is None else np.packbits(draft.held_out).tobytes(),
    }


def _form(model: Model) -> dict[str, Any]:
    sizes = {"trees": len(model.trees), "splits": model.n_splits, "leaves": model.n_leaves, "depth": model.depth}
    return {"family": model.family, **sizes}


def _summary(draft: Draft, fingerprint: str) -> dict[str, Any]:
    return {
        "task": draft.decider.task,
        "target": draft.content.target,
        **_form(draft.decider.model),
        "fingerprint": fingerprint,
        **draft.content.report.model_dump(mode="json", include={"metrics", "alternative_to", "revised_from"}),
    }


def publish(
    connection: Connection,
    name: str,
    row: dict[str, Any],
    caller: Caller,
    job_id: str | None,
    slot: int = 0,
    *,
    promote: bool = False,
    doubtful: bool = False,
) -> int:
    """Store a `version_row` as the model's next version, unless this job already has, and return its number.

    A model's first version goes into production unasked, unless it is `doubtful`.
    """
    versions = model_versions.c
    if job_id is not None:
        earlier = connection.scalar(select(versions.version).where(versions.job_id == job_id, versions.slot == slot))
        if earlier is not None:
            return earlier
    # The upsert locks the model's row until commit, so that concurrent trainings take turns at numbering.
    upsert = dialect_insert(connection)(models)
    number = connection.execute(
        upsert.values(name=name, latest_version=1, created_at=now())
        .on_conflict_do_update(index_elements=[models.c.name], set_={"latest_version": models.c.latest_version + 1})
        .returning(models.c.latest_version)
    ).scalar_one()
    origin = {"created_at": now(), "created_by": caller.name, "job_id": job_id, "slot": slot}
    connection.execute(insert(model_versions), {"model": name, "version": number, **origin, **row})
    if promote or (number == 1 and not doubtful):
        move_alias(connection, name, PRODUCTION, number, caller)
    return number


def is_doubtful(draft: Draft) -> bool:
    """Whether a model's first version must wait for a person to promote it."""
    return _doubt(draft) is not None


def _doubt(draft: Draft) -> str | None:
    report = draft.content.report
    if draft.decider.favorable is None:
        return None
    if any(warning.code == "target_leak" for warning in report.warnings):
        return "A column gives the target away"
    return "It approves nobody" if report.favorable_rate == 0 else None


def published(connection: Connection, name: str, number: int, draft: Draft) -> Published:
    """The answer to a training or an import."""
    warnings = list(draft.content.report.warnings)
    if draft.decider.policy.favorable_when_referred and draft.decider.favorable is not None:
        message = (
            "This version is of an earlier release, so it can answer favorable: true for an applicant whom it refers."
            f" Read action, or send {{}} to POST /models/{name}/versions/{number}/revise for one that cannot."
        )
        warnings.append(Notice("favorable_when_referred", message))
    if PRODUCTION not in aliases_of(connection, name):
        cause = f"{doubt}, so this version is not in production. " if (doubt := _doubt(draft)) else ""
        message = (
            f"{cause}Requests for {name!r} are refused until you promote a version. To promote this one, send"
            f' {{"version": {number}}} to PUT /models/{name}/aliases/production.'
        )
        warnings.append(Notice("not_in_production", message))
    return Published(model=name, version=number, warnings=warnings)


def why_rows_absent(ctx: Context, version: Version) -> str | None:
    """What ends a sentence that starts with the version's name. None if its training and test rows are here."""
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
        return list(connection.execute(query).tuples())


def list_models(ctx: Context, paging: Paging) -> Page[ModelSummary]:
    with ctx.db.read() as connection:

        def summary(row: Row[Any]) -> ModelSummary:
            return ModelSummary(**row._asdict(), aliases=aliases_of(connection, row.name))

        return page_of(connection, select(models), models.c.name, paging, summary, descending=False)


def get_model(ctx: Context, name: str) -> ModelDetail:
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
    versions = model_versions.c
    imported = versions.held_out.is_(None).label("imported")
    query = select(*versions["version", "summary", "created_at", "created_by"], imported)
    with ctx.db.read() as connection:
        model_row(connection, name)
        aliases = aliases_of(connection, name)

        def summary(row: Row[Any]) -> VersionSummary:
            # Release 1.0.0 left the family and its counts out of the summary.
            form = {} if "family" in row.summary else _form(load_version(ctx, name, row.version).model)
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
        **_form(model),
        fingerprint=version.fingerprint,
        sha256=version.sha256,
        imported=version.imported,
        has_rows=why_rows_absent(ctx, version) is None,
        created_at=version.created_at,
        created_by=version.created_by,
        features=[column.name for column in version.decider.columns],
        columns=list(version.decider.columns),
        classes=list(model.classes),
        favorable=version.decider.favorable_label,
        cutoff=version.decider.cutoff,
        refer_from=version.decider.policy.refer_from,
        rules=list(version.decider.policy.rules),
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
