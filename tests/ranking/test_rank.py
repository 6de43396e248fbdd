"""Rankings of tables, held to scipy, to published figures and to simulated coverage."""

import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fineness_lab as fl
from fineness_lab.cli import main

pytestmark = pytest.mark.usefixtures("project")
STUDY = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage_ranks.py"))


def wide(skills=(0, 0.1, 0.5, 0.55, 1.2), items=120, seed=0):
    rng = np.random.default_rng(seed)
    scores = np.add(skills, rng.normal(size=(items, 1)) + rng.normal(size=(items, len(skills))))
    return pd.DataFrame(scores, columns=list("abcdefgh")[: len(skills)])


def long(table):
    return table.rename_axis("question").reset_index().melt("question", None, "model", "score")


def rank(*args, **options):
    return fl.rank(*args, **options, out=None)


def holm(table, normal=False):
    """The (better, worse) pairs, by scipy's paired test."""
    a, b = np.transpose(list(combinations(range(table.shape[1]), 2)))
    test = stats.ttest_rel(table.to_numpy()[:, a], table.to_numpy()[:, b])
    p = 2 * stats.norm.sf(abs(test.statistic)) if normal else test.pvalue
    order = np.argsort(p)
    passed = np.cumprod(p[order] < 0.05 / np.arange(len(order), 0, -1)) > 0
    return [(a[i], b[i]) if test.statistic[i] > 0 else (b[i], a[i]) for i in order[passed]]


@pytest.mark.parametrize("seed", range(4))
def test_ranks_are_those_of_paired_t_tests_with_holms_correction(seed):
    table = wide(seed=seed)
    r, (better, worse) = rank(table), np.transpose(holm(table))
    frame = r.frame().loc[table.columns]
    assert list(frame.rank_low) == list(1 + np.bincount(worse, minlength=5))
    assert list(frame.rank_high) == list(5 - np.bincount(better, minlength=5))
    assert r.models == list(table.mean().sort_values(ascending=False).index)
    assert r.difference("a", "c").ci() == pytest.approx(
        tuple(stats.ttest_rel(table.a, table.c).confidence_interval())
    )
    assert (r.score("a") - r.score("c")).se == pytest.approx(r.difference("a", "c").se)
    flipped = rank(-table, higher_is_better=False).frame().loc[table.columns]
    assert flipped.filter(like="rank").equals(frame.filter(like="rank"))


def test_published_scores_and_mean_ranks_are_matched(shared_data):
    gsm8k = rank(shared_data / "scores" / "gsm8k.csv").frame().score
    assert sorted(gsm8k.round(4)) == [0.2168, 0.3472, 0.3904, 0.5625]
    found = rank(shared_data / "scores" / "classifiers-30-datasets.csv").frame().mean_rank
    names = ["C4.5", "k-NN(k=1)", "NaiveBayes", "Kernel", "CN2"]
    assert list(found[names].round(3)) == [2.1, 3.25, 2.2, 4.333, 3.117]


def test_livebench_is_ranked_whole_and_in_its_complete_block(shared_data):
    r = rank(shared_data / "scores" / "livebench.parquet")
    assert r.table.shape == (1136, 93)
    assert r.notes[0].startswith("590 repeated scores")
    block = r.table.loc[:, r.table.count() >= 1000].dropna()
    assert (block.shape, len(holm(block, normal=True))) == ((864, 84), 2719)
    assert rank(block).separated == len(holm(block)) == 2717
    figure = r.plot()
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 93
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("kind", "design"),
    [("normal", "20 items"), ("right or wrong", "20 items"), ("normal", "12 uneven groups")],
)
def test_all_intervals_hold_together(kind, design):
    assert STUDY["coverage"](200, np.array([0, 0, 0, 0.02]), kind, design) >= 0.93


def test_groups_count_as_units():
    rng, groups = np.random.default_rng(1), STUDY["UNEVEN"]
    table = wide((0, 0, 20), len(groups)) + rng.normal(size=(12, 3))[groups]
    assert rank(table).separated == 3
    r = rank(table.assign(task=groups), group="task")
    assert (r.contenders, r.separated) == (["c"], 2)
    assert r.score("a").se == pytest.approx(fl.Estimate.from_samples(table.a, groups).se)
    assert "group='task'" in rank(long(table).assign(task=np.tile(groups, 3))).notes[0]


def test_long_wide_shuffled_and_repeated_tables_give_one_ranking():
    table = wide()
    expected, rows = rank(table).frame(), long(table)
    repeated = pd.concat([rows, rows[::2], rows[::7]]).sample(frac=1, random_state=0)
    renamed = rows.set_axis(["q", "system", "value"], axis=1)
    for found in (
        rank(repeated),
        rank(renamed, model="system", item="q", score="value"),
        rank(rows.set_index(["question", "model"]).score),
        rank(table.assign(Average=table.mean(axis=1), number=range(1, 121))),
        rank(pd.concat([table, table]).rename_axis("item")),
        rank(table.to_dict("list")),
        rank(table.set_axis(["max", *range(119)])),
        rank(
            rows.rename(columns={"question": "i"}).pivot_table("score", "i", "model", margins=True)
        ),
        rank(pd.concat([table, table.describe()]).assign(notes="checked")),
    ):
        pd.testing.assert_frame_equal(found.frame(), expected)


def test_a_model_that_took_only_easy_items_does_not_lead():
    table = wide((0, 0.8, 0.2)) + np.repeat([[5], [0]], 60, axis=0)
    table.loc[60:, "a"] = np.nan
    r = rank(table)
    assert r.frame().score.idxmax() == "a"
    assert (r.models[0], r.contenders) == ("b", ["b"])
    assert r.difference("b", "a").value == pytest.approx((table.b - table.a).mean())
    assert (r.difference("b", "a").n, r.difference("b", "c").n) == (60, 120)
    assert "leads" not in rank(table, by="wins").notes[-1]
    assert "a has 60 of 120 items" in repr(r)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (-1, 1), (0, 1e-6)])
def test_one_data_set_does_not_decide_by_its_scale(shift, unit):
    rng = np.random.default_rng(0)
    errors = np.outer(rng.uniform(1, 3, 12), [1, 1.05, 1.1]) + 5 * shift
    errors[0] = [9e4, 8e4, 7e4]
    r = rank(table := pd.DataFrame(errors * unit, columns=list("abc")), higher_is_better=False)
    assert (r.models, r.contenders) == (list("abc"), ["a"])
    assert r.difference("a", "b").value == pytest.approx(-10 / 12)
    assert "Only who wins" in r.notes[0]
    assert rank(table, higher_is_better=False, by="mean").models == list("cba")


def test_many_skewed_items_keep_their_mean():
    assert rank(np.exp(wide(items=2000) * 0.2 + wide((0,), 2000, 1).to_numpy())).measure == "score"


@pytest.mark.parametrize("wins", range(3, 9))
def test_a_clean_sweep_counts_only_when_a_coin_would_not_give_it(wins):
    r = rank({"a": [1] * wins + [1, 0], "b": [0] * wins + [1, 0]})
    assert r.separated == (stats.binomtest(wins, wins).pvalue < 0.05)


def test_models_that_never_differ_are_level_and_not_exactly_so():
    r = rank({"a": [0.3, 0.7, 0.2] * 5, "b": [0.1 + 0.2, 0.7, 0.2] * 5})
    low, high = r.difference("a", "b").ci()
    assert low < 0 < high
    assert (r.pair().more_items, len(r.pair().disagreements), len(r.contenders)) == (None, 0, 2)


def test_the_items_that_a_pair_asks_for_settle_it_four_times_in_five():
    table = wide((0, -0.1), 100)
    pair = rank(table).pair("a", "b")
    gaps, n = table.b - table.a, 100 + pair.more_items
    power = stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, abs(gaps.mean()) / gaps.std() * n**0.5)
    assert pair.winner is None
    assert power == pytest.approx(0.8, abs=0.03)
    assert pair.disagreements.index[0] == gaps.abs().idxmax()


TWO = {"a": [0.1, 0.5, 0.7], "b": [0.2, 0.4, 0.9]}
TASKS = long(pd.DataFrame(TWO)).merge(pd.DataFrame({"task": ["x", "y"]}), how="cross")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TWO | {"c": ["good", "bad", "good"]}, {}, "not numbers"),
        (TWO | {"c": [0.1, "ERROR", 0.3]}, {}, "'ERROR' in row 2"),
        (TWO | {"c": [0.1, np.inf, 0.3]}, {}, "finite"),
        (long(pd.DataFrame(TWO)).assign(score="right"), {}, "'right' in row 1"),
        ({"a": [1.0], "b": [0.0]}, {}, "at least 2 items"),
        (long(pd.DataFrame(TWO)[:1]), {}, "at least 2 items"),
        ({"a": [1, 0, None, None], "b": [None, None, 1, 0]}, {}, "share no item"),
        ({"a": [1, 0, 1]}, {}, "at least 2 models"),
        ({"model": ["a", "b"], "mmlu": [0.5, 0.6], "gsm": [0.1, 0.2]}, {}, "one row for each"),
        (long(pd.DataFrame(TWO)).rename(columns={"score": "val_loss"}), {}, "lower is better"),
        ({"a_rmse": TWO["a"], "b_rmse": TWO["b"]}, {}, "lower is better"),
        ({"a": ["pass", "fail", "pass"], "b": ["pass"] * 3}, {}, "not numbers"),
        (TWO | {"max": [0.2, 0.5, 0.9]}, {}, "Is 'max' a model"),
        (TWO | {"mean": [0.3, 0.3, 0.3]}, {}, "Is 'mean' a model"),
        (TWO | {"A ": TWO["b"]}, {}, "one model"),
        (TWO | {"c": [np.nan] * 3}, {}, "'c' has no scores"),
        (long(pd.DataFrame(TWO)).iloc[[0, 1, 2, *[3, 4, 5] * 3]], {"by": "wins"}, "more repeats"),
        ({"level": [3, 1, 3], "n": [9, 9, 7]} | TWO, {}, "Is 'level' a model"),
        (long(pd.DataFrame(TWO)).rename(columns={"score": "valLoss"}), {}, "lower is better"),
        ({"n": range(5, 11), "a": range(6, 0, -1), "b": [9] * 6}, {}, "Is 'n' a model"),
        (long(pd.DataFrame(TWO)).assign(metric="rmse"), {}, "lower is better"),
        (pd.DataFrame(TWO).rename_axis(columns="rmse"), {}, "lower is better"),
        (TWO, {"group": [1, 1, 2]}, "each name one column"),
        (TASKS, {}, r"item=\['task', 'question'\]"),
        (TASKS, {"group": "task"}, r"item=\['task', 'question'\]"),
        (TWO | {"task": ["x", "x", "y"]}, {}, "Which column names the item"),
        (TWO | {"task": ["x"] * 3}, {"group": "task"}, "at least 2 groups"),
        ({"tokens": [90, 14, 33, 70], "a": [1, 0, 1, 1], "b": [0, 0, 1, 1]}, {}, "a model\\?"),
        (pd.concat([pd.DataFrame(TWO)] * 2), {}, "index repeats"),
        (TWO, {"metric": "auc"}, "for comparisons"),
    ],
)
def test_what_cannot_be_ranked_gets_a_clear_message(data, options, message):
    with pytest.raises(fl.InputError, match=message):
        rank(data, **options)


def test_a_ranking_is_recorded_reproduced_and_opened(capsys):
    long(wide().rename(columns={"e": "<b>$e$"})).to_csv("scores.csv", index=False)
    assert main(["rank", "scores.csv", "--item", "question"]) == 0
    assert "<b>$e$ is best" in capsys.readouterr().out
    assert fl.reproduce("latest").status == "reproduced"
    Path("scores.csv").unlink()
    r = fl.load_ranking("latest")
    assert fl.runs(kind="ranking").value[0] == r.score("<b>$e$").value
    pages = [fl.export_html("latest").read_text("utf-8"), r.pair()._repr_html_()]
    assert all("&lt;b&gt;$e$" in page and "<b>" not in page for page in pages)
    assert fl.reproduce(fl.rank(wide().set_axis([f"q{i}" for i in range(120)])).record)


def test_the_template_ranks_a_file():
    wide().to_csv("scores.csv")
    run = fl.run_notebook("rank", {"data": "scores.csv", "higher_is_better": False})
    assert (run.record.kind, run.record.metrics["e.rank_low"]) == ("ranking", 5)


def test_names_in_a_file_stay_as_they_are_written():
    table = wide((0, 1, 2)).set_axis([f"1.{i}" for i in range(120)])
    for names in (["3.1", "3.9", "3.10"], ["NA", "None", "some"]):
        long(table.set_axis(names, axis=1)).rename(columns={"score": "f1"}).to_csv(
            "scores.csv", index=False
        )
        r = fl.rank("scores.csv")
        assert (r.models, r.score(names[0]).n) == (names[::-1], 120)
    assert fl.reproduce(r.record)


def test_models_that_beat_each_other_in_a_circle_share_their_ranks():
    table = pd.DataFrame([[3, 2, 1, 0], [1, 3, 2, 0], [2, 1, 3, 0]] * 100, columns=list("abcd"))
    r = rank(table, by="wins")
    assert (r.contenders, r.pair("a", "b").winner) == (list("abc"), "a")
    assert r.frame()[["rank_low", "rank_high"]].to_numpy().tolist() == [[1, 3]] * 3 + [[4, 4]]
    assert "a, b, c beat each other in a circle" in r.headline


def test_scores_that_differ_by_rounding_are_tied_everywhere():
    x = np.random.default_rng(0).random(100)
    frame = rank({"a": x * 0.1 * 3, "b": x * 0.3}, by="wins").frame()
    assert (list(frame.score), list(frame.mean_rank)) == ([0.5, 0.5], [1.5, 1.5])


def test_shuffles_and_samples_of_one_table_are_one_data_set():
    def compared(table):
        return fl.compare(table, "y", ["dummy", "weak"], cv="2x1", jobs=1, out=None)

    one, other = (wide(seed=seed).assign(y=np.repeat(["no", "yes"], 60)) for seed in (0, 1))
    tables = one, other, one.sample(frac=1, random_state=0), one[30:100].drop(columns="a")
    r = rank(list(map(compared, tables)))
    assert list(r.table.index) == ["table", "table (2)"]
    assert sum("count as one data set" in note for note in r.notes) == 2


def test_subsets_of_the_same_predictions_are_one_data_set():
    table = wide((0, 0), 300).pipe(lambda x: 1 / (1 + np.exp(-x))).assign(y=[0, 1] * 150)
    parts = [table.sample(frac=0.6, random_state=seed) for seed in range(3)]
    runs = [fl.compare_predictions(x.y, {"a": x.a, "b": x.b}, out=None) for x in parts]
    with pytest.raises(fl.InputError, match="all on one data set"):
        rank(runs)


def test_mean_ranks_with_gaps_follow_the_pairs():
    table = pd.DataFrame([[4, 3, 2, 1]] * 20, columns=list("abcd"), dtype=float)
    table.loc[2:, ["c", "d"]] = np.nan
    assert list(rank(table).frame().mean_rank) == [1, 2, 3, 4]


def test_a_share_that_hardly_varies_has_the_interval_of_a_rate():
    frame = rank({"a": [0] * 49 + [0.5], "b": [1.0] * 50}).frame()
    assert frame.low["b"] == pytest.approx(stats.binomtest(50, 50).proportion_ci().low)
    assert 0.071 < frame.high["a"] < 0.107  # between those of no hit and of one, in 50


def test_a_column_is_never_taken_for_a_label_in_silence():
    assert rank(wide((0, 0, 1)).rename(columns={"c": "with_id"})).contenders == ["with_id"]
    table = wide((0, 0)).assign(user_id=np.arange(120)[::-1])
    assert rank(table).notes == ("Taken as labels of the rows, and not ranked: user_id.",)


def test_a_stored_metric_of_ones_own_is_ranked_and_allows_for_later_attempts():
    y, *noise = np.random.default_rng(0).normal(size=(4, 300))
    own = fl.Metric(lambda y, p: np.abs(y - p).mean(), higher_is_better=False, name="own")
    for last in noise[1:]:
        c = fl.compare_predictions(y, {"a": y + noise[0], "b": y + 1.2 * last}, metric=own)
    stored = fl.load_comparison(c.record)
    assert c.attempts().count == 2
    assert (stored.headline, repr(stored.rank())) == (c.headline, repr(c.rank()))


def predicted(scale, seed, worst="c"):
    rng = np.random.default_rng(seed)
    y, noise = rng.normal(size=(2, 200)) * scale
    sizes = {"a": 0.3, "b": 0.6, "c": 0.6} | {worst: 0.9}
    return fl.compare_predictions(y, {m: y + size * noise for m, size in sizes.items()}, out=None)


def test_comparisons_are_ranked_with_a_data_set_as_one_item():
    runs = [predicted(1, seed) for seed in range(11)] + [predicted(1e4, 11, worst="a")]
    r = rank([*runs, runs[-1]], metric="rmse")
    assert (r.contenders, r.score("a").n, r.higher_is_better) == (["a"], 12, False)
    assert r.table.iloc[0]["b"] == runs[0].metric("b", "rmse").value
    with pytest.raises(fl.InputError, match="higher_is_better is False"):
        rank(runs, higher_is_better=True)


def test_one_comparison_is_ranked_by_its_own_differences():
    c = predicted(1, 0)
    r = fl.rank(c, metric="mae")
    assert r.frame().rank_high.to_dict() == {"a": 1, "b": 2, "c": 3}
    assert fl.rank(c, models=["c", "b"]).models == ["b", "c"]
    assert r.difference("a", "b").ci() == c.difference("a", "b", "mae").ci()


def test_a_headline_names_no_winner_while_a_noisy_third_model_may_be_better():
    y, noise = np.random.default_rng(0).normal(size=(2, 100))
    models = {"a": y + noise, "b": y + 1.05 * noise, "c": y + 1.1 * noise[::-1]}
    c = fl.compare_predictions(y, models, metric="mae", out=None)
    assert c.rank().contenders == ["a", "c"]
    assert c.headline.startswith("No clear winner on mae: a leads c")
