import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fineness_lab.engine.data import find_table, load_data
from fineness_lab.engine.fingerprint import fingerprint_panel
from fineness_lab.errors import InputError
from fineness_lab.tables import options, read_table

TABLE = pd.DataFrame(
    {
        "zip": ["00501", "10001", "94105", "02139"],
        "day": pd.to_datetime(["2024-01-02", "2024-02-03", None, "2024-03-04"]),
        "price": [1.234, 2.345, np.nan, 850],
        "count": [1, 2, 3, 4],
        "kind": ["None", "a;b", 'say "é"', None],
        "member": [True, False, True, True],
    }
)
TEXT_DATES = TABLE.assign(day=TABLE["day"].dt.strftime("%Y-%m-%d"))
WRITERS = {
    **{
        f"csv{suffix}": lambda path: TABLE.to_csv(path, index=False)
        for suffix in ("", ".gz", ".bz2", ".xz", ".zip")
    },
    "csv.zst": lambda path: path.write_bytes(
        pa.compress(TABLE.to_csv(index=False).encode(), "zstd", asbytes=True)
    ),
    "parquet": TABLE.set_axis([9, 4, 5, 1]).astype({"kind": "category"}).to_parquet,
    "text.parquet": TEXT_DATES.to_parquet,
    "xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
    "json": lambda path: TABLE.to_json(path, orient="records", indent=1, date_format="iso"),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_one_table_has_one_fingerprint_in_every_format(read, tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    assert fingerprint_panel(TABLE).differences(fingerprint_panel(read(path).table)) == []


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.xz", "csv.zst", "csv.zip", "parquet", "xlsx", "jsonl"]
)
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=rf"table\.{suffix}: .*(damaged|not valid)"):
        read_table(path)


def test_parquet_keeps_its_types_and_large_ids(read, tmp_path):
    ids = pd.array([2**53 + 1, None], "Int64")
    table = pd.DataFrame({"id": ids, "code": ["1", "NA"], "tags": [[1], [2, 3]]})
    table.to_parquet(path := tmp_path / "table.parquet")
    assert read(path).table.iloc[:, :2].equals(table.iloc[:, :2])


def test_of_several_sheets_with_tables_none_is_guessed(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Made up"]}).to_excel(book, sheet_name="Notes", index=False)
        TABLE.to_excel(book, sheet_name="2023", index=False)
    assert read(path).notes[0] == "Read the sheet '2023', and not 'Notes'."
    with pd.ExcelWriter(path, mode="a") as book:
        TABLE.head(3).to_excel(book, sheet_name="Later", index=False)
    with pytest.raises(InputError, match=r"'2023', 'Later' each hold a table.*sheet="):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'Later'"):
        read(path, sheet="latre")
    assert len(read(path, sheet="Later").table) == 3
    assert len(read(path, sheet=2023).table) == 4


def test_formulas_that_were_never_computed_are_not_missing_values(tmp_path):
    TABLE.assign(twice="=D2*2").to_excel(path := tmp_path / "book.xlsx", index=False)
    with pytest.raises(InputError, match="formulas"):
        read_table(path)


def test_nested_json_becomes_columns(read):
    table = read('{"a": {"b": 1}, "c": [1, "x"]}\n\n{"a": {"b": 2.5}, "d": "y"}\n').table
    assert list(table.columns) == ["a.b", "c", "d"]
    assert table["a.b"].tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2.*'a' is repeated"),
        ('{"a": 1}\n5', "Line 2 is not a JSON object"),
        ('{"a":' * 40 + "1" + "}" * 40, "limit of 32"),
        ('{"a":' + "[" * 100_000, "limit of 32"),
        ("," * 100_001, "100,000 columns"),
    ],
    ids=range(5),
)
def test_bad_json_and_input_past_a_limit_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_for_the_unpacked_content(read, monkeypatch, pack):
    monkeypatch.setattr(options, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        read(pack(b"a,b\n" + b"1,2\n" * 1000))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seperator": ";"}, "Did you mean 'separator'"),
        ({"na_values": ["x"]}, "Did you mean 'missing'"),
        ({"header": 0}, "True or False"),
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "klingon"}, "name of an encoding"),
        ({"date_format": "DD/MM"}, "day-first"),
        ({"types": {"cuont": "text"}}, "Did you mean 'count'"),
        ({"types": {"count": "int"}}, "'text', 'number'"),
        ({"skip_rows": 9}, "no rows"),
        ({"names": ["a"]}, "1 names for 2 columns"),
    ],
)
def test_a_bad_option_is_named(read, given, message):
    with pytest.raises(InputError, match=message):
        read("count,b\n1,2\n", **given)


def test_a_missing_file_gets_the_nearest_name(saved):
    with pytest.raises(InputError, match=r"no file.*Did you mean 'churn\.csv'"):
        read_table(saved("a", "churn.csv").with_name("chrun.csv"))


def test_a_reading_shows_what_was_read(read):
    reading = replace(read("Title\n<b>x</b>,y\n1,NA\n2,b\n"), left_out=1)
    assert repr(reading) == (
        "Reading: 2 rows and 2 columns (1 number, 1 text), with 1 missing value. "
        "Left out for want of a target: 1 row.\n"
        "  Skipped 1 row above the table (read option skip_rows): 'Title'.\n"
        "  Read 'NA' as missing in 'y'."
    )
    page = reading._repr_html_()
    assert "&lt;b&gt;x" in page and "<b>" not in page and "want of a target" in page


EUROPEAN = "Title\nday;x;note\n01/02/2024;1,5;é\n03/04/2024;-9;b\n05/06/2024;2,5;c\nTotal;4;\n"
PLAIN = "day,x,note\n2024-02-01,1.5,é\n2024-04-03,,b\n2024-06-05,2.5,c\n"


@pytest.mark.parametrize(
    ("text", "differences"),
    [
        (PLAIN, []),
        (PLAIN.replace("2024-02-01", "01/02/2024"), []),
        (EUROPEAN.removesuffix("Total;4;\n"), []),
        (EUROPEAN.replace("1,5", "1,6").encode("cp1252"), ["other values in column 'x'"]),
        (PLAIN.replace("1.5", "1.6"), ["other values in column 'x'"]),
        (EUROPEAN.replace("Total;4;", "07/08/2024;4;d"), ["4 rows, not 3"]),
    ],
)
def test_recorded_options_serve_the_table_in_another_dialect(saved, text, differences):
    given = {"date_format": "day-first", "missing": [-9]}
    recorded = load_data(saved(EUROPEAN.encode("cp1252")), given).fingerprint
    again = find_table(recorded, None, saved(text, "again.csv"))
    assert recorded.differences(fingerprint_panel(again)) == differences


def test_a_frame_with_text_dates_is_found_again_in_a_file(saved):
    recorded = load_data(TEXT_DATES).fingerprint
    again = find_table(recorded, None, saved(TEXT_DATES.to_csv(index=False)))
    assert recorded.differences(fingerprint_panel(again)) == []
