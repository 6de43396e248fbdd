import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fineness_lab.errors import InputError
from fineness_lab.tables import find_column, label_codes, read_table

MANY = [f"{n}.5" for n in range(20)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,234"], [1.234, 0.234]),
        (["1.234", "850"], [1.234, 850]),
        (["1\xa0234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567", "8"], [1234567, 8]),
        (["12.3%", "0", "-5 %"], [0.123, 0, -0.05]),
        (["$1,200.50", "($3.00)", "-$4", "5"], [1200.5, -3, -4, 5]),
        (["12,5 €", "3,5-"], [12.5, -3.5]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["\N{MINUS SIGN}2", "\uff13", "+4"], [-2, 3, 4]),
        (["1", "NA", " ", "None", "-", "#DIV/0!", "?"], [1, *[None] * 6]),
        (["1.5", "-inf"], [1.5, float("-inf")]),
        (["None", "Stone", "NA", "-", "Na"], ["None", "Stone", None, "-", "Na"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["007", "120"], ["007", "120"]),
        (["0x1F", "12"], ["0x1F", "12"]),
        (["9007199254740993", ""], [2**53 + 1, None]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
        (["1.2.3", "1.10.12"], ["1.2.3", "1.10.12"]),
        (["10²", "10³"], ["10²", "10³"]),
        ([*MANY, "V1", "V2", "E3", "E4"], [*MANY, "V1", "V2", "E3", "E4"]),
    ],
)
def test_values_mean_what_their_author_meant(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1.234", ";"), ("1.234", "\t")])
def test_a_mark_that_could_be_either_is_not_guessed(column, cell, separator):
    with pytest.raises(InputError, match=r"in row 2, column 'x'.*decimal="):
        column(cell, "850", separator=separator)
    other = {",": ".", ".": ","}[cell[1]]
    assert column(cell, "850", separator=separator, decimal=cell[1]) == [1.234, 850]
    assert column(cell, "850", separator=separator, decimal=other) == [1234, 850]


def test_other_columns_settle_the_mark(read):
    assert read("a;b\n1.234;2,5\n850;3\n").table["a"].tolist() == [1234, 850]
    assert read('a,b\n"1,234",2.5\n850,3\n').table["a"].tolist() == [1234, 850]
    with pytest.raises(InputError, match="decimal="):
        read('a,b\n1.234,"2,5"\n850,3\n')


@pytest.mark.parametrize("stray", ["pending", "<0.5", "5%", "2,5", "3 lb"])
def test_a_stray_among_numbers_is_named(column, stray):
    with pytest.raises(InputError, match=f"'{stray}' in row 22, column 'x'"):
        column(*MANY, stray)
    assert column(*MANY, stray, missing=[stray])[-2:] == [19.5, None]
    assert column(*MANY, stray, types={"X": "text"})[-2:] == ["19.5", stray]


def test_two_currencies_are_not_one_quantity(column):
    with pytest.raises(InputError, match="not a number like the others"):
        column("$1.50", "$2.50", "€3.50", "€4.50")


def test_options_overrule_the_usual_reading(column):
    assert column("NA", "ZA", "", types={"x": "text"}) == ["NA", "ZA", None]
    assert column("007", "120", types={"x": "number"}) == [7, 120]
    assert column("-200", "-200,0", "2,5", missing=[-200]) == [None, None, 2.5]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from(".,"))
def test_floats_come_back_exactly(tmp_path_factory, floats, mark):
    path = tmp_path_factory.mktemp("floats") / "floats.csv"
    pd.DataFrame({"x": floats, "y": 0.5}).to_csv(path, sep=";", decimal=mark, index=False)
    assert read_table(path)["x"].tolist() == floats


def test_the_table_can_be_edited(read):
    table = read("a,b,c\n1,2.5,2024-01-31\n3,4.5,2024-02-01\n").table
    table.iloc[0] = table.iloc[1]
    assert table["b"].tolist() == [4.5, 4.5]


def test_columns_and_labels_are_found_in_any_spelling():
    assert find_column(["Market Id", "y"], "market_id") == "Market Id"
    assert find_column(["a b", "a_b"], "A_B") == "a_b"
    with pytest.raises(InputError, match="Did you mean 'Churn'"):
        find_column(["Churn"], "chrun")
    codes, labels = label_codes(["Yes", " YES", "\uff59\uff45\uff53", "no", None])
    assert (codes.tolist(), labels) == ([1, 1, 1, 0, -1], ["no", "Yes"])
