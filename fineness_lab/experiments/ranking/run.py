"""`rank`: from a table of scores, or several comparisons, to a recorded ranking."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine.data import RunData, load_data
from fineness_lab.engine.execution import run_experiment
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT, output_root
from fineness_lab.errors import InputError, require_choice
from fineness_lab.experiments.ranking.columns import settings_for
from fineness_lab.experiments.ranking.config import RankingConfig
from fineness_lab.experiments.ranking.data_sets import scores_across
from fineness_lab.experiments.ranking.experiment import RankingExperiment, RecordedRanking
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.metrics.ranking import DataSet
from fineness_lab.tables.frames import index_levels


def rank(
    data: Any,
    model: str | None = None,
    item: str | list[str] | None = None,
    score: str | None = None,
    group: str | None = None,
    higher_is_better: bool | None = None,
    *,
    metric: MetricLike | None = None,
    models: Iterable[str] | None = None,
    by: str = "auto",
    name: str | None = None,
    out: str | Path | None = DEFAULT_OUT,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
) -> RecordedRanking:
    """Rank many models, with intervals of ranks that hold together, and record the run.

    Repeats of an item are averaged and count once. Where scores are missing, each pair of models
    is compared on the items that both have.

    Parameters
    ----------
    data : DataFrame, dict, str, Path or list of Comparison
        A long table, with a row a score; a wide one, with a column a model and a row an item or a
        data set; or a file of either. Or comparisons, one a data set, as a list or as a dict by
        name. One comparison or one grid gives its own `rank`, and no new record.
    model, score : str, optional
        The columns of a long table; by default ``model`` and ``score``.
    item : str or list of str, optional
        The column that names the item, or several that do so together. By default the index, or
        the one column that clearly does.
    group : str, optional
        A column such as the task. The items of one group count as one unit in errors.
    higher_is_better : bool, optional
        By default True, but a score with a name such as ``loss`` needs it said. A comparison's
        metric knows its own way.
    metric : str, scorer or Metric, optional
        What comparisons or a grid are ranked on; by default that of the headline.
    models : list of str, optional
        Rank only these.
    by : {"auto", "mean", "wins"}
        The mean score, or only who wins each item. ``"auto"`` takes the mean, unless a few items
        would decide it by their scale, as data sets do under RMSE.
    name : str, optional
        The run's name; by default that of the file.
    out : str, Path or None
        The output folder. None stores nothing.
    keep_data : bool
        Keep a table that has no file beside the run, so that it can be reproduced.
    read_options : dict, optional
        Options of `read_table`, for a file.

    Returns
    -------
    Ranking
        With `.frame()`, `.plot()`, `.contenders`, `.score(a)`, `.difference(a, b)` and
        `.pair(a, b)`.

    Examples
    --------
    >>> r = fl.rank({"new": [1, 1, 0, 1] * 10, "old": [0, 1, 0, 0] * 10})
    >>> r.contenders, r.difference("new", "old").value
    (['new'], 0.5)
    """
    require_choice("way to rank", by, ("auto", "mean", "wins"))
    columns = {"model": model, "item": item, "score": score, "group": group}
    runs = dict(data if isinstance(data, Mapping) else enumerate(data) if _is_list(data) else ())
    runs = {0: data} if _are_comparisons({0: data}) else runs
    is_ours = type(data).__module__.startswith("fineness_lab.experiments.")
    if is_ours and not runs and hasattr(data, "rank"):
        _refuse(**columns, by=None if by == "auto" else by)
        return _only(data.rank(metric, higher_is_better=higher_is_better), models)
    if _are_comparisons(runs):
        _refuse(**columns)
        sets = {key: run._as_data_set(metric, len(runs) > 1) for key, run in runs.items()}
        first: Any = next(iter(sets.values())).ranking
        if higher_is_better not in (None, first.higher_is_better):
            raise InputError(f"For {first.measure}, higher_is_better is {first.higher_is_better}.")
        if len(sets) == 1:
            _refuse(by=None if by == "auto" else by)
            return _only(first, models)
        loaded, config = _across(sets, models, by)
    else:
        if metric is not None:
            raise InputError("metric= is for comparisons. For a table, name its column as score=.")
        table, index = _with_index(data)
        loaded = load_data(table, read_options)
        heading = data.columns.name if isinstance(data, pd.DataFrame) else None
        title = loaded.name if heading is None else str(heading)
        given = model, item, score, group, models, higher_is_better
        config = replace(settings_for(loaded.table, *given, title, index), by=by)
        loaded = _with_names_as_written(loaded, config, read_options or {})
        if not config.item and isinstance(data, pd.DataFrame) and data.index.has_duplicates:
            raise InputError(
                "The index repeats. If those rows are repeats of one item, name it with "
                "table.rename_axis('item'), and if not, use table.reset_index(drop=True)."
            )
    experiment = RankingExperiment(config, loaded, {}, str(name or loaded.name))
    root = None if out is None else output_root(out)
    ranking, record = run_experiment(experiment, root, keep_data=keep_data)
    # Set in place, since a copy would compare every pair again.
    vars(ranking)["record"] = record if root else None
    return ranking


def load_ranking(
    ref: str | Path | ReproducibilityRecord, *, out: str | Path = DEFAULT_OUT
) -> RecordedRanking:
    """Open a stored ranking. The run holds its scores, so its file is not needed.

    Parameters
    ----------
    ref : str, Path or ReproducibilityRecord
        The run, as `load_record` takes it.
    out : str or Path
        The output folder in which run ids are looked up.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> r = fl.rank({"new": [1, 1, 0, 1] * 10, "old": [0, 1, 0, 0] * 10})
    >>> fl.load_ranking("latest").contenders
    ['new']
    """
    record = ref if isinstance(ref, ReproducibilityRecord) else load_record(ref, out=out)
    return RankingExperiment.load(record)


def _is_list(data: Any) -> bool:
    return isinstance(data, list | tuple)


def _are_comparisons(runs: Mapping[Any, Any]) -> bool:
    """No kind of experiment imports another, so a comparison is known by what it can do."""
    known = [hasattr(type(run), "_as_data_set") for run in runs.values()]
    if any(known) and not all(known):
        raise InputError("Give only comparisons. Open a stored one with fl.load_comparison.")
    return any(known)


def _refuse(**given: Any) -> None:
    for keyword in (name for name, value in given.items() if value is not None):
        raise InputError(f"{keyword}= is for a table of scores, and has no meaning here.")


def _only(ranking: Any, models: Iterable[str] | None) -> Any:
    names = [models] if isinstance(models, str) else list(models or ranking.scores)
    return replace(ranking, scores={name: ranking.score(name) for name in names})


def _across(
    sets: Mapping[Any, DataSet], models: Iterable[str] | None, by: str
) -> tuple[RunData, RankingConfig]:
    first, (table, notes) = next(iter(sets.values())), scores_across(sets)
    loaded = replace(load_data(table), name=f"{table['data set'].nunique()} data sets")
    config = settings_for(loaded.table, "model", "data set", "score", None, models, True)
    by = "wins" if by == "auto" and first.own_scale else by
    words: dict[str, Any] = {"measure": first.ranking.measure, "unit": "data set", "doubts": notes}
    return loaded, replace(config, higher_is_better=first.ranking.higher_is_better, by=by, **words)


def _with_names_as_written(
    loaded: RunData, config: RankingConfig, options: Mapping[str, Any]
) -> RunData:
    """Read as values, the models 3.1 and 3.10 would be one, and the model None would be a gap."""
    names = [name for name in (config.model, config.group, *config.item) if name is not None]
    changed = [n for n in names if loaded.table[n].dtype.kind == "f" or loaded.table[n].hasnans]
    if loaded.path is None or not changed:
        return loaded
    types = dict.fromkeys(changed, "text") | dict(options.get("types") or {})
    return load_data(loaded.path, {**options, "types": types})


def _with_index(data: Any) -> tuple[Any, list[str]]:
    """A frame's index may name its items, so it joins the columns. Their names come too."""
    if isinstance(data, Mapping) or (_is_list(data) and data and isinstance(data[0], Mapping)):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise InputError(f"Give each model one score for each item: {error}.") from None
    if isinstance(data, pd.Series):
        data = data.to_frame("score" if data.name is None else data.name)
    if not isinstance(data, pd.DataFrame):
        return data, []
    if isinstance(data.columns, pd.MultiIndex):
        raise InputError("The columns have several levels. Give one plain column a model.")
    levels = index_levels(data.index, [*map(str, data)])
    labels = pd.DataFrame({name: level.to_series().array for name, level in levels.items()})
    table = pd.concat([labels, data.reset_index(drop=True)], axis=1) if levels else data
    return table, list(levels)
