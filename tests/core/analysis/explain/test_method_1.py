"""A decision is explained again whenever it is read, so what a stored version says must never change.

method_1.json holds synthetic models, their wording and what they said. Never write it again: a change that fails this
test needs a new `Wording.method`.
"""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from tests.core.random_models import as_released
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.wording import Wording
from whytree.core.policy.document import ModelDocument, from_document

STORED = json.loads(Path(__file__).with_name("method_1.json").read_text(encoding="utf-8"))


def said(explained):
    """Every word and choice of an explanation."""
    return {
        "path": [step.text for step in explained.path],
        "rule": [condition.text for condition in explained.rule],
        "reasons": [[reason.effect, reason.code, reason.text, reason.fact] for reason in explained.reasons],
        "counterfactuals": [[each.changes, each.text] for each in explained.counterfactuals],
        "notes": [explained.counterfactuals_note, *(asdict(warning) for warning in explained.warnings)],
        "equation": explained.equation and explained.equation.text,
    }


@pytest.mark.parametrize("name", STORED["models"])
def test_a_stored_version_says_what_it_said_on_the_day(name):
    case = STORED["models"][name]
    model = from_document(TypeAdapter(ModelDocument).validate_python(case["model"]))
    info = {feature: FeatureInfo(**entry) for feature, entry in STORED["feature_info"].items()}
    explainer = Explainer(as_released(model), info, STORED["protected"], Wording(**STORED["wording"]))
    assert [said(explainer.explain(values)) for values in case["rows"]] == case["said"]
