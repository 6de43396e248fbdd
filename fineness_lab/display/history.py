"""The list of runs as text, what tells its runs apart, and the search in it."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from fineness_lab.display.html import shortened
from fineness_lab.engine.experiment import reader_of
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates.digits import with_error

_MOST_NAMED = 3
_STATUS = {True: "status=reproduced", False: "status=not_reproduced"}


def runs_text(runs: pd.DataFrame) -> str:
    if runs.empty:
        return f"No runs match in {runs.attrs['out']}."
    values = [
        "" if math.isnan(value) else f"{value:g}" if math.isnan(se) else with_error(value, se)
        for value, se in zip(runs["value"], runs["se"], strict=True)
    ]
    shown = runs.drop(columns="se").assign(
        created_at=runs["created_at"].dt.strftime("%Y-%m-%d %H:%M"),
        value=values,
        reproduced=runs["reproduced"].map({True: "yes", False: "no"}).fillna(""),
    )
    return shown.to_string(index=False)


def described(runs: pd.DataFrame, records: Iterable[ReproducibilityRecord]) -> pd.DataFrame:
    """By id, and with more columns.

    `apart` is how a run differs from others of its name, `series` is the same for runs whose
    headlines can share a chart, and `words` is what a search reads.
    """
    table = pd.DataFrame(runs).set_index("run_id", drop=False)
    known = {record.run_id: record for record in records}
    table = table[table.index.isin(known)]
    settings = {run: _settings(known[run]) for run in table.index}
    table["made"] = table["created_at"].dt.strftime("%Y-%m-%d %H:%M").fillna("")
    table["measure"] = [re.sub(r"^[^(@]*\.", "", metric) for metric in table["metric"]]
    apart = {}
    for ids in table.groupby(["kind", "name"]).groups.values():
        keys = dict.fromkeys(key for run in ids for key in settings[run])
        differing = [key for key in keys if len({settings[run].get(key) for run in ids}) > 1]
        # A notebook's parameters are there twice: as values, and as the source that gave them.
        differing = [key for key in differing if key.partition(".")[2] not in differing]
        for run in ids:
            own = [
                f"{key.rpartition('.')[2]}={'|'.join(settings[run][key])}"
                for key in differing
                if key in settings[run]
            ]
            apart[run] = ", ".join(shortened(x, 36) for x in own[:_MOST_NAMED]) + ", …" * (
                len(own) > _MOST_NAMED
            )
    table["apart"] = pd.Series(apart, dtype=object)
    table["series"] = [
        repr((run.kind, run.name, run.data, run.measure, known[run.run_id].config.get("target")))
        for run in table.itertuples()
    ]
    table["words"] = [
        " ".join(
            [
                *(run.run_id, run.made, run.kind, run.name, run.metric, run.level),
                "" if pd.isna(run.reproduced) else _STATUS[run.reproduced],
                *(
                    f"{key}={value}"
                    for key, values in settings[run.run_id].items()
                    for value in values
                ),
                "",
            ]
        ).casefold()
        for run in table.itertuples()
    ]
    return table


def search(table: pd.DataFrame, query: str) -> pd.DataFrame:
    """The runs that hold every word. `name=value` must match whole, so 20 does not find 200."""
    query = re.sub(r"\s*=\s*", "=", query.casefold()).replace("not reproduced", "not_reproduced")
    for word in query.split():
        word = f"status={word}" if word == "reproduced" else word
        word = re.sub(r"(=-?\d+)\.0$", r"\1", word) + " " * ("=" in word[:-1])
        table = table[table["words"].str.contains(word, regex=False)]
    return table


def _settings(record: ReproducibilityRecord) -> dict[str, tuple[str, ...]]:
    """The values that each setting has. In a grid it may have several."""
    found = {"data": {record.data.content_sha256[:6]: None}} if record.data.columns else {}
    for setting in reader_of(record).settings(record):
        for key, value in _flat(setting):
            found.setdefault(key, {})[value] = None
    return {key: tuple(values) for key, values in found.items()}


def _flat(config: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif str(value) not in ("None", "[]") and "sha256" not in str(key):
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            yield f"{prefix}{key}", text.removesuffix(".0").strip("'")[:200]
