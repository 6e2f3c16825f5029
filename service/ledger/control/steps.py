"""The steps of change control. Each is the note of one block, so the chain itself is the record of them.

Nothing else stores a proposal's status or its approvals. They are read from the steps, and cannot disagree with them.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, TypeAlias

import orjson
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection, Row

from whytree.service.kit.errors import Conflict
from whytree.service.ledger.storage.chain import add_block, notes_of_kind
from whytree.service.ledger.tables import blocks

StepAction: TypeAlias = Literal[
    "control_set", "proposed", "approved", "rejected", "withdrawn", "promoted", "rolled_back"
]


class ControlNote(BaseModel):
    """What a block of the kind `control` holds. Its fields are a stored format."""

    model: str  # first, so that a query can pick one model's notes by how they start
    format: Literal[1] = 1
    action: StepAction
    by: str = Field(description="The name of the key or the person, or `cli:USER` for a command.")
    by_id: str = Field(description="The key's ID, or `person:` and the provider's subject.")
    reason: str | None = None
    version: int | None = Field(description="For `control_set`, the version that was then in production.")
    version_sha256: str | None
    previous_version: int | None = Field(None, description="The version that was in production before.")
    promotion: str | None = Field(None, description="The ID of the proposal.")
    approvals: int | None = Field(None, description="How many approvals a change needed.")
    evidence_sha256: str | None = Field(None, description="For `proposed`, the hash of what approvers are shown.")
    production_changes: int | None = Field(None, description="For `proposed`, how often production had moved.")
    blocking: list[str] = Field([], description="For `proposed`, the codes of the version's blocking concerns.")


class ControlStep(ControlNote):
    """A note, with its place in the log."""

    block: int
    at: datetime

    @property
    def clears_version(self) -> bool:
        """Whether a rollback may go back to its version: it was approved, or was live when control began."""
        return self.action == "promoted" or (self.action == "control_set" and bool(self.approvals))


def add_step(connection: Connection, note: ControlNote) -> int:
    """Write a step, and return its block's ID. Hold the model's row locked, to keep its steps in order."""
    return add_block(connection, "control", note.model_dump())


def steps_of(connection: Connection, model: str | None) -> list[ControlStep]:
    """The steps of one model, or of all, the earliest first. One that cannot be read is refused."""
    query = notes_of_kind("control").order_by(blocks.c.id)
    if model is not None:
        start = orjson.dumps({"model": model}).decode().removesuffix("}")
        query = query.where(blocks.c.note.startswith(start, autoescape=True))
    steps = []
    for block in connection.execute(query):
        if (step := read_step(block)) is None:
            detail = f"Block {block.id}, a step of change control, was altered. Run `whytree verify`."
            raise Conflict("record_altered", detail)
        if model in (None, step.model):  # SQLite's comparison ignores letter case
            steps.append(step)
    return steps


def read_step(block: Row[Any]) -> ControlStep | None:
    """The step in a block, or None if its note is not a valid one."""
    try:
        return ControlStep(**dict(ControlNote.model_validate_json(block.note)), block=block.id, at=block.written_at)
    except ValidationError:
        return None


def cleared_versions(steps: Iterable[ControlStep]) -> set[int]:
    """The versions to which one model's production may be rolled back. A rejection takes a clearance away."""
    cleared = set()
    for step in steps:
        if step.clears_version:
            cleared.add(step.version)
        elif step.action == "rejected":
            cleared.discard(step.version)
    return {version for version in cleared if version is not None}
