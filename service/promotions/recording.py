"""Writing steps of control: in a transaction that holds their model, and sealed into the chain before any answer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.ledger.control.steps import ControlNote, ControlStep, StepAction, add_step, steps_of
from whytree.service.ledger.storage.chain import seal_through
from whytree.service.registry.lookup import aliases_of, model_row, version_fields
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.tables import model_versions


@dataclass
class LockedModel:
    """A model whose control and aliases nobody else can change until the transaction ends."""

    connection: Connection
    name: str
    approvals: int  # 0 unless it is under control
    caller: Caller
    blocks: list[int] = field(default_factory=list)  # of the steps written so far

    @property
    def production(self) -> int | None:
        return aliases_of(self.connection, self.name).get(PRODUCTION)

    def steps(self) -> list[ControlStep]:
        return steps_of(self.connection, self.name)

    def record(self, action: StepAction, version: int | None, **fields: Any) -> None:
        """Write a step that the caller takes. `fields` are any others of a `ControlNote`."""
        sha256 = None
        if version is not None:
            sha256 = version_fields(self.connection, self.name, version, model_versions.c.sha256).sha256
        who = {"by": self.caller.name, "by_id": self.caller.key_id}
        note = ControlNote(model=self.name, action=action, version=version, version_sha256=sha256, **who | fields)
        self.blocks.append(add_step(self.connection, note))


@contextmanager
def changing(ctx: Context, name: str, caller: Caller) -> Iterator[LockedModel]:
    """A transaction on one model's control. Callers on any server take turns, and each sees what the last one did."""
    with ctx.db.write() as connection:
        locked = LockedModel(connection, name, model_row(connection, name, lock=True).approvals, caller)
        yield locked
    ctx.forget_aliases()
    if locked.blocks:
        with suppress(SQLAlchemyError):  # the steps are stored whatever happens here, and upkeep seals them soon
            seal_through(ctx, locked.blocks[-1])
