"""Checking that what is in force, and what approvers were shown, is what the chain's steps of control say."""

import hashlib
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select

from whytree.service.ledger.control.steps import ControlStep, read_step
from whytree.service.ledger.schemas import LogProblem
from whytree.service.ledger.storage.chain import notes_of_kind
from whytree.service.ledger.storage.integrity import block_name
from whytree.service.ledger.tables import blocks, promotion_evidence
from whytree.service.registry.lookup import aliases_of
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.tables import model_versions, models

_MOVES_PRODUCTION = ("control_set", "promoted", "rolled_back")


def control_problems(connection: Connection) -> Iterator[LogProblem]:
    """Whatever disagrees with the steps. It needs reads that all see one moment."""
    by_model: dict[str, list[ControlStep]] = {}
    for block in connection.execute(notes_of_kind("control").order_by(blocks.c.id)).all():
        if step := read_step(block):
            by_model.setdefault(step.model, []).append(step)
            yield from _of_step(connection, step)
        else:
            yield LogProblem.of_block("block_edited", block.id, f"{block_name(block)} has no valid step of control.")
    in_force = {row.name: row.approvals for row in connection.execute(select(models))}
    for name in sorted({*in_force, *by_model}, key=str):
        yield from _of_model(connection, name, in_force.get(name, 0), by_model.get(name, []))


def matches(document: object, sha256: str | None) -> bool:
    """Whether a proposal's stored evidence is that whose hash the chain holds."""
    return isinstance(document, bytes) and hashlib.sha256(document).hexdigest() == sha256


def _of_step(connection: Connection, step: ControlStep) -> Iterator[LogProblem]:
    versions = model_versions.c
    named = select(versions.sha256).where(versions.model == step.model, versions.version == step.version)
    if connection.scalar(named) != step.version_sha256:
        detail = f"Model version {step.model}@{step.version} is not the one that block {step.block} names."
        yield LogProblem.of_block("version_altered", step.block, detail)
    if step.action == "proposed":
        shown = select(promotion_evidence.c.document).where(promotion_evidence.c.id == step.promotion)
        if not matches(connection.scalar(shown), step.evidence_sha256):
            detail = f"What the approvers of proposal {step.promotion} were shown has been edited or removed."
            yield LogProblem.of_block("evidence_altered", step.block, detail)


def _of_model(connection: Connection, name: str, approvals: int, steps: Sequence[ControlStep]) -> Iterator[LogProblem]:
    recorded = next((step.approvals for step in reversed(steps) if step.action == "control_set"), 0)
    if approvals != recorded:
        detail = f"The model {name!r} needs {approvals} approvals, and the log says {recorded}: it was edited."
        yield LogProblem(code="control_altered", detail=detail)
    if recorded:
        live = aliases_of(connection, name).get(PRODUCTION)
        approved = next(step.version for step in reversed(steps) if step.action in _MOVES_PRODUCTION)
        if live != approved:
            detail = f"Version {live} of {name!r} is in production, and the log says {approved}: it was edited."
            yield LogProblem(code="control_altered", detail=detail)
