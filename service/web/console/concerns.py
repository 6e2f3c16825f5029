"""What the console adds to a version's readiness: links to its features, and the acknowledgement of what blocks it."""

import hashlib
from collections.abc import Sequence
from functools import partial

from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.visits import Visit


def feature_links(ctx: Context, visit: Visit, version: Version) -> dict[str, str]:
    """For each feature that is split on, the address of its table, or in a tree of the first node that tests it.

    For a visitor who may edit the version, those are in the editor.
    """
    model = version.model
    here = partial(at_version, version.name, version.number)
    may_edit = visit.may_change and not why_rows_absent(ctx, version)
    links = {}
    for feature, tree in model.tree_of.items():
        if model.card:
            address = here("edit", feature=model.columns[feature].name) if may_edit else f"{here()}#table-{tree + 1}"
        else:
            node = model.splits_on(feature)[0]
            address = here("edit", node=node) if may_edit else here("nodes", node)
        links[model.columns[feature].name] = address
    return links


def blocking_digests(concerns: Sequence[Concern]) -> list[str]:
    """A short hash of each blocking concern. A form sends these back, and so acknowledges only what it showed."""
    blocking = (each for each in concerns if each.blocking)
    return [hashlib.sha256(each.model_dump_json().encode()).hexdigest()[:16] for each in blocking]


def require_acknowledged(concerns: Sequence[Concern], acknowledged: str, verb: str) -> None:
    """Refuse to go on past a blocking concern that the page did not show, or that was not acknowledged."""
    if set(blocking_digests(concerns)) <= set(acknowledged.split()):
        return
    detail = f"Nothing was changed. Read the blocking concerns, and tick the box to {verb} it all the same."
    if acknowledged:
        detail = "Nothing was changed: a blocking concern has arisen since the page was shown. Read the list again."
    raise Conflict("not_acknowledged", detail, "acknowledged")
