"""The editor of a scorecard: the list of its features, and one feature's table beside its chart."""

from dataclasses import replace

from fastapi import Response

from whytree.core.kit.feedback import InputError
from whytree.core.learn.editing.tables import Table
from whytree.service.charts.evidence import characteristic_chart
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound, suggestion
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version
from whytree.service.web.console.editor.edges import edge_text
from whytree.service.web.console.editor.preview import preview_of, reason_in, save
from whytree.service.web.console.editor.steps import (
    Pressed,
    TableStep,
    card_request,
    pending_tables,
    steps_in,
    steps_text,
)
from whytree.service.web.console.editor.table_form import fields_of, table_in, touched_fields
from whytree.service.web.console.editor.table_view import CardView, sharing_with
from whytree.service.web.console.forms import Form
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.visits import Visit

# For each part of a table that an edit can be refused for, how the names of its fields begin.
_FIELDS_OF = {
    "edges": ("new_edges", "edge."),
    "groups": ("move_to",),
    "points": ("points.", "direction"),
    "missing": ("missing",),
    "direction": ("direction",),
}


def show(ctx: Context, visit: Visit, version: Version) -> Response:
    """The editor with no edits yet, at the feature that the address names, or else the most important."""
    view = CardView(version, version_rows(ctx, version).train, {})
    importances = version.content.report.importances
    name = visit.query.get("feature") or max(view.names, key=lambda name: importances.get(name, 0.0))
    return _page(ctx, visit, view, [], _position(view, name), Form())


def act(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    """Take in what was typed and what the pressed button asks, then show the editor again or save."""
    steps = steps_in(form, TableStep)
    view = CardView(version, version_rows(ctx, version).train, pending_tables(steps))
    feature = _position(view, form.get("feature"))
    pressed = Pressed.of(form)
    touched = touched_fields(form, view.table(feature), view.data.columns[feature])
    blank = Form([("reason", form.get("reason"))])
    if pressed.action == "undo":
        if steps and not touched:  # what was typed and not yet previewed is undone first
            feature = _position(view, steps.pop().feature)
        return _page(ctx, visit, view, steps, feature, blank)

    def read(typed: Form) -> list[TableStep]:
        if pressed.action == "save":
            reason_in(typed)
        step = _step_in(typed, view, feature, pressed)
        return [*steps, step] if step else steps

    def take(wanted: list[TableStep]) -> Response:
        try:
            preview_of(ctx, version, card_request(wanted))
        except InputError as error:
            beginnings = _FIELDS_OF.get((error.field or "").rpartition(".")[2], ())
            raise InputError(str(error), next((each for each in touched if each.startswith(beginnings)), "")) from None
        if pressed.action == "save":
            return save(ctx, visit, version, card_request(wanted, reason_in(form)))
        following = _position(view, pressed.subject) if pressed.action == "open" else feature
        return _page(ctx, visit, view, wanted, following, blank)

    return form.submit(read, take) or _page(ctx, visit, view, steps, feature, form)


def _position(view: CardView, name: str) -> int:
    if name not in view.names:
        raise NotFound("unknown_feature", f"The card has no feature {name[:80]!r}. {suggestion(name, view.names)}")
    return view.names.index(name)


def _step_in(form: Form, view: CardView, feature: int, pressed: Pressed) -> TableStep | None:
    """The change that the form makes to a feature's table, if it makes any."""
    name = view.names[feature]
    is_in_saved_card = feature in view.version.model.used_features
    if pressed.action in ("remove", "restore"):
        return TableStep(feature=name, restores=pressed.action == "restore" or not is_in_saved_card)
    drawn = view.table(feature)
    table = _table_in(form, view, feature, pressed)
    if table == drawn and pressed.action != "add":
        return None
    was_removed = name in view.pending and view.pending[name] is None
    return TableStep(feature=name, table=table, restores=was_removed and table == drawn)


def _table_in(form: Form, view: CardView, feature: int, pressed: Pressed) -> Table:
    band = int(pressed.subject) if pressed.subject.isdecimal() else None
    merge = band if pressed.action == "merge" else None
    cut = view.middle_of(feature, band) if pressed.action == "cut" and band is not None else None
    column = view.data.columns[feature]
    sizes = view.bands(feature).sizes(column, view.data.X[:, feature]).tolist()
    table = table_in(form, view.table(feature), column, sizes, merge, cut)
    return replace(table, points=None) if pressed.action == "fit" else table


def _page(ctx: Context, visit: Visit, view: CardView, steps: list[TableStep], feature: int, form: Form) -> Response:
    """The editor after these steps. A form with mistakes keeps what was typed, and any other is filled in."""
    version = view.version
    view = replace(view, pending=pending_tables(steps))
    column = view.data.columns[feature]
    table = view.table(feature)
    if not form.errors:
        form.fill(**fields_of(table, column))
    preview = preview_of(ctx, version, card_request(steps))
    edited = preview.fit.model
    concerned = {name for each in preview.concerns for name in each.features}
    evidence = view.evidence(feature)
    return version_page(
        ctx,
        visit,
        version,
        "editor_card",
        form,
        preview=preview,
        steps=steps_text(steps),
        n_steps=len(steps),
        features=view.listed(ctx, edited, concerned),
        concerns=[each for each in preview.concerns if column.name in each.features],
        column=column,
        table=table,
        edges=[edge_text(column, edge) for edge in table.edges or []],
        is_used=feature in edited.used_features,
        is_edited=column.name in view.pending,
        sharing=sharing_with(edited, feature),
        shared_before=sharing_with(version.model, feature),
        evidence=evidence,
        lines=view.lines(feature, edited),
        chart=characteristic_chart(evidence),
    )
