"""A model's change control as pages show it, and the way in which each visitor may change its production version."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.ledger.control.sign_offs import setbacks_of, sign_off_of
from whytree.service.ledger.control.steps import ControlStep, cleared_versions, steps_of
from whytree.service.ledger.schemas import Setback, SignOff
from whytree.service.promotions.reading import summaries
from whytree.service.promotions.schemas import ProposalSummary
from whytree.service.registry.names import PRODUCTION
from whytree.service.registry.schemas import AliasChange, ModelDetail
from whytree.service.registry.versions import get_model
from whytree.service.web.console.visits import Visit

Way: TypeAlias = Literal["promote", "propose", "roll_back"]


@dataclass(frozen=True)
class ControlView:
    """One model's control, for one visitor."""

    visit: Visit
    model: ModelDetail
    steps: list[ControlStep]  # the earliest first
    waiting: dict[int, ProposalSummary]  # by version
    fault: str | None = None  # why the steps could not be read

    @property
    def production(self) -> int | None:
        return self.model.aliases.get(PRODUCTION)

    @property
    def rollback_versions(self) -> list[int]:
        """The versions that an approver may go back to, the one that was most lately in production first."""
        once_live = dict.fromkeys(change.version for change in self.model.history if change.alias == PRODUCTION)
        allowed = cleared_versions(self.steps) if self.model.approvals else once_live
        return [number for number in once_live if number and number in allowed and number != self.production]

    def way_for(self, number: int) -> Way | None:
        """How the visitor may take a version towards production, or None if they may not."""
        if number == self.production:
            return None
        may_go_back = self.visit.may_approve and number in self.rollback_versions
        if self.visit.is_admin and not self.model.approvals:
            return "roll_back" if may_go_back and number < (self.production or 0) else "promote"
        if may_go_back:
            return "roll_back"
        return "propose" if self.visit.may_change and number not in self.waiting else None

    def sign_off(self, number: int) -> SignOff | None:
        return sign_off_of(self.steps, number)

    def setbacks(self, number: int) -> list[Setback]:
        return list(setbacks_of(self.steps, [number]))

    def history(self) -> list[ControlStep | AliasChange]:
        """The steps and the changes of aliases, newest first. A step that moved production stands for that change."""
        changes = self.model.history[::-1]
        for step in self.steps:
            if step.action in ("promoted", "rolled_back") and (own := _change_made_by(step, changes)):
                changes.remove(own)
        events: list[ControlStep | AliasChange] = [*self.steps, *changes]
        events.sort(key=lambda each: each.at if isinstance(each, ControlStep) else each.changed_at)
        return events[::-1]


def _change_made_by(step: ControlStep, changes: list[AliasChange]) -> AliasChange | None:
    """The change of production that was written with a step."""
    move = (PRODUCTION, step.previous_version, step.version)
    alike = [each for each in changes if (each.alias, each.previous_version, each.version) == move]
    return min(alike, key=lambda each: abs(each.changed_at - step.at), default=None)


def control_view(ctx: Context, visit: Visit, name: str) -> ControlView:
    """Read a model's control. A step that was altered must not hide the model's pages, so it is only reported."""
    model = get_model(ctx, name)
    try:
        with ctx.db.read() as connection:
            steps = steps_of(connection, name)
            proposals = summaries(connection, steps).values()
    except Conflict as altered:
        return ControlView(visit, model, [], {}, altered.detail)
    return ControlView(visit, model, steps, {each.version: each for each in proposals if each.status == "waiting"})
