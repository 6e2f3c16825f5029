"""A scoring's Parquet file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whytree.core.analysis.export.flat_fields import FlatTerm, flat_derived, flat_terms
from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.policy.actions import action_of
from whytree.core.schema.columns import label_key
from whytree.service.datasets.storage.engine import Engine, identifier, literal
from whytree.service.registry.version import Version


@dataclass(frozen=True)
class Routed:
    """Where each row of a data set went."""

    segment: Ints
    needs_review: Bools
    value: Floats | None  # the prediction, for regression
    hit: Ints  # as a position in `rule_sets`
    rule_sets: dict[tuple[int, ...], int]  # each set of the policy's rules that held for some row, and its position
    derived: dict[int, Floats]  # by position among the decider's columns


def write_output(engine: Engine, version: Version, routed: Routed, beside: dict[str, str], progress: Progress) -> Path:
    """Write each row's result to a Parquet file, and return its path.

    `beside` has further columns by name, each as a query that gives one value a row, in order.
    """
    model = version.model
    decider = version.decider
    held = [[decider.policy.rules[at] for at in rule_set] for rule_set in routed.rule_sets]
    declines = np.array([any(rule.action == "decline" for rule in rules) for rules in held])
    # Rows that share a segment and two flags share all but a linear leaf's value, so each such outcome is worded once.
    keys = 4 * routed.segment + 2 * declines[routed.hit].astype(np.int32) + routed.needs_review
    occurs = np.bincount(keys) > 0
    segments, flags = np.divmod(np.flatnonzero(occurs), 4)
    declined = flags >= 2
    flagged = flags % 2 == 1
    rules: list[object] = []
    for segment, flag in zip(segments.tolist(), flagged.tolist(), strict=True):
        progress(len(rules) / len(segments), "wording rules")
        rules.append(version.explainer.segments_text(segment, segment, complete=bool(flag)))

    lists: list[list[object]] = []

    def by_outcome(values: Sequence[object], type: str | None = None) -> str:
        lists.append(list(values))
        return f"(${len(lists)}::{type}[])[outcome]" if type else f"(${len(lists)})[outcome]"

    columns = {"row": "row"} | {name: name for name in beside}
    rows = {"row": np.arange(1, len(keys) + 1), "outcome": np.cumsum(occurs, dtype=np.int32)[keys]}
    if routed.value is None:
        decisions = decider.decisions[segments]
        if decider.rules:
            decisions[declined] = decider.unfavorable
        columns["prediction"] = by_outcome([model.classes[decision] for decision in decisions])
    else:
        columns["prediction"] = "value"
        rows["value"] = routed.value
    for position, label in enumerate(model.classes):
        columns[f"probability_{label_key(label)}"] = by_outcome(model.values[segments, position].tolist())
    if decider.favorable is not None:
        passes = (decisions == decider.favorable).tolist()
        columns["favorable"] = by_outcome(list(map(decider.is_favorable, passes, flagged.tolist())))
    columns |= {
        "needs_review": by_outcome(flagged.tolist()),
        model.segment_kind: by_outcome(list(map(model.segment_number, segments.tolist()))),
        "rule": by_outcome(rules),
    }
    if decider.favorable is not None:
        actions = list(map(action_of, passes, flagged, declined))
        columns["action"] = by_outcome(actions)
    if decider.rules:
        lists.append(["; ".join(rule.name for rule in rules) for rules in held])
        columns["rules_hit"] = f"(${len(lists)})[hit + 1]"
        rows["hit"] = routed.hit
    if decider.grades:
        reached = zip(map(decider.grade_at, segments.tolist()), actions, strict=True)
        grades = [grade.name if grade and action != "decline" else None for grade, action in reached]
        columns["grade"] = by_outcome(grades, "VARCHAR")
        for name, term in flat_terms(decider).items():
            columns[name] = by_outcome([term.by_grade.get(grade or "") for grade in grades], _type_of(term))
    for name, feature in flat_derived(decider).items():
        rows[f"derived_{feature}"] = routed.derived[feature]
        columns[name] = f"nullif(routed.derived_{feature}, 'NaN'::DOUBLE)"

    engine.connection.register("routed", rows)
    selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
    joined = "".join(f" POSITIONAL JOIN ({query}) AS with_{name}({name})" for name, query in beside.items())
    path = engine.folder / "scoring.parquet"
    progress(1, "writing")
    engine.run(
        f"COPY (SELECT {selected} FROM routed{joined}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd)", *lists
    )
    return path


def _type_of(term: FlatTerm) -> str:
    """The type of a term's column, which is the same whichever grades the rows get."""
    if not term.is_number:
        return "VARCHAR"
    return "BIGINT" if all(isinstance(value, int) for value in term.by_grade.values()) else "DOUBLE"
