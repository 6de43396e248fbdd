"""A comparison as an experiment: a task for each fit, or none where predictions are supplied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fineness_lab.engine.data import RunData
from fineness_lab.engine.execution import LOCAL, Resources, run_experiment
from fineness_lab.engine.experiment import Assembly, Experiment, Output, Task, Trust
from fineness_lab.engine.files import digest, sha256
from fineness_lab.engine.hardware import machine
from fineness_lab.engine.objects import object_digest
from fineness_lab.engine.record import ReproduceError, ReproducibilityRecord
from fineness_lab.engine.seeds import resolve_seeds
from fineness_lab.engine.store import require_writable
from fineness_lab.errors import InputError, LabError
from fineness_lab.experiments.comparison import (
    archive,
    folder,
    folder_format,
    own_metric,
    ranking,
    stored,
)
from fineness_lab.experiments.comparison.comparison import Comparison, load_comparison
from fineness_lab.experiments.comparison.config import OWN_SPLITS, ComparisonConfig
from fineness_lab.experiments.comparison.fit import PROBE, Fit, FitId, run_task
from fineness_lab.experiments.comparison.plan import Plan
from fineness_lab.experiments.comparison.problem import Problem
from fineness_lab.experiments.comparison.race import Referee
from fineness_lab.experiments.comparison.results import Results
from fineness_lab.experiments.comparison.sides import Sides
from fineness_lab.experiments.comparison.source import Source
from fineness_lab.experiments.comparison.splits import Split
from fineness_lab.experiments.comparison.structure import probe_of
from fineness_lab.experiments.comparison.supplied import supplied_fits
from fineness_lab.experiments.comparison.test_sets import TestSets
from fineness_lab.models.fitted import inconsistent_encodings
from fineness_lab.models.pretrained import made_beforehand
from fineness_lab.models.spec import Model
from fineness_lab.trust.structure import Probe


class ComparisonExperiment(Experiment[ComparisonConfig, Results]):
    """`facts` go into each fit's record. Without a `plan`, the table holds the predictions."""

    kind, config_type, label = "comparison", ComparisonConfig, "Fitting"

    def __init__(
        self,
        config: ComparisonConfig,
        data: RunData,
        name: str,
        plan: Plan | None = None,
        own_splits: Sequence[Split] = (),
        retain: bool = False,
        facts: Mapping[str, Any] | None = None,
        pickled_metric: bytes | None = None,
    ) -> None:
        super().__init__(config, data, resolve_seeds(config.seeds[0]) if plan else {}, name)
        self.plan, self.own_splits, self.retain, self.facts = plan, own_splits, retain, facts or {}
        self.pickled_metric, self.metric = pickled_metric, own_metric.loaded(config, pickled_metric)
        if plan and config.tune_on_metric and any(model.tune for model in plan.models.values()):
            self.plan = replace(plan, metric=self.metric)

    def recorded(
        self, root: Path | None, resources: Resources = LOCAL, **options: bool
    ) -> Comparison:
        """Run it, and show it in its current folder."""
        if root is None:
            return Comparison(run_experiment(self, None, resources)[0], stored.Origin())
        require_writable(root)
        invocation = partial(folder.write_invocation, root, self.name, self.config.cv)
        invocation(dict.fromkeys(self._keys, "pending"))
        results, record = run_experiment(self, root, resources, **options)
        states = {
            i: "failed" if fit.failure else "cached" if fit.record.get("reused") else "completed"
            for i, fit in results.fits.items()
        }
        invocation(states, record.run_id)
        models = [fit_id.model for fit_id in results.fits]
        versions = dict.fromkeys(models, folder.version_of(record))
        shown = folder.write_folder(results, record)
        return Comparison(
            results, stored.Origin(record, dict.fromkeys(models, record), shown, versions)
        )

    def tasks(self) -> list[Task]:
        first = self._referee and self._referee.order[: self._referee.looks[0]]
        tasks = [self._task(i) for i in self._keys if not first or i.split in first]
        if self._probe is not None:
            key = [self._rows_key(self._test_sets), self.config.vouch, self.data.identity]
            tasks.append(Task(PROBE, key, f"{folder_format.folder_name(self.name)}/{PROBE}"))
        return tasks

    def next_tasks(self, outputs: Mapping[Any, Output]) -> list[Task]:
        if self._referee is None:
            return []
        due = self._referee.due(self._results(self._test_sets, self._fits(outputs)))
        # The slowest start first, so that no worker waits long at the end of a round.
        seconds = {i.model: o.facts.get("fit_s", 0) for i, o in outputs.items() if i != PROBE}
        fits = (i for i in self._keys if i.split in due.get(i.model, ()) and i not in outputs)
        return [self._task(i) for i in sorted(fits, key=lambda i: -seconds[i.model])]

    def _task(self, i: FitId) -> Task:
        assert self.plan is not None
        place = f"{folder_format.folder_name(self.name)}/{folder_format.fit_stem(i)}"
        code = i.model if self._runs_users_code(self.plan.models[i.model]) else None
        return Task(i, self._keys[i], place, code)

    def worker(self) -> Callable[[FitId | str], Output]:
        assert self.plan is not None
        return partial(run_task, self.plan.for_workers(), self.retain, self._probe)

    @property
    def preload(self) -> list[str]:
        models = self.plan.models.values() if self.plan else ()
        return [run_task.__module__, *(name for model in models for name in model.modules)]

    @property
    def limits(self) -> tuple[float | None, float | None]:
        return self.config.timeout, self.config.memory_limit_mb

    def assemble(self, outputs: Mapping[Any, Output]) -> Assembly[Results]:
        config, files, findings, outputs = self.config, {}, {}, dict(outputs)
        if (probed := outputs.pop(PROBE, None)) and not probed.failure:
            findings[PROBE] = probed.facts
        if self.plan is None:
            sets, fits = supplied_fits(self.data, config)
        else:
            sets, fits = self._test_sets, self._fits(outputs)
            out = self._referee.dropped(self._results(sets, fits)) if self._referee else {}
            for i, fit in fits.items():
                fit.record.update({"dropped": out[i.model]} if i.model in out else {})
            if config.cv == OWN_SPLITS or config.copies == "ignore":
                sides = Sides(self.data, self.plan)
                if fault := sides.fault(self.plan.splits.values()):
                    findings["parted"] = f"The splits leak: {fault}. {sides.remedy}"
            findings["made_beforehand"] = {
                name: parts
                for name, model in self.plan.models.items()
                if (
                    parts := made_beforehand(
                        model,
                        (
                            p
                            for i, o in outputs.items()
                            if i.model == name
                            for p in o.inputs.get("files", ())
                        ),
                    )
                )
            }
            files = {
                d["pickle"]: data
                for d, data in (m.stored for m in self.plan.models.values())
                if data
            }
        results = replace(self._results(sets, fits), findings=findings)
        if not results.models:
            fit_id, why = next(iter(results.failures.items()))
            raise LabError(f"Every fit failed. {fit_id.model}: {why}")
        if not ranking.ranked(results):
            lack = results.lacks(results.models[0], results.main_metric)
            raise InputError(f"{lack} Mend the metric or name another; stored fits are kept.")
        if self.pickled_metric:
            files[own_metric.FILE] = self.pickled_metric
        details = {
            "headline": f"{ranking.ranked(results)[0]}.{results.default_metric}",
            "rows_key": self._rows_key(sets),
            "predicted": self._predicted(results),
            "fits_reused": sum(output.reused for output in outputs.values()),
            "file_sha256": self.data.reading.file_sha256,
            "machine": machine(config.device),
        }
        return Assembly(
            results, results.recorded_metrics(), details, files | archive.run_files(results)
        )

    @classmethod
    def restore(cls, record: ReproducibilityRecord, data: RunData) -> "ComparisonExperiment":
        config = ComparisonConfig.of(record)
        needed = [
            config.target,
            config.group,
            config.time,
            config.weight,
            *(c for found in config.predictions.values() for c in found),
        ]
        if missing := [name for name in needed if name is not None and name not in data.table]:
            raise ReproduceError(f"The record's config or its data lacks {missing[0]!r}.")
        metric = record.read(own_metric.FILE) if config.own_metric else None
        if config.predictions:
            return cls(config, data, record.name, pickled_metric=metric)
        own = archive.own_splits(record)
        plan = Plan.of(Problem.of(data, config), config, stored.recorded_models(record), own)
        return cls(config, data, record.name, plan, own, pickled_metric=metric)

    @classmethod
    def load(cls, record: ReproducibilityRecord) -> Comparison:
        return load_comparison(record)

    @classmethod
    def stored_metrics(cls, record: ReproducibilityRecord) -> dict[str, Any]:
        return stored.results_of(record).recorded_metrics()

    @classmethod
    def check(cls, record: ReproducibilityRecord | Path) -> Trust:
        return load_comparison(record).certify().found

    def _results(self, sets: TestSets, fits: dict[FitId, Fit]) -> Results:
        source = Source(self.config, self.data, self.own_splits, self.plan)
        own = self.metric if self.config.own_metric else None
        return Results(self.name, self.config, sets, fits, source, own_metric=own)

    @cached_property
    def _referee(self) -> Referee | None:
        return Referee.of(self.plan) if self.plan and self.config.race else None

    def _predicted(self, results: Results) -> list[str]:
        given = [self._rows_key(results.test_sets), self.config.vouch]
        first = (next(iter(results.successes(model).values())) for model in results.models)
        return [digest([given, sha256(np.asarray(fit.predicted).tobytes())]) for fit in first]

    def _runs_users_code(self, model: Model) -> bool:
        return model.holds_users_code or bool(model.tune and self.config.own_metric)

    @cached_property
    def _test_sets(self) -> TestSets:
        assert self.plan is not None
        problem, tests = self.plan.problem, {i: split.test for i, split in self.plan.splits.items()}
        rows = [sha256(test.astype("<i8").tobytes()) for test in tests.values()]
        key = digest(
            [self.data.fingerprint.content_sha256, self.config.target, problem.target.task, rows]
        )
        return TestSets(problem.target, tests, key, self.config.cv, problem.groups, problem.times)

    @cached_property
    def _probe(self) -> Callable[[], Probe] | None:
        """A reproduction, which has no `facts`, needs none."""
        return probe_of(self.plan) if self.plan and self.facts else None

    @cached_property
    def _keys(self) -> dict[FitId, str]:
        if self.plan is None:
            return {}
        config = self.config
        shared = digest(
            [
                self._rows_key(self._test_sets),
                self.data.identity,
                config.preprocess,
                config.device,
                config.sklearn,
                self.retain,
            ]
        )
        sought = self.plan.metric and [object_digest(self.plan.metric), config.positive]
        return {
            FitId(name, split, seed): digest(
                [shared, model.key, split, seed, model.tune and sought]
            )
            for name, model in self.plan.models.items()
            for seed in config.seeds
            for split in self.plan.splits
        }

    def _rows_key(self, sets: TestSets) -> str:
        """Equal for runs whose fits can be shown in one folder."""
        c = self.config
        trained_on = [sha256(split.train.astype("<i8").tobytes()) for split in self.own_splits]
        return digest(
            [
                sets.key,
                c.cv,
                c.drop,
                c.group,
                c.time,
                c.weight,
                c.categorical,
                c.copies,
                c.smoke,
                trained_on,
            ]
        )

    def _fits(self, outputs: Mapping[Any, Output]) -> dict[FitId, Fit]:
        assert self.plan is not None
        plan, outputs = self.plan, {i: outputs[i] for i in self._keys if i in outputs}
        fits, has_text = {}, bool(plan.problem.features.encoder.levels)
        mixed = (
            inconsistent_encodings({i: (i.model, o.facts) for i, o in outputs.items()})
            if has_text
            else {}
        )
        for fit_id, output in outputs.items():
            split, artifacts = plan.splits[fit_id.split], output.facts.get("artifacts", {})
            facts = {
                **self.facts,
                "device": self.config.device,
                "threads": 1,
                "preprocess_requested": self.config.preprocess,
                "n_train": len(split.train),
                "n_test": len(split.test),
                "n_train_available": plan.available[split.id][0],
                "n_test_available": plan.available[split.id][1],
                "model_retention": "retained"
                if artifacts
                else "failed"
                if self.retain
                else "disabled",
                "fit_key": self._keys[fit_id],
                "reused": output.reused,
            }
            facts |= {
                "model_path" if n == "model.pkl" else "leaderboard": p for n, p in artifacts.items()
            }
            if fit_id in mixed:
                fits[fit_id] = Fit(facts | {"error": mixed[fit_id], "error_kind": "error"})
            else:
                fits[fit_id] = Fit(
                    facts | output.facts,
                    output.arrays.get("scores"),
                    output.arrays.get("decisions"),
                )
        return fits
