import json

import pandas as pd
import pytest

SHAPES = {
    "bank-additional.csv": (4119, 21),
    "AirQualityUCI.csv": (9357, 15),
    "SeoulBikeData.csv": (8760, 14),
    "credit-default.csv": (30000, 25),
    "Telco-Customer-Churn.csv": (7043, 21),
    "AmesHousing.txt": (2930, 82),
    "epl-2004-2005.csv": (380, 57),
    "epl-2002-2003.csv": (380, 48),
    "hour.csv": (17379, 17),
    "parkinsons_updrs.data": (5875, 22),
}


@pytest.fixture
def table(read, shared_data):
    return lambda name: read(shared_data / "tables" / name).table


@pytest.mark.parametrize("name", SHAPES)
def test_every_row_and_column_is_read(read, shared_data, name):
    reading = read(shared_data / "tables" / name)
    assert reading.table.shape == SHAPES[name]
    assert json.loads(json.dumps(reading.options)) == reading.options


def test_decimal_commas_and_day_first_dates(table):
    air = table("AirQualityUCI.csv")
    assert air["CO(GT)"][0] == 2.6
    assert air["Date"][0] == pd.Timestamp(2004, 3, 10)
    assert air["Time"][0] == "18.00.00"


def test_cp1252_names(table):
    bikes = table("SeoulBikeData.csv")
    assert bikes["Temperature(°C)"][0] == -5.2
    assert bikes["Date"][0] == pd.Timestamp(2017, 12, 1)


def test_the_row_above_the_header_is_not_the_header(table):
    credit = table("credit-default.csv")
    assert credit.columns[-1] == "default payment next month"
    assert (credit.dtypes == "int64").all()


def test_spaces_in_a_column_of_numbers_are_missing(table):
    charges = table("Telco-Customer-Churn.csv")["TotalCharges"]
    assert charges.dtype == float
    assert charges.isna().sum() == 11


def test_none_stays_a_category(table):
    houses = table("AmesHousing.txt")
    assert (houses["Mas Vnr Type"] == "None").sum() == 1752
    assert houses["Alley"].isna().sum() == 2732


@pytest.mark.parametrize("year", [2002, 2004])
def test_ragged_rows_give_a_whole_season(table, year):
    season = table(f"epl-{year}-{year + 1}.csv")
    assert (season["HomeTeam"].value_counts() == 19).all()
    assert season["Date"].between(f"{year}-08-01", f"{year + 1}-05-31").all()


@pytest.mark.parametrize("name", ["forecastbench.csv", "premier-league.csv"])
def test_panels_agree_with_pandas(read, shared_data, name):
    path = shared_data / "panels" / name
    ours = read(path).table
    dates = [column for column in ours if column.endswith("_date")]
    theirs = pd.read_csv(path, parse_dates=dates)
    assert ours.isna().equals(theirs.isna())
    assert ((ours == theirs) | theirs.isna()).all(axis=None)
