"""A version's readiness: every check, with each cause stated once."""

from contextlib import suppress

from whytree.core.analysis.soundness.rewards import RewardCheck, check_rewards
from whytree.service.kit.context import Context
from whytree.service.kit.errors import NotFound, Unavailable
from whytree.service.populations.revisions import revises
from whytree.service.readiness import features, oversight, policy, rewards
from whytree.service.readiness.age import age_concerns
from whytree.service.readiness.cures import cures_for
from whytree.service.readiness.faults import concerns_from
from whytree.service.readiness.schemas import Readiness
from whytree.service.readiness.warnings import hand_points, other_warnings, warnings_of
from whytree.service.registry.cache import resolve
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version

_DIRECT_USE = ("protected_feature", "protected_rule", "age_counts_against")
_EXPLAINED_BY_ONE_ACTION = ("no_signal", "approval_rate_missed", "empty_refer_band")


def readiness_of(ctx: Context, version: Version) -> Readiness:
    """All that a person should weigh before a version goes live. It need not be stored yet, and no rows are read."""
    production = _production(ctx, version)
    concerns: list[Concern] = []
    if production:
        concerns += policy.against_production(version, production, is_revision=revises(ctx, version, production))
    concerns += own_concerns(ctx, version)
    codes = {each.code for each in concerns}
    if "one_action" in codes:
        concerns = [each for each in concerns if each.code not in _EXPLAINED_BY_ONE_ACTION]
    if "other_meaning" in codes:
        concerns = [each for each in concerns if each.code != "no_favorable_label"]
    stated = {each.feature for each in concerns if each.feature and each.code in _DIRECT_USE}
    concerns += oversight.of_search(ctx, version)
    concerns += oversight.of_audits(ctx, version, stated)
    concerns += oversight.of_evaluations(ctx, version)
    concerns.sort(key=lambda each: not each.blocking)
    return Readiness(ready=not any(each.blocking for each in concerns), concerns=concerns)


def _production(ctx: Context, version: Version) -> Version | None:
    """The other version that is in production, if any is. A damaged one must not stand in the way of replacing it."""
    with suppress(NotFound, Unavailable):
        production = resolve(ctx, version.name)
        return None if production.number == version.number else production
    return None


def own_concerns(ctx: Context, version: Version) -> list[Concern]:
    """The concerns that the version gives by itself, the gravest first.

    Once the remedy for a feature is to remove it, nothing more is said about that feature.
    """
    cures = cures_for(version)
    warnings = warnings_of(ctx, version)
    barred = [*features.leaks(version, warnings), *features.protected_inputs(version, warnings)]
    to_go = {name for each in barred if each.blocking for name in each.features}
    kinds = [case for case in features.doubtful_kinds(version) if case.feature not in to_go]

    is_judging = version.decider.favorable is not None
    check = check_rewards(version.decider, version.content.drift) if is_judging else RewardCheck([], [])
    ruled = {each.feature for each in barred if each.code == "protected_rule"}
    ages = [
        each
        for each in age_concerns(version.decider, cures)
        if each.feature not in to_go and not (each.code == "age_in_rule" and each.feature in ruled)
    ]
    doubted = {
        *to_go,
        *(case.feature for case in kinds),
        *(each.feature for each in ages if each.code == "age_counts_against"),
    }
    shapes = [case for case in rewards.reward_cases(version, check) if case.feature not in doubted]
    turning = [version.model.columns[each.feature].name for each in check.features if each.shape in ("peak", "valley")]
    return [
        *barred,
        *policy.one_action(version),
        *policy.ungraded(version),
        *ages,
        *other_warnings(version, warnings, to_go),
        *hand_points(warnings),
        *concerns_from([*kinds, *shapes], cures),
        *rewards.too_large(version, check),
        *rewards.thin_evidence(version),
        *rewards.cost_of_safeguards(version),
        *policy.unclear_answers(version),
        *features.unworded(version, turning, to_go),
    ]
