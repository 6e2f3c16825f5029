"""Which of two versions predicts better, in words."""

from whytree.core.kit.numbers import amount, index
from whytree.service.monitoring.schemas import Better, Comparison


def with_verdict(comparison: Comparison, doubted: list[str]) -> Comparison:
    """The comparison with `better` and `verdict`. `doubted` names the sides that may have learned from its rows."""
    better, verdict = _judge(comparison, doubted)
    return comparison.model_copy(update={"better": better, "verdict": verdict})


def _judge(comparison: Comparison, doubted: list[str]) -> tuple[Better | None, str]:
    if comparison.same_model:
        return "neither", "The two have the same model, so neither predicts better."
    if comparison.auc_change_interval is not None:
        low, high = comparison.auc_change_interval
        figures = f"AUC is {index(comparison.candidate_auc)}, and the baseline's {index(comparison.baseline_auc)}"
    elif comparison.rmse_change_interval is not None:
        high, low = (-end for end in comparison.rmse_change_interval)
        figures = f"RMSE is {amount(comparison.candidate_rmse)}, and the baseline's {amount(comparison.baseline_rmse)}"
    else:
        return None, f"These rows cannot show which predicts better. {comparison.cause or ''}".strip()

    evidence = f"On {comparison.outcome_count:,} outcomes, the candidate's {figures}."
    better: Better = "neither"
    if low > 0:
        better = "candidate"
    elif high < 0:
        better = "baseline"
    # A version that loses though it may have seen the rows has still lost.
    if suspects := [name for name in doubted if better in (name, "neither")]:
        why = f"the {' and the '.join(suspects)} may have been trained on them"
        return None, f"These rows cannot show which predicts better: {why}. Compare the two on later loans."
    if better == "neither":
        return better, f"Neither is shown to predict better. {evidence} The difference could be chance."
    if better == "candidate" and any(warning.code == "selected_outcomes" for warning in comparison.warnings):
        why = "Outcomes are known mainly for those whom the baseline approved, which favors any challenger."
        return None, f"These rows cannot show which predicts better. {evidence} {why}"
    return better, f"The {better} predicts better. {evidence}"
