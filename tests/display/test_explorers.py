import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from ipywidgets.widgets.widget import _instances as open_widgets
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import fineness_lab as fl
from fineness_lab.experiments.comparison import costs
from tests.display import gallery

X = np.random.default_rng(0).normal(size=400)


def test_each_control_of_the_band_moves_the_verdict_and_the_code_repeats_it(run):
    ours, theirs = gallery.estimates("mean")
    explorer = fl.explore(ours, theirs)
    assert explorer.code == "ours.agrees_with(theirs, tol='2se')"
    assert not explorer.result
    assert explorer.false_alarm_rate == pytest.approx(0.0455, abs=1e-4)
    start, pictures = explorer.setting, {explorer.view.picture}
    for move in ({"band": 6}, {"draws": 300}, {"paired": False}, {"draws": 77, "paired": False}):
        explorer.set(**start | move)
        assert explorer.result
        assert repr(run(explorer, ours=ours, theirs=theirs)) == repr(explorer.result)
        pictures.add(explorer.view.picture)
    assert len(pictures) == 5
    assert explorer.result.difference.n == 77
    assert explorer.false_alarm_rate < 1e-9
    outcomes = [explorer.set(**start | {"margin": m}).equivalence.outcome for m in (1e-5, 4e-3, 1)]
    assert outcomes == ["FAIL", "INCONCLUSIVE", "PASS"]


@pytest.mark.parametrize(
    ("e", "other", "draws"),
    [
        (fl.Estimate.from_samples(X), 0.1, True),
        (fl.Estimate.from_samples(X > 2), np.float64(0.02), True),
        (fl.Estimate.from_samples(X, groups=np.arange(400) // 50), -1, True),
        (fl.Estimate.from_samples(X), fl.Estimate.from_samples(X[:300]), True),
        (fl.Estimate(0, 0.1), fl.Estimate.from_samples(X), True),
        (fl.Estimate.from_samples(X), 2 * fl.Estimate.from_samples(X), False),
        (fl.Estimate.from_samples(np.sort(X)), 0, False),
        (fl.Estimate.from_samples(np.ones(50)), 1, True),
        (fl.Estimate.from_samples([1.0, 2.5, 3.0]), 1, False),
        (fl.Estimate(1e-15, 1e-18), 9e-13, False),
        (fl.Estimate(1, 0), 1, False),
    ],
)
def test_any_two_estimates_can_be_explored(e, other, draws, run):
    explorer = fl.explore(e, other)
    assert repr(explorer.result) == repr(e.agrees_with(other))
    assert explorer.controls["draws"].disabled != draws
    if draws:
        explorer.controls["draws"].children[0].value = 0
        assert not explorer.result.paired
    assert explorer.error is None
    assert repr(run(explorer, e=e, other=other)) == repr(explorer.result)


def test_a_bad_setting_is_refused_and_the_controls_stay():
    explorer = fl.explore(fl.Estimate.from_samples(X), 0)
    before = explorer.setting, explorer.code, explorer.controls["draws"].marks
    for move, message in (
        ({"bnad": 3}, "Did you mean 'band'"),
        ({"band": 3, "draws": 401}, "from 10 to 400"),
        ({"margin": 0}, "margin"),
        ({"band": "wide"}, "band must be a number"),
        ({"paired": True}, "share no draws"),
    ):
        with pytest.raises(fl.InputError, match=message):
            explorer.set(**move)
        assert (explorer.setting, explorer.code, explorer.controls["draws"].marks) == before
    for arguments in ([fl.Estimate(1, 1)], [3], [pd.DataFrame()], [], ["results", 1]):
        with pytest.raises(fl.InputError):
            fl.explore(*arguments)


def test_an_error_in_a_callback_is_kept_until_a_move_works():
    explorer = fl.explore(fl.Estimate(1, 1), 0)
    explorer._render = lambda: 1 / 0
    explorer.controls["band"].value = 3
    assert "ZeroDivisionError" in repr(explorer)
    del explorer._render
    explorer.controls["band"].value = 4
    assert "tol=4 se" in repr(explorer)


@pytest.mark.parametrize("classes", [("no", "yes"), tuple("pqr"), ()])
def test_a_comparison_moves_without_writing_and_its_code_gives_its_swap(classes, run, on_disk):
    c = gallery.comparison(classes=classes)
    before, explorer = on_disk(), fl.explore(c)
    assert explorer.view.text.startswith(("FAIL", "INCONCLUSIVE"))
    first = explorer.view.picture
    explorer.set(candidate="$x_1$", metric=c.results.metric_names[2])
    explorer.set(slice=explorer.controls["slice"].options[2][1])
    explorer.set(**{name: 0.9 for name in explorer.controls if name.startswith("max_")})
    assert explorer.view.picture != first
    assert on_disk() == before
    assert explorer.result.overall == "PASS"
    assert explorer.view.text.startswith(repr(explorer.result))
    assert repr(run(explorer, c=c)) == repr(explorer.result)
    assert explorer.set(candidate="<b>x</b>").result.overall == "PASS"


def test_a_slice_holds_just_its_rows():
    rng = np.random.default_rng(0)
    p, q, north = rng.random(2000), rng.random(2000), rng.random(2000) < 0.3
    y, regions = rng.random(2000) < p, pd.DataFrame({"region": np.where(north, "north", "south")})
    c = fl.compare_predictions(y, {"p": p, "q": q}, regions)
    focus = fl.explore(c, by="region", slice="region = north").focus
    alone = fl.compare_predictions(y[north], {"p": p[north], "q": q[north]}, out=None)
    assert focus.metric("q", "auc").value == pytest.approx(roc_auc_score(y[north], q[north]))
    assert repr(focus.calibration()) == repr(alone.calibration())
    assert set(focus.disagreements().frame()["row"]) == set(
        np.flatnonzero(north & ((p > 0.5) != (q > 0.5)))
    )


def test_latency_is_measured_on_the_button_and_never_in_a_move(monkeypatch, run):
    c = fl.compare("wine", models=["linear", "histgb", "lightgbm"], cv="holdout", jobs=1)
    probed = []

    def measured(results, origin, fits, trusted):
        probed.extend(fit.model for fit in fits)
        timings = [10, 11, 9], [30, 31, 29]
        return {
            fit: {"latency_ms": t, "memory_mb": 60} for fit, t in zip(fits, timings, strict=True)
        }

    monkeypatch.setattr(costs, "_measured", measured)
    explorer = fl.explore(c).set(max_latency_ratio=1.5)
    assert not probed
    assert "INCONCLUSIVE   latency: Not measured" in repr(explorer)
    explorer.buttons["measure"].click()
    assert "FAIL           latency" in repr(explorer)
    assert "PASS           latency" in repr(explorer.set(max_latency_ratio=5))
    assert repr(run(explorer, c=c)) == repr(explorer.result)
    assert "measure=False" in explorer.set(candidate="lightgbm").code
    assert probed == ["linear", "histgb"]


def test_a_backtest_records_only_the_setting_that_is_taken(run, on_disk):
    b = gallery.backtest()
    before, explorer = on_disk(), fl.explore(b)
    for move in ({"min_edge": 0.99}, {"min_edge": 0.1}, {"slippage_fixed": 0.3, "min_edge": -0.3}):
        explorer.set(**move)
    assert on_disk() == before
    assert "3 settings looked at" in explorer.view.above
    assert explorer.view.text.startswith(repr(explorer.result.gate()))
    assert explorer.result.gate().outcome == "FAIL"
    assert (explorer.result.fits, b.attempts().count, len(fl.runs())) == (0, 2, 2)
    corrected = b.book.gate(simultaneous=2)
    assert "1 more recorded" in (later := fl.explore(b).view.above)
    assert f"[{corrected.low:.3f}, {corrected.high:.3f}]" in later
    assert run(explorer, b=b).metrics == explorer.result.metrics
    unnamed = fl.explore(fl.load_backtest(b.record), taker_bps=300)
    assert run(unnamed).metrics == unnamed.result.metrics != b.metrics


def test_a_backtest_without_a_minimum_edge_or_without_trades_can_be_explored():
    explorer = fl.explore(gallery.backtest(policy="top-bin-yes", min_edge=None, flat_stake=5))
    assert "min_edge" not in explorer.controls
    assert explorer.set(depth_bps_per_unit=50).result.config.costs["depth_bps_per_unit"] == 50
    assert "No model was fitted" in fl.explore(gallery.backtest(stride=500)).view.above


def test_runs_are_browsed_set_side_by_side_and_reproduced(run, on_disk):
    old, new = (gallery.comparison(rows=n, name=f"{n} rows", out="my runs") for n in (300, 400))
    before, explorer = on_disk(), fl.explore("my runs")
    assert (explorer.result.a, explorer.result.b) == (new.record, old.record)
    assert repr(run(explorer)) == repr(explorer.result)
    assert "1 of 2 runs" in explorer.set(search="300 ROWS").view.above
    assert run(explorer.set(a=old.record.run_id, b="")) == explorer.result == old.record
    assert on_disk() == before
    explorer.buttons["reproduce"].click()
    assert "REPRODUCED" in repr(explorer)
    assert fl.runs("my runs")["reproduced"].tolist() == [None, True]
    assert fl.explore(fl.runs("my runs", name="400")).result == new.record


def test_a_picture_holds_nothing_of_the_settings_before_it():
    regression, b = gallery.comparison(classes=(), name="prices"), gallery.backtest()
    c = gallery.comparison(rows=600)
    a_slice = fl.explore(regression).controls["slice"].options[1][1]
    for explored, move in (
        (gallery.estimates("mean"), {"draws": 300, "band": 4}),
        ([c], {"candidate": "$x_1$"}),
        ([regression], {"slice": a_slice}),
        ([b], {"slippage_bps": 900}),
        ([b], {"min_edge": 0.99}),
        ([gallery.backtest(min_edge=0.99)], {"min_edge": 0.1}),
        ([], {"a": b.record.run_id}),
    ):
        explorer = fl.explore(*explored)
        start, first = explorer.setting, explorer.view.picture
        moved = explorer.set(**move).view.picture
        opened_there = fl.explore(*explored, **move)
        assert first != moved == opened_there.view.picture, move
        assert opened_there.set(**start).view.picture == first, move


def test_the_output_holds_a_picture_and_the_numbers_for_readers_without_a_kernel():
    e = fl.Estimate.from_samples(X)
    bundle = fl.explore(e, 0.3, band=3)._repr_mimebundle_()
    assert repr(e.agrees_with(0.3, "3se")) in bundle["text/plain"]
    assert "DISAGREES" in bundle["text/html"]
    assert bundle["image/png"].startswith("iVBOR")


def test_200_moves_leave_no_figures_or_memory_and_closing_leaves_no_widgets():
    def figures():
        gc.collect()
        return sum(isinstance(thing, Figure) for thing in gc.get_objects())

    c, rng = gallery.comparison([f"m{n}" for n in range(6)], rows=5000), np.random.default_rng(0)
    for model in c.models:
        c.slices(model), c.calibration().lines[c.models.index(model)].curve
    at_first = figures(), len(open_widgets)
    explorer = fl.explore(c)

    def move(times):
        for name in rng.choice(["incumbent", "candidate", "metric", "max_slice_drop"], times):
            options = getattr(explorer.controls[name], "options", [(0, rng.random() / 5)])
            explorer.set(**{name: options[rng.integers(len(options))][1]})

    def held_by_arrays():
        domain = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        return sum(t.size for t in tracemalloc.take_snapshot().filter_traces([domain]).traces)

    tracemalloc.start()
    move(50)
    warm = held_by_arrays()
    move(150)
    grown = held_by_arrays() / warm
    tracemalloc.stop()
    assert grown < 1.4
    assert figures() == at_first[0] + 1
    explorer.close()
    explorer = None
    assert (figures(), len(open_widgets)) == at_first


def test_no_margin_is_invented_and_a_saved_decision_is_a_page(project):
    explorer = fl.explore(fl.Estimate(1, 0.1), 1.05, band="3se")
    assert "PASS" not in explorer.view.above
    with pytest.raises(fl.InputError, match="No margin was chosen"):
        _ = explorer.equivalence
    explorer.set(margin="1,000.5").press("save")
    (page,) = project.glob("results/decisions/*.html")
    assert "margin=1000.5" in page.read_text()
    assert page.name in explorer._repr_mimebundle_()["text/html"]


def test_the_code_runs_for_estimates_in_containers_or_in_no_variable():
    variables = {"fl": fl, "d": {"a": [fl.Estimate(1, 0.1)]}, "rng": np.random.default_rng(0)}
    explorer = eval("fl.explore(d['a'][0], fl.Estimate(rng.normal(), 1))", variables)
    assert explorer.code.startswith("d['a'][0].agrees_with(")
    variables["d"] = None
    assert repr(eval(explorer.code, variables)) == repr(explorer.result)


def test_a_limit_that_is_given_holds_in_full_even_at_its_defaults_value(run):
    c = gallery.comparison(list("abcde"))
    explorer = fl.explore(c, incumbent="e", candidate="a")
    for limits, verdict in (({}, "PASS"), ({"max_disagreement": 0.05}, "FAIL")):
        assert (
            explorer.set(**limits).result.overall == c.swap("e", "a", **limits).overall == verdict
        )
    assert explorer.controls["max_disagreement"].marks[-1] > c.disagreements("e", "a").rate.value
    assert run(explorer.set(max_disagreement=None), c=c).overall == "PASS"
    assert explorer.set(incumbent="a").setting["candidate"] == "e"
    assert "can replace" not in c.swap("a", "a").sentence


def test_threshold_costs_and_picked_rows_agree_with_a_count_by_hand():
    rng = np.random.default_rng(0)
    p, q, north = rng.random(2000), rng.random(2000), rng.random(2000) < 0.3
    y, regions = rng.random(2000) < p, pd.DataFrame({"region": np.where(north, "north", "south")})
    c = fl.compare_predictions(y, {"p": p, "q": q}, regions)
    explorer = fl.explore(c, by="region", metric=fl.cost(false_negative=7, false_positive=2))
    explorer.set(threshold=0.2, false_negative=5)
    ((old, _),) = explorer.result.scores.values()
    assert old.value == pytest.approx(np.mean(5 * (y & (p < 0.2)) + 2 * (~y & (p >= 0.2))))
    assert explorer.focus.disagreements().rate.value == np.mean((p >= 0.2) != (q >= 0.2))
    in_region = (np.where(y, p, 1 - p) >= 0.6) & (np.where(y, q, 1 - q) <= 0.3)
    for picked, wanted in (
        ({"region": (0.6, 1, 0, 0.3)}, in_region),
        ({"region": None, "stretch": (0.9, 1)}, (p >= 0.9) | (q >= 0.9)),
        ({"slice": "region = north"}, north & ((p >= 0.9) | (q >= 0.9))),
    ):
        rows = explorer.set(**picked).rows
        assert sorted(rows.row) == list(np.flatnonzero(wanted))
        assert list(rows.a) == list(p[rows.row] >= 0.2)
        assert eval(explorer._pasted().splitlines()[1]).equals(rows)
    assert f"observed {y[north & (p >= 0.9)].mean():.3f}" in explorer.view.picked


def test_runs_are_found_by_date_parameter_and_status_and_told_apart():
    b = gallery.backtest()
    explorer = fl.explore()
    dear, cheap = (b.reprice(costs={"taker_bps": fee}).record for fee in (200, 20))
    other = gallery.backtest(names=("north", "south")).record
    fl.reproduce(cheap)
    for search, count in (
        (dear.created_at[:10], 4),
        ("taker_bps = 20", 1),
        ("reproduced", 1),
        ("not reproduced", 0),
    ):
        assert f"{count} of 4 runs" in explorer.set(search=search).view.above
    assert len({label[7:] for label, _ in explorer.controls["a"].options}) == 4
    explorer.set(a=other.run_id)
    assert explorer._picture.figure.axes[0].get_xlim() == (0.5, 1.5)


def test_a_typed_value_that_is_refused_leaves_the_setting_and_its_verdict():
    explorer = fl.explore(fl.Estimate.from_samples(X), 0)
    before = explorer.setting, explorer.view, explorer.controls["draws"].marks
    box = explorer.controls["draws"].children[1]
    for typed in ("9,000", "2.500", "many"):
        box.value = typed
        assert (explorer.setting, explorer.view, explorer.controls["draws"].marks) == before
        assert box.value == "400"
        assert "not taken" in explorer._problem.value


@pytest.mark.parametrize(
    "options",
    [{"metric": "net_benefit", "threshold": 0.3}, {"metric": "recall", "threshold": 0.1}],
)
def test_an_explorer_opens_on_the_swap_of_the_same_arguments_and_follows_what_is_saved(options):
    c = gallery.comparison(list("abcd"), rows=400)
    explorer = fl.explore(c, **options)
    assert repr(explorer.result) == repr(c.swap(**options, save=False))
    assert "Saved: " in explorer.view.above
    c.swap(**options, max_disagreement=0.9)
    explorer._catch_up()
    assert "max_disagreement=0.9" in explorer.view.above


def test_the_metric_and_the_curve_have_one_ece_whichever_class_sorts_first():
    rng = np.random.default_rng(0)
    twentieths = rng.integers(0, 21, 600)
    p = twentieths / 20
    left = rng.random(600) < p
    by_hand = np.abs(np.bincount(np.minimum(twentieths // 2, 9), left - p)).sum() / 600
    c = fl.compare_predictions(np.where(left, "churn", "stay"), {"m": p}, positive="churn")
    assert c.metric("m", "ece").value == c.calibration().lines[0].ece.value
    assert c.metric("m", "ece").value == pytest.approx(by_hand)
    assert c.certify().level == "L1"


def test_more_draws_are_said_to_settle_a_margin_where_they_feed_both_sides():
    explorer = fl.explore(*gallery.estimates("mean"), margin=0.02, paired=False, draws=500)
    assert "units would settle it" in explorer.view.above


def test_an_interrupted_move_leaves_no_verdict_in_sight():
    def stop():
        raise KeyboardInterrupt

    explorer = fl.explore(fl.Estimate(1, 1), 0)
    explorer._render = stop
    explorer.controls["band"].value = 0.5
    assert "Interrupted" in repr(explorer)
    assert not explorer._above.value
