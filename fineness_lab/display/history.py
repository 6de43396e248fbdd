"""The list of runs as text."""

import math

import pandas as pd

from fineness_lab.estimates.digits import with_error


def runs_text(runs: pd.DataFrame) -> str:
    if runs.empty:
        return f"No runs match in {runs.attrs['out']}."
    values = [
        "" if math.isnan(value) else f"{value:g}" if math.isnan(se) else with_error(value, se)
        for value, se in zip(runs["value"], runs["se"], strict=True)
    ]
    shown = runs.drop(columns="se").assign(
        created_at=runs["created_at"].dt.strftime("%Y-%m-%d %H:%M"),
        value=values,
        reproduced=runs["reproduced"].map({True: "yes", False: "no"}).fillna(""),
    )
    return shown.to_string(index=False)
