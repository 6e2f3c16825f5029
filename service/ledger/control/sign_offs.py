"""On whose authority a version was in production, and who has turned it down."""

from collections.abc import Collection, Iterator, Sequence

from whytree.service.ledger.control.steps import ControlStep
from whytree.service.ledger.schemas import Setback, Signature, SignOff


def signature_of(step: ControlStep) -> Signature:
    return Signature(by=step.by, by_id=step.by_id, at=step.at, reason=step.reason)


def sign_off_of(steps: Sequence[ControlStep], version: int) -> SignOff | None:
    """A version's latest sign-off among one model's steps, or None if it has had none since it was last rejected."""
    rejected_in = max(
        (step.block for step in steps if step.action == "rejected" and step.version == version), default=0
    )
    own = [step for step in steps if step.version == version and step.block > rejected_in]
    promoted = [step for step in own if step.action == "promoted"]
    clearing = promoted[-1] if promoted else next((step for step in own if step.clears_version), None)
    if clearing is None:
        return None
    proposal = [step for step in own if promoted and step.promotion == clearing.promotion]
    rollbacks = [step for step in steps if step.action == "rolled_back" and step.block > clearing.block]
    returns = [step for step in rollbacks if step.version == version]
    pulls = [step for step in rollbacks if step.previous_version == version]
    return SignOff(
        promotion=clearing.promotion,
        proposal=signature_of(proposal[0]) if proposal else None,
        approvals=[signature_of(step) for step in proposal if step.action == "approved"],
        despite=proposal[0].blocking if proposal else [],
        control_began=None if promoted else signature_of(clearing),
        rollback=signature_of(returns[-1]) if returns else None,
        pulled=signature_of(pulls[-1]) if pulls else None,
    )


def setbacks_of(steps: Sequence[ControlStep], versions: Collection[int]) -> Iterator[Setback]:
    """Each rejection of one of these versions, and each rollback away from one, the latest first."""
    for step in reversed(steps):
        if step.action == "rejected" and step.version in versions:
            yield Setback(**dict(signature_of(step)), action="rejected", version=step.version)
        elif step.action == "rolled_back" and step.previous_version in versions:
            yield Setback(**dict(signature_of(step)), action="pulled", version=step.previous_version)
