"""What has changed by more than chance, in plain words. The findings are stored with the evaluation."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.monitoring.departures import Departure
from whytree.core.analysis.monitoring.drift import MAJOR, Drift
from whytree.core.analysis.monitoring.evaluation import EvaluationFigures, Figures, clearly_moved
from whytree.core.analysis.monitoring.observed import event_class
from whytree.core.analysis.monitoring.places import Place
from whytree.core.analysis.monitoring.steps import FigureStep, OwnFigures, find_step
from whytree.core.kit.numbers import amount, index, percent, points
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key
from whytree.service.evaluations.grade_findings import chance_sentence, grade_findings
from whytree.service.reports.findings import MOST_NAMED, Finding, FindingLevel, finding, listed, most_serious_first

_MOST_CATEGORIES_LISTED = 100
_HARDLY_RANKS = 0.55  # in AUC


class _StepWording(NamedTuple):
    """How a step in one figure is told."""

    code: str  # the finding's
    name: str
    write: Callable[[float], str]
    fall: str
    rise: str


_STEPS = {
    "auc": _StepWording("ranking", "AUC", index, "The model ranks worse", "The model ranks better"),
    "rmse": _StepWording("errors", "RMSE", amount, "The model's errors are smaller", "The model's errors are larger"),
    "favorable_rate": _StepWording(
        "favorable_rate", "The share approved", percent, "Fewer applicants are approved", "More applicants are approved"
    ),
    "referral_rate": _StepWording(
        "referral_rate", "The share referred", percent, "Fewer applicants are referred", "More applicants are referred"
    ),
}


def findings_of(
    figures: EvaluationFigures, decider: Decider, own: OwnFigures | None, *, one_policy: bool = True
) -> list[Finding]:
    """An evaluation's findings. `own` is the version's own figures, if these rows can be set against them."""
    quality = find_step(
        "auc" if decider.classes else "rmse",
        figures.overall,
        figures.periods,
        None if figures.outcomes_selected else own,
    )
    steps = [_step(quality, own)] if quality else []
    if not any(each.level == "concern" for each in steps):
        steps += _no_ranking(figures)
    caveat = None if one_policy else "The policy changed among these decisions, which may be the cause."
    for rate in ("favorable_rate", "referral_rate"):
        if step := find_step(rate, figures.overall, figures.periods, own):
            steps.append(_step(step, own, caveat))
    last = next((each.period for each in reversed(figures.periods) if each.outcome_count), None)
    departures = (_departure(each, figures, decider, last) for each in figures.departures)
    return most_serious_first([*departures, *grade_findings(figures.grades.faults), *steps, *_drift(figures, decider)])


def event_of(decider: Decider) -> str | None:
    """What a rate is the rate of. None in regression."""
    if not decider.classes:
        return None
    event = event_class(decider)
    return "predicted rightly" if event is None else f"“{label_key(decider.classes[event])}”"


def _no_ranking(figures: EvaluationFigures) -> Iterator[Finding]:
    """A concern if the model hardly ranks at all. This needs no earlier figure."""
    auc = figures.overall.auc
    interval = figures.overall.auc_interval
    if interval and interval[1] < _HARDLY_RANKS and not figures.outcomes_selected:
        fact = f"AUC is {index(auc)}, where a guess gives 0.5."
        yield finding("ranking", "concern", None, "The model ranks these applicants hardly better than a guess", fact)


def _step(step: FigureStep, own: OwnFigures | None, caveat: str | None = None) -> Finding:
    code, name, write, fall, rise = _STEPS[step.figure]
    rose = step.after > step.before
    meaning = rise if rose else fall
    level: FindingLevel = "concern" if (step.figure, rose) in (("auc", False), ("rmse", True)) else "note"
    if step.since is None:
        rows = "training rows" if own and own.was_learned else "test rows"
        title = f"{meaning} than on the {rows}"
        fact = f"{name} is {write(step.after)} here, and was {write(step.before)} on the version's {rows}."
    else:
        title = f"{meaning} since {step.since}"
        fact = f"{name} averages {write(step.after)} from {step.since} on, against {write(step.before)} before."
    return finding(code, level, None, title, f"{fact} {chance_sentence(step.p_value)}", caveat)


def _where(place: Place, decider: Decider) -> tuple[str, str | None]:
    """The words that begin a title, and the feature if there is just one."""
    if place.feature is not None:
        values = {"(missing)": "missing", "(other)": "a rare or new category"}.get(place.values or "", place.values)
        return f"Where {place.feature} is {values}", place.feature
    if place.tree is None or place.node is None:
        return "Across the whole book", None
    # By the columns' own names, not those for applicants, and with every category that can be listed.
    explainer = Explainer(decider, wording=Wording(most_listed=_MOST_CATEGORIES_LISTED))
    plain, complete = (explainer.rule(place.node, place.tree, complete=is_so) for is_so in (False, True))
    rule = [whole if whole.feature in place.unseen else short for short, whole in zip(plain, complete, strict=True)]
    texts = [f"({each.text})" if " or " in each.text and len(rule) > 1 else each.text for each in rule]
    words = f"Where {' and '.join(texts)}"
    if not decider.model.card:
        words += f" ({'leaf' if decider.model.trees[0][place.node].is_leaf else 'node'} {place.node})"
    return words, rule[0].feature if len(rule) == 1 else None


def _common_categories(place: Place, drift: Drift) -> str | None:
    """What "a rare or new category" leaves out, so that its rows can be counted again."""
    if place.values != "(other)":
        return None
    labels = [each.label for feature in drift.features if feature.feature == place.feature for each in feature.bins]
    return f"That is any category but {', '.join(label for label in labels if label not in ('(other)', '(missing)'))}."


def has_good_way(decider: Decider) -> bool:
    """Whether a higher rate is good news: that of the favorable label, or of being right among many classes."""
    return decider.favorable is not None or len(decider.classes) > 2


def is_concern(departure: Departure, higher_is_good: bool) -> bool:
    """Whether a departure needs attention. Where one way is the good one, doing better than stated does not."""
    return not (higher_is_good and departure.actual > departure.expected)


def _departure(departure: Departure, figures: EvaluationFigures, decider: Decider, last_period: str | None) -> Finding:
    where, feature = _where(departure.place, decider)
    rows = f"{departure.count:,} rows"
    if figures.overall.outcome_count < figures.overall.count:
        rows += " with an outcome"
    event = event_of(decider)
    higher = departure.actual > departure.expected
    when = ""
    if (first := departure.first_period) is not None:
        ongoing = first != departure.last_period or first == last_period
        when = f" since {first}" if ongoing else f" in {first}"
    judged = has_good_way(decider)
    what = "outcomes are" if judged or event is None else f"the rate of {event} is"
    way = ("worse", "better") if judged else ("lower", "higher")
    if event is None:
        fact = (
            f"The mean outcome of these {rows} is {amount(departure.actual)}, "
            f"where the model predicts {amount(departure.expected)}."
        )
    else:
        fact = (
            f"{percent(departure.actual)} of these {rows} were {event}, where the model states "
            f"{percent(departure.expected)}: about {abs(departure.actual - departure.expected) * departure.count:,.0f} "
            f"{'more' if higher else 'fewer'} than it expects."
        )
    usual = amount(departure.usual_error) if event is None else f"{points(departure.usual_error)} points"
    notable = abs(departure.usual_error) > 0.1 * abs(departure.actual - departure.expected)
    return finding(
        "calibration",
        "concern" if is_concern(departure, judged) else "note",
        feature,
        f"{where}, {what} {way[higher]} than the model states{when}",
        f"{fact} {chance_sentence(departure.p_value)}",
        _common_categories(departure.place, figures.drift),
        f"The model was already off for such rows, by {usual}. This change is beyond that." if notable else None,
    )


def _drift(figures: EvaluationFigures, decider: Decider) -> Iterator[Finding]:
    """One finding for all that has shifted, in the whole population or in every period from some point on."""
    periods = [period for period in figures.periods if period.count]
    landing = "The scores have shifted" if decider.model.card else "Applicants reach other leaves"

    def moved(each: Figures) -> dict[str | None, float]:
        """The index by feature, and under None that of the leaves or scores."""
        scores = [(None, each.psi or 0.0)] if clearly_moved(each.psi, each.chance_psi) else []
        return dict([*each.shifted.items(), *scores])

    overall = moved(figures.overall)
    by_period = [moved(period) for period in periods]
    if periods and periods[-1].count < figures.overall.count / len(periods) / 2:  # it may only have begun
        periods.pop()
        by_period.pop()
    indices = overall | (by_period[-1] if by_period else {})
    features = sorted((name for name in indices if name is not None), key=lambda name: -indices[name])
    named: list[str | None] = [*features[:MOST_NAMED]]
    if None in indices:
        named.append(None)
    sentences = []
    for name in named:
        run = next((at for at, each in enumerate(reversed(by_period)) if name not in each), len(by_period))
        what = landing if name is None else f"{name} has shifted"
        # It began then only if it never showed before, and the periods before cannot be why all the rows show it.
        began = 0 < run < len(periods) and not any(name in each for each in by_period[:-run])
        if began and (name not in overall or overall[name] < min(each[name] for each in by_period[-run:])):
            first = periods[-run].period
            latest = periods[-1].period
            sentence = f"{what} since {first}: the stability index is {indices[name]:.2f} in {latest}."
        elif name in overall:
            sentence = f"{what}: the stability index is {overall[name]:.2f} over all the rows."
        else:
            sentence = f"{what}: the stability index is {indices[name]:.2f} in {periods[-1].period}."
        sentences.append(sentence + (_largest_move(figures.drift, name) if name in overall else ""))
    if indices:
        title = "These applicants differ from those that the model learned from"
        level: FindingLevel = "concern" if max(indices.values()) >= MAJOR else "note"
        about = features[0] if len(features) == 1 else None
        yield finding("drift", level, about, f"{title}, in {listed(features)}" if features else title, *sentences)


def _largest_move(drift: Drift, name: str | None) -> str:
    """A sentence on the bin of a feature whose share moved most."""
    bins = [each for feature in drift.features if feature.feature == name for each in feature.bins]
    if not bins:
        return ""
    most = max(bins, key=lambda each: abs((each.actual or 0.0) - each.expected))
    then = percent(most.expected)
    now = percent(most.actual)
    what = {"(other)": "A rare or new category", "(missing)": "A missing value"}.get(most.label, f"“{most.label}”")
    return f" {what} was {then} of the training rows, and is {now} of all these."
