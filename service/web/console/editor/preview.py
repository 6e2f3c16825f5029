"""A version as its pending edits would leave it, and saving those edits."""

from dataclasses import dataclass
from functools import lru_cache, partial

from fastapi import Response

from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.learn.selection.fit import Fit
from whytree.core.policy.policy import Decider
from whytree.service.editing.account import unsaved_version
from whytree.service.editing.changes import fit_of, make_changes
from whytree.service.editing.schemas import EditRequest
from whytree.service.editing.start import start_edit
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.jobs import queue
from whytree.service.readiness.checklist import own_concerns
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form
from whytree.service.web.console.rendering import go_to
from whytree.service.web.console.visits import Visit

_PREVIEWS_KEPT = 64


@dataclass(frozen=True, eq=False)
class Preview:
    """An edited model, with its figures on the test rows or, if there are none, on the training rows."""

    decider: Decider
    fit: Fit
    changes: list[str]
    metrics: Metrics
    concerns: list[Concern]
    new_concerns: list[Concern]  # those that the saved version does not have


class _Previews:
    """The previews that were made lately, so that undoing and looking around fit nothing again. They hold no rows."""

    def __init__(self, ctx: Context) -> None:
        self.of = lru_cache(_PREVIEWS_KEPT)(partial(_make, ctx))


def preview_of(ctx: Context, version: Version, request: EditRequest) -> Preview:
    """The version after these changes. With none, it is the version as it stands."""
    changes = EditRequest(tables=request.tables, then=request.rounds)
    return ctx.part(_Previews).of(version, changes.model_dump_json())


def _make(ctx: Context, version: Version, changes: str) -> Preview:
    request = EditRequest.model_validate_json(changes)
    if not (request.tables or request.rounds):
        scores = version.content.report.metrics
        return Preview(version.decider, fit_of(version), [], scores.test or scores.train, _concerns(ctx, version), [])
    earlier = preview_of(ctx, version, EditRequest(then=request.rounds[:-1]))
    last = EditRequest(tables=request.tables, then=request.rounds[-1:])
    edited = make_changes(ctx, version, last, start=earlier.fit)
    unsaved = unsaved_version(version, edited)
    scores = unsaved.content.report.metrics
    concerns = _concerns(ctx, unsaved)
    saved = preview_of(ctx, version, EditRequest()).concerns
    known = {(each.code, name) for each in saved for name in each.features or [""]}
    new = [each for each in concerns if any((each.code, name) not in known for name in each.features or [""])]
    words = [*earlier.changes[: sum(map(len, request.rounds[:-1]))], *edited.changes]  # each node has one sentence
    return Preview(edited.decider, edited.fit, words, scores.test or scores.train, concerns, new)


def _concerns(ctx: Context, version: Version) -> list[Concern]:
    """The concerns about the model itself. Its wording is no business of the editor's."""
    return [each for each in own_concerns(ctx, version) if each.code != "reason_unworded"]


def reason_in(form: Form) -> str:
    """The reason for saving, which is refused if it is blank."""
    if not (reason := form.get("reason").strip()):
        form.refuse("reason", "Say why you made these changes. It is kept with the new version.")
    return reason


def save(ctx: Context, visit: Visit, version: Version, request: EditRequest) -> Response:
    """Start the edit's job, only once for a double click, and go to the page that opens its result."""
    if not (request.tables or request.rounds):
        raise Invalid("bad_edit", "Nothing has been changed yet, so there is nothing to save.")
    with queue.without_duplicates(visit.arrived_at):
        job = start_edit(ctx, version, request, visit.who)
    return go_to(at("jobs", job.id, then="open"))
