"""A scoring's Parquet file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whytree.core.kit.arrays import Bools, Floats, Ints
from whytree.core.kit.feedback import Progress
from whytree.core.schema.columns import label_key
from whytree.service.datasets.engine import Engine, identifier, literal
from whytree.service.registry.version import Version


@dataclass(frozen=True)
class Routed:
    """Where each row of a data set went."""

    leaf: Ints
    needs_review: Bools
    value: Floats | None  # the prediction, for regression


def write_output(engine: Engine, version: Version, routed: Routed, beside: dict[str, str], progress: Progress) -> Path:
    """`beside` has further columns by name, each as a query that gives one value a row, in order."""
    model, decider = version.model, version.decider
    # Rows that share a leaf and a flag share all but a linear leaf's value, so each such outcome is worded once.
    keys = 2 * routed.leaf + routed.needs_review
    occurs = np.bincount(keys) > 0
    leaves, flagged = np.divmod(np.flatnonzero(occurs), 2)
    rules: list[object] = []
    for leaf, flag in zip(leaves.tolist(), flagged.tolist(), strict=True):
        progress(len(rules) / len(leaves), "wording rules")
        rules.append(version.explainer.rule_text(leaf, complete=bool(flag)))

    lists: list[list[object]] = []

    def by_outcome(values: list[object]) -> str:
        lists.append(values)
        return f"(${len(lists)})[outcome]"

    columns = {"row": "row"} | {name: name for name in beside}
    rows = {"row": np.arange(1, len(keys) + 1), "outcome": np.cumsum(occurs, dtype=np.int32)[keys]}
    if routed.value is None:
        columns["prediction"] = by_outcome([model.classes[decision] for decision in decider.decisions[leaves]])
    else:
        columns["prediction"], rows["value"] = "value", routed.value
    for position, label in enumerate(model.classes):
        columns[f"probability_{label_key(label)}"] = by_outcome(model.values[leaves, position].tolist())
    if decider.favorable is not None:
        columns["favorable"] = by_outcome(decider.approves[leaves].tolist())
    columns |= {
        "needs_review": by_outcome(flagged.astype(bool).tolist()),
        "leaf": by_outcome(leaves.tolist()),
        "rule": by_outcome(rules),
    }

    engine.connection.register("routed", rows)
    selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
    joined = "".join(f" POSITIONAL JOIN ({query}) AS with_{name}({name})" for name, query in beside.items())
    path = engine.folder / "scoring.parquet"
    progress(1, "writing")
    engine.run(
        f"COPY (SELECT {selected} FROM routed{joined}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd)", *lists
    )
    return path
