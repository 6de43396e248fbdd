"""Put a comparison's table to the probe for hidden groups and order, and word what it finds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fineness_lab.errors import LabError
from fineness_lab.estimates.digits import with_error
from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.copies import is_id
from fineness_lab.experiments.comparison.fit import PROBE
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.models.features import Features
from fineness_lab.tables.frames import index_levels, tidy_frame
from fineness_lab.trust.structure import Finding, Probe, names_groups, planted, probe, sample_rows
from fineness_lab.trust.structure.results import KINDS
from fineness_lab.trust.structure.words import is_free_text, word_vectors

_OVERSAMPLED = " Neither mends rows that were oversampled, as by SMOTE: do that inside the model."


@dataclass(frozen=True)
class Question:
    """A finding that the run's own splits do not allow for, and the one thing that settles it."""

    finding: Finding
    columns: tuple[str, ...]
    held_out: str
    remedy: str

    @property
    def figures(self) -> str:
        f = self.finding
        return (
            f"a simple model's {f.measure} is {with_error(f.random, f.random_se)} on this split, "
            f"and {with_error(f.held_out, f.held_out_se)} {self.held_out}"
        )

    @property
    def text(self) -> str:
        return f"These scores may not hold: {self.figures}. {self.remedy}"


def probe_of(plan: Plan, plant: bool = False) -> Callable[[], Probe] | None:
    """The probe, ready to run on a sample of the rows. None where no split is random."""
    problem, config = plan.problem, plan.config
    if not (kinds := _open_kinds(plan)):
        return None
    rows = problem.target.known[sample_rows(len(problem.target.known))]
    features = problem.features.take(rows)
    values, names, dated = features.values, features.encoder.names, features.encoder.dates
    categorical, levels = features.categorical, features.encoder.levels
    for name in [] if plant else [name for name in levels if is_free_text(levels[name])][:2]:
        vectors = word_vectors(features.frame()[name])
        values, names = np.column_stack([values, vectors]), names + [name] * vectors.shape[1]
    used = len(names)
    for marks in () if plant else _marks(plan):
        categorical = [*categorical, *(len(names) + j for j in marks.categorical)]
        values = np.column_stack([values, marks.take(rows).values])
        names, dated = names + marks.encoder.names, dated + marks.encoder.dates
    dates = [position for position, name in enumerate(names) if name in dated]
    table = (values, names, categorical, dates, problem.target.y[rows], problem.target.n_classes)
    if plant:
        return partial(probe, *planted(*table))
    groups = None if problem.groups is None else problem.groups[rows]
    unused = range(used, len(names))
    return partial(probe, *table, groups=groups, settled=config.vouch, unused=unused, kinds=kinds)


def _open_kinds(plan: Plan) -> set[str]:
    """The kinds of structure that the run's splits may ignore."""
    problem, config = plan.problem, plan.config
    if not config.time and config.cv != OWN_SPLITS:
        return {*KINDS}
    # Later rows need not be later dates, and nor need a larger hour or day of the month.
    columns = list(_date_columns(problem))
    if problem.is_dated and config.time != "(time)":
        # Beside a column of dates, only one that the file is sorted by may be the true time.
        columns = [dates for dates in columns if (np.diff(dates) >= 0).all()]
    is_forward = any(_is_in_order(dates, plan.splits.values()) for dates in columns)
    if not (config.time or is_forward):
        return {*KINDS}
    kinds = {"dates"} if columns and not is_forward else set()
    is_recalled = any(_fixing_ids(problem, table) for table in _tables(problem))
    return kinds | {"column"} if is_recalled else kinds


def _fixing_ids(problem: Problem, table: Features) -> list[str]:
    """Ids that fix the target, so that to predict their later rows is only to recall it."""
    found, y = [], pd.Series(problem.target.y)
    for j, name in enumerate(table.encoder.names):
        if table is not problem.features or names_groups(name) or j in table.categorical:
            earlier = y.groupby(table.column(j)).shift().dropna()
            repeats = len(y) / 5 < len(earlier) <= len(y) - 20
            found += [name] * bool(repeats and (earlier == y[earlier.index]).mean() > 0.99)
    return found


def _tables(problem: Problem) -> list[Features]:
    return [f for f in (problem.features, problem.dropped, _index(problem)) if f is not None]


def _date_columns(problem: Problem) -> Iterator[np.ndarray]:
    tables = _tables(problem)
    return (f.column(f.encoder.names.index(name)) for f in tables for name in f.encoder.dates)


def _is_in_order(dates: np.ndarray, splits: Iterable[Split]) -> bool:
    """But for a few rows, as where the column is the day of delivery and the time that of order."""
    sides = (
        [np.nanquantile(dates[rows], [0.05, 0.5, 0.95]) for rows in (s.train, s.test)]
        for s in splits
    )
    return all(train[2] <= test[0] and train[1] < test[1] for train, test in sides)


def _marks(plan: Plan) -> Iterator[Features]:
    """A date or a patient's id leaves its structure in the rows, dropped or in the index."""
    if (dropped := plan.problem.dropped) is not None:
        wanted = {*dropped.encoder.dates, *_fixing_ids(plan.problem, dropped)}
        yield dropped.only(
            [
                name
                for j, name in enumerate(dropped.encoder.names)
                if name in wanted or (names_groups(name) and not is_id(dropped, j))
            ]
        )
    if (index := _index(plan.problem)) is not None:
        yield index.only(
            [
                name
                for j, name in enumerate(index.encoder.names)
                if name in index.encoder.dates
                or not (is_id(index, j) or _are_apart(index.column(j), plan.splits.values()))
            ]
        )


def _index(problem: Problem) -> Features | None:
    if problem.features.table is None:
        return None
    taken = [*problem.features.encoder.names, *(problem.dropped or problem.features).encoder.names]
    levels = index_levels(problem.features.table.index, taken)
    return Features.of(tidy_frame(pd.DataFrame(levels))) if levels else None


def _are_apart(values: np.ndarray, splits: Iterable[Split]) -> bool:
    return bool(np.mean([np.isin(values[s.test], values[s.train]).mean() for s in splits]) < 0.2)


def probed(results: Results) -> Probe | None:
    """What the run stored. A run that holds none is probed now, if its table can be found."""

    def find() -> Probe | None:
        if PROBE in results.findings:
            return Probe.from_dict(results.findings[PROBE])
        try:
            run = probe_of(results.source.plan)
        except LabError:
            return None
        return None if run is None else run()

    return results.cached(PROBE, find)


def questions_of(results: Results) -> list[Question]:
    found = probed(results)
    return [_question(f) for f in (found.findings if found else ()) if not _held_out(f, results)]


def _held_out(finding: Finding, results: Results) -> bool:
    """Whether the user's own splits keep that structure apart already."""
    own, features = results.source.own_splits, results.features
    if not own or features is None or finding.kind == "neighbours":
        return False
    if finding.column is None:
        return all(np.count_nonzero(np.diff(np.sort(s.test)) > 1) < len(s.test) / 50 for s in own)
    if finding.column not in features.encoder.names:
        features = results.source.plan.problem.dropped or features
    if finding.column not in features.encoder.names:
        return False  # a level of the index, which is probed only where the splits mix it
    values = features.column(features.encoder.names.index(finding.column))
    return _is_in_order(values, own) if finding.kind == "dates" else _are_apart(values, own)


def _question(finding: Finding) -> Question:
    name = finding.column
    if name is None:
        held_out = (
            "with blocks of rows held out"
            if finding.kind == "blocks"
            else "with near neighbours held out"
        )
        return Question(
            finding,
            (),
            held_out,
            "Do the rows come in groups, such as patients, or in time order? If so, name that with "
            'group= or time=. If new rows will come from the same groups, say vouch="rows".'
            + _OVERSAMPLED
            * (finding.measure != "R2"),
        )
    if finding.kind == "dates":
        held_out = f"on later dates of {name!r}"
        remedy = (
            f"Will you predict later dates? If so, give time={name!r}. If not, say vouch={name!r}."
        )
    else:
        held_out = f"for unseen values of {name!r}"
        remedy = (
            f"Will new rows have new values of {name!r}? If so, give group={name!r}. "
            f"If not, say vouch={name!r}."
        )
        remedy += _OVERSAMPLED * (finding.measure != "R2")
    return Question(finding, (name, *finding.also), held_out, remedy)
