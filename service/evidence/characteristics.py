"""A version's characteristics: from the tallies that it stores or, if it is of an earlier release, from its rows."""

from whytree.core.learn.editing.evidence import weighed
from whytree.core.learn.editing.survey import Survey, has_good_and_bad, survey
from whytree.core.learn.inputs.codes import with_codes
from whytree.service.evidence.schemas import Characteristics, Correlation, FeatureEvidence, Strength
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.populations.rows import version_rows
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

# The usual rule of thumb: each word holds from this information value up.
_STRENGTHS: dict[Strength, float] = {"very strong": 0.5, "strong": 0.3, "medium": 0.1, "weak": 0.02}


def characteristics_of(ctx: Context, version: Version) -> Characteristics:
    """The evidence on every feature, strongest first. Raises `Invalid` or `Conflict` if the version can have none."""
    found = _survey_of(ctx, version)
    used = {version.model.columns[feature].name for feature in version.model.used_features}
    items = [
        FeatureEvidence(**vars(each), used=each.feature in used, strength=_strength(each.information_value))
        for each in map(weighed, found.tallies.keys(), found.tallies.values())
    ]
    items.sort(key=lambda each: -each.information_value)
    pairs = [Correlation(features=(pair.first, pair.second), correlation=pair.correlation) for pair in found.pairs]
    return Characteristics(items=items, correlations=pairs)


def _survey_of(ctx: Context, version: Version) -> Survey:
    content = version.content
    if not has_good_and_bad(version.decider):
        detail = (
            f"Bad rates and weights of evidence need two classes, of which one is favorable, and {version.reference}"
            f" {_what_it_has(version)}. Train a version on good and bad outcomes, and name the good one in favorable."
        )
        raise Invalid("no_good_and_bad", detail, "version")
    if content.evidence is not None:
        return content.evidence
    if reason := why_rows_absent(ctx, version):
        detail = f"{version.reference} {reason}. It stores no evidence, so train or import it again with its rows."
        raise Conflict("rows_absent", detail)
    rows = with_codes(version_rows(ctx, version).train, content.feature_info)
    return survey(version.decider, rows, content.feature_info)


def _what_it_has(version: Version) -> str:
    n_classes = len(version.model.classes)
    if n_classes == 2:
        return "has no favorable label"
    return f"has {n_classes} classes" if n_classes else "predicts a number"


def _strength(information_value: float) -> Strength:
    return next((word for word, least in _STRENGTHS.items() if information_value >= least), "negligible")
