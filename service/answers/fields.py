"""The fields of an answer, in the order in which they are sent, and choosing among them with `include`."""

from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from typing import TypeAlias

from whytree.core.analysis.explain.results import Decided, Explained
from whytree.service.kit.errors import Invalid, suggestion

Fields: TypeAlias = tuple[str, ...]

ALWAYS_SENT: Fields = ("decision_id", "model", "version")
_NAMING: Fields = ("decision_id", "applicant_id", "reference", "model", "version")
DECISION_FIELDS: Fields = (*_NAMING, *(field.name for field in fields(Decided)))
EXPLANATION_FIELDS: Fields = (*_NAMING, *(field.name for field in fields(Explained)), "fairness")
SEARCHED_FIELDS = frozenset({"adverse_factors", "counterfactuals", "counterfactuals_note", "held_back", "reasons"})


def chosen_fields(include: Sequence[str] | None, *, explain: bool) -> Fields:
    """The fields to send for a request's `include`, which is None for all. An unknown name is refused."""
    every = EXPLANATION_FIELDS if explain else DECISION_FIELDS
    return every if include is None else _chosen(tuple(include), every)


@lru_cache(256)
def _chosen(include: Fields, every: Fields) -> Fields:
    for at, name in enumerate(include):
        if name not in every:
            advice = "Ask /explain for it." if name in EXPLANATION_FIELDS else suggestion(name, every)
            detail = f"include[{at}]: this route's answer has no field {name[:80]!r}. {advice}"
            raise Invalid("unknown_field", detail, f"include[{at}]")
    return tuple(name for name in every if name in include or name in ALWAYS_SENT)
