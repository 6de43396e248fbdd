"""A comparison's metrics and predictions as tables."""

from collections.abc import Iterable
from statistics import median
from typing import Any

import pandas as pd

from fineness_lab.experiments.comparison.results import Results
from fineness_lab.tables.named_rows import NamedRows

_COSTS = ("fit_s", "predict_ms_per_row_batch", "single_row_p50_ms", "peak_rss_mb")


def summary(results: Results) -> pd.DataFrame:
    rows, names = {}, results.metric_names
    for model in dict.fromkeys(fit_id.model for fit_id in results.fits):
        row: dict[str, Any] = {}
        for name in names if model in results.models else ():
            if results.has(model, name):
                estimate = results.metric(model, name)
                row |= {name: estimate.value, f"{name}_se": estimate.se}
                row[f"{name}_low"], row[f"{name}_high"] = estimate.ci()
        fits = [fit for fit_id, fit in results.fits.items() if fit_id.model == model]
        was_fitted = model in results.models or model in results.dropped
        row["splits"] = len(results.completed(model)) if was_fitted else 0
        row["failed_fits"] = sum(fit.failure is not None for fit in fits)
        for name in _COSTS:
            if values := [fit.record[name] for fit in fits if fit.record.get(name) is not None]:
                row[name] = median(values)
        rows[model] = row
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"))
    return NamedRows(table[list(dict.fromkeys([*max(rows.values(), key=len), *table]))])


def metrics_text(results: Results, models: Iterable[str], shown: Any = str) -> list[list[str]]:
    """A header, then a row a model."""
    names = results.metric_names
    return [["", *names]] + [
        [
            model,
            *(shown(results.metric(model, n)) if results.has(model, n) else "n/a" for n in names),
        ]
        for model in models
    ]


def predictions(results: Results) -> pd.DataFrame:
    results.require_arrays()
    sets, labels, frames = results.test_sets, pd.Index(results.classes or ()), []
    for (model, split, seed), fit in results.fits.items():
        if fit.failure or (scores := fit.predicted) is None:
            continue
        rows = sets.tests[split]
        columns = {"row": rows, "split": split, "seed": seed, "model": model}
        if results.classes:
            columns |= {"truth": labels[sets.target.y[rows]], "prediction": labels[fit.answers]}
            if prefix := {"probabilities": "p", "scores": "score"}.get(fit.kind):
                columns |= {f"{prefix}_{label}": scores[:, i] for i, label in enumerate(labels)}
        else:
            columns |= {"truth": sets.target.y[rows], "prediction": scores}
        frames.append(pd.DataFrame(columns))
    return NamedRows(pd.concat(frames, ignore_index=True))
