"""PMML files written by hand or at random, and what an imported model makes of rows."""

import itertools
import random

import numpy as np

from whytree.core.analysis.explain.explainer import Explainer

STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild", "weightedConfidence", "aggregateNodes")
LAST, NULL = "returnLastPrediction", "returnNullPrediction"
TRUE = "<True/>"
HOMES = ("own", "rent", "with parents", "other")
VALUES = {"x": [0, 1, 1.5, 2, 2.5, 3, 4, None], "n": [0, 1, 2, 3, 4, None], "home": [*HOMES, "boat", None]}


def tag(name, /, *children, **attributes):
    given = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{name}{given}>{''.join(children)}</{name}>"


def field(name, kind="double", *children):
    optype = "categorical" if kind in ("string", "boolean") else "continuous"
    return tag("DataField", *children, name=name, optype=optype, dataType=kind)


def values(*listed, **attributes):
    return [tag("Value", value=value, **attributes) for value in listed]


def simple(name, operator, value=None):
    return tag("SimplePredicate", field=name, operator=operator, value=value)


def among(name, listed, operator="isIn"):
    array = tag("Array", " ".join(f"&quot;{value}&quot;" for value in listed), type="string")
    return tag("SimpleSetPredicate", array, field=name, booleanOperator=operator)


def compound(operator, *parts):
    return tag("CompoundPredicate", *parts, booleanOperator=operator)


def node(predicate, score=None, *children, counts=None, **attributes):
    counts, rows = counts or {}, sum((counts or {}).values())
    shares = [tag("ScoreDistribution", value=k, recordCount=n, confidence=n / rows) for k, n in counts.items()]
    return tag("Node", predicate, *shares, *children, score=score, recordCount=rows or None, **attributes)


def document(root, fields=None, *, mining=None, target="string", extra="", **attributes):
    """`mining` has, by field, more attributes of its MiningField. `extra` goes before the root node."""
    fields = fields or {"x": field("x"), "n": field("n", "integer"), "home": field("home", "string")}
    schema = [tag("MiningField", name=name, **(mining or {}).get(name, {})) for name in fields]
    attributes = {"functionName": "regression" if target == "double" else "classification"} | attributes
    schema.append(tag("MiningField", name="status", usageType="target"))
    model = tag("TreeModel", tag("MiningSchema", *schema), extra, root, **attributes)
    dictionary = tag("DataDictionary", *fields.values(), field("status", target))
    return tag("PMML", tag("Header"), dictionary, model, xmlns="http://www.dmg.org/PMML-4_4", version="4.4")


def either(predicate, *more, **options):
    """Good where `predicate` is true, and bad elsewhere."""
    return document(node(TRUE, None, node(predicate, "good"), node(TRUE, "bad")), *more, **options)


def random_document(seed, strategy, no_true_child, target="string"):
    rng, ids = random.Random(seed), itertools.count()

    def predicate(depth=0):
        kind, name = rng.random(), rng.choice(list(VALUES))
        if kind < 0.3 and depth < 2:
            parts = [predicate(depth + 1) for _ in range(rng.randint(2, 3))]
            return compound(rng.choice(["and", "or", "xor", "surrogate"]), *parts)
        if kind > 0.9:
            return rng.choice([TRUE, "<False/>", simple(name, "isMissing"), simple(name, "isNotMissing")])
        if name != "home":
            operators = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual", "equal", "notEqual"]
            return simple(name, rng.choice(operators), rng.randint(1, 3))
        if kind < 0.6:
            return among(name, rng.sample(HOMES, 2), rng.choice(["isIn", "isNotIn"]))
        return simple(name, rng.choice(["equal", "notEqual"]), rng.choice(HOMES))

    def grown(test, depth):
        below = [grown(predicate(), depth + 1) for _ in range(rng.randint(2, 3) * (rng.random() > depth / 3))]
        own = {"id": next(ids), "defaultChild": rng.choice(below)[0] if below else None}
        counts = {label: rng.randint(1, 999) for label in ("bad", "good", "late")}
        if below:
            counts = {label: sum(each[1][label] for each in below) for label in counts}
        children = [each[2] for each in below]
        if target == "double":
            return own["id"], counts, node(test, own["id"] / 8, *children, **own)
        return own["id"], counts, node(test, max(counts, key=counts.get), *children, counts=counts, **own)

    root = grown(TRUE, 0)[2]
    return document(root, target=target, missingValueStrategy=strategy, noTrueChildStrategy=no_true_child)


def every_row():
    """By column, every combination of VALUES."""
    return dict(zip(VALUES, zip(*itertools.product(*VALUES.values()), strict=True), strict=True))


def answers(decider, inputs):
    """By row, its prediction and then its probabilities, or None where it is flagged for review."""
    rows = list(zip(*(inputs[column.name] for column in decider.columns), strict=True))
    decided = list(map(Explainer(decider).decide, rows))
    X = np.array([[column.encode(value) for column, value in zip(decider.columns, row, strict=True)] for row in rows])
    assert decider.route(X)[1].tolist() == [each.needs_review for each in decided]
    return [None if each.needs_review else (each.prediction, *(each.probabilities or {}).values()) for each in decided]
