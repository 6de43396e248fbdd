"""One of every result, on synthetic data whose models, columns and classes have awkward names."""

import numpy as np
import pandas as pd

import fineness_lab as fl
from fineness_lab.certification.mutants.report import Mutant, MutantReport
from fineness_lab.tables import read_with_report

NAMES = ("<b>x</b>", "a|b", "$x_1$")
LONG = "gradient boosting with monotone constraints, tuned on the 2024 extract, version "


def estimates(name):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=20_000)
    a, b = (shared + rng.normal(size=len(shared)) / 10 for _ in range(2))
    return fl.Estimate.from_samples(a + 0.004, estimand=name), fl.Estimate.from_samples(b)


def comparison(models=NAMES, classes=("no", "yes"), columns=NAMES, rows=3000, **options):
    """Without classes it is a regression. Each model is noisier than the one before."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(rows, len(columns))), columns=list(columns))
    signal = features.to_numpy() @ rng.normal(size=(len(columns), len(classes) or 1)) * 1.5
    guesses = [signal + rng.normal(size=signal.shape) * (n + 1) / 5 for n in range(len(models))]
    if classes:
        y = np.array(classes)[(signal + rng.gumbel(size=signal.shape)).argmax(axis=1)]
        guesses = [np.exp(g) / np.exp(g).sum(axis=1, keepdims=True) for g in guesses]
        options["classes"] = list(classes)
    else:
        y, guesses = signal[:, 0] + rng.normal(size=rows), [guess[:, 0] for guess in guesses]
    return fl.compare_predictions(y, dict(zip(models, guesses, strict=True)), features, **options)


def crowded():
    """Eight models, ten classes and long names."""
    classes = [f"customers who left within {month} months of signing" for month in range(10)]
    columns = [f"median household income in the area of postcode {kind}" for kind in "ABC"]
    return comparison([f"{LONG}{number}" for number in range(8)], classes, columns)


def backtest(names=NAMES, **options):
    panel = fl.synthetic_panel(0.08, markets=900, dates=120)
    panel["segment"] = np.array(names)[pd.factorize(panel["market_id"])[0] % len(names)]
    return fl.backtest(panel, **{"min_edge": 0.1, "jobs": 1} | options)


def checks(name):
    def noisy(rng):
        return fl.Estimate.from_samples(rng.normal(size=200))

    def closed_form():
        return 0.0

    fl.reset_registry()
    fl.check(name=name, against=name)(lambda rng: noisy(rng).agrees_with(0.0, "3se"))
    fl.mutation(name, describe=name)(lambda patch: None)
    parts = [fl.Component(name, "L1", evidence=name), fl.Component("paper", "L2", inputs=[name])]
    changes = [("Lt -> GtE", "SURVIVED"), ("Add -> Sub", "KILLED"), ("1 -> 2", "CRASHED")]
    mutants = tuple(Mutant(1, 0, change, name, status) for change, status in changes)
    named = {
        "report": fl.report(fl.run_all()),
        "rates": fl.error_rates(name, seeds=20),
        "declared": fl.Ledger(parts),
        "ledger": fl.Ledger(parts).certify(),
        "mutants": MutantReport(name, name, mutants),
    }
    unnamed = {"audit": fl.audit_error_bar(noisy), "shared": fl.independence(noisy, closed_form)}
    fl.reset_registry()
    return named, unnamed


def results(name):
    """Two mappings: the results that must show `name`, and those that have no place for one."""
    named, unnamed = checks(name)
    e, other = estimates(name)
    order = (name, *(n for n in NAMES if n != name))
    b, again = backtest(), comparison(order[::-1], ("no", name), name=name)
    unnamed["attempts"] = b.reprice(min_edge=0.2).attempts()
    c = comparison(order, ("no", name), name=name)
    pd.DataFrame({name: [1, 2, None], "y": list("aba")}).to_csv("table.csv", index=False)
    named |= {
        "estimate": e,
        "verdict": e.agrees_with(other),
        "decision": fl.judge(e, at_least=0),
        "comparison": c,
        "calibration": c.calibration(),
        "slices": c.slices(),
        "drops": c.slices(*order[:2]),
        "disagreements": c.disagreements(),
        "swap": c.swap(),
        "backtest": b,
        "record": c.record,
        "reproduction": fl.reproduce(c.record),
        "side by side": fl.compare_runs(c.record, again.record),
        "runs": fl.runs(),
        "summary": c.summary(),
        "reading": read_with_report("table.csv"),
    }
    return named, unnamed
