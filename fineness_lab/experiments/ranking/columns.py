"""Which columns of a table hold the models, the items and the scores."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.errors import InputError
from fineness_lab.experiments.ranking.config import RankingConfig
from fineness_lab.metrics.ranking import listed
from fineness_lab.tables import find_column

_ITEMS = "item|question|problem|example|instance|query|doc|dataset|data set|index|idx|id|qid"
_GROUPS = "task|subject|category|topic|domain|benchmark|dataset|data set|language|group|metric"
_REPEATS = "seed|fold|split|run|repeat|trial|epoch|row|unnamed \\d+|"
_LOSSES = (
    "loss|errors?|rmse|mse|mae|mape|brier|ece|wer|cer|perplexity|ppl|regret|latency|seconds"
    "|ms|runtime|duration|cost|nll|logloss|smape|wape|mase|rmsle|crps|fid|deviance|distance"
    "|rank|drawdown|err|aic|bic|bpb|bpc|(fit|train|training|wall) time"
)
# Rows and columns that a spreadsheet adds to the scores.
MEANS = r"((weighted|macro|micro|grand) )?(mean|average|avg|total|overall)( (score|rank))?"
_OTHER_SUMMARIES = r"all|sum|median|std( ?dev| ?err)?|sd|sem?|var(iance)?|min|max|count|rank|\d\d%"
_REMARKS = "remark|note|comment|description|text|prompt text|answer"


def is_named(name: object, words: str) -> bool:
    """Whether the name is one of the words, also in the plural or as in `question_id`."""
    return bool(re.fullmatch(f"({words})s?( ?(id|name|no|number|index))?", _spelled(name)))


def is_summary(name: object, words: str = f"{MEANS}|{_OTHER_SUMMARIES}") -> bool:
    return bool(
        re.fullmatch(words, str(name).strip().casefold().replace("_", " ").replace(".", ""))
    )


def could_group(name: str) -> bool:
    return is_named(name, _GROUPS)


def settings_for(
    table: pd.DataFrame,
    model: Any,
    item: Any,
    score: Any,
    group: Any,
    models: Iterable[Any] | None,
    higher_is_better: bool | None,
    title: str = "",
    index: Collection[str] = (),
) -> RankingConfig:
    """What was not given is taken from the table, where that leaves no doubt.

    `title` is the name of its file, and `index` the columns that were its index.
    """
    if higher_is_better not in (None, True, False):
        raise InputError(f"higher_is_better must be True or False; got {higher_is_better!r}.")
    if not all(map(pd.api.types.is_scalar, (model, score, group))):
        raise InputError("model=, score= and group= each name one column. Add yours to the table.")
    # A column with one text throughout, such as metric="rmse", says what the scores are.
    texts = (table[name].dropna() for name in table if table[name].dtype.kind == "O")
    title = " ".join([title, *(str(text.iloc[0]) for text in texts if text.nunique() == 1)])
    by_name = {_spelled(name): name for name in table.columns}
    items = [find_column(table.columns, name, "item column") for name in _listed(item)]
    group = None if group is None else find_column(table.columns, group, "group column")
    names = list(dict.fromkeys(map(str, _listed(models))))
    repeated = (table[name].duplicated().any() for name in table if _names_items(name))
    is_long = "model" in by_name and (
        "score" in by_name or not _is_numeric(table[by_name["model"]]) or any(repeated)
    )
    if model is None and score is None and not is_long:
        names = [find_column(table.columns, name, "model column") for name in names]
        labels = [
            c for c in table if c not in (group, *names) and (c in index or _is_label(table, c))
        ]
        names = names or _score_columns(table.drop(columns=[*{*labels, *items, group} - {None}]))
        doubted = [c for c in labels if c not in (*index, *items, table.columns[0]) and not models]
        doubted = [c for c in doubted if _is_numeric(table[c])]
        notes = [f"Taken as labels of the rows, and not ranked: {listed(doubted)}."] * bool(doubted)
        items, higher = (
            items or _item_among(table, labels, []),
            _way(higher_is_better, names, title),
        )
        return RankingConfig(None, None, items, group, names, higher, doubts=notes)
    model = find_column(table.columns, "model" if model is None else model, "model column")
    rest = [name for name in table if name not in (model, group, *items)]
    if score is None and "score" not in by_name and table[model].is_unique and not items:
        raise InputError(
            "The table has one row for each model. A ranking needs a score for each item: give a "
            f"row for each model and item, or a column a model, as in table.set_index({model!r}).T."
        )
    if score is None:
        found = [name for name in rest if _spelled(name) == "score"]
        found = found or [c for c in rest if _is_numeric(table[c]) and not _is_label(table, c)]
        if len(found) != 1:
            raise InputError(f"Name the column of scores, as in score={[*found, *rest, ''][0]!r}.")
        score = found[0]
    score = find_column(table.columns, score, "score column")
    if not (items := items or _item_among(table, [c for c in rest if c != score], [model])):
        raise InputError("The table needs a column that says which item each score is for.")
    if score in (model, group, *items) or model in (group, *items):
        raise InputError("The model, the item and the score must be different columns.")
    higher = _way(higher_is_better, [score], title if _spelled(score) in ("score", "value") else "")
    return RankingConfig(model, score, items, group, names, higher, measure=score)


def _way(higher_is_better: bool | None, columns: list[str], title: str) -> bool:
    """Higher is better, unless the scores' columns or their file have the name of a loss."""
    if higher_is_better is not None:
        return bool(higher_is_better)
    for names in (columns, [title]):
        if names and all(
            re.search(rf"^(?!.*\bneg\b).*\b({_LOSSES})\b", _spelled(name)) for name in names
        ):
            raise InputError(
                f"{names[0].strip()!r} sounds as if lower is better. Say higher_is_better=False "
                "(--lower-is-better), or True (--higher-is-better)."
            )
    return True


def as_scores(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for a gap."""
    name, given = column.name, column.astype(object) if column.dtype.kind in "mM" else column
    values = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(bad := np.flatnonzero(~np.isfinite(values) & column.notna().to_numpy())):
        (first,) = column.iloc[bad[:1]].tolist()
        raise InputError(
            f"Scores must be finite numbers, but {name!r} has {first!r:.40} in row {bad[0] + 1:,} "
            f"({len(bad):,} such in all). Give each its score, or leave it empty as a gap."
        )
    return values


def _score_columns(table: pd.DataFrame) -> list[str]:
    remarks = [c for c in table if is_named(c, _REMARKS) and not _is_numeric(table[c])]
    names = [name for name in table if not is_summary(name) and name not in remarks]
    shares = [low for low, high in map(_range, (table[n] for n in names)) if 0 <= low <= high <= 1]
    for name in names:
        if not _is_numeric(column := table[name]):
            raise InputError(
                f"{name!r} holds values such as {column.dropna().iloc[0]!s:.40}, which are not "
                "numbers. If the table is long, name its model=, item= and score= columns. If it "
                "has a column a model, list those with models=."
            )
        stands_out = len(shares) >= len(names) / 2 and _is_whole(column) and _range(column)[1] > 2
        if stands_out or _counts_from(column) is not None:
            raise InputError(
                f"Is {name!r} a model? Its whole numbers do not look like scores. "
                f"Say item={name!r}, or list the models with models=."
            )
    for name in filter(is_summary, table):
        mean = np.ma.masked_invalid([as_scores(table[model]) for model in names]).mean(axis=0)
        own = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        if not (names and np.ma.allclose(own, mean, atol=0.01 * abs(mean).max())):
            raise InputError(
                f"Is {name!r} a model, or does it sum up the others? List the models with models=."
            )
    return names


def _item_among(table: pd.DataFrame, labels: list[str], model: list[str]) -> list[str]:
    """Rows of one item are averaged, so only a column that is clearly the item may repeat."""
    named = [name for name in labels if _names_items(name)]
    unique = [name for name in named or labels if not table.duplicated([*model, name]).any()]
    if len({table[name].nunique() for name in named}) == 1 or (model and len(labels) == 1):
        return (named or labels)[:1]
    if not labels or (unique and not named and not model):
        return unique[:1]
    raise InputError(
        f"Which column names the item? Say item={(unique or named or labels)[0]!r} or another of "
        f"{labels!r:.120}. Rows of one item are averaged; for items that only belong together, "
        "say group=."
    )


def _names_items(name: str) -> bool:
    return is_named(name, _ITEMS) or (
        _spelled(name).endswith(" id") and not is_named(name, _REPEATS)
    )


def _is_label(table: pd.DataFrame, name: str) -> bool:
    """Whether a column names rows, and holds no scores."""
    column = table[name]
    is_known = _names_items(name) or is_named(name, f"{_GROUPS}|{_REPEATS}")
    if not _is_numeric(column):
        return is_known or name == table.columns[0]
    if is_named(name, _ITEMS) and name == table.columns[0] and column.nunique() != 2:
        return True
    is_numbered = is_known and _is_whole(column) and _range(column)[1] > 1
    return is_numbered or _counts_from(column) in (0, 1)


def _counts_from(column: pd.Series) -> int | None:
    is_counter = len(column) > 5 and column.dtype.kind in "iu" and (column.diff()[1:] == 1).all()
    return int(column.iloc[0]) if is_counter else None


def _is_numeric(column: pd.Series) -> bool:
    """Also text that is mostly numbers, so that what is wrong with the rest gets named."""
    if column.dtype.kind in "biufmM":
        return column.dtype.kind not in "mM"
    some = column.dropna()[:1000].astype(object)
    return bool(pd.to_numeric(some, errors="coerce").notna().sum() >= len(some) / 2)


def _range(column: pd.Series) -> tuple[float, float]:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.min(), numbers.max()


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind != "b" and not (pd.to_numeric(column, errors="coerce") % 1 > 0).any()


def _spelled(name: object) -> str:
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", str(name))).casefold().strip()


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if pd.api.types.is_scalar(names) else list(names)
