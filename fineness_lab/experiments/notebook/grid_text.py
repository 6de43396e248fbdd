"""A grid in words."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.estimates import Estimate
from fineness_lab.experiments.notebook.grid_config import GridConfig, comparable, text_of
from fineness_lab.experiments.notebook.grid_runs import Run, by_setting, metric_names

MOST_SETTINGS, _MOST_METRICS, _MOST_FAILURES = 40, 6, 10


def headline(record: ReproducibilityRecord, config: GridConfig, runs: Sequence[Run]) -> str:
    size = f"{_count(len(config.settings), 'setting')} with {_count(len(config.seeds), 'seed')}"
    failed = sum(bool(run.failure) for run in runs)
    ended = f"{failed:,} of {_count(len(runs), 'run')} failed" if failed else "every run finished"
    reused = record.details.get("runs_reused")
    again = f"; {reused} reused from an earlier call" if reused else ""
    return f"Grid of {record.name}: {size}; {ended}{again}."


def notes(record: ReproducibilityRecord, config: GridConfig, runs: Sequence[Run]) -> list[str]:
    found, settings = [], by_setting([run for run in runs if not run.failure]).values()
    if shared := record.details.get("shared_files"):
        found.append(
            f"One run wrote {', '.join(shared[:3])} and another read it, so a result may have "
            "passed between them. Put the parameters and the seed into the file's name."
        )
    if unseen := record.details.get("reused_unseen"):
        found.append(
            f"{unseen} of the reused runs read something that cannot be watched, such as a "
            "database. If that has changed since, give force=True (--force)."
        )
    if not metric_names(runs):
        return [*found, "The notebook logged no metric. Call fl.log_metrics in it."]
    if len(config.seeds) == 1:
        found.append("With one seed, nothing shows how much another would change. Give seeds=.")
    alike = [_values(run) == _values(own[0]) for own in settings for run in own[1:]]
    if alike and all(alike) and not shared:
        found.append(
            "The seeds had no effect. A notebook that makes its own generator needs a "
            "parameter named `seed`, to make it from."
        )
    if idle := [name for name in config.settings[0] if _is_idle(name, config, runs)]:
        found.append(f"{', '.join(idle)} changed no metric. Does a later cell set it again?")
    return found


def _is_idle(name: str, config: GridConfig, runs: Sequence[Run]) -> bool:
    """Whether runs that differ only in this parameter all gave the same."""
    groups = defaultdict(list)
    for run in (run for run in runs if not run.failure):
        others = {k: v for k, v in config.settings[run.setting].items() if k != name}
        groups[comparable(others), run.seed].append(_values(run))
    alike = [values == own[0] for own in groups.values() for values in own[1:]]
    return bool(alike) and all(alike)


def left_out(estimates: Mapping[str, Estimate]) -> list[str]:
    lost = [label for label, estimate in estimates.items() if math.isnan(estimate.value)]
    more = f" and {len(lost) - 3} more" * (len(lost) > 3)
    return [f"Not ranked, for want of a number: {'; '.join(lost[:3])}{more}."] * bool(lost)


def table(
    settings: Sequence[Mapping[str, Any]],
    metrics: Sequence[str],
    estimate: Callable[[str, int], Estimate],
) -> list[list[str]]:
    """A header, a row for each of the first settings, and a row that counts what is left out."""
    shown = metrics[:_MOST_METRICS]
    rows = [[*settings[0], *shown]] + [
        [*map(text_of, setting.values()), *(str(estimate(name, place)) for name in shown)]
        for place, setting in enumerate(settings[:MOST_SETTINGS])
    ]
    rest = {"setting": len(settings) - MOST_SETTINGS, "metric": len(metrics) - len(shown)}
    more = " and ".join(_count(n, f"more {what}") for what, n in rest.items() if n > 0)
    return rows + [[f"{more}: see summary()"]] * bool(more)


def text(
    title: str, remarks: Sequence[str], rows: list[list[str]], failures: Mapping[str, str]
) -> str:
    whole = [row for row in rows if len(row) == len(rows[0])]
    widths = [max(map(len, column)) for column in zip(*whole, strict=True)]
    lines = [title, *(f"Note: {note}" for note in remarks)]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"Failed: {run}: {why}" for run, why in list(failures.items())[:_MOST_FAILURES]]
    rest = len(failures) - _MOST_FAILURES
    return "\n".join(filter(None, lines + [f"and {rest:,} more failures"] * (rest > 0)))


def _values(run: Run) -> dict[str, Any]:
    return {name: facts["value"] for name, facts in run.metrics.items()}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
