"""From decisions to output tensors."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import orjson

from whytree.core.analysis.export.flat_fields import FlatTerm, flat_derived, flat_terms
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key
from whytree.service.answers.answer import Answer
from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.registry.features import reader_of
from whytree.service.web.inference_protocol.schemas import Datatype, InferenceRequest
from whytree.service.web.inference_protocol.tensors import to_bytes

_WARNINGS_SHOWN = 50


class Output(NamedTuple):
    """One output tensor: its datatype and shape, and how to take its elements from an answer."""

    datatype: Datatype
    elements: Callable[[Answer], Any] | int  # one row's; or for a derived field, its position among the columns
    width: int | None = None  # None for a single element a row
    parameters: dict[str, Any] | None = None

    def described(self, name: str, rows: int) -> dict[str, Any]:
        """The tensor's fields, without its data."""
        shape = [rows] if self.width is None else [rows, self.width]
        parameters = {"parameters": self.parameters} if self.parameters else {}
        return {"name": name, "datatype": self.datatype, "shape": shape, **parameters}


def outputs_of(decider: Decider) -> dict[str, Output]:
    """The outputs that a version gives, by name. A tensor has no null, so one that it cannot give is left out."""
    outputs = {"prediction": _prediction(decider)}
    if decider.classes:
        outputs["probabilities"] = Output(
            "FP64",
            lambda row: (row.decided.probabilities or {}).values(),
            len(decider.classes),
            {"classes": orjson.dumps(decider.classes).decode()},  # a parameter cannot be a list
        )
    if decider.favorable is not None:
        outputs["favorable"] = Output("BOOL", lambda row: row.decided.favorable)
    segment_kind = decider.model.segment_kind
    outputs |= {
        "needs_review": Output("BOOL", lambda row: row.decided.needs_review),
        segment_kind: Output("INT64", lambda row: getattr(row.decided, segment_kind)),
        "decision_id": Output("BYTES", lambda row: row.decision_id or ""),
    }
    if decider.favorable is not None:  # later outputs come last, for clients that take outputs by their place
        outputs["action"] = Output("BYTES", lambda row: row.decided.action)
    if decider.grades:
        outputs["grade"] = Output("BYTES", lambda row: row.decided.grade or "")
    outputs |= {name: _term(term) for name, term in flat_terms(decider).items()}
    outputs |= {name: Output("FP64", feature) for name, feature in flat_derived(decider).items()}
    return outputs


def _term(term: FlatTerm) -> Output:
    """The output for one term. Where a row has none, a number is NaN and a text is empty."""
    if term.is_number:
        return Output("FP64", lambda row: term.by_grade.get(row.decided.grade or "", math.nan))
    return Output("BYTES", lambda row: term.by_grade.get(row.decided.grade or "", ""))


def _prediction(decider: Decider) -> Output:
    """The `prediction` output, in a datatype that holds every label."""
    types = {type(label) for label in decider.classes}
    if types == {bool}:
        return Output("BOOL", lambda row: row.decided.prediction)
    if types <= {int, float}:
        fits = types == {int} and all(abs(int(label)) < 2**63 for label in decider.classes)
        return Output("INT64" if fits else "FP64", lambda row: row.decided.prediction)
    return Output("BYTES", lambda row: label_key(row.decided.prediction))


def wanted_outputs(request: InferenceRequest, decider: Decider) -> dict[str, bool]:
    """The outputs to give, and for each whether as bytes."""
    known = outputs_of(decider)
    by_default = bool(request.parameters and request.parameters.binary_data_output)
    wanted = {}
    for output in request.outputs or ():
        if output.name not in known:
            detail = f"This version has no output {output.name!r}. {suggestion(output.name, known)}"
            raise Invalid("unknown_output", detail, "outputs")
        as_bytes = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = by_default if as_bytes is None else as_bytes
    return wanted or dict.fromkeys(known, by_default)


def _distinct_warnings(rows: Sequence[Answer]) -> list[Notice]:
    """The rows' warnings, each once.

    A column in the wrong unit is out of range in every row. Its first warning stands for all, and crowds out no other.
    """
    distinct: dict[object, Notice] = {}
    for warning in (warning for row in rows for warning in row.warnings):
        distinct.setdefault(warning.column if warning.code == "out_of_range" else warning, warning)
    return list(distinct.values())


def write_answer(
    request_id: str | None, wanted: dict[str, bool], applicants: Sequence[Applicant], rows: Sequence[Answer]
) -> tuple[bytes, bytes]:
    """The response's JSON, and the binary tensors that follow it."""
    version = rows[0].version  # for a retry, the one that decided at first, whose outputs may differ
    known = outputs_of(version.decider)
    # The rows of a batch share their verdicts, so derived fields are worked out again if any is wanted.
    typed_columns = cache(lambda: reader_of(version).read_all([applicant.features for applicant in applicants]))
    tensors = []
    binary = []
    for name, as_bytes in wanted.items():
        if name not in known:
            continue
        output = known[name]
        tensor = output.described(name, len(rows))
        elements: list[Any]
        if isinstance(output.elements, int):
            elements = [math.nan if value is None else value for value in typed_columns()[output.elements]]
        else:
            elements = list(map(output.elements, rows))
        if output.width is not None:
            elements = [element for row in elements for element in row]
        if as_bytes:
            binary.append(to_bytes(output.datatype, elements))
            tensor["parameters"] = {**(output.parameters or {}), "binary_data_size": len(binary[-1])}
        else:
            tensor["data"] = elements
        tensors.append(tensor)
    answer: dict[str, Any] = {"model_name": version.name, "model_version": str(version.number), "outputs": tensors}
    if request_id is not None:
        answer["id"] = request_id
    if warnings := _distinct_warnings(rows):
        answer["parameters"] = {"warnings": orjson.dumps(warnings[:_WARNINGS_SHOWN]).decode()}
    return orjson.dumps(answer), b"".join(binary)
