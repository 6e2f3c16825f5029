"""The editor of a tree: one node at a time is pruned, or given a split."""

from contextlib import suppress

from fastapi import Response

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.kit.feedback import InputError
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version
from whytree.service.web.console.editor.preview import preview_of, reason_in, save
from whytree.service.web.console.editor.split_form import FIELDS, offers_at, split_in
from whytree.service.web.console.editor.steps import NodeStep, Pressed, steps_in, steps_text, tree_request
from whytree.service.web.console.forms import Form
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.tree_view import tree_view
from whytree.service.web.console.visits import Visit

_CHILDREN_SHOWN = 30
_NOTHING_TO_PART = "These rows cannot be parted by whether they lack it. Type a threshold or categories too."


def show(ctx: Context, visit: Visit, version: Version) -> Response:
    """The editor with no edits yet, at the node that the address names, or else the root."""
    return _page(ctx, visit, version, Form(), [], _number(visit.query.get("node", "0")))


def act(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    """Do what the pressed button asks, and show the editor again or start the job that saves."""
    steps = steps_in(form, NodeStep)
    node = _number(form.get("node", "0"))
    pressed = Pressed.of(form)
    blank = Form([("reason", form.get("reason"))])
    if pressed.action == "open":
        with form.checking(blame="go_to"):
            wanted = _number(pressed.subject or form.get("go_to"))
            _check_node(wanted, len(preview_of(ctx, version, tree_request(steps)).fit.model.trees[0]))
            node = wanted
            form.fill(go_to="")
        return _page(ctx, visit, version, form, steps, node)
    if pressed.action == "undo":
        if steps and not form.filled(*FIELDS):  # what was typed and not yet previewed is undone first
            node = steps.pop().node
        return _page(ctx, visit, version, blank, steps, node)

    def read(typed: Form) -> list[NodeStep]:
        if pressed.action == "prune":
            return [*steps, NodeStep(node=node)]
        if pressed.action == "use":
            return [*steps, NodeStep.model_validate_json(pressed.subject)]
        if pressed.action == "save":
            reason_in(typed)
        split = split_in(typed, version.model.columns)
        return [*steps, NodeStep(node=node, split=split)] if split else steps

    def take(wanted: list[NodeStep]) -> Response:
        try:
            preview_of(ctx, version, tree_request(wanted))
        except InputError as error:
            field = _field_to_blame(form, error, pressed)
            raise InputError(_NOTHING_TO_PART if field == "split.feature" else str(error), field) from None
        if pressed.action == "save":
            return save(ctx, visit, version, tree_request(wanted, reason_in(form)))
        return _page(ctx, visit, version, blank, wanted, node)

    return form.submit(read, take) or _page(ctx, visit, version, form, steps, node)


def _field_to_blame(form: Form, error: InputError, pressed: Pressed) -> str:
    """The field of the typed split that a refusal is about. That of a button's split is about the whole form."""
    if pressed.action in ("prune", "use"):
        return ""
    named = f"split.{(error.field or '').rpartition('.')[2]}"
    return named if named in FIELDS else next(iter(form.filled("split.threshold", "split.categories")), "split.feature")


def _number(typed: str) -> int:
    with suppress(ValueError):
        return int(typed.replace(",", ""))
    raise NotFound("unknown_node", "Type the number of a node, as the tree shows it.")


def _check_node(node: int, n_nodes: int) -> None:
    if not 0 <= node < n_nodes:
        raise NotFound("unknown_node", f"There is no node {node}. This tree's nodes are 0 to {n_nodes - 1}.")


def _page(ctx: Context, visit: Visit, version: Version, form: Form, steps: list[NodeStep], node: int) -> Response:
    preview = preview_of(ctx, version, tree_request(steps))
    model = preview.fit.model
    (tree,) = model.trees
    _check_node(node, len(tree))
    explainer = Explainer(preview.decider)
    tested = None if tree[node].is_leaf else model.columns[tree[node].feature].name
    # Without script a link cannot carry the pending steps, so once there are some it leads nowhere.
    link = "#node={}" if steps else "?node={}"
    return version_page(
        ctx,
        visit,
        version,
        "editor_tree",
        form,
        preview=preview,
        steps=steps_text(steps),
        n_steps=len(steps),
        concerns=[each for each in preview.concerns if tested in each.features],
        node=node,
        figures=tree[node],
        tested=tested,
        rule=explainer.rule(node),
        children={child: explainer.rule(child) for child in tree[node].children[:_CHILDREN_SHOWN]},
        offers=offers_at(preview.fit, version_rows(ctx, version).train, node),
        tree=tree_view(preview.decider, link=link.format, current=node, path=tree.path_to(node) if node else ()),
    )
