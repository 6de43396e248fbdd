import numpy as np
import pytest

from fineness_lab.trust.giveaways import GIVES_AWAY, find_suspects

N = 3000


def giveaways(columns, y, n_classes, categorical=(), **dependence):
    values = np.column_stack(list(columns.values())).astype(float)
    found = find_suspects(
        values, list(columns), categorical, y, n_classes, np.arange(len(y)), **dependence
    )
    return {suspect.columns for suspect in found if suspect.score >= GIVES_AWAY}


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_values_or_gaps_that_give_a_class_away_are_found(share):
    rng = np.random.default_rng(0)
    y, noise = (rng.random(N) < share).astype(int), rng.normal(size=N)
    columns = {
        "copy": y,
        "falling": noise / 10 - y,
        "gaps": np.where(y, np.nan, noise),
        "middle": np.where(y, noise / 100, np.sign(noise) + noise),
        "strong": 3 * y + noise,
        "noise": noise,
    }
    assert giveaways(columns, y, 2) == {("copy",), ("falling",), ("gaps",), ("middle",)}


def test_a_copy_of_a_class_of_six_rows_is_always_found():
    for seed in range(20):
        y = np.random.default_rng(seed).permutation(np.arange(500) < 6).astype(int)
        assert giveaways({"copy": y}, y, 2) == {("copy",)}


def test_a_slow_trend_is_no_leak_under_a_forward_split():
    t = np.arange(N)
    assert giveaways({"t": t}, np.sin(t / 300), 0, times=t) == set()


def test_a_recoded_target_of_many_classes_is_found():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 50, N)
    assert giveaways({"code": rng.permutation(50)[y], "half": y // 2 % 5}, y, 50) == {("code",)}


def test_functions_and_sums_that_give_a_quantity_away_are_found():
    a, b, c = np.random.default_rng(0).uniform(1, 9, (3, N))
    columns = {"a": a, "b": b, "c": c, "log": np.log(a + 2 * b)}
    assert giveaways(columns, a + 2 * b, 0) == {("a", "b"), ("log",)}


def test_copied_rows_do_not_make_noise_look_like_a_leak():
    rng = np.random.default_rng(0)
    x, y, groups = (
        np.repeat(v, 20) for v in (rng.random(150), rng.integers(0, 2, 150), range(150))
    )
    assert giveaways({"x": x}, y, 2, groups=groups) == set()
