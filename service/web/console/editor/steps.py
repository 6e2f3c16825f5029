"""The edits that wait to be saved. They travel in a hidden field of the form, so the server keeps nothing."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.trees import NodeSplit
from whytree.service.editing.schemas import EditRequest
from whytree.service.kit.errors import Invalid
from whytree.service.web.console.forms import Form


class TableStep(BaseModel):
    """One change to a scorecard. With no `table` the feature has none, unless the step `restores` the saved one."""

    feature: str
    table: Table | None = None
    restores: bool = False


class NodeStep(BaseModel):
    """One change to a tree, whose nodes are numbered as the step before left them. With no `split` it prunes."""

    node: int
    split: NodeSplit | None = None


Step = TypeVar("Step", TableStep, NodeStep)


class Pressed(NamedTuple):
    """The button that sent the form, such as `merge` on the band "2". Enter in a field presses `preview`."""

    action: str
    subject: str

    @classmethod
    def of(cls, form: Form) -> "Pressed":
        action, _, subject = form.get("do", "preview").partition(":")
        return cls(action, subject)


def steps_in(form: Form, kind: type[Step]) -> list[Step]:
    """The steps that a form carries, the earliest first."""
    try:
        return TypeAdapter(list[kind]).validate_json(form.get("steps") or "[]")  # type: ignore[valid-type]
    except ValidationError:
        raise Invalid("bad_edit", "The form's edits cannot be read. Open the editor again.") from None


def steps_text(steps: Sequence[BaseModel]) -> str:
    """The text from which `steps_in` reads these steps."""
    return f"[{','.join(step.model_dump_json(exclude_defaults=True) for step in steps)}]"


def pending_tables(steps: Sequence[TableStep]) -> dict[str, Table | None]:
    """The table that each changed feature is left with."""
    tables = {}
    for step in steps:
        tables[step.feature] = step.table
        if step.restores:
            del tables[step.feature]
    return tables


def card_request(steps: Sequence[TableStep], reason: str = "") -> EditRequest:
    """The API's request for these changes to a scorecard."""
    return EditRequest(tables=pending_tables(steps), reason=reason)


def tree_request(steps: Sequence[NodeStep], reason: str = "") -> EditRequest:
    """The API's request for these changes to a tree, with a round for each."""
    rounds = [{step.node: step.split} for step in steps]
    return EditRequest(nodes=rounds[0] if rounds else {}, then=rounds[1:], reason=reason)
