"""What a grid makes of its runs. The runs are made up here, so that no kernel is needed."""

import json
import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fineness_lab as fl
from fineness_lab.engine.experiment import Output
from fineness_lab.engine.files import plain
from fineness_lab.engine.inputs import file_version
from fineness_lab.experiments.notebook import logged
from fineness_lab.experiments.notebook.grid_experiment import GridExperiment
from fineness_lab.experiments.notebook.over_seeds import mean_over_seeds
from fineness_lab.experiments.notebook.template import code_cell, load_template, notebook_of
from fineness_lab.experiments.notebook.typed import typed_grid

GRID = {"n": [10, 100, 1000], "method": ["a", "<b>"]}


@pytest.fixture
def grid_of(notebook, monkeypatch):
    """Runs a function of the parameters and the seed in place of a notebook."""

    def run(function, grid=GRID, seeds=4, force=True, facts_of=lambda run: {}):
        def worker(self):
            def one(run):
                cell = code_cell("print('<i>')", "c", [])
                cell["execution_count"] = 1
                cell["outputs"] = [{"output_type": "stream", "text": f"<i>run {run}"}]
                text = np.frombuffer(json.dumps(notebook_of([cell])).encode(), np.uint8)
                try:
                    found = function(**self.config.settings[run[0]], seed=run[1])
                except ZeroDivisionError:
                    return Output({"error": "it <b>broke</b>"}, {"notebook": text})
                metrics = plain({name: logged.facts_of(x) for name, x in found.items()})
                facts = {"metrics": metrics, "timings": {}, "tables": [], "outcome": None}
                return Output(facts | facts_of(run), {"notebook": text})

            return one

        monkeypatch.setattr(GridExperiment, "worker", worker)
        monkeypatch.setattr(GridExperiment, "isolation", "caller")
        path = notebook("1", parameters="n = 1\nmethod = 'a'\nseed = 0\nrate = 1 / 4")
        return fl.run_grid(path, grid, seeds, force=force)

    return run


def study(n, method, seed):
    luck, noise = (
        np.random.default_rng(seed).normal(),
        np.random.default_rng([seed, n, len(method)]),
    )
    return {"error": 3 - np.log10(n) + len(method) / 4 + luck + noise.normal(0, 0.01), "n": n}


def test_estimates_are_t_intervals_and_pair_by_seed(grid_of):
    g = grid_of(study)
    a, b = ([study(100, m, seed)["error"] for seed in range(4)] for m in ("a", "<b>"))
    ours, theirs = (g.metric("error", n=100.0, method=m, rate=0.25) for m in ("a", "<b>"))
    assert (ours.value, ours.se) == pytest.approx((np.mean(a), stats.sem(a)))
    paired = stats.ttest_rel(a, b).confidence_interval()
    assert (ours - theirs).ci() == pytest.approx(paired, abs=0.01)
    assert g.metric("error", n=100, method="a", seed=2).value == a[2]
    assert list(g.frame()) == ["n", "method", "seed", "error", "n_"]
    assert g.summary().iloc[2].tolist()[:4] == [100, "a", "error", ours.value]
    assert pickle.loads(pickle.dumps(g)).frame().equals(fl.load_grid().frame())
    for setting, message in [
        ({"n": 100}, "Also give method"),
        ({"n": 7, "method": "a"}, "n can be 10, 100, 1000"),
        ({"N": 10}, "Did you mean 'n'"),
        ({"n": 10, "method": "a", "rate": 1}, "rate can be 0.25"),
    ]:
        with pytest.raises(fl.InputError, match=message):
            g.metric("error", **setting)


def test_where_reads_go_unseen_each_setting_vouches_for_itself(grid_of):
    database = {1: 0.5, 2: 0.5, 3: 0}

    def run():
        options = {"force": False, "facts_of": lambda run: {"unseen": True, "span": [time.time()]}}
        return grid_of(
            lambda n, seed: {"x": database[n] + seed + 0 / database[n]},
            {"n": [1, 2, 3]},
            3,
            **options,
        )

    run()
    database[1] = 10
    g = run()
    assert list(g.frame().x[:6]) == [10, 11, 12, 0.5, 1.5, 2.5]
    assert "2 reused" in g.headline
    assert "cannot be watched" in g.notes[0]
    Path("one seed's.parquet").touch()
    assert "reused" not in run().headline
    database[3] = 1
    assert "4 reused" in run().headline
    assert "reused" not in run().headline  # The grid was finished.


def test_a_parameter_without_effect_is_named_and_a_count_is_no_rate(grid_of):
    g = grid_of(lambda n, method, seed: {"count": int(seed > 0) * len(method) ** 2}, seeds=3)
    assert g.notes == ["n changed no metric. Does a later cell set it again?"]
    assert g.metric(n=10, method="a").ci()[1] > 2


def test_whole_numbers_and_floats_are_two_settings(grid_of):
    g = grid_of(lambda n, seed: {"x": seed + 10 * (type(n) is int)}, {"n": [1, 1.0, 2]})
    assert [g.metric(n=n).value for n in (1, 1.0, 2.0)] == [11.5, 1.5, 11.5]
    assert list(map(repr, g.frame().n[::4])) == ["1", "1.0", "2"]
    assert [label.get_text() for label in g.plot().axes[0].get_xticklabels()] == ["1", "1.0", "2"]


def test_side_by_side_leaves_no_metric_out(grid_of):
    def logged_by(n, seed):
        own = {"loss": np.nan, "done": False, "e": 3.0} if n else {"loss": 0.3, "done": True}
        return {"rows": 10, "e": fl.Estimate(1, 0.1), f"only {n}": 1} | own

    g = grid_of(logged_by, {"n": [0, 1]}, 1)
    both = fl.compare_runs(g.point(n=0), g.point(n=1))
    assert (
        both.sentence == "3 of 4 metrics differ; no error bar was given. Only one run has 2 more."
    )
    assert {"  loss: 0.3 against no number", "  done: 1", "  e: -2"} < {*repr(both).splitlines()}
    assert "no number" in both._repr_html_()
    other = grid_of(logged_by, {"n": [2]}, 2)
    assert fl.compare_runs(g.record, other.record).sentence == "The runs have no metric in common."


def test_a_file_that_is_edited_during_a_grid_leaves_no_run_of_its_old_version(grid_of):
    (file := Path("weights.py").absolute()).write_text("1")

    def read(n, seed):
        if n == 2:
            file.write_text("20")
        return {"x": int(file.read_text())}

    def facts_of(run):
        return {"versions": {str(file): file_version(file)}}

    assert list(grid_of(read, {"n": [1, 2]}, 1, facts_of=facts_of).frame().x) == [20, 20]


def test_seeds_whose_values_come_in_order_still_pair():
    rising, other = {0: 1.0, 1: 2.0, 2: 3.5}, {0: 1.1, 1: 2.2, 2: 3.6}
    difference = mean_over_seeds(other, "") - mean_over_seeds(rising, "")
    assert difference.se == pytest.approx(stats.sem([0.1, 0.2, 0.1]))


def test_the_best_setting_needs_a_direction_and_allows_for_the_choice(grid_of):
    g = grid_of(study)
    with pytest.raises(fl.InputError, match="higher_is_better"):
        g.best("error")
    best = g.best("error", higher_is_better=False)
    assert best.contenders == [best.setting] == [{"n": 1000, "method": "a"}]
    assert best.estimate.ci() == pytest.approx(g.metric("error", **best.setting).ci(1 - 0.05 / 6))
    assert g.best("error", True, method="a").setting == {"n": 10, "method": "a"}
    assert g.rank("error", False).models[-1] == "n=10, method='<b>'"

    noise = grid_of(
        lambda n, seed: {"auc": np.random.default_rng([n, seed]).random()}, {"n": range(9)}
    )
    assert len(noise.best().contenders) == 9
    assert "No clear winner" in repr(noise.best())


def test_what_measured_no_error_has_no_interval(grid_of):
    def unstable(n, seed):
        return {"loss": 1 / (seed * n if n < 3 else 1) + n / 10 + seed / 100}

    g = grid_of(unstable, {"n": [0, 2, 3]})
    assert "1 of 4 seeds gave no number" in g.metric(n=2).method
    assert g.metric(n=2).ci() == (-np.inf, np.inf)
    best = g.best(higher_is_better=False)
    assert (best.setting, len(best.contenders)) == ({"n": 3}, 2)
    assert "Not ranked, for want of a number: n=0" in repr(best)
    assert "Passed over, though ahead on the seeds that gave a number: n=2" in repr(best)
    assert g.frame().failure.notna().sum() == 5 == len(g.failures)

    g = grid_of(lambda n, seed: {"x": n / 3}, {"n": [1, 2]})
    assert "The seeds had no effect" in repr(g)
    assert g.metric(n=1).df == 0
    assert grid_of(lambda n, seed: {"x": n / 3}, {"n": [1]}, None).metric().df == 0


@pytest.mark.parametrize("rows", ["in order", "shuffled", "a half", "no draws"])
def test_the_error_of_one_data_set_is_not_averaged_away(rows):
    def logged_on(data):
        data = data + rng.normal(0, 0.3, len(data))
        data = data if rows in ("in order", "no draws") else rng.permutation(data)
        own = fl.Estimate.from_samples(data[:100] if rows == "a half" else data, serial=False)
        return fl.Estimate(own.value, own.se) if rows == "no draws" else own

    rng, covered = np.random.default_rng(0), []
    for data in rng.normal(size=(100, 200)):
        low, high = mean_over_seeds({seed: logged_on(data) for seed in range(6)}, "").ci()
        covered.append(low < 0 < high)
    assert np.mean(covered) >= 0.91


def test_logged_errors_cancel_between_settings_on_the_same_rows():
    rows, noise = np.random.default_rng(0).normal(size=(2, 3, 2000))
    a, b = (dict(enumerate(map(fl.Estimate.from_samples, x))) for x in (rows, rows + noise / 10))
    difference = mean_over_seeds(a, "") - mean_over_seeds(b, "")
    assert difference.se == pytest.approx((a[0] - b[0]).se, rel=0.4)


def test_a_leader_without_an_interval_still_leads(grid_of):
    g = grid_of(lambda n, seed: {"accuracy": 1.0 if n else 0.7 + seed / 99}, {"n": [0, 1]})
    assert g.best().setting == {"n": 1}
    assert "its lead is not shown" in repr(g.best())


rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=30_000), rng.normal(0, 0.1, 30_000)
DAYS = pd.date_range("2030-01-01", periods=400)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: fl.Estimate.from_samples(x[:400]),
        lambda x: fl.Estimate.from_samples(x),
        lambda x: fl.Estimate.from_samples(x[:400] > 1.5),
        lambda x: fl.Estimate.from_samples(pd.Series(x[:400], DAYS), groups=DAYS.strftime("%b")),
        lambda x: fl.Estimate.from_samples(pd.Series(x[:400], DAYS.astype(str))).exp(),
        lambda x: fl.Estimate.from_quantile(x[:400], 0.9),
        lambda x: fl.Estimate.from_statistic(np.std, x[:400]),
    ],
)
def test_a_logged_estimate_keeps_its_interval_and_its_pairing(make):
    def stored(estimate):
        return logged.value_of(json.loads(json.dumps(plain(logged.facts_of(estimate)))))

    a, b = make(X), make(X + NOISE)
    for level in (0.95, 0.999):
        assert stored(a).ci(level) == pytest.approx(a.ci(level), abs=0.2 * a.se)
    assert stored(a).ci() == pytest.approx(a.ci())
    assert (stored(a) - stored(b)).paired
    assert (stored(a) - stored(b)).se == pytest.approx((a - b).se, rel=0.05)
    assert stored(a.unbounded("why not")).ci() == (-np.inf, np.inf)


def test_the_plot_draws_each_settings_own_interval(grid_of):
    g = grid_of(study)
    (ax,) = g.plot("error").axes
    assert (ax.get_xscale(), len(ax.get_legend().get_texts())) == ("log", 2)
    (ax,) = g.plot("error", x="method", n=100).axes
    drawn = [segment[:, 1] for segment in ax.collections[0].get_segments()]
    assert np.allclose(drawn, [g.metric("error", n=100, method=m).ci() for m in GRID["method"]])


def test_the_explorer_picks_axes_and_opens_a_points_notebook(grid_of):
    g = grid_of(lambda n, method, seed: study(n, method, seed + 1 // (n + seed - 10)))
    explorer = fl.explore(g)
    assert "broke" in explorer.view.below
    before = explorer.view.picture
    explorer.set(x="method", by="", point="n=100, method='<b>'", seed=3)
    assert explorer.view.picture != before
    assert "&lt;i&gt;run (3, 3)" in explorer.view.below
    assert eval(explorer.code) is explorer.result is g.metric("error", n=100, method="<b>")
    page = Path(fl.export_html("latest")).read_text()
    for shown in (g._repr_html_(), g.best("error", False)._repr_html_(), page):
        assert "<b>" not in shown
    assert "data:image/png" in page


def test_typed_values_of_a_grid(notebook):
    template = load_template(notebook("1", parameters="n, s, drop, any = 1.0, '', [''], None"))
    pairs = [("n", "-1,2e3"), ("n", "[3, 4]"), ("s", '1,"a,b"'), ("drop", "a,[b,c]")]
    assert typed_grid(template, [*pairs, ("any", "None,{a: 1, b: 2}")]) == {
        "n": [-1.0, 2000.0, 3.0, 4.0],
        "s": ["1", "a,b"],
        "drop": [["a"], ["b", "c"]],
        "any": [None, {"a": 1, "b": 2}],
    }
    with pytest.raises(fl.InputError, match="commas between"):
        typed_grid(template, [("n", "1,,2")])
