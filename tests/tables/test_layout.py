import hashlib
import re

import numpy as np
import pandas as pd
import pytest

from fineness_lab.errors import InputError
from fineness_lab.tables import reader, streamed

HEADER = "name,day,weight,count,città\n"
ROWS = [f"n{i},2024-01-{i + 10},{i + 0.25},{i * 7},{'ab'[i % 2]}\n" for i in range(12)]
BODY = "".join(ROWS)
CLEAN = HEADER + BODY


def inserted(text):
    return HEADER + "".join(ROWS[:5]) + text + "".join(ROWS[5:])


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "padded quotes": re.sub(r"([^,\n]+)", r' "\1"', CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "separate accent": CLEAN.replace("à", "a\u0300"),
}
SAME_WITH_A_NOTE = {
    "title": "Weights, by name\n\n" + CLEAN,
    "padded title": "Weights,,,,\n,,,,\n" + CLEAN,
    "comments": "# Exported: today\n# Source: scales\n" + CLEAN,
    "comments with commas": "# by Ann, 2024, scales\n# in kg, net\n" + CLEAN,
    "details": "Exported by:,Ann,,,\nRows,12,,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "group names": "Who,Who,What,What,What\n" + CLEAN,
    "placeholders": "X1,X2,X3,X4,Y\n" + CLEAN,
    "units": HEADER + ",,kg,-,\n" + BODY,
    "empty rows": inserted("\n,,,,\n  \n") + "\n\n",
    "repeated header": inserted(HEADER),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "ragged": HEADER + BODY.replace("a\n", "a,,\n"),
    "totals": CLEAN + "Total,,69,462,\n",
    "footnote": CLEAN + "\nSource: our own scales\n",
}


@pytest.mark.parametrize("way", [*SAME, *SAME_WITH_A_NOTE])
def test_a_file_saved_another_way_is_the_same_table(read, way):
    clean = read(CLEAN)
    assert clean.notes == ()
    assert clean.table.iloc[1].tolist() == ["n1", pd.Timestamp(2024, 1, 11), 1.25, 7, "b"]
    reading = read((SAME | SAME_WITH_A_NOTE)[way])
    pd.testing.assert_frame_equal(reading.table, clean.table)
    assert way in SAME or any(note.startswith("Skipped") for note in reading.notes)


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, [f"column_{n}" for n in range(1, 6)], 12),
        ("0.5\n0.25\n0.75\n", ["column_1"], 3),
        ("e,x,s\np,x,y\n" * 6, ["column_1", "column_2", "column_3"], 12),
        ("yes\nno\nyes\nyes\nno\n", ["column_1"], 5),
        ("0,1\n0.5,0.5\n0.25,0.75\n", ["0", "1"], 2),
        ("land,2000,2005\nPeru,1.5,2.5\nChad,3.5,4.5\n", ["land", "2000", "2005"], 2),
        (",p\n0,0.5\n1,0.25\n", ["column_1", "p"], 2),
        ("a,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("p\n0,5\n0,25\n", ["p"], 2),
        ("city\nNew York\nLos Angeles\n", ["city"], 2),
        ("p\n0.5\n\n0.25\n\n", ["p"], 3),
        ("id,lag\nfirst,\nsecond,\nthird,1.5\nfourth,2.5\n", ["id", "lag"], 4),
        ("id,x,y\na,1,2\nb,3,4\nc,,\n", ["id", "x", "y"], 3),
        ("tags,n\na;b,1\nc;d,2\ne;f,3\n", ["tags", "n"], 3),
        ("note\tn\nyes, but, no\t1\nwell, so\t2\n", ["note", "n"], 2),
        ('note,n\n"two\nlines",1\nsays 5" wide,2\n', ["note", "n"], 2),
        ("# x,y\n1,0.5\n2,0.7\n", ["# x", "y"], 2),
        ("# by Ann, 2024\n# synthetic\na,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("x\tday\n" + "1,5\tMay 3, 2024\n2,5\tMay 4, 2024\t\n" * 9, ["x", "day"], 18),
        ("at,by\n08.05.00,a\n19.17.00,b\n10.34.00,c\n14.45.00,d\n", ["at", "by"], 4),
        ("# by Ann, 2024\np\n0,5\n0,25\n", ["p"], 2),
        (",p,,\nfirst,,,\nsecond,0.5,,\nthird,0.7,,\n", ["column_1", "p"], 3),
        ("x y\n1 a\n2 b\n3 c\n4 d\n5 e,f\n6 g,h\n", ["x", "y"], 6),
        ("#,x\n1,0.5\n2,0.7\n", ["#", "x"], 2),
        ("x,x,y\n1,1,2\n3,3,4\n", ["x", "y"], 2),
    ],
)
def test_no_row_of_data_is_taken_for_something_else(read, text, names, n_rows):
    table = read(text).table
    assert (list(table.columns), len(table)) == (names, n_rows)


@pytest.mark.parametrize(
    ("text", "message", "options", "shape"),
    [
        ("A b,C d,E f,G h,I j\n" + CLEAN, "skip_rows=1", {"skip_rows": 1}, (12, 5)),
        ("firm,sales\nShell,5\nEni,4\nTotal,7\n", "skip_footer", {"skip_footer": 0}, (3, 2)),
        (CLEAN + ",,69,462,\n", "totals or data", {"skip_footer": 1}, (12, 5)),
        ("x,x\n1,2\n3,4\n", "named 'x'", {"names": ["x", "y"]}, (2, 2)),
        ("kind,0.1,0.9\n" + "a,1.5,2.5\n" * 9, "header=True", {"header": True}, (9, 3)),
        (CLEAN.encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}, (12, 5)),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, text, message, options, shape):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **options).table.shape == shape


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (inserted("Smith, J,2024-01-01,1.5,2,a\n"), "Row 7 has 6 fields, not 5"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quote in line 2"),
        ('a,b\n1,"x\n2,y\n3,"z"\n4,w\n', "quote in line 2"),
        (HEADER + "n,2024-01-01,heavy,many,a\n" + BODY, "'heavy' in row 2"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_short_rows_are_filled_and_counted(read):
    reading = read(inserted("n,2024-01-01,1.5\n"))
    assert reading.table.iloc[5].isna().tolist() == [False, False, False, True, True]
    assert "1 short row" in reading.notes[0]


@pytest.mark.parametrize(
    ("middle", "is_streamed"),
    [
        ("", True),
        ('"q,1",2024-01-01,,007,NA\n', False),
        ('"q,1",2024-01-01, 1e3 ,"1,234",è\n', True),
        ("\n", False),
        (HEADER, False),
        ("n,2024-01-01,NA,1,a\n", False),
        ("n,2024-01-01,1.5\n", False),
        ('n,2024-01-01,1.5,1, "a"\n', False),
        ('n,2024-01-01,1.5,1,"a\nb"\n', False),
    ],
)
@pytest.mark.parametrize("top", [HEADER, f"Weights\n\n{HEADER},,kg,,\n"], ids=["plain", "title"])
def test_a_large_file_is_the_same_streamed_or_whole(read, monkeypatch, top, middle, is_streamed):
    floats = np.random.default_rng(0).normal(size=900).tolist()
    rows = [f"n{i},2024-01-{i % 28 + 1:02},{x!r},{i},a\n" for i, x in enumerate(floats)]
    text = "".join([top, *rows[:600], middle, *rows[600:]])
    whole = read(text)
    calls, read_whole = [], reader._whole
    monkeypatch.setattr(reader, "_whole", lambda *given: calls.append(1) or read_whole(*given))
    monkeypatch.setattr(streamed, "LARGE_BYTES", 1000)
    monkeypatch.setattr(streamed, "_END_BYTES", 10_000)
    found = read(text)
    pd.testing.assert_frame_equal(found.table, whole.table, check_exact=True)
    assert (found.options, found.notes) == (whole.options, whole.notes)
    assert found.file_sha256 == whole.file_sha256 == hashlib.sha256(text.encode()).hexdigest()
    assert (not calls) == is_streamed
