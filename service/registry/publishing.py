"""Storing a draft as a model's next version."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, insert, select

from whytree.core.kit.feedback import Notice
from whytree.core.models.model import Model
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.database.database import dialect_insert, now
from whytree.service.registry.aliases import move_alias
from whytree.service.registry.content import Draft
from whytree.service.registry.control import approvals_needed, require_may_promote
from whytree.service.registry.lookup import aliases_of
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import Concern, Published
from whytree.service.registry.tables import model_versions, models
from whytree.service.registry.version import write_document


class Publisher(NamedTuple):
    """Who stores a version. `slot` numbers the versions of one job, so that a job which runs twice stores each once."""

    caller: Caller
    job_id: str | None = None
    slot: int = 0


def version_row(draft: Draft) -> dict[str, Any]:
    """The row that `publish` stores. It is made beforehand, since the transaction must be short."""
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


def size_fields(model: Model) -> dict[str, Any]:
    """A model's family and size, under the names that summaries give them."""
    sizes = {"trees": len(model.trees), "splits": model.n_splits, "leaves": model.n_leaves, "depth": model.depth}
    return {"family": model.family, **sizes}


def _summary(draft: Draft, fingerprint: str) -> dict[str, Any]:
    return {
        "task": draft.decider.task,
        "target": draft.content.target,
        **size_fields(draft.decider.model),
        "fingerprint": fingerprint,
        **draft.content.report.model_dump(
            mode="json", include={"metrics", "alternative_to", "revised_from", "edited_from"}
        ),
    }


def publish(
    connection: Connection,
    name: str,
    row: dict[str, Any],
    by: Publisher,
    *,
    promote: bool = False,
    doubtful: bool = False,
) -> int:
    """Store a `version_row` as the model's next version, unless this job already has, and return its number.

    A model's first version goes into production unasked, unless it is `doubtful` or its maker may not promote.
    """
    caller, job_id, slot = by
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
    origin = {"created_at": now(), "created_by": caller.name, "key_id": caller.key_id, "job_id": job_id, "slot": slot}
    connection.execute(insert(model_versions), {"model": name, "version": number, **origin, **row})
    if promote and job_id is not None and approvals_needed(connection, name):
        return number  # control began while the job ran, which is no reason to lose its work
    if promote:
        require_may_promote(connection, name, caller)
    if promote or (number == 1 and not doubtful and caller.may("admin")):
        move_alias(connection, name, PRODUCTION, number, caller)
    return number


def is_doubtful(draft: Draft, concerns: Sequence[Concern]) -> bool:
    """Whether a model's first version must wait to be promoted: it has a leak, or approves nobody.

    Any other blocking concern follows from what was asked for. With no favorable label it judges nobody.
    """
    has_leak = any(each.code == "target_leak" for each in concerns)
    return draft.decider.favorable is not None and (has_leak or draft.content.report.favorable_rate == 0)


def published(connection: Connection, name: str, number: int, draft: Draft, concerns: list[Concern]) -> Published:
    """The answer to a training, a revision or an import."""
    warnings = list(draft.content.report.warnings)
    if draft.decider.policy.favorable_when_referred and draft.decider.favorable is not None:
        message = (
            "This version is of an earlier release, so it can answer favorable: true for an applicant whom it refers."
            f" Read action, or send {{}} to POST /models/{name}/versions/{number}/revise for one that cannot."
        )
        warnings.append(Notice("favorable_when_referred", message))
    production = aliases_of(connection, name).get(PRODUCTION)
    if approvals_needed(connection, name) and production != number:
        message = (
            f"{name!r} is under change control, so this version goes into production only once it is approved. To"
            f' propose it, send {{"version": {number}}} and a reason to POST /models/{name}/promotions.'
        )
        warnings.append(Notice("approval_needed", message))
    elif production is None:
        doubt = "It approves nobody" if draft.content.report.favorable_rate == 0 else "A column gives its target away"
        cause = f"{doubt}, so this version is not in production. " if is_doubtful(draft, concerns) else ""
        message = (
            f"{cause}Requests for {name!r} are refused until you promote a version. To promote this one, an admin sends"
            f' {{"version": {number}}} to PUT /models/{name}/aliases/production.'
        )
        warnings.append(Notice("not_in_production", message))
    return Published(model=name, version=number, warnings=warnings, concerns=concerns)
