"""Features that predict the target alone, and other reasons to doubt a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fineness_lab.experiments.comparison.config import OWN_SPLITS
from fineness_lab.experiments.comparison.copies import is_id
from fineness_lab.experiments.comparison.forward import forward_questions
from fineness_lab.experiments.comparison.race import race_text
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.structure import questions_of
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.models.features import Features
from fineness_lab.models.pretrained import beforehand_text
from fineness_lab.tables import ambiguous_dates
from fineness_lab.trust.giveaways import GIVES_AWAY, Suspect, find_suspects, sample_rows
from fineness_lab.trust.prepared import (
    ends_in_added_rows,
    is_filled_by_class,
    is_interpolated,
    is_target_encoded,
)
from fineness_lab.trust.structure import sample_rows as pooled_rows


@dataclass(frozen=True)
class Flag:
    """A reason for doubt, or something that the lab did.

    Attributes
    ----------
    kind : str
        structure, order, prepared, leak and beforehand hold back every verdict. The others are
        suspect, id, date, copies, labels, encoded, search, weights, metric, seed, baseline, race
        and failure.
    text : str
        The same in words.
    columns : tuple of str
        The columns, or for beforehand the model, that it is about.
    """

    kind: str
    text: str
    columns: tuple[str, ...] = ()


def suspects_of(results: Results) -> list[Suspect]:
    """Every feature with how well it predicts alone, strongest first."""

    return results.cached(
        "suspects",
        lambda: (
            suspects_in(results.features, results.test_sets)
            if results.features and results.without_arrays is None
            else []
        ),
    )


def suspects_in(features: Features, sets: TestSets) -> list[Suspect]:
    target = sets.target
    rows = sample_rows(target.known, target.y, target.n_classes)
    groups, times = (None if codes is None else codes[rows] for codes in (sets.groups, sets.times))
    encoded = features.take(rows)
    return find_suspects(
        encoded.values,
        features.encoder.names,
        features.categorical,
        target.y[rows],
        target.n_classes,
        np.arange(len(rows)),
        groups,
        times,
    )


def flags_of(results: Results) -> list[Flag]:
    return results.cached("flags", lambda: [*_doubts(results), *_model_flags(results)])


def blocking(results: Results, *models: str) -> list[Flag]:
    """What stands in the way of a verdict on these models."""
    return [
        flag
        for flag in flags_of(results)
        if flag.kind in ("structure", "order", "prepared", "leak")
        or (flag.kind == "beforehand" and flag.columns[0] in models)
    ]


def _doubts(results: Results) -> list[Flag]:
    flags = [Flag("structure", q.text, q.columns) for q in questions_of(results)]
    if parted := results.findings.get("parted"):
        flags.append(Flag("leak", parted))
    for model, parts in results.findings.get("made_beforehand", {}).items():
        if model not in results.config.vouch:
            flags.append(Flag("beforehand", beforehand_text(model, parts), (model,)))
    for suspect in suspects_of(results):
        if suspect.score >= GIVES_AWAY and not suspect.vouched(results.config.vouch):
            advice = "Drop it, or vouch for it if it really is known before the target."
            flags.append(Flag("leak", f"{suspect}. {advice}", suspect.columns))
        elif suspect.score >= GIVES_AWAY:
            flags.append(Flag("suspect", f"{suspect}. You vouched for it.", suspect.columns))
        elif _is_telling_id(results, suspect):
            name = suspect.columns[0]
            text = (
                f"{name!r} looks like an id, yet alone it has a held-out {suspect.measure} of "
                f"{suspect.strength:.2f}. Were the rows sorted or resampled by the target? "
                f"If so, give drop={name!r}, and if not, vouch={name!r}."
            )
            flags.insert(0, Flag("order", text, suspect.columns))
        elif suspect.notable and sum(flag.kind == "suspect" for flag in flags) < 3:
            flags.append(Flag("suspect", f"{suspect}. Is it known in time?", suspect.columns))
    if results.features is not None and results.config.models:
        if results.without_arrays is None:
            flags += _prepared_flags(results, results.features)
        flags += _design_flags(results)
    return flags


def _prepared_flags(results: Results, features: Features) -> Iterator[Flag]:
    target, vouch = results.test_sets.target, results.config.vouch
    rows, y = target.known, target.y[target.known]
    head = features.take(rows[:: max(1, len(rows) // 3000)]).values
    repeats = np.diff(np.sort(head, axis=0), axis=0) == 0
    likely = (repeats.mean(axis=0) > 0.005) & ((~repeats).sum(axis=0) > 10)
    outcomes = [y == each for each in range(1, min(target.n_classes, 6))] or [y]
    for position in np.flatnonzero(likely).tolist():
        if (name := features.encoder.names[position]) in (*vouch, *features.encoder.levels):
            continue
        x = features.column(position)[rows]
        if any(is_target_encoded(x, outcome) for outcome in outcomes) or (
            target.classes and is_filled_by_class(x, y)
        ):
            text = (
                f"{name!r} follows the target of these very rows more closely than chance allows. "
                "Was it encoded, or were its gaps filled, by the target before the split? If so, "
                f"do that inside the model, and if not, say vouch={name!r}."
            )
            yield Flag("prepared", text, (name,))
    if "rows" in vouch:
        return
    yield from (Flag("prepared", text) for text in forward_questions(results.source.plan))
    if target.classes:
        pool = rows[pooled_rows(len(rows), min(40_000, 2_000_000 // head.shape[1]))]
        if ends_in_added_rows(y) or is_interpolated(features.take(pool).values, target.y[pool]):
            text = (
                "Many rows of one class seem to be made from its other rows. Were they oversampled "
                "before the split, as by SMOTE? If so, do that inside the model, and if not, say "
                'vouch="rows".'
            )
            yield Flag("prepared", text)


def _is_telling_id(results: Results, suspect: Suspect) -> bool:
    """Where the rows are said to be in time order, an id is only a clock."""
    config, features, target = results.config, results.features, results.test_sets.target
    if features is None or not config.models or config.time or len(suspect.columns) > 1:
        return False
    is_asked = any(question.finding.kind == "dates" for question in questions_of(results))
    if is_asked or {*suspect.columns, *features.encoder.dates} & set(config.vouch):
        return False
    least = 0.5
    if target.classes:
        # Four standard errors of an AUC, on the rows outside the commonest class.
        rare = len(target.known) - np.bincount(target.y[target.known]).max()
        least = max(0.65, 0.5 + 1.2 / rare**0.5)
    position = features.encoder.names.index(suspect.columns[0])
    return suspect.strength >= least and is_id(features, position)


def _model_flags(results: Results) -> list[Flag]:
    flags = [Flag("race", race_text(results))] if results.config.race or results.dropped else []
    flags += [flag for model in results.models for flag in _handling_flags(results, model)]
    if useless := [m for m in results.models if _loses_to_a_constant(results, m)]:
        constant = "the commonest class" if results.classes else "the mean"
        text = f"Always predicting {constant} would score better than {', '.join(useless)}."
        flags.append(Flag("baseline", text))
    for model in dict.fromkeys(fit.model for fit in results.failures):
        causes = [why for fit, why in results.failures.items() if fit.model == model]
        total = sum(fit.model == model for fit in results.fits)
        flags.append(
            Flag("failure", f"{len(causes)} of {total} fits of {model} failed: {causes[0]}")
        )
    if not results.failures and (
        short := [m for m in results.models if results.completed(m) != (*results.test_sets.tests,)]
    ):
        flags.append(Flag("failure", f"Some splits were never fitted for {', '.join(short)}."))
    return flags


def _handling_flags(results: Results, model: str) -> Iterator[Flag]:
    """What the lab did for a user's estimator, and what that chose."""
    fits = results.successes(model)
    if encoded := sorted({what for fit in fits.values() for what in fit.record.get("encoded", ())}):
        how = {
            "features": "text and dates as codes, and medians for gaps that it cannot take",
            "labels": "class numbers for labels",
        }
        yield Flag(
            "encoded",
            f"{model} could not take the {' or '.join(encoded)} as given, "
            f"so it got {'; '.join(map(how.__getitem__, encoded))}.",
        )
    chosen = Counter(
        ", ".join(f"{name}={value}" for name, value in params.items())
        for fit in fits.values()
        if (params := fit.record.get("search_chose") or fit.record.get("tuned_params"))
    )
    if chosen:
        shown = "; ".join(f"{params} ({count})" for params, count in chosen.most_common(3))
        more = "; and others" * (len(chosen) > 3)
        yield Flag("search", f"In its {len(fits)} fits, the search of {model} chose {shown}{more}.")
    if any(fit.record.get("unweighted") for fit in fits.values()):
        yield Flag("weights", f"{model} or a part of it takes no sample_weight, and got none.")
    if results.config.metric and (why := results.lacks(model, results.main_metric)):
        yield Flag("metric", why)
    first, *others = results.seeds(model)
    twins = [(fit, fits.get(i._replace(seed=first))) for i, fit in fits.items() if i.seed != first]
    if (
        others
        and results.without_arrays is None
        and all(
            b and np.array_equal(np.asarray(a.predicted), np.asarray(b.predicted)) for a, b in twins
        )
    ):
        yield Flag("seed", f"The seed had no effect on {model}: all its seeds predict the same.")


def _loses_to_a_constant(results: Results, model: str) -> bool:
    if results.without_arrays is not None:
        return False
    fits = results.successes(model).values()
    if not any(np.ptp(np.asarray(fit.predicted), axis=0).any() for fit in fits):
        return False  # it is the constant
    if not results.classes:
        return results.metric(model, "r2").value < 0
    scored = results.scored(model)
    commonest = np.bincount(scored.y, scored.w).max() / len(scored.y)
    counts = results.config.metric in ("", "accuracy")
    return counts and results.metric(model, "accuracy").value < commonest - 1e-12


def _design_flags(results: Results) -> list[Flag]:
    assert results.features is not None
    flags, encoder, target = [], results.features.encoder, results.test_sets.target
    for column, name in enumerate(encoder.names):
        if is_id(results.features, column):
            flags.append(Flag("id", f"{name!r} looks like an id. Consider dropping it.", (name,)))
        elif name in encoder.levels and ambiguous_dates(results.source.data.table[name]):
            text = (
                f"{name!r} holds dates that fit both day-first and month-first, so it was used as "
                "a category. Give the read option date_format."
            )
            flags.append(Flag("date", text, (name,)))
        elif (
            name in encoder.dates
            and not results.config.time
            and not questions_of(results)
            and name not in results.config.vouch
            and results.config.cv != OWN_SPLITS
        ):
            text = (
                f"{name!r} holds dates, but the split is random, so models train on the future. "
                f"To test a forecast, give time={name!r}."
            )
            flags.append(Flag("date", text, (name,)))
    problem = results.source.plan.problem
    if (copies := problem.copies) is not None:
        kept = (
            "Your splits may part them."
            if results.config.cv == OWN_SPLITS
            else "Copies stay on one side of each split."
        )
        flags.append(
            Flag(
                "copies",
                f"{len(copies) - copies.max() - 1:,} rows copy another row's features. {kept}",
            )
        )
    spellings = results.source.data.table[results.config.target].iloc[problem.target.known]
    if target.classes and spellings.nunique() > len(target.classes):
        text = (
            f"{spellings.nunique()} spellings of the labels, which differ only in case or spaces, "
            f"were read as {len(target.classes)} classes."
        )
        flags.append(Flag("labels", text))
    return flags
