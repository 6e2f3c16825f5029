"""How a step of change control is worded."""

from whytree.core.kit.numbers import counted
from whytree.service.ledger.control.steps import ControlStep


def step_text(step: ControlStep) -> str:
    """What was done, as the words that follow the name of whoever did it."""
    if step.action == "control_set":
        if not step.approvals:
            return "lifted change control"
        live = f", while version {step.version} was in production" if step.version else ""
        return f"set change control to need {counted(step.approvals, 'approval')}{live}"
    replacing = f", in place of version {step.previous_version}" if step.previous_version else ""
    blocked = f", with blocking concerns ({', '.join(step.blocking)})" if step.blocking else ""
    return {
        "proposed": f"proposed version {step.version}{replacing}{blocked}",
        "approved": f"approved version {step.version}",
        "rejected": f"rejected version {step.version}",
        "withdrawn": f"withdrew the proposal of version {step.version}",
        "promoted": f"put version {step.version} into production by that approval{replacing}",
        "rolled_back": f"rolled production back to version {step.version}{replacing}",
    }[step.action]
