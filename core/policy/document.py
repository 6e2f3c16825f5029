"""A model and its policy as plain lists, for storage, and their fingerprint."""

import hashlib
from dataclasses import dataclass

import numpy as np

from whytree.core.models.document import TreeDocument, read_tree, require, tree_bytes, write_tree
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.columns import Column, Label


@dataclass(frozen=True)
class ModelDocument:
    columns: list[Column]
    tree: TreeDocument
    classes: list[Label]
    decision: list[int]
    favorable: int | None
    cutoff: float | None


def to_document(decider: Decider) -> ModelDocument:
    model = decider.model
    assert isinstance(model, TreeModel)
    decisions = decider.decisions.tolist()
    return ModelDocument(
        list(model.columns), write_tree(model), list(model.classes), decisions, decider.favorable, decider.cutoff
    )


def from_document(document: ModelDocument) -> Decider:
    """Checked whole, since a document may come from anywhere."""
    model = read_tree(document.tree, tuple(document.columns), tuple(document.classes))
    n_classes, favorable = len(model.classes), document.favorable
    require(favorable is None or 0 <= favorable < n_classes, "its favorable class is not a class")
    require(document.cutoff is None or (n_classes == 2 and favorable is not None), "its cutoff has no meaning")
    require(len(document.decision) == (len(model.values) if n_classes else 0), "decision should have one class a node")
    require(set(document.decision) <= set(range(n_classes)), "a decision is not a class")
    policy = Policy(favorable, document.cutoff)
    return Decider(model, policy.giving(np.array(document.decision), model.values) if n_classes else policy)


def fingerprint(decider: Decider) -> str:
    """A hash of what decides. Stored versions are checked against it, so its recipe can never change."""
    model = decider.model
    assert isinstance(model, TreeModel)
    decisions = decider.decisions[model.segments] if model.classes else decider.decisions
    return hashlib.sha256(b"".join(tree_bytes(model, decisions))).hexdigest()
