import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl

FORMS = {
    "list": lambda ids: [int(i) for i in ids],
    "dicts": lambda ids: [{"x": [i, float("nan")]} for i in ids],
    "pairs": lambda ids: [(np.array([i, 0.0]), "a") for i in ids],
    "array": lambda ids: np.column_stack([ids, np.full(len(ids), np.nan)]),
    "images": lambda ids: np.multiply.outer(ids, np.ones((2, 2))),
    "series": lambda ids: pd.Series(ids, index=[7] * len(ids)),
    "frame": lambda ids: pd.DataFrame({"a": None, "b": [[i % 3] for i in ids], "c": ids // 3}),
}


def used(rows, test_seed=0, **options):
    data = fl.Dataset(rows, **options)
    data.split(test_frac=0.5, seed=0)[0].use_for("fit")
    data.split(test_frac=0.5, seed=test_seed)[1].use_for("eval")
    return data


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_overlap_is_found_through_duplicates_or_a_second_split(form):
    used(form(np.arange(40))).assert_no_leakage()
    used(form(np.arange(40) // 2), duplicates_leak=False).assert_no_leakage()

    train, test = fl.Dataset(range(40)).split(0.5, seed=0)
    copies = sum(i // 2 in {j // 2 for j in train.rows} for i in test.rows)
    with pytest.raises(fl.LeakageError, match=f"{copies} of 20 eval rows are duplicates"):
        used(form(np.arange(40) // 2)).assert_no_leakage()

    again = len({*train.rows} & {*fl.Dataset(range(40)).split(0.5, seed=1)[1].rows})
    with pytest.raises(fl.LeakageError, match=f"{again} of 20 eval rows were also used"):
        used(form(np.arange(40)), test_seed=1).assert_no_leakage()


def test_the_rows_of_a_frame_are_rows():
    frame = pd.DataFrame({"a": range(10), "b": list("abcdefghij")})
    train, test = fl.Dataset(frame).split(test_frac=0.3, seed=0)
    assert (len(train), len(test)) == (7, 3)
    assert pd.concat([train.use_for("fit"), test.use_for("eval")]).sort_index().equals(frame)


def test_nested_and_own_splits_are_guarded():
    data = fl.Dataset(range(20))
    train, test = data.split()
    fit, validation = train.split(0.3)
    fit.use_for("fit"), validation.use_for("eval"), test.use_for("eval")
    assert data.leakage() == []
    data.take([fit.indices[0]]).use_for("eval")
    assert len(data.leakage()) == 1


def test_an_eval_on_the_train_split_is_a_leak():
    data = fl.Dataset(range(20))
    data.split()[0].use_for("eval")
    assert data.leakage() == ["an eval used the train split 'data:train'"]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: fl.Dataset({"a": [1]}),
        lambda: fl.Dataset([1, 2]).split(0.01),
        lambda: fl.Dataset([]).split(),
        lambda: fl.Dataset([1, 2]).split()[0].use_for("train"),
        lambda: fl.Dataset([1, 2]).take([5]),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(fl.InputError):
        misuse()


def test_a_guard_that_saw_no_use_does_not_pass():
    data = fl.Dataset(range(20))
    assert data.split()[0].rows
    with pytest.raises(fl.InputError, match="use_for"):
        data.assert_no_leakage()
