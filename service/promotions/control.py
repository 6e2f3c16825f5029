"""Putting a model under control, and moving its aliases, which under control is only ever a rollback."""

from sqlalchemy import update

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Invalid
from whytree.service.ledger.control.steps import cleared_versions, steps_of
from whytree.service.promotions.recording import LockedModel, changing
from whytree.service.promotions.schemas import ControlHistory
from whytree.service.registry.aliases import production_history, set_alias
from whytree.service.registry.lookup import model_row
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import AliasChange, AliasTarget
from whytree.service.registry.tables import models


def set_control(ctx: Context, name: str, approvals: int, caller: Caller, reason: str | None = None) -> None:
    """Make each change of the model's production version need this many approvals. 0 lifts control."""
    with changing(ctx, name, caller) as model:
        if approvals != model.approvals:
            model.connection.execute(update(models).where(models.c.name == name).values(approvals=approvals))
            model.record("control_set", model.production, approvals=approvals, reason=reason)
            detail = {"approvals": approvals, "previous_approvals": model.approvals}
            record_event(model.connection, caller, "control_set", name, detail)


def control_of(ctx: Context, name: str) -> ControlHistory:
    """Whether a model is under control, and every step that has been taken."""
    with ctx.db.read() as connection:
        approvals = model_row(connection, name).approvals
        steps = steps_of(connection, name)
    cleared = sorted(cleared_versions(steps))
    return ControlHistory(model=name, approvals=approvals, rollback_versions=cleared, steps=steps[::-1])


def point_alias(ctx: Context, name: str, alias: str, target: AliasTarget, caller: Caller) -> AliasChange:
    """Point an alias at a version, as far as the caller's role and the model's control allow."""
    with changing(ctx, name, caller) as model:
        if not caller.may("admin"):
            _require_rollback(model, alias, target.version)
        previous = model.production
        is_controlled = bool(model.approvals) and alias == PRODUCTION and target.version != previous
        is_rollback = is_controlled and target.version in cleared_versions(model.steps())
        if is_rollback and target.reason is None:
            detail = f"{name!r} is under change control, so a rollback needs a reason. Send one."
            raise Invalid("reason_needed", detail, "reason")
        change = set_alias(model.connection, name, alias, target, caller, approved=is_rollback)
        if is_rollback:
            model.record("rolled_back", target.version, previous_version=previous, reason=target.reason)
    return change


def _require_rollback(model: LockedModel, alias: str, number: int) -> None:
    """Refuse an approver anything but going back. Under control, the alias itself refuses a version never approved."""
    if alias != PRODUCTION or not (model.approvals or number in production_history(model.connection, model.name)):
        detail = "An approver may only roll production back to a version that it has had. Others need an admin."
        raise Forbidden("forbidden", detail)
