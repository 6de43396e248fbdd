"""The lab's standard errors and metrics, held against scipy, scikit-learn and simulation."""

from functools import partial

import numpy as np
from scipy import signal, stats
from sklearn import metrics as sklearn

from fineness_lab import (
    Estimate,
    assert_independent,
    audit_error_bar,
    check,
    invariant,
    judge,
    mutation,
)
from fineness_lab.estimates import Units, intervals, terms, variance
from fineness_lab.metrics import auc, calibration
from fineness_lab.metrics import builtin as metrics
from fineness_lab.metrics.scored import Scored

ROUNDING = 1e-12
ALL_METRICS = metrics.CLASSIFICATION | metrics.REGRESSION
simulated = partial(check, against="simulation", provenance="independent")


def equal(ours, theirs):
    return Estimate(ours, 0).agrees_with(float(theirs), tol=ROUNDING)


def share_of(flags):
    return Estimate.from_samples(np.array(list(flags)), serial=False)


def treat_units_as_independent(patch, name):
    patch.replace(variance, name, lambda influence, *_: variance.independent(influence))


def scale_the_variance(patch, factor):
    honest = variance.independent

    def scaled(influence):
        return honest(influence)._replace(variance=honest(influence).variance * factor)

    patch.replace(variance, "independent", scaled)


@check(against="scipy.stats.sem", exact=True)
def error_of_a_mean_matches_scipy(rng):
    assert_independent(variance.independent, stats.sem)
    draws = rng.exponential(size=30)
    return equal(Estimate.from_samples(draws, serial=False).se, stats.sem(draws))


@mutation(error_of_a_mean_matches_scipy, describe="divide by n in place of n - 1")
def no_bessel_correction(patch):
    scale_the_variance(patch, 29 / 30)


@invariant
def error_follows_the_scale_of_the_draws(rng):
    draws = rng.normal(size=50)
    return equal(Estimate.from_samples(3 * draws + 7).se, 3 * Estimate.from_samples(draws).se)


@simulated()
def interval_of_five_draws_covers(rng):
    bounds = (Estimate.from_samples(draws).ci() for draws in rng.normal(size=(2000, 5)))
    return share_of(low <= 0 <= high for low, high in bounds).agrees_with(0.95, tol="4se")


@mutation(interval_of_five_draws_covers, describe="use the normal quantile in place of t")
def normal_quantile(patch):
    patch.replace(intervals, "t_quantile", lambda k, df: k)


@check(against="scipy.stats.binomtest", exact=True)
def rate_interval_matches_scipy():
    assert_independent(intervals.rate_bounds, stats.binomtest)
    for hits in (0, 3, 60):
        ours = share_of(np.arange(60) < hits).ci()
        for bound, expected in zip(ours, stats.binomtest(hits, 60).proportion_ci(), strict=True):
            assert Estimate(bound, 0).agrees_with(float(expected), tol=1e-9)


@mutation(rate_interval_matches_scipy, describe="use the Wald interval")
def wald_interval(patch):
    def wald(rate, n, k):
        reach = k * np.sqrt(rate * (1 - rate) / n)
        return rate - reach, rate + reach

    patch.replace(intervals, "rate_bounds", wald)


@check(against="scipy.stats.ttest_rel", exact=True)
def paired_error_matches_scipy(rng):
    assert_independent(terms.added, stats.ttest_rel)
    a = rng.normal(size=40)
    b = a + rng.normal(0.1, 0.2, size=40)
    ours = Estimate.from_samples(a, serial=False).agrees_with(
        Estimate.from_samples(b, serial=False)
    )
    return equal(ours.z, stats.ttest_rel(a, b).statistic)


@invariant
def an_estimate_minus_itself_is_exactly_zero(rng):
    estimate = Estimate.from_samples(rng.normal(size=40))
    assert ((estimate - estimate).value, (estimate - estimate).se) == (0, 0)


@simulated()
def error_of_a_ratio_matches_the_spread(rng):
    def ratio(rng):
        cost = rng.uniform(1, 3, size=100)
        gain = 2 * cost + rng.normal(0, 0.3, size=100)
        return Estimate.from_samples(gain, serial=False) / Estimate.from_samples(cost, serial=False)

    return audit_error_bar(ratio, seed=rng)


@mutation(paired_error_matches_scipy, describe="forget the pairing")
@mutation(error_of_a_ratio_matches_the_spread, describe="forget the pairing")
def no_pairing(patch):
    patch.replace(terms, "added", lambda first, second: ([*first, *second], False))


@simulated()
def clustered_error_matches_the_spread(rng):
    groups = np.repeat(np.arange(40), np.arange(40) % 7 + 2)

    def mean(rng):
        return Estimate.from_samples(
            rng.normal(size=40)[groups] + rng.normal(size=len(groups)), groups
        )

    return audit_error_bar(mean, seed=rng)


@mutation(clustered_error_matches_the_spread, describe="ignore the groups")
def no_clusters(patch):
    treat_units_as_independent(patch, "clustered")


@simulated()
def serial_error_matches_the_spread(rng):
    def mean(rng):
        return Estimate.from_samples(signal.lfilter([1], [1, -0.8], rng.normal(size=1000)))

    return audit_error_bar(mean, seed=rng)


@mutation(serial_error_matches_the_spread, describe="ignore the autocorrelation")
def no_long_run_variance(patch):
    treat_units_as_independent(patch, "long_run")


@mutation(serial_error_matches_the_spread, describe="never notice the autocorrelation")
def never_looks_serial(patch):
    patch.replace(variance, "looks_serial", lambda *_: False)


def synthetic(rng, metric, classes=2, n=300):
    """Targets and predictions. Probabilities are calibrated, and rounded so that some tie."""
    if metric in metrics.REGRESSION:
        y = rng.normal(size=n)
        return y, 0.8 * y + rng.normal(0.1, 0.5, size=n)
    weights = rng.integers(1, 30, size=(n, classes)) ** 2 * np.arange(1, classes + 1)
    p = weights / weights.sum(axis=1, keepdims=True)
    return (rng.random((n, 1)) > p.cumsum(axis=1)).sum(axis=1), p


def ours(metric, y, predicted):
    return metrics.score(Scored(y, predicted[None], Units(len(y))), metric)


def reference_auc(y, p):
    if p.shape[1] == 2:
        return sklearn.roc_auc_score(y, p[:, 1])
    return sklearn.roc_auc_score(y, p, multi_class="ovr")


def reference_brier(y, p):
    if p.shape[1] == 2:
        return sklearn.brier_score_loss(y, p[:, 1])
    return p.shape[1] * sklearn.mean_squared_error(np.eye(p.shape[1])[y], p)


def reference_ece(y, p):
    binary = p.shape[1] == 2
    happened, said = (y == 1, p[:, 1]) if binary else (y == p.argmax(axis=1), p.max(axis=1))
    cells = [np.floor(said * 10) == cell for cell in range(10)]
    return sum(c.mean() * abs(happened[c].mean() - said[c].mean()) for c in cells if c.any())


def wrong_class(patch):
    patch.replace(Scored, "chance_of_truth", property(lambda scored: scored.predicted[..., 0]))


def least_likely_class(patch):
    patch.replace(Scored, "answer", property(lambda scored: scored.predicted.argmin(axis=-1)))


def ties_by_order(patch):
    honest = auc.placements
    patch.replace(auc, "placements", lambda y, s, w: honest(y, s + 1e-12 * y, w))


def five_bins(patch):
    patch.replace(calibration, "BINS", 5)


def swapped_roles(patch):
    honest = metrics.score
    patch.replace(
        metrics, "score", lambda s, m: honest(Scored(s.predicted[0], s.y[None], s.units), m)
    )


def lose_a_row(patch):
    honest = metrics.score
    patch.replace(metrics, "score", lambda s, m: honest(s.take(np.arange(1, len(s.y))), m))


REFERENCES = {
    "accuracy": (lambda y, p: sklearn.accuracy_score(y, p.argmax(axis=1)), [least_likely_class]),
    "auc": (reference_auc, [ties_by_order]),
    "log_loss": (sklearn.log_loss, [wrong_class]),
    "brier": (reference_brier, [wrong_class]),
    "ece": (reference_ece, [five_bins]),
    "rmse": (sklearn.root_mean_squared_error, []),
    "mae": (sklearn.mean_absolute_error, []),
    "r2": (sklearn.r2_score, [swapped_roles]),
}


def value_matches(metric, reference, rng):
    assert_independent(ALL_METRICS[metric].function.estimate, reference)
    for classes in (2, 3):
        y, predicted = synthetic(rng, metric, classes)
        assert equal(ours(metric, y, predicted).value, reference(y, predicted))


def error_is_honest(metric, rng):
    return audit_error_bar(lambda rng: ours(metric, *synthetic(rng, metric)), seed=rng)


for metric, (reference, mistakes) in REFERENCES.items():
    name = f"{metric}_matches"
    check(name=name, exact=True)(partial(value_matches, metric, reference))
    for mistake in (*mistakes, lose_a_row):
        mutation(name, describe=mistake.__name__.replace("_", " "))(mistake)
    if metric != "ece":
        name = f"{metric}_error_is_honest"
        simulated(name=name)(partial(error_is_honest, metric))
        mutation(name, describe="a third of the variance")(
            partial(scale_the_variance, factor=1 / 3)
        )


@simulated()
def ece_interval_holds_zero_when_calibrated(rng):
    held = share_of(ours("ece", *synthetic(rng, "ece")).ci()[0] <= 0 for _ in range(400))
    return judge(held, at_least=0.9)


@mutation(ece_interval_holds_zero_when_calibrated, describe="ignore the upward bias")
def no_allowance_for_bias(patch):
    patch.replace(calibration, "_lift", lambda gap, noise: 0.0)


@invariant
def metrics_ignore_the_order_of_rows(rng):
    for metric in ALL_METRICS:
        y, predicted = synthetic(rng, metric)
        order = rng.permutation(len(y))
        before, after = ours(metric, y, predicted), ours(metric, y[order], predicted[order])
        assert equal(before.value, after.value) and equal(before.se, after.se), metric
