import pandas as pd
import pytest

from fineness_lab.errors import InputError
from fineness_lab.tables import ambiguous_dates, as_dates

TIMES = pd.Series(pd.date_range("2023-12-25 09:30", periods=30, freq="53h"))
DAY_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d/%m/%y", "%d-%b-%y"]
DAY_FORMATS += ["%d %b %Y", "%B %d, %Y", "%a, %d %b %Y"]
TIME_FORMATS = ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H.%M.%S"]
EITHER = ["01/02/2024", "03/04/2024"]


@pytest.mark.parametrize("pattern", DAY_FORMATS + TIME_FORMATS)
def test_a_file_and_a_frame_accept_the_same_spellings(column, pattern):
    text = TIMES.dt.strftime(pattern)
    expected = (TIMES.dt.normalize() if pattern in DAY_FORMATS else TIMES).tolist()
    assert column(*text, "NA") == [*expected, None]
    assert as_dates(text, "day").tolist() == expected
    assert not ambiguous_dates(text)


def test_dates_that_fit_both_orders_stay_text_until_order_matters(read):
    reading = read("day,x\n01/02/2024,1\n03/04/2024,2\n")
    assert reading.table["day"].tolist() == EITHER
    assert "date_format" in reading.notes[0]
    assert ambiguous_dates(reading.table["day"])
    with pytest.raises(InputError, match=r"'day' fit both day-first and month-first.*date_format"):
        as_dates(reading.table["day"], "day")


@pytest.mark.parametrize(
    ("date_format", "month"),
    [("day-first", 2), ("month-first", 1), ("%d/%m/%Y", 2), ({"X": "%m/%d/%Y"}, 1)],
)
def test_date_format_settles_the_order(column, date_format, month):
    assert column(*EITHER, date_format=date_format)[0].month == month


@pytest.mark.parametrize("date_format", ["month-first", "%Y-%d", {"x": "%m/%d/%Y"}])
def test_a_date_format_that_does_not_fit_is_refused(column, date_format):
    with pytest.raises(InputError, match="date_format"):
        column("31/01/2024", "01/02/2024", date_format=date_format)


def test_days_outside_the_range_of_nanoseconds_are_dates(column):
    days = column("31.12.9999", "1st Sept. 1600")
    assert [(day.year, day.month, day.day) for day in days] == [(9999, 12, 31), (1600, 9, 1)]


def test_short_years_that_may_come_first_are_not_guessed():
    assert ambiguous_dates(TIMES.dt.strftime("%y/%m/%d"))


@pytest.mark.parametrize(
    "cells", [["18.00.00", "19.00.00"], ["10.11.12", "18.45.00"], ["2004-05", "2005-06"]]
)
def test_times_and_seasons_are_not_dates(column, cells):
    assert column(*cells) == cells
    assert not ambiguous_dates(pd.Series(cells))


@pytest.mark.parametrize("stray", ["soon", "31/02/2024", "01/31/2024"])
def test_a_stray_among_dates_is_named(column, stray):
    cells = [*TIMES.dt.strftime("%d/%m/%Y"), stray]
    with pytest.raises(InputError, match=f"'{stray}' in row 32"):
        column(*cells)
    with pytest.raises(InputError, match=f"'{stray}' in row 31"):
        as_dates(pd.Series(cells), "day")


def test_offsets_are_put_in_order_and_never_assumed():
    zoned = as_dates(pd.Series(["2024-01-01 12:00+02:00", "2024-01-01T11:00:00Z"]), "at")
    assert zoned.dt.hour.tolist() == [10, 11]
    with pytest.raises(InputError, match="time zone"):
        as_dates(pd.Series(["2024-01-01 12:00", "2024-01-01T11:00:00Z"]), "at")


def test_as_dates_takes_whatever_has_an_order():
    def dates(values):
        found = as_dates(pd.Series(values, index=[7, 3]), "day")
        assert found.index.tolist() == [7, 3]
        return found.tolist()

    days = [pd.Timestamp(2024, 1, 1), pd.Timestamp(2024, 2, 1)]
    assert dates([10, 9]) == dates(["10", "09"]) == [10, 9]
    assert dates([20240101, 20240201]) == dates(["2024-01", "2024-02"]) == days
    assert dates(["Jan 2024", "Feb 2024"]) == dates([day.date() for day in days]) == days
    assert dates(pd.Categorical(["1 Jan 2024", "2024-02-01"])) == days
    assert pd.isna(dates([None, None])).all()
    with pytest.raises(InputError, match=r"'18\.00\.00' in row 1"):
        dates(["18.00.00", "19.00.00"])
