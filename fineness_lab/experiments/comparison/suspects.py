"""Features that predict the target alone, and other reasons to doubt a comparison."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fineness_lab.experiments.comparison.copies import is_id
from fineness_lab.experiments.comparison.testbed import Testbed
from fineness_lab.models import Features
from fineness_lab.tables import ambiguous_dates
from fineness_lab.trust.giveaways import GIVES_AWAY, Suspect, find_suspects

if TYPE_CHECKING:
    from fineness_lab.experiments.comparison.comparison import Comparison


@dataclass(frozen=True)
class Flag:
    """`kind` is leak, suspect, id, date, copies, task, baseline or failure."""

    kind: str
    text: str
    columns: tuple[str, ...] = ()


def suspects_of(c: Comparison) -> list[Suspect]:
    """Every feature with how well it predicts alone, strongest first."""

    return c.cached("suspects", lambda: suspects_in(c.features, c.testbed) if c.features else [])


def suspects_in(features: Features, testbed: Testbed) -> list[Suspect]:
    target = testbed.target
    return find_suspects(
        features.values,
        features.encoder.names,
        features.categorical,
        target.y,
        target.n_classes,
        target.known,
        testbed.groups,
        testbed.times,
    )


def flags_of(c: Comparison) -> list[Flag]:
    flags = []
    for suspect in suspects_of(c):
        if suspect.score >= GIVES_AWAY and not suspect.vouched(c.config.get("vouch", ())):
            advice = "Drop it, or vouch for it if it really is known before the target."
            flags.append(Flag("leak", f"{suspect}. {advice}", suspect.columns))
        elif suspect.score >= GIVES_AWAY:
            flags.append(Flag("suspect", f"{suspect}. You vouched for it.", suspect.columns))
        elif suspect.notable and sum(flag.kind == "suspect" for flag in flags) < 3:
            flags.append(Flag("suspect", f"{suspect}. Is it known in time?", suspect.columns))
    if c.features is not None and "models" in c.config:
        flags += _design_flags(c)
    if useless := [m for m in c.models if m != "dummy" and _loses_to_a_constant(c, m)]:
        constant = "the commonest class" if c.classes else "the mean"
        text = f"Always predicting {constant} would score better than {', '.join(useless)}."
        flags.append(Flag("baseline", text))
    for model in dict.fromkeys(cell.model for cell in c.failures):
        causes = [why for cell, why in c.failures.items() if cell.model == model]
        total = sum(cell.model == model for cell in c.cells)
        flags.append(
            Flag("failure", f"{len(causes)} of {total} fits of {model} failed: {causes[0]}")
        )
    if not c.failures and (short := [m for m in c.models if c.completed(m) != (*c.testbed.tests,)]):
        flags.append(Flag("failure", f"Some splits were never fitted for {', '.join(short)}."))
    return flags


def _loses_to_a_constant(c: Comparison, model: str) -> bool:
    if not c.classes:
        return c.metric(model, "r2").value < 0
    counts = np.bincount(c.scored(model).y).tolist()
    return c.main_metric == "accuracy" and c.metric(model).value < max(counts) / sum(counts)


def _design_flags(c: Comparison) -> list[Flag]:
    assert c.features is not None and c.source.plan is not None
    flags, encoder, target = [], c.features.encoder, c.testbed.target
    for column, name in enumerate(encoder.names):
        if is_id(c.features, column):
            flags.append(Flag("id", f"{name!r} looks like an id. Consider dropping it.", (name,)))
        elif name in encoder.levels and ambiguous_dates(c.source.table[name]):
            text = (
                f"{name!r} holds dates that fit both day-first and month-first, so it was used as "
                "a category. Give the read option date_format."
            )
            flags.append(Flag("date", text, (name,)))
        elif name in encoder.dates and not c.config["time"]:
            text = (
                f"{name!r} holds dates, but the split is random, so models train on the future. "
                f"To test a forecast, give time={name!r}."
            )
            flags.append(Flag("date", text, (name,)))
    if copied := c.source.plan.problem.copied_rows:
        text = (
            f"{copied:,} rows copy another row's features. Copies stay on one side of each split."
        )
        flags.append(Flag("copies", text))
    values = target.y[target.known]
    if (
        not target.classes
        and (values % 1 == 0).all()
        and 0 <= values.min() <= 1 < values.max() < 200
    ):
        text = (
            'The target was read as a quantity. If it numbers classes, give task="classification".'
        )
        flags.append(Flag("task", text))
    return flags
