"""A ranking as an experiment. It has no tasks: the scores are its data."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task
from fineness_lab.engine.files import digest
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.errors import InputError
from fineness_lab.experiments.ranking.config import RankingConfig
from fineness_lab.experiments.ranking.scores import GROUP, scores_of
from fineness_lab.metrics.items import ItemScores
from fineness_lab.metrics.ranking import Ranking

SCORES = "scores.parquet"


@dataclass(frozen=True, eq=False, repr=False)
class RecordedRanking(Ranking):
    """A Ranking with the `record` of its run, which is None if it was not stored."""

    record: ReproducibilityRecord | None = None


class RankingExperiment(Experiment[RankingConfig, RecordedRanking]):
    kind, config_type, cached, module_state = "ranking", RankingConfig, False, False

    def tasks(self) -> list[Task]:
        return []

    def worker(self) -> Callable[[Any], Output]:
        raise NotImplementedError("A ranking has no tasks.")

    def assemble(self, outputs: Mapping[Any, Output]) -> Assembly[RecordedRanking]:
        c, table = self.config, self.data.table
        needed = [c.model, c.score, c.group, *c.item, *(() if c.model else c.models)]
        if missing := [name for name in needed if name is not None and name not in table]:
            raise ReproduceError(f"The record's data lacks {missing[0]!r}.")
        scores, by_wins, notes = scores_of(table, c)
        details: dict[str, Any] = {"notes": notes, "by_wins": by_wins}
        ranking = _ranking(scores, c, self.name, self.data.fingerprint.content_sha256, details)
        metrics: dict[str, Any] = {"pairs_separated": ranking.separated}
        for model, low, high in ranking.frame()[["rank_low", "rank_high"]].itertuples():
            metrics[f"{model}.score"] = ranking.score(model)
            metrics |= {f"{model}.rank_low": low, f"{model}.rank_high": high}
        details["headline"] = f"{ranking.models[0]}.score"
        return Assembly(ranking, metrics, details, {SCORES: scores.to_parquet()})

    @classmethod
    def load(cls, record: ReproducibilityRecord) -> RecordedRanking:
        if record.kind != cls.kind:
            raise InputError(f"That is a {record.kind} record, and no ranking.")
        scores = pd.read_parquet(io.BytesIO(record.read(SCORES)))
        config = RankingConfig.from_dict(record.config)
        found = _ranking(scores, config, record.name, record.data.content_sha256, record.details)
        return replace(found, record=record)


def _ranking(
    scores: pd.DataFrame, config: RankingConfig, name: str, source: str, details: Mapping[str, Any]
) -> RecordedRanking:
    groups = scores[GROUP].to_numpy() if GROUP in scores else None
    scores = scores.drop(columns=GROUP, errors="ignore")
    measure, unit, signs = config.measure, config.unit, bool(details.get("by_wins"))
    notes = [*config.doubts, *details.get("notes", ())]
    if signs:
        measure = f"share of {'wins' if config.higher_is_better else 'losses'} in {measure}"
        means = scores.mean() * (1 if config.higher_is_better else -1)
        other = f", on which {means.idxmax()} leads," if scores.notna().all(axis=None) else ""
        notes.append(
            f"Only who wins each {unit} counts, and not by how much, so that no {unit} decides "
            f"by its scale. For the plain mean{other} say by='mean'."
        )
    items = ItemScores(scores, (source, digest(config.to_dict())), groups, signs)
    return RecordedRanking(
        items.scores(),
        config.higher_is_better,
        name,
        measure,
        unit=unit,
        table=items.table,
        between=items.difference,
        notes=tuple(notes),
    )
