"""The file in which an estimator goes to a server. It is a stored format: any change needs a new number."""

import json
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Final, Literal

from whytree.core.imports.imported import Imported, Origin
from whytree.core.learn.inputs.directions import Direction
from whytree.core.models.document import require
from whytree.core.policy.document import ModelDocument, fingerprint, from_document, to_document

FORMAT: Final = "whytree-model"


@dataclass(frozen=True)
class ModelFile:
    """The contents of the file that an estimator exports and a server imports."""

    format: Literal["whytree-model"]
    format_version: Literal[1]
    origin: Origin
    target: str | None
    directions: dict[str, Direction]
    fingerprint: str
    model: ModelDocument


def write_model_file(imported: Imported) -> str:
    """Write a model as the JSON text of a `ModelFile`."""
    decider = imported.decider
    file = ModelFile(
        FORMAT, 1, imported.origin, imported.target, imported.directions, fingerprint(decider), to_document(decider)
    )
    return json.dumps(file, default=_plain)


def read_model_file(file: ModelFile) -> Imported:
    """Read the model in a file, and check it against the file's fingerprint."""
    decider = from_document(file.model)
    require(fingerprint(decider) == file.fingerprint, "it does not match the file's fingerprint")
    require(not decider.policy.rules and not decider.policy.columns, "an estimator has no rules")
    require(file.directions.keys() <= {column.name for column in decider.columns}, "a direction is of no feature")
    return Imported(decider, file.origin, file.target, directions=file.directions)


def _plain(value: Any) -> Any:
    """A dataclass as its fields, and a NumPy number as Python's."""
    return {field.name: getattr(value, field.name) for field in fields(value)} if is_dataclass(value) else value.item()
