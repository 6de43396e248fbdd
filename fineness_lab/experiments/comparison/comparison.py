"""The result of a comparison, and the way in to each analysis of it."""

import math
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fineness_lab.displayable import Plottable, report_of, show
from fineness_lab.engine.files import inside, read_bytes
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.store import DEFAULT_OUT
from fineness_lab.errors import InputError, LabError, require_choice, require_integer
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.comparison import analysis, frames, ranking, stored, trust
from fineness_lab.experiments.comparison.calibration import Calibration, calibration_of
from fineness_lab.experiments.comparison.disagreement import Disagreements, disagreements_of
from fineness_lab.experiments.comparison.fit import FitId
from fineness_lab.experiments.comparison.flags import Flag, blocking, flags_of
from fineness_lab.experiments.comparison.gaps import Gaps, gaps_of
from fineness_lab.experiments.comparison.race import dropped_frame
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.slice_view import SliceView
from fineness_lab.experiments.comparison.slices import Slices, slices_of
from fineness_lab.experiments.comparison.swap import Swap, decide_swap
from fineness_lab.experiments.comparison.swap_checks import swap_limits
from fineness_lab.experiments.comparison.thresholds import (
    Confusion,
    Curves,
    Thresholds,
    confusion_of,
    curves_of,
    thresholds_of,
)
from fineness_lab.metrics import scoring
from fineness_lab.metrics.builtin import MetricLike
from fineness_lab.metrics.ranking import DataSet, Ranking
from fineness_lab.models.fitted import Fitted
from fineness_lab.tables import Reading
from fineness_lab.trust.attempts import Attempts, attempts_of
from fineness_lab.trust.checks import RunLedger
from fineness_lab.trust.levels import Level, against


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Plottable):
    """Several models scored on the same rows. `compare` and `compare_predictions` make one.

    Parameters
    ----------
    results : Results
        Every fit, with its scores and decisions.
    origin : Origin
        The run and the folder in which they are kept.

    Examples
    --------
    >>> c = fl.compare("wine", models=["linear", "weak"], cv="2x1")
    >>> (c.metric("linear", "auc") - c.metric("weak", "auc")).paired
    True
    """

    results: Results
    origin: stored.Origin

    @property
    def record(self) -> ReproducibilityRecord | None:
        """The run's record, or None if it was not stored."""
        return self.origin.record

    @property
    def folder(self) -> Path | None:
        """The data set's current folder, such as ``results/wine``."""
        return self.origin.folder

    @property
    def models(self) -> list[str]:
        """The names of the models that have a successful fit, and were not `dropped`."""
        return self.results.models

    @property
    def dropped(self) -> pd.DataFrame:
        """A row for each model that a race dropped.

        It has the `splits` that the model got, whom it was `behind` on those, and `by` how much
        of the headline's metric, with the paired `se`.
        """
        return dropped_frame(self.results)

    @property
    def classes(self) -> list[Any] | None:
        """The class labels, or None for a regression."""
        return self.results.classes

    @property
    def failures(self) -> dict[FitId, str]:
        """Why each fit failed, by its model, split and seed."""
        return self.results.failures

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (train, test) row positions, which scikit-learn takes as its `cv`."""
        return [(split.train, split.test) for split in self.results.source.plan.splits.values()]

    @property
    def headline(self) -> str:
        """Which model leads, and whether the lead is more than noise."""
        return ranking.headline(self.results, self._other_candidates)

    @property
    def _other_candidates(self) -> int:
        return max(self.attempts().candidates - self.results.entrants, 0)

    @property
    def flags(self) -> list[Flag]:
        """Reasons for doubt: features that give the target away, ids, dates, failed fits."""
        return flags_of(self.results)

    @property
    def reading(self) -> Reading:
        """What was read: rows, column types, missing values, and rows without a target."""
        return self.results.source.data.reading

    @property
    def trust(self) -> RunLedger | Level | None:
        """The level that the stored evidence supports now. None until there is any."""
        return trust.present_level(self.results, self.origin)

    def metric(
        self,
        model: str,
        metric: MetricLike | None = None,
        *,
        threshold: float | str | None = None,
        positive: object = None,
        seed: int | None = None,
    ) -> Estimate:
        """Score one model. The difference of two is paired wherever they share rows and folds.

        Parameters
        ----------
        model : str
            One of `models`.
        metric : str, scorer, function or Metric, optional
            Any scikit-learn scorer's name, such as ``"f1"``; a short one, such as ``"auc"``,
            ``"mape"`` or ``"net_benefit"``; a `make_scorer`, a `Metric` or a `cost`. Errors are
            positive. By default the run's own, or else accuracy or RMSE.
        threshold : float or "best", optional
            Decide for the positive class from this score on, in place of the model's `predict`.
            With ``"best"``, each row is decided at the threshold that is best on other rows.
        positive : optional
            The class that the metric is about, where the run named none or another.
        seed : int, optional
            Score the fits of this model seed alone.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> c = fl.compare_predictions([1, 1, 0, 0], {"m": [0.9, 0.3, 0.6, 0.1]}, out=None)
        >>> c.metric("m", "recall").value, c.metric("m", "recall", threshold=0.2).value
        (0.5, 1.0)
        """
        if threshold is not None or positive is not None:
            metric = self.results.resolve(metric, threshold, positive)
        found = self.results.metric(model, metric, seed=seed)
        if why := self.results.dropped.get(model):
            of = f"{why['splits']} of {len(self.results.test_sets.tests)} splits"
            return found.named(f"{found.estimand} on {of}, after which it was dropped")
        return found

    def difference(
        self,
        a: str,
        b: str,
        metric: MetricLike | None = None,
        *,
        threshold: float | str | None = None,
    ) -> Estimate:
        """Give `a` minus `b`, paired, on the splits that both completed.

        Parameters
        ----------
        a, b : str
            Two of `models`.
        metric, threshold : optional
            As for `metric`.

        Returns
        -------
        Estimate
        """
        given = metric if threshold is None else self.results.resolve(metric, threshold)
        return self.results.difference(a, b, given)

    def rank(self, metric: MetricLike | None = None) -> Ranking:
        """Rank the models, with intervals of ranks that hold together.

        Parameters
        ----------
        metric : str, scorer or Metric, optional
            As for `metric`; by default the headline's.

        Returns
        -------
        Ranking
            With `.frame()`, `.plot()`, `.contenders` and `.pair(a, b)`.

        Examples
        --------
        >>> fl.compare("wine", models=["dummy", "linear", "weak"], cv="2x1").rank().contenders
        ['linear']
        """
        doubts = [flag.text for flag in blocking(self.results, *self.models)]
        doubts += [flag.text for flag in self.flags if flag.kind == "failure"]
        doubts += [doubt for record in self.origin.runs for doubt in against(record)]
        return ranking.ranking_of(self.results, metric, self._other_candidates, doubts)

    def _as_data_set(self, metric: MetricLike | None, among_others: bool) -> DataSet:
        """What `fl.rank` needs to set this beside comparisons on other data."""
        results, found = self.results, self.rank(metric)
        if results.dropped and among_others:
            raise InputError(
                f"The race on {results.name} dropped the models that did worst there, so their "
                "other scores would flatter them. Run it with race=False; its fits are kept."
            )
        metric = results.main_metric if metric is None else metric
        used = None if results.is_only_recorded(metric) else results.resolve(metric)
        own_scale = not used or used.relative or math.isinf(used.bounds[1] - used.bounds[0])
        target = results.test_sets.target
        table = pd.DataFrame(index=range(len(target.y)))
        with suppress(LabError):
            table = results.source.data.table.drop(columns=results.config.target)
        return DataSet(found, target.y[target.known], table.iloc[target.known], bool(own_scale))

    def thresholds(
        self,
        model: str,
        metric: MetricLike | None = None,
        *,
        at: Sequence[float] | None = None,
        positive: object = None,
    ) -> Thresholds:
        """Follow a metric along the threshold, and find the best one.

        Parameters
        ----------
        model : str
            One of `models`, which gives scores or probabilities.
        metric : str, scorer or Metric, optional
            One that judges decisions, such as a `cost`. By default the run's own if it is such,
            and else F1. ``"net_benefit"`` draws the decision curve.
        at : list of float, optional
            The thresholds to try. By default about 100, where the scores lie.
        positive : optional
            As for `metric`.

        Returns
        -------
        Thresholds
            With `.frame()`, `.plot()`, the `.best` threshold, and the `.estimate` there. That is
            cross-fitted, so that choosing does not flatter it.
        """
        results = self.results
        if metric is None and not (
            results.config.metric and results.resolve(None).on == "prediction"
        ):
            metric = "f1"
        found = results.resolve(metric, 0.5, positive)
        return thresholds_of(model, results.by_seed(model), found, at)

    def roc(self, *models: str, positive: object = None) -> Curves:
        """Trace the ROC curves, each with a band that holds along its whole length.

        Parameters
        ----------
        *models : str
            By default all that give scores.
        positive : optional
            As for `metric`.

        Returns
        -------
        Curves
            With `.frame()`, `.plot()` and the `.areas`.
        """
        return curves_of("ROC", self.results, models, positive)

    def precision_recall(self, *models: str, positive: object = None) -> Curves:
        """Trace the precision-recall curves, each with a band that holds along its whole length.

        Parameters
        ----------
        *models : str
            By default all that give scores.
        positive : optional
            As for `metric`.

        Returns
        -------
        Curves
            With `.frame()`, `.plot()` and the `.areas`.
        """
        return curves_of("Precision-recall", self.results, models, positive)

    def confusion(
        self, model: str, *, threshold: float | None = None, positive: object = None
    ) -> Confusion:
        """Count each class's rows by the answer that they got, with intervals on their shares.

        Parameters
        ----------
        model : str
            One of `models`.
        threshold, positive : optional
            As for `metric`.

        Returns
        -------
        Confusion
            With `.frame()` and `.plot()`.
        """
        return confusion_of(model, self.results.by_seed(model), threshold, positive)

    def gaps(
        self,
        model: str,
        metric: MetricLike | None = None,
        by: Iterable[str] | str = (),
        *,
        threshold: float | str | None = None,
        positive: object = None,
        min_rows: int = 30,
    ) -> Gaps:
        """Score each group of rows, by each column and by all of them crossed.

        Parameters
        ----------
        model : str
            One of `models`.
        metric, threshold, positive : optional
            As for `metric`. One threshold serves every group.
        by : str or list of str
            Columns of the table, which need not be features. A number with many values is cut
            into thirds.
        min_rows : int
            A smaller group is listed, and has no part in the largest gap.

        Returns
        -------
        Gaps
            With `.frame()` and `.plot()`, whose intervals hold together, and the `.largest` gap.
        """
        results, found = self.results, self.results.resolve(metric, threshold, positive)
        seeds = results.by_seed(model)
        layout = results.test_sets.arrangement(results.completed(model))
        columns = results.source.data.table[list(results.columns(by))].iloc[layout.rows]
        return gaps_of(model, seeds, found, columns, require_integer("min_rows", min_rows, 1))

    def summary(self) -> pd.DataFrame:
        """Tabulate each metric with its error and interval, and the cost of a fit.

        Returns
        -------
        DataFrame
            A row a model. A metric that a model lacks the input for is NaN.
        """
        return frames.summary(self.results)

    def predictions(self) -> pd.DataFrame:
        """List every prediction.

        Returns
        -------
        DataFrame
            ``row`` (the position in the table), ``split``, ``seed``, ``model``, ``truth`` and
            ``prediction``; then ``p_<label>`` for each class, or ``score_<label>`` for a model
            that has only a decision function.
        """
        return frames.predictions(self.results)

    def calibration(self, label: Any = None, per_class: bool = False) -> Calibration:
        """See whether probabilities, or predicted values, come true as often as they say.

        Parameters
        ----------
        label : optional
            One class. By default the positive class or, with more than two, the top choice.
        per_class : bool
            Each class in turn.

        Returns
        -------
        Calibration
            With `.frame()` and `.plot()`.
        """
        return calibration_of(self.results, label, per_class)

    def slices(
        self,
        a: str | None = None,
        b: str | None = None,
        *,
        metric: MetricLike | None = None,
        by: Iterable[str] | str = (),
    ) -> Slices:
        """Score parts of the data: missing values, rare categories, and strong features' ranges.

        Parameters
        ----------
        a, b : str, optional
            With both, what is lost from `a` to `b` in each slice. With neither, every model.
        metric : str, scorer or Metric, optional
            As for `metric`.
        by : str or list of str
            More columns, each of whose values is a slice.

        Returns
        -------
        Slices
            With `.frame()` and `.plot()`. Its intervals hold together.
        """
        return slices_of(self.results, a, b, self.results.resolve(metric), self.results.columns(by))

    def disagreements(self, a: str | None = None, b: str | None = None) -> Disagreements:
        """Find the rows on which two models answer differently, and which was right.

        Parameters
        ----------
        a, b : str, optional
            Two of `models`; by default the first, and the best of the rest.

        Returns
        -------
        Disagreements
            With `.frame()` and `.plot()`.
        """
        return disagreements_of(self.results, *ranking.pair(self.results, a, b))

    def rows_behind(
        self,
        a: str | None = None,
        b: str | None = None,
        *,
        region: Sequence[float] | None = None,
        stretch: Sequence[float] | None = None,
        slice: str | None = None,
        by: Iterable[str] | str = (),
        metric: MetricLike | None = None,
        threshold: float | str | None = None,
    ) -> pd.DataFrame:
        """List the rows behind a part of a plot, as a drag in `explore` picks them.

        Parameters
        ----------
        a, b : str, optional
            Two of `models`; by default the first, and the best of the rest.
        region : (a_low, a_high, b_low, b_high), optional
            A box in the plot of `disagreements`.
        stretch : (low, high), optional
            A range of the calibration plot's predictions, in which either model's must lie.
        slice, by : optional
            The name of one of the `slices`, and more columns to slice by.
        metric, threshold : optional
            As for `metric`. They settle the threshold of the decisions that are listed.

        Returns
        -------
        DataFrame
            A row a prediction, first those on which the models lie furthest apart. ``row`` is the
            position in the table; then come the truth, both answers and the features.

        Examples
        --------
        >>> c = fl.compare_predictions([1, 0], {"a": [0.9, 0.2], "b": [0.1, 0.3]}, out=None)
        >>> c.rows_behind("a", "b", region=(0.5, 1, 0, 0.5)).row.tolist()
        [0]
        """
        results = self.results
        judged_on = results.resolve(metric or results.workable_metric, threshold)
        view = SliceView(
            results, *ranking.pair(results, a, b), slice, results.columns(by), judged_on
        )
        return view.picked(region, stretch).frame()

    def swap(
        self,
        incumbent: str | None = None,
        candidate: str | None = None,
        *,
        metric: MetricLike | None = None,
        threshold: float | str | None = None,
        by: Iterable[str] | str = (),
        measure: bool | None = None,
        save: bool = True,
        **limits: float | None,
    ) -> Swap:
        """Decide whether `candidate` can replace `incumbent`.

        Parameters
        ----------
        incumbent, candidate : str, optional
            Two of `models`; by default the first, and the best of the rest.
        metric, threshold : optional
            What quality is judged on, as for `metric`; by default the run's own. Where no
            metric is named, accuracy and AUC may not drop, and the Brier score says which is
            better or, with a threshold, the accuracy at it.
        by : str or list of str
            More columns to slice by.
        measure : bool, optional
            Measure latency and memory, once a model, in a fresh process. For a stored run the
            default covers only built-in models, since True runs the record's code.
        save : bool
            Keep the verdict beside the run, for its report.
        **limits
            ``max_failed_splits``, ``max_quality_drop``, ``max_disagreement``,
            ``max_confident_disagreement``, ``max_ece_increase``, ``max_slice_drop``,
            ``max_latency_ratio`` and ``max_memory_ratio``. None switches one off. A limit that
            you give holds in full. For a better candidate, the default limits on disagreement are
            only reported, and the others block only where they are shown to be passed.

        Returns
        -------
        Swap
            Its `overall` is PASS, FAIL or INCONCLUSIVE, and its `quality` is "better", "worse" or
            "undecided".
        """
        results, origin = self.results, self.origin
        named = None
        is_open = metric is None and not results.config.metric and bool(self.classes)
        if threshold is not None or not is_open:
            # Without its arrays a run has nothing to call a metric on.
            given = metric if results.without_arrays is None else results.workable_metric
            named = results.resolve(given, threshold)
            scoring.require_task(named, results.test_sets.target.task)
        a, b = ranking.pair(results, incumbent, candidate, named, failed_too=True)
        for model in results.dropped.keys() & {a, b}:
            raise InputError(
                f"The race dropped {model!r}, and a swap needs every split. Compare {a!r} and "
                f"{b!r} without race=True; their stored fits are kept."
            )
        swap = Swap(
            a,
            b,
            str(named or results.main_metric),
            swap_limits(limits),
            [],
            results.test_sets.covers,
            results.columns(by),
            trust.doubts(results, origin, a, b),
            tuple(limits),
        )
        tries = max(self.attempts().candidates - 1, results.entrants - 1, 1)
        swap = decide_swap(results, origin, swap, named, measure, tries, is_open)
        if save:
            analysis.save_swap(results, origin, swap)
        return swap

    def certify(self) -> RunLedger:
        """Gather evidence on this very run. This fits its models again, on shuffled labels.

        Returns
        -------
        RunLedger
            With `level`, `reason`, `remedy` and `checks`.
        """
        return trust.certify(self.results, self.origin)

    def attempts(self) -> Attempts:
        """Count what was tried on this question.

        Returns
        -------
        Attempts
            Its `ci()` is the best model's interval, corrected for that.
        """
        best = ranking.ranked(self.results)[0]
        metric = self.results.main_metric
        found = attempts_of(self.record, self.metric(best, metric).named(f"{metric} of {best}"))
        return found if self.record else replace(found, candidates=self.results.entrants)

    def analyze(self) -> Path:
        """Write the summary, the calibration, the slices and the disputed rows as files.

        Returns
        -------
        Path
            Their folder.
        """
        return analysis.write_analysis(self.results, self.origin)

    def report(self) -> Path:
        """Write the analysis files, a Markdown report with its figures, and a snapshot of both.

        Returns
        -------
        Path
            The report.
        """
        return show(report_of, self)

    def fitted(self, model: str, split: int | None = None) -> Fitted:
        """Load a model that was kept with ``retain=True``. It is a pickle, so trust the folder.

        Parameters
        ----------
        model : str
            One of `models`.
        split : int, optional
            Whose training rows it was fitted on; by default the first.

        Returns
        -------
        Fitted
            Its `predict` takes a table, and its `estimator` is the model itself.
        """
        results = self.results
        split = results.completed(model)[0] if split is None else split
        require_choice("split", split, results.completed(model))
        path = results.fits[FitId(model, split, results.seeds(model)[0])].record.get("model_path")
        root = self.folder.parent if self.folder else self.record and self.record.root
        if not path or not root:
            raise InputError(f"{model!r} was not retained. Run again with retain=True.")
        return pickle.loads(read_bytes(inside(root, path)))

    def __repr__(self) -> str:
        rows = frames.metrics_text(self.results, self.models)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        title = f"Comparison on {self.results.name}: {ranking.design(self.results)}"
        asked = [flag.text for flag in self.flags if flag.kind == "structure"]
        notes = [
            *(flag.text for flag in self.flags if flag.text not in asked),
            *self.attempts().notes,
        ]
        level = [] if (found := self.trust) is None else [found.brief]
        if found is not None and asked and found.remedy and asked[0].endswith(found.remedy):
            level = [f"Trust {found.level}, until that is settled."]
        return "\n".join(
            [title, *asked[:1], self.headline, *level, *table, *(f"Note: {n}" for n in notes)]
        )


def load_comparison(
    ref: str | Path | ReproducibilityRecord, *, data: Any = None, out: str | Path = DEFAULT_OUT
) -> Comparison:
    """Open a stored comparison, also one that another program wrote. None of its code is run.

    Parameters
    ----------
    ref : str, Path or ReproducibilityRecord
        A data set's folder, such as ``"results/wine"``, or a run as `load_record` takes it.
    data : DataFrame, str or Path, optional
        The table, where the files do not say how to find it. Slices need it.
    out : str or Path
        The output folder in which run ids are looked up.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> c = fl.compare("wine", models="weak", cv="2x1")
    >>> fl.load_comparison("results/wine").models
    ['weak']
    """
    return Comparison(*stored.find(ref, data, out))
