import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fineness_lab as fl
from fineness_lab.engine import files, journal, store


@pytest.mark.parametrize("name", ["../x", "/etc", "..", ".", "", "a/b", "a\0", "é" * 400, "\udcff"])
def test_a_name_cannot_leave_its_folder(tmp_path, name):
    path = tmp_path / files.safe_name(name)
    path.touch()
    assert list(tmp_path.iterdir()) == [path.resolve()]


def test_names_that_are_cleaned_alike_stay_apart():
    assert len({files.safe_name(name) for name in ("a b", "a/b", "a-b")}) == 3


@pytest.mark.parametrize("relative", ["../x", "a/../../x", "/x"])
def test_a_stored_path_cannot_leave_its_folder(tmp_path, relative):
    with pytest.raises(fl.InputError, match="would leave"):
        files.inside(tmp_path, relative)


def test_exported_text_is_never_a_formula():
    risky = ["=1+1", " @a", "+a", "-a"]
    frame = pd.DataFrame({"=h": risky, "kind": pd.Categorical(risky), "n": -1.5})
    read = pd.read_csv(io.BytesIO(files.csv_bytes(frame)))
    quoted = [f"'{text}" for text in risky]
    assert read.to_dict("list") == {"'=h": quoted, "kind": quoted, "n": [-1.5] * 4}
    assert list(frame["=h"]) == risky


def test_an_array_is_checked_and_never_unpickled(tmp_path):
    path, data = tmp_path / "a.npy", files.array_bytes(np.arange(9))
    path.write_bytes(data[:-1])
    with pytest.raises(fl.InputError, match="changed or damaged"):
        files.read_array(path, files.sha256(data))
    with pytest.raises(fl.InputError, match="not a whole array"):
        files.read_array(path)
    np.save(path, np.array([{}], dtype=object))
    with pytest.raises(fl.InputError, match="not a whole array of numbers"):
        files.read_array(path)


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(files.MAX_JSON_BYTES + 1)
    with pytest.raises(fl.InputError, match="larger than the limit"):
        files.read_json(tmp_path / "big.json")


def test_any_file_name_survives_json(tmp_path):
    files.write_atomic(tmp_path / "a.json", files.json_bytes({"name": "é\udcff"}))
    assert files.read_json(tmp_path / "a.json") == {"name": "é\udcff"}


def test_credentials_are_known_by_name():
    secret = "token HF_TOKEN api_key apiKey accessToken db_password secret_key aws_access_key_id"
    assert all(map(files.is_secret, secret.split()))
    assert not any(map(files.is_secret, ["max_tokens", "tokenizer", "key", "sort_key", "author"]))


def test_an_edit_to_one_run_does_not_reach_the_next(save):
    (save().folder / "values.txt").write_bytes(b"edited")
    assert (save().folder / "values.txt").read_bytes() == b"1 2 3"


def test_only_long_abandoned_staging_folders_are_cleared(project):
    for name in ("old", "busy"):
        Path("results/.staging", name).mkdir(parents=True)
    os.utime("results/.staging/old", (0, 0))
    store.require_writable(project / "results")
    assert os.listdir("results/.staging") == ["busy"]


def test_the_journal_is_read_in_whole_lines(tmp_path):
    path = tmp_path / "journal"
    reader = journal.Reader(path)
    path.write_text('{"a": 1}\n{"b"')
    assert reader.news() == [{"a": 1}]
    path.write_text('{"a": 1}\n{"b": 2}\n')
    assert reader.news() == [{"b": 2}]
