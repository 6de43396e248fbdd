import json
from contextlib import suppress
from pathlib import Path

import pytest

import fineness_lab as fl
from fineness_lab.engine.record import SCHEMA_VERSION


def test_a_record_is_found_in_every_way(save):
    first, last = save(run_id="abc111"), save(run_id="abd222")
    Path("abc").mkdir()
    for ref in ("abc111", "abc", first.folder, first.folder / "record.json", first.folder.name):
        assert fl.load_record(ref) == first
    assert fl.load_record("latest") == fl.load_record("latest", runs_dir="results/runs") == last
    with pytest.raises(fl.ReproduceError, match="2 runs begin with 'ab'"):
        fl.load_record("ab")
    for ref in ("zzz", "*", "x" * 5000, "~nobody-at-all/x"):
        with pytest.raises(fl.ReproduceError, match="No run matches"):
            fl.load_record(ref)


def test_a_champion_and_a_registry_version_hold_their_record(save):
    record = save()
    version = Path("results/registry/v1")
    version.mkdir(parents=True)
    (version / "champion.json").write_text(json.dumps({"reproducibility": record.to_dict()}))
    assert fl.load_record("v1") == fl.load_record(version) == record


def test_a_record_survives_json(save):
    record = save()
    assert fl.ReproducibilityRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[1]", "must hold a JSON object"),
        (lambda text: "[" * 100_000, "nested deeper"),
        (lambda text: text.replace('"metrics"', '"other"'), "has no 'metrics'"),
        (lambda text: text.replace('"numpy": 3', '"numpy": "3"'), "'seeds' must be whole"),
        (lambda text: text.replace('"n_rows": 4', '"n_rows": "4"'), "'data.n_rows' must be"),
    ],
)
def test_a_damaged_record_is_named_in_one_line(save, damage, message):
    file = save().folder / "record.json"
    file.write_text(damage(file.read_text()))
    with pytest.raises(fl.ReproduceError, match=message) as caught:
        fl.load_record("latest")
    assert str(file) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_newer_schema_is_refused_whatever_its_shape():
    with pytest.raises(ValueError, match="needs a newer fineness_lab"):
        fl.ReproducibilityRecord.from_dict({"schema_version": SCHEMA_VERSION + 1})


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, dict | list) and key != "environment":
            yield from places(item, (*path, key))


@pytest.mark.parametrize("wrong", [None, "x", -1, 10**400, [[]], {"a": {}}], ids=range(6))
def test_no_wrong_value_in_a_record_gives_a_traceback(save, table, wrong):
    table.to_csv("t.csv", index=False)
    record = save("t.csv")
    file, shown = record.folder / "record.json", 0
    for *parents, key in places(record.to_dict()):
        content = holder = record.to_dict()
        for parent in parents:
            holder = holder[parent]
        holder[key] = wrong
        file.write_text(json.dumps(content))
        with suppress(fl.LabError):
            loaded = fl.load_record(file)
            for result in (loaded, fl.reproduce(loaded)):
                shown += bool(repr(result) and result._repr_html_())
    assert shown
