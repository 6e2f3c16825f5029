"""A synthetic credit bureau file, for tests and benchmarks."""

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
