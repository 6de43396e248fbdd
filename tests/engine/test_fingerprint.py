import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fineness_lab as fl

DATES = pd.to_datetime(["2024-01-02 03:04:05", None, "1960-01-01 00:00:00"])


def hashed(values, name="a"):
    return fl.fingerprint_panel(pd.DataFrame({name: values})).content_sha256


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([1, 2], ["1", "2"]),
        ([1, 0], [True, False]),
        ([1, 2], [2, 1]),
        (["ab", "c"], ["a", "bc"]),
        (["", "a"], [None, "a"]),
        ([None, 1.0], [1.0, None]),
        ([2**53], [2**53 + 1]),
        ([2**60], [2**60 + 1]),
        ([0.1], np.float32([0.1])),
        ([1, "a"], ["1", "a"]),
        (DATES, DATES.tz_localize("UTC")),
        (DATES, DATES + pd.Timedelta(1, "ns")),
    ],
)
def test_other_values_have_another_hash(one, other):
    assert hashed(one) != hashed(other)


def test_a_renamed_column_has_another_hash():
    assert hashed([1], "a") != hashed([1], "b")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.int32([1, 2]), np.int64([1, 2])),
        (pd.array([1, None], "Int8"), [1.0, np.nan]),
        (pd.array([True, None], "boolean"), [True, None]),
        (DATES.as_unit("us"), DATES.as_unit("ns")),
        (DATES.tz_localize("UTC"), DATES.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        (pd.Series(["é", None], dtype=object), pd.array(["é", None], "string[pyarrow]")),
        (pd.Categorical(["b", None, "a"]), ["b", None, "a"]),
        (pd.Series([1, 2], index=[9, 3]), [1, 2]),
        ([0.0], [-0.0]),
    ],
)
def test_the_storage_of_a_value_does_not_matter(one, other):
    assert hashed(one) == hashed(other)


def test_csv_and_parquet_have_the_same_hash(tmp_path):
    numbers = np.random.default_rng(0).normal(size=3)
    table = pd.DataFrame({"f": numbers, "i": np.int16([1, 2, 3]), "t": ["a b", None, "é,"]})
    table = table.assign(b=[True, False, True], gap=pd.array([1, None, 3]), when=DATES)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        read = fl.fingerprint_panel(fl.read_table(tmp_path / name))
        assert fl.fingerprint_panel(table).differences(read) == []


def test_the_hash_is_the_same_in_every_release():
    # Stored records depend on this value, whatever the version of pandas or of the lab.
    table = pd.DataFrame({"n": [1, 2.5, None], "t": ["a", None, "é"], "b": True, "d": DATES})
    assert fl.fingerprint_panel(table).content_sha256[:16] == "d7a80d26eb3a2843"


@given(st.lists(st.text(max_size=3) | st.none(), min_size=2, max_size=8), st.data())
@settings(derandomize=True, deadline=None, max_examples=40)
def test_a_slice_hashes_like_a_copy_and_any_edit_is_seen(values, data):
    assert hashed(pd.Series(values, dtype="string[pyarrow]")[1:]) == hashed(values[1:])
    row = data.draw(st.integers(0, len(values) - 1))
    edited = [f"{value}x" if i == row else value for i, value in enumerate(values)]
    assert hashed(edited) != hashed(values)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t.assign(x=0), ["other values in column 'x'"]),
        (lambda t: t.rename(columns={"y": "z"}), ["missing column 'y'", "new column 'z'"]),
        (lambda t: t[:3], ["3 rows, not 4"]),
        (lambda t: t[["y", "x"]], ["the columns are in another order"]),
    ],
)
def test_a_mismatch_says_what_differs(table, change, said):
    assert fl.fingerprint_panel(table).differences(fl.fingerprint_panel(change(table))) == said
