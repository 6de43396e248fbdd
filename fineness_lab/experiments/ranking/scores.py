"""From a user's table to one score for each item and model, and what was done on the way."""

from itertools import takewhile

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError, require_choice
from fineness_lab.experiments.ranking.columns import (
    MEANS,
    as_scores,
    could_group,
    is_named,
    is_summary,
)
from fineness_lab.experiments.ranking.config import RankingConfig
from fineness_lab.metrics.ranking import listed

GROUP = "(group)"


def scores_of(table: pd.DataFrame, config: RankingConfig) -> tuple[pd.DataFrame, bool, list[str]]:
    """A row an item and a column a model, with any groups in the column `GROUP`.

    With them come whether to rank by wins, and notes.
    """
    table, notes = _without_summaries(table, config)
    keys = [_labels(table[name]) for name in config.item] or [table.index.to_series(name="row")]
    if config.model is None:
        values = pd.DataFrame({name: as_scores(table[name]) for name in config.models}, table.index)
        rows = values.groupby(keys, sort=False)
        scores, counts = rows.mean(), rows.count()
    else:
        models = _labels(table[config.model]).astype(str).rename(None)
        rows = pd.Series(as_scores(table[config.score]), table.index).groupby([*keys, models])
        names = config.models or list(models.unique())
        for name in config.models:
            require_choice("model", name, models.unique())
        scores, counts = rows.mean().unstack()[names], rows.count().unstack(fill_value=0)[names]
    scores = scores.dropna(how="all")
    _require_comparable(scores, config.unit)
    repeats = int((counts - 1).clip(lower=0).to_numpy().sum())
    if repeats:
        notes.append(
            f"{repeats:,} repeated score{'s were' if repeats > 1 else ' was'} averaged into "
            f"{'their' if repeats > 1 else 'its'} {config.unit}, which counts once."
        )
        if seeds := [name for name in table if is_named(name, "seed|run|checkpoint")]:
            notes[-1] += (
                f" If each {seeds[0]!r} is a model trained anew, the intervals hold only for these "
                f"very ones. For the method, say item={seeds[0]!r}."
            )
    notes += _gaps(scores, config.unit)
    roles = {config.model, config.score, *config.item, *(() if config.model else config.models)}
    for name in table.columns:
        if name == config.group or (name not in roles and could_group(name)):
            labels = _labels(table[name]) if name == config.group else table[name]
            by_item = labels.groupby(keys)
            if (repeats or name == config.group) and by_item.nunique().max() > 1:
                raise InputError(
                    f"One {config.unit} has scores under several values of {name!r}. If those are "
                    f"different items, say item={[name, *config.item]!r}. If they are repeats to "
                    "be averaged, leave that column out."
                )
            groups = by_item.first().reindex(scores.index)
            if name == config.group:
                scores[GROUP] = _group_numbers(groups, name)
            elif config.group is None and 1 < groups.nunique() <= len(groups) / 2:
                notes.append(
                    f"The intervals are for more {config.unit}s of these same values of {name!r}. "
                    f"For new ones, say group={name!r}."
                )
    by_wins = config.by == "wins" or (config.by == "auto" and _has_own_scales(scores))
    tries = counts.where(counts > 0)
    # One try at a hard item is mostly below a mean of many, and at an easy one mostly above it.
    if by_wins and (tries.max(axis=1) >= 2 * tries.min(axis=1)).mean() > 0.1:
        raise InputError(
            f"Some models have far more repeats of one {config.unit} than others, which would "
            "decide who wins it. Give each the same number, or say by='mean'."
        )
    return scores, by_wins, notes


def _has_own_scales(scores: pd.DataFrame) -> bool:
    """Whether a handful of items would decide a mean, only because their numbers are larger."""
    groups, scores = scores.get(GROUP), scores.drop(columns=GROUP, errors="ignore")
    sizes = scores.abs()
    logs = np.log(sizes.where(sizes > 0))
    level, spread = logs.median(axis=1), scores.max(axis=1) - scores.min(axis=1)
    within = logs.sub(level, axis=0).abs().median(axis=1).median()
    large = level > (level.max() + level.min()) / 2
    totals = spread if groups is None else spread.groupby(groups).sum()
    return bool(
        level.max() - level.min() > max(np.log(10), 15 * within)
        and spread[large].mean() > 5 * spread[~large & level.notna()].mean()
        and totals.nlargest(5).sum() > totals.sum() / 2
    )


def _without_summaries(
    table: pd.DataFrame, config: RankingConfig
) -> tuple[pd.DataFrame, list[str]]:
    others = table.columns.difference(config.models) if config.model is None else ()
    left_out = list(filter(is_summary, others))
    for name in config.item:
        items = table[name].unique()
        # Among the items, a word such as "count" may be one of them. At their end it is not.
        footer = takewhile(lambda x: isinstance(x, str) and is_summary(x), items[::-1])
        means = (x for x in items if isinstance(x, str) and is_summary(x, MEANS))
        words = list(dict.fromkeys([*means, *footer]))
        if len(words) < len(items):
            table, left_out = table[~table[name].isin(words)], left_out + words
    return table, [f"Left out as summaries of the rest: {listed(left_out)}."] * bool(left_out)


def _labels(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if pd.api.types.is_string_dtype(column):
        column = column.str.strip().replace("", np.nan)
    if len(missing := np.flatnonzero(column.isna())):
        raise InputError(
            f"Row {missing[0] + 1:,} has no {column.name!r}, and {len(missing):,} in all lack one."
        )
    return column


def _group_numbers(groups: pd.Series, name: str) -> np.ndarray:
    if groups.nunique() < 2:
        raise InputError(f"An error bar needs at least 2 groups, and {name!r} has one.")
    return pd.factorize(groups, sort=True)[0]


def _require_comparable(scores: pd.DataFrame, unit: str) -> None:
    from scipy.sparse.csgraph import connected_components

    names = list(scores.columns)
    if len(names) < 2:
        raise InputError(f"A ranking needs at least 2 models; got {names or 'none'}.")
    if len(scores) < 2:
        raise InputError(f"A ranking needs scores on at least 2 {unit}s; got {len(scores)}.")
    if empty := [name for name in names if scores[name].isna().all()]:
        raise InputError(f"{empty[0]!r} has no scores. List the others with models=.")
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(" ".join(name.casefold().split()), name)) != name:
            raise InputError(
                f"Are {other!r} and {name!r} one model? Spell them alike, or rename one."
            )
    known = scores.notna().to_numpy(float)
    shared = known.T @ known
    count, part = connected_components(shared >= 2, directed=False)
    if count > 1:
        main = np.bincount(part).argmax()
        apart, others = np.flatnonzero(part != main), np.flatnonzero(part == main)
        few = f"at most one {unit}" if shared[np.ix_(apart, others)].any() else f"no {unit}"
        raise InputError(
            f"{[names[i] for i in apart]!r:.200} and {[names[i] for i in others]!r:.80} share "
            f"{few}, so they cannot be compared. Score them on the same items, or say models=."
        )


def _gaps(scores: pd.DataFrame, unit: str) -> list[str]:
    known = scores.notna().to_numpy(float)
    if known.all():
        return []
    counts, apart = scores.count(), int(np.triu(known.T @ known < 2, 1).sum())
    text = (
        f"There are gaps for {(counts < len(scores)).sum():,} of {len(counts):,} models; "
        f"{counts.idxmin()} has {counts.min():,} of {len(scores):,} {unit}s. Each pair is "
        "compared on those that both have, and the order follows that. A score is on the model's "
        f"own {unit}s."
    )
    return [text + f" Pairs that share too few to be compared: {apart:,}." * bool(apart)]
