import pandas as pd
import pytest

from fineness_lab.tables import read_table, read_with_report


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    """Read text, bytes or a path, and hold that the resolved options give the same table."""

    def reading_of(content, **options):
        path = saved(content) if isinstance(content, str | bytes) else content
        reading = read_with_report(path, **options)
        pd.testing.assert_frame_equal(read_table(path, **reading.options), reading.table)
        return reading

    return reading_of


@pytest.fixture
def column(read):
    """Read cells as one column of a table."""

    def values_of(*cells, separator=",", **options):
        rows = [f'r{number}{separator}"{cell}"' for number, cell in enumerate(cells)]
        text = "\n".join([f"id{separator}x", *rows])
        table = read(text, skip_rows=0, header=True, **options).table
        return [None if pd.isna(value) else value for value in table["x"]]

    return values_of
