"""The fields of an answer, in the order in which they are sent, and choosing among them with `include`."""

from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from operator import itemgetter

from whytree.core.analysis.explain.results import Decided, Explained
from whytree.service.kit.errors import Invalid, suggestion

ALWAYS_SENT = ("decision_id", "model", "version")
OWN_FIELDS = ("decision_id", "applicant_id", "reference", "derived", "parts", "path")
"""Those of a decision that can differ between two applicants with the same verdict."""

_NAMING = ("decision_id", "applicant_id", "reference", "model", "version")
_OF_A_DECISION = (*_NAMING, *(field.name for field in fields(Decided)))
_OF_AN_EXPLANATION = (*_NAMING, *(field.name for field in fields(Explained)), "fairness")
_SEARCHED = frozenset({"adverse_factors", "counterfactuals", "counterfactuals_note", "held_back", "reasons"})


class Fields:
    """Some fields to send, in their order. An explanation's own come after those that a decision has too."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = frozenset(names)
        self.of_decision = [name for name in names if name in _OF_A_DECISION]
        self.of_explanation = [name for name in names if name not in _OF_A_DECISION]
        self.searches = not _SEARCHED.isdisjoint(names)  # whether any can take a search to find
        self.pick_own = itemgetter(*(at for at, name in enumerate(OWN_FIELDS) if name in names))


WHOLE_DECISION = Fields(_OF_A_DECISION)
WHOLE_EXPLANATION = Fields(_OF_AN_EXPLANATION)


def chosen_fields(include: Sequence[str] | None, *, explain: bool) -> Fields:
    """The fields to send for a request's `include`, which is None for all. An unknown name is refused."""
    if include is None:
        return WHOLE_EXPLANATION if explain else WHOLE_DECISION
    return _chosen(tuple(include), _OF_AN_EXPLANATION if explain else _OF_A_DECISION)


@lru_cache(256)
def _chosen(include: tuple[str, ...], every: tuple[str, ...]) -> Fields:
    for at, name in enumerate(include):
        if name not in every:
            advice = "Ask /explain for it." if name in _OF_AN_EXPLANATION else suggestion(name, every)
            detail = f"include[{at}]: this route's answer has no field {name[:80]!r}. {advice}"
            raise Invalid("unknown_field", detail, f"include[{at}]")
    return Fields([name for name in every if name in include or name in ALWAYS_SENT])
