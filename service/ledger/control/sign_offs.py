"""On whose authority a version was in production."""

from collections.abc import Sequence

from whytree.service.ledger.control.steps import ControlStep
from whytree.service.ledger.schemas import Signature, SignOff


def signature_of(step: ControlStep) -> Signature:
    return Signature(by=step.by, by_id=step.by_id, at=step.at, reason=step.reason)


def sign_off_of(steps: Sequence[ControlStep], version: int) -> SignOff | None:
    """A version's latest sign-off among one model's steps, or None if it has had none."""
    own = [step for step in steps if step.version == version]
    promoted = [step for step in own if step.action == "promoted"]
    clearing = promoted[-1] if promoted else next((step for step in own if step.clears_version), None)
    if clearing is None:
        return None
    proposal = [step for step in own if promoted and step.promotion == clearing.promotion]
    rollbacks = [step for step in own if step.action == "rolled_back" and step.block > clearing.block]
    return SignOff(
        promotion=clearing.promotion,
        proposal=signature_of(proposal[0]) if proposal else None,
        approvals=[signature_of(step) for step in proposal if step.action == "approved"],
        control_began=None if promoted else signature_of(clearing),
        rollback=signature_of(rollbacks[-1]) if rollbacks else None,
    )
