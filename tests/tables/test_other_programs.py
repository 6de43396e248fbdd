"""Tables as R, Weka, Markdown and spreadsheets with merged cells write them."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.io import arff

from fineness_lab.errors import InputError

TABLE = pd.DataFrame({"city": ["New York", "Oslo", "Los Angeles", "Le Mans"], "x": [1.5, 2, 3, 4]})
CSV = TABLE.to_csv(index=False)
NUMBERS = np.arange(36).reshape(6, 6) ** 2 + 0.5


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("above", "header", "names"),
    [
        (["A,,,B,,"], "x,y,z,x,y,z", "A x,A y,A z,B x,B y,B z"),
        (["A,,B,,C,"], "x,y,x,y,x,y", "A x,A y,B x,B y,C x,C y"),
        (["A,A,B,B,C,C"], "x,y,x,y,x,y", "A x,A y,B x,B y,C x,C y"),
        (["Prices,,,,,", ",,L1,,L2,"], "a,b,V-1,V-2,V-1,V-2", "a,b,L1 V-1,L1 V-2,L2 V-1,L2 V-2"),
        (["P,,,,Q,", "A,,B,,A,"], "x,y,x,y,x,y", "P A x,P A y,B x,B y,Q A x,Q A y"),
        (["A,,,B,,"], "u,v,w,x,y,y", "u,v,w,x,y (5),y (6)"),
    ],
)
def test_names_that_repeat_under_titles_are_told_apart(
    read, tmp_path, suffix, above, header, names
):
    rows = pd.DataFrame([*(row.split(",") for row in [*above, header]), *NUMBERS.tolist()])
    write = rows.to_csv if suffix == "csv" else rows.to_excel
    write(path := tmp_path / f"table.{suffix}", header=False, index=False)
    reading = read(path)
    assert reading.table.equals(pd.DataFrame(NUMBERS, columns=names.split(",")))
    assert "repeated names" in reading.notes[-1]


def test_pandas_columns_in_groups(read):
    columns = pd.MultiIndex.from_product([["a", "b", "c"], ["mean", "sd"]])
    table = read(pd.DataFrame(NUMBERS, columns=columns).rename_axis("id").to_csv()).table
    assert table.iloc[:, 1:].equals(pd.DataFrame(NUMBERS, columns=columns.map(" ".join)))


def test_units_that_repeat_are_not_names(read):
    table = read("a,b,c,d\nkg,cm,kg,cm\n1,2,3,4.5\n5,6,7,8.5\n").table
    assert list(table.columns) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("separator", " \t;,")
@pytest.mark.parametrize(
    "index", [["1", "2", "5", "7"], ["Fiat 128", "Valiant", "Duster", "Volvo"]]
)
@pytest.mark.parametrize("columns", [["city", "x"], ["x", "city"], ["x"]])
def test_r_leaves_the_names_of_rows_out_of_the_header(read, separator, index, columns):
    written = TABLE[columns].set_axis(index).to_csv(sep=separator, quoting=2, index_label=False)
    table = read(written).table
    assert table.iloc[:, 1:].equals(TABLE[columns])
    assert table["column_1"].astype(str).tolist() == index


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("x y\n1 0.5 a\n2 0.7 b\n", [1, 0.5, "a"]),
        ("x\ty\nTP53\t0.5\t3\nEGFR\t0.7\t4\n", ["TP53", 0.5, 3]),
        ('"x";"y"\n"1";0,5;"a"\n"2";NA;"b"\n', [1, 0.5, "a"]),
        ('"x" "y"\n"1" 0,5 "a, b"\n"2" 0,7 "c, d"\n', [1, 0.5, "a, b"]),
        ('"x" "y"\n"a" "b" "c"\n"d" "e" "f"\n', ["a", "b", "c"]),
        ('"x" "y"\n"1" 0.5 "a \\"b c\\" d"\n"2" 0.7 "e"\n', [1, 0.5, 'a "b c" d']),
    ],
)
def test_other_settings_of_write_table(read, text, first_row):
    table = read(text).table
    assert (list(table.columns), table.iloc[0].tolist()) == (["column_1", "x", "y"], first_row)


@pytest.mark.parametrize(
    "text", ["x;y\n1;2;\n3;4;\n", "Sales\nx;y\n1;2\n3;4\n", '"Sales"\n"x","y"\n"a","b"\n"c","d"\n']
)
def test_a_title_or_a_final_separator_makes_no_row_names(read, text):
    assert list(read(text).table.columns) == ["x", "y"]


def test_a_comma_in_every_row_is_not_taken_for_row_names(read):
    text = "id,price\n1,2,50\n2,3,75\n"
    with pytest.raises(InputError, match="row_names=True"):
        read(text)
    assert read(text, row_names=True).table["price"].tolist() == [50, 75]


ARFF = """% Synthetic, with a comma
@RELATION 'weather report'

@attribute 'air temperature' REAL
@attribute grade {1,2,3}
@attribute sky{sunny,NA}
@DATA
850,1,sunny
% a remark
?,3,NA
1.250,2,?
"""


def test_arff_agrees_with_scipy(read):
    theirs = pd.DataFrame(arff.loadarff(io.StringIO(ARFF.replace("sky{", "sky {")))[0])
    ours = read(ARFF.replace("\n", "\r\n")).table
    assert ours["air temperature"].equals(theirs["air temperature"])
    for name in ("grade", "sky"):
        assert ours[name].fillna("?").tolist() == theirs[name].str.decode("ascii").tolist()
    assert read(ARFF, types={"Grade": "number"}).table["grade"].tolist() == [1, 3, 2]


def test_arff_text_and_dates(read):
    header = '@relation r\n@attribute t string\n@attribute d date "yyyy-MM-dd"\n@data\n'
    table = read(header + "'it\\'s,\\né', 2024-01-31\n\"?\", '2024-02-01'\n").table
    assert table["t"].tolist() == ["it's,\né", "?"]
    assert table["d"].dt.day.tolist() == [31, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [("{0 1.5, 2 sunny}", "sparse"), ("1,2", "Line 12 has 2"), ("hot,1,sunny", "'hot' in row 12")],
)
def test_arff_that_cannot_be_read_is_named(read, row, message):
    with pytest.raises(InputError, match=message):
        read(ARFF + row)


@pytest.mark.parametrize(
    "inside",
    [CSV, TABLE.to_json(orient="records", lines=True), TABLE.to_csv(sep="\t", index=False)],
    ids=["csv", "json", "tsv"],
)
@pytest.mark.parametrize(
    "around",
    [
        "```\n{}```",
        "~~~text\r\n{}~~~\r\n",
        "```{{r}}\n{}",
        'Here is the "table", as asked:\n\n```csv\n{}```\n\nIt has 4 rows, 2 columns, no gaps.\n',
    ],
)
def test_a_markdown_fence_is_skipped(read, around, inside):
    reading = read(around.format(inside))
    assert reading.table.equals(TABLE)
    assert "fence" in reading.notes[0]


@pytest.mark.parametrize("rule", ["|---|---|", "| :--- | ---: |", "|:-:|:-:|"])
def test_a_markdown_table_is_read(read, rule):
    header, *rows = (f"| {line.replace(',', ' | ')} |" for line in CSV.splitlines())
    assert read("\n".join([header, rule, *rows])).table.equals(TABLE)


def test_a_closing_fence_alone_is_no_row(read):
    assert read(CSV + "```\n").table.equals(TABLE)


def test_a_fence_inside_a_value_is_data(read):
    table = pd.DataFrame({"answer": ["See\n```\n" + "x = 1\n" * 9 + "```\n.", "No"], "y": [1, 0]})
    assert read(table.to_csv(index=False)).table.equals(table)


def test_of_several_fenced_blocks_none_is_guessed(read):
    with pytest.raises(InputError, match="several blocks"):
        read(f"```\n{CSV}```\nand\n```\n{CSV}```\n")


def test_skip_footer_counts_the_closing_fence(read):
    assert read(f"```\n{CSV}```\n", skip_rows=1, skip_footer=1).table.equals(TABLE)
