"""A synthetic credit bureau file and a mortgage file, for tests and benchmarks."""

import numpy as np
import pandas as pd

BUREAU_CODES = {
    "months_since_late": (-9, -8, -7),
    "oldest_account_months": (-9, -8),
    "utilization": (-9,),
    "late_payments": (96, 98),
}
BUREAU_DIRECTIONS = {
    **dict.fromkeys(["months_since_late", "oldest_account_months", "income", "age"], "increasing"),
    **dict.fromkeys(["utilization", "late_payments", "inquiries"], "decreasing"),
}


def bureau_file(rows=4000, seed=0):
    """Codes whose risks are out of line with the amounts beside them, a U-shaped count, and two columns of noise."""
    rng = np.random.default_rng(seed)
    standing, kind = rng.normal(size=rows), rng.random(rows)
    no_file, no_account, never_late = kind < 0.04, (kind > 0.04) & (kind < 0.09), kind > 0.65
    frame = pd.DataFrame(
        {
            "months_since_late": np.minimum(rng.gamma(1.5, 14 * np.exp(0.2 * standing)), 83).astype(int),
            "oldest_account_months": 2 + rng.gamma(4, 45 * np.exp(0.1 * standing)).astype(int),
            "utilization": np.clip(rng.normal(45 - 8 * standing, 25), 0, 120).round(1),
            "late_payments": rng.poisson(np.exp(-0.2 - 0.5 * standing)),
            "inquiries": rng.poisson(1.5, rows),
            "open_accounts": rng.poisson(8, rows),
            "income": np.exp(rng.normal(10.8 + 0.1 * standing, 0.45)).round(-2),
            "age": rng.integers(21, 75, rows),
            "state": rng.choice([f"S{number:02}" for number in range(30)], rows),
            "average_balance": rng.lognormal(7, 1, rows).round(2),
        }
    )
    odds = 0.3 + np.where(never_late, 1.3, (frame.months_since_late - 20) / 30) - (frame.utilization - 45) / 30
    odds += (frame.oldest_account_months - 180) / 160 - 0.45 * frame.late_payments - 0.3 * (frame.inquiries - 1.5)
    odds += np.log(frame.income / 49_000) + (frame.age - 45) / 40 - 0.05 * (frame.open_accounts - 8) ** 2 + 0.7
    withheld, income_unknown = rng.random(rows) < 0.02, rng.random(rows) < 0.06
    odds = np.where(no_file, -0.6, odds - 0.8 * no_account + 1.5 * withheld - 0.8 * income_unknown)
    frame.loc[never_late, "months_since_late"] = -7
    frame.loc[no_account, ["months_since_late", "oldest_account_months"]] = -8
    frame.loc[no_file, ["months_since_late", "oldest_account_months", "utilization"]] = -9
    frame.loc[withheld, "late_payments"] = rng.choice([96, 98], withheld.sum(), p=[0.3, 0.7])
    frame.loc[income_unknown, "income"] = np.nan
    return frame.assign(status=np.where(rng.random(rows) < 1 / (1 + np.exp(-odds)), "good", "bad"))


def mortgage_file(rows=6000, seed=0):
    """Applications laid out as in HMDA, with twelve columns for race, ethnicity and sex.

    Black applicants have higher ratios of debt to income, and those who state no race have the best.
    """
    rng = np.random.default_rng(seed)

    def drawn(shares):
        return rng.choice(list(shares), rows, p=list(shares.values()))

    kinds = {
        "race": {
            "White": 0.6,
            "Black or African American": 0.13,
            "Asian": 0.08,
            "Joint": 0.03,
            "Race Not Available": 0.148,
            "American Indian or Alaska Native": 0.01,
            "Free Form Text Only": 0.002,
        },
        "ethnicity": {
            "Not Hispanic or Latino": 0.7,
            "Hispanic or Latino": 0.13,
            "Joint": 0.03,
            "Ethnicity Not Available": 0.14,
        },
        "sex": {"Male": 0.35, "Female": 0.25, "Joint": 0.32, "Sex Not Available": 0.08},
    }
    alone = rng.random(rows) < 0.55
    frame = pd.DataFrame()
    for kind, shares in kinds.items():
        derived = drawn(shares)
        own = np.where(derived == "Joint", next(iter(shares)), derived)
        own = np.where(np.char.endswith(own, "Not Available"), "Information not provided", own)
        suffix = "" if kind == "sex" else "-1"
        frame[f"applicant_{kind}{suffix}"] = own
        frame[f"co-applicant_{kind}{suffix}"] = np.where(alone, "No co-applicant", own)
        frame[f"applicant_{kind}_observed"] = drawn({"Observed": 0.04, "Not observed": 0.86, "Not applicable": 0.1})
        frame[f"derived_{kind}"] = derived
    is_black = frame.derived_race == "Black or African American"
    ratio = rng.normal(36 + 9 * is_black - 4 * (frame.derived_race == "Race Not Available"), 9)
    bands = ["<20%", "20%-<30%", "30%-<36%", "36%-<43%", "43%-<50%", "50%-60%", ">60%"]
    ages = ["<25", "25-34", "35-44", "45-54", "55-64", "65-74", ">74"]
    frame["debt_to_income_ratio"] = np.array(bands)[np.digitize(ratio, [20, 30, 36, 43, 50, 60])]
    frame["applicant_age"] = rng.choice(ages, rows)
    frame["applicant_age_above_62"] = np.where(frame.applicant_age.isin(ages[-2:]), "Yes", "No")
    frame["income"] = rng.lognormal(4.4 + 0.3 * (frame.derived_sex == "Joint") - 0.2 * is_black, 0.45).round()
    frame["loan_to_value_ratio"] = rng.uniform(50, 100, rows).round(1)
    frame["tract_minority_population_percent"] = (100 * rng.beta(1.2 + 2 * is_black, 3)).round(2)
    odds = 1.8 - (ratio - 36) / 5 + 1.5 * np.log(frame.income / 85) - (frame.loan_to_value_ratio - 75) / 20
    frame["action_taken"] = np.where(rng.logistic(size=rows) < odds, "originated", "denied")
    return frame
