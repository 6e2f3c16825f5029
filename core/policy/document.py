"""A model and its policy as plain lists, for storage, and their fingerprint."""

import hashlib
import json
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from whytree.core.models.card_document import CardDocument, card_bytes, read_card, write_card
from whytree.core.models.document import (
    TreeDocument,
    check_columns,
    damaged,
    read_tree,
    require,
    tree_bytes,
    write_tree,
)
from whytree.core.models.gaps import Gaps
from whytree.core.models.scorecard import Scorecard
from whytree.core.models.tree_model import TreeModel
from whytree.core.policy.grades import Grade, check_grades
from whytree.core.policy.policy import Decider, Policy
from whytree.core.policy.rules import Rule, bind_rules
from whytree.core.schema.columns import Column, Label
from whytree.core.schema.formulas import Formula, check_formulas


# A model and its policy as they are stored.
@dataclass(frozen=True)
class ModelDocument:
    columns: list[Column]
    tree: TreeDocument | None  # None in a scorecard
    classes: list[Label]
    decision: list[int]  # by node; empty in a scorecard, whose cutoff alone decides
    favorable: int | None
    cutoff: float | None
    refer_from: float | None = None
    rules: list[Rule] = field(default_factory=list)
    rule_columns: list[Column] = field(default_factory=list)  # those that the policy needs, and the model lacks
    scorecard: CardDocument | None = None
    gaps: Gaps | None = None
    derived: dict[str, Formula] = field(default_factory=dict)
    grades: list[Grade] = field(default_factory=list)


def to_document(decider: Decider) -> ModelDocument:
    """Turn a decider into its stored form."""
    model = decider.model
    policy = decider.policy
    document = ModelDocument(
        columns=list(model.columns),
        tree=None,
        classes=list(model.classes),
        decision=[],
        favorable=decider.favorable,
        cutoff=decider.cutoff,
        refer_from=policy.refer_from,
        rules=list(policy.rules),
        rule_columns=list(policy.columns),
        derived=dict(policy.derived),
        grades=list(policy.grades),
    )
    if isinstance(model, Scorecard):
        return replace(document, scorecard=write_card(model))
    assert isinstance(model, TreeModel)
    return replace(document, tree=write_tree(model), decision=decider.decisions.tolist(), gaps=model.gaps)


def from_document(document: ModelDocument) -> Decider:
    """Turn a stored document back into a decider. It is checked whole, since it may come from anywhere."""
    columns = tuple(document.columns)
    classes = tuple(document.classes)
    if document.scorecard is not None and document.tree is None:
        require(document.cutoff is not None and not document.decision, "a scorecard decides by a cutoff alone")
        card = read_card(document.scorecard, columns, classes, document.favorable)
        return Decider(card, _read_policy(document))
    if document.tree is None or document.scorecard is not None:
        raise damaged("it needs either a tree or a scorecard")
    model = read_tree(document.tree, columns, classes, document.gaps)
    n_classes = len(model.classes)
    favorable = document.favorable
    require(favorable is None or 0 <= favorable < n_classes, "its favorable class is not a class")
    require(document.cutoff is None or (n_classes == 2 and favorable is not None), "its cutoff has no meaning")
    require(len(document.decision) == (len(model.values) if n_classes else 0), "decision should have one class a node")
    require(set(document.decision) <= set(range(n_classes)), "a decision is not a class")
    policy = _read_policy(document)
    return Decider(model, policy.giving(np.array(document.decision), model.values) if n_classes else policy)


def _read_policy(document: ModelDocument) -> Policy:
    refer_from = document.refer_from
    rules = tuple(document.rules)
    more = tuple(document.rule_columns)
    grades = tuple(document.grades)
    has_more = refer_from is not None or rules or grades
    require(document.cutoff is not None or not has_more, "rules, grades and a refer band need a cutoff")
    require(refer_from is None or 0 <= refer_from <= 1, "its refer band is no probability")
    check_columns([*document.columns, *more])
    bind_rules(rules, [*document.columns, *more])
    check_grades(grades, has_scores=document.scorecard is not None)
    types = {column.name: column.type for column in (*document.columns, *more)}
    require(all(types.get(name) == "numeric" for name in document.derived), "a derived field is no column of numbers")
    check_formulas(document.derived, types)
    return Policy(document.favorable, document.cutoff, {}, refer_from, rules, grades, document.derived, more)


def fingerprint(decider: Decider) -> str:
    """A hash of what decides. Stored versions are checked against it, so its recipe can never change."""
    model = decider.model
    decisions = decider.decisions[model.segments] if model.classes else decider.decisions
    if isinstance(model, Scorecard):
        decides = card_bytes(model, decisions)
    else:
        assert isinstance(model, TreeModel)
        decides = tree_bytes(model, decisions)
    return hashlib.sha256(b"".join([*decides, *_policy_bytes(decider)])).hexdigest()


def model_fingerprint(decider: Decider) -> str:
    """What revisions share: the model, its favorable label and its features' formulas. It is never stored."""
    bare = Decider(decider.model, Policy(decider.favorable))
    formulas = {name: astuple(formula) for name, formula in decider.model_formulas.items()}
    return f"{fingerprint(bare)}:{decider.favorable}:{json.dumps(formulas, sort_keys=True)}"


def _policy_bytes(decider: Decider) -> list[bytes]:
    """The bytes of the rules, the refer band, the formulas and the grades. What a policy lacks adds none.

    A rule's wording does not decide, nor does whether a review may override it, so those are left out.
    """
    policy = decider.policy
    rules = [[rule.name, rule.action, [list(vars(each).values()) for each in rule.when]] for rule in policy.rules]
    columns = [[column.name, column.type, column.codes] for column in policy.columns]
    referred = np.flatnonzero(decider.refers[decider.model.segments]).tolist()
    parts: list[object] = [[rules, columns, referred]] if rules or referred else []
    if policy.derived:
        parts.append({"derived": {name: astuple(formula) for name, formula in policy.derived.items()}})
    if policy.grades:
        parts.append({"grades": list(map(astuple, decider.grades))})
    return [json.dumps(part, sort_keys=True).encode() for part in parts]
