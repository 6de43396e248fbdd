"""How a prepared notebook is run, for the first time or again, and what comes of that."""

import json
import math
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fineness_lab.engine import journal, store
from fineness_lab.engine.experiment import Output
from fineness_lab.engine.imports import merged
from fineness_lab.engine.lookup import read_record
from fineness_lab.engine.workers.worker import ONE_THREAD
from fineness_lab.estimates import overall
from fineness_lab.experiments.notebook.kernel import Execution, execute
from fineness_lab.experiments.notebook.parameters import Prepared
from fineness_lab.experiments.notebook.session import Session

# Without this, the order of a set of strings changes from one kernel to the next.
_FIXED_HASHES = {"PYTHONHASHSEED": "0"}
_PRELOAD = {
    "backtest": ["fineness_lab.experiments.backtest.run"],
    "benchmark": ["fineness_lab.experiments.comparison.run"],
    "certify": ["fineness_lab.experiments.certification.experiment"],
    "rank": ["fineness_lab.experiments.ranking.run"],
    "reproduce": ["fineness_lab.engine.reproduction"],
}


@dataclass(frozen=True)
class Launch:
    """With no `root` it is a reproduction, whose own runs go to a scratch folder.

    A run `in_grid` has one thread, so that its numbers do not depend on the number of workers.
    """

    root: Path | None
    folder: Path | None = None
    timeout: float = math.inf
    in_grid: bool = False

    def __call__(
        self,
        prepared: Prepared,
        seeds: Mapping[str, int | None],
        tables: Sequence[pd.DataFrame] = (),
        watch: Callable[[Execution], None] = lambda execution: None,
    ) -> Output:
        """`tables` are the checked ones of a reproduction. The output's value is the Execution."""
        template = prepared.template
        own = self.in_grid or not template.built_in
        preload = _PRELOAD.get(template.name, []) if template.built_in else []
        variables = (_FIXED_HASHES if own else {}) | (ONE_THREAD if self.in_grid else {})
        with tempfile.TemporaryDirectory() as scratch:
            root = str(self.root or Path(scratch, store.DEFAULT_OUT))
            session = Session(root, dict(seeds), preload, prepared.secrets, watched=own)
            if self.root is None:
                variables[journal.OUTPUT] = root
                session.tables = [str(Path(scratch, f"table-{n}")) for n in range(len(tables))]
                for table, file in zip(tables, session.tables, strict=True):
                    table.to_pickle(file)
            execution = execute(
                prepared.cells,
                session,
                timeout=self.timeout,
                environment=variables,
                cwd=self.folder,
                orderly_exit=not template.built_in,
                watch=watch,
            )
            return self._output(execution)

    def _output(self, execution: Execution) -> Output:
        def entries(event: str) -> list[dict[str, Any]]:
            return [{k: v for k, v in e.items() if k != "event"} for e in execution.of(event)]

        metrics = {facts.pop("name"): facts for facts in entries("metric")}
        if self.in_grid and not metrics and (runs := execution.of("run")):
            metrics = _metrics_of(Path(runs[-1]["folder"]))
        outcomes = {facts["outcome"] for facts in execution.of("verdict")}
        again = (facts["status"] == "reproduced" for facts in execution.of("reproduction"))
        outcomes |= {"PASS" if came_back else "FAIL" for came_back in again}
        used = execution.of("used")

        def gathered(parts: Sequence[Mapping[str, Any]], key: str) -> list[str]:
            return sorted({name for part in parts for name in part.get(key, ())})

        inputs = [facts.get("inputs", {}) for facts in used]
        written = gathered(used, "written")
        facts = {
            "metrics": metrics,
            "timings": {facts["name"]: facts["value"] for facts in execution.of("timing")},
            "tables": entries("data"),
            "outcome": overall(outcomes) if outcomes else None,
            "unseen": any(facts.get("unseen") for facts in used),
            "sought": gathered(used, "sought"),
            "written": written,
            "read_back": gathered(used, "read_back"),
        }
        read = {
            "files": sorted(set(gathered(inputs, "files")) - set(written)),
            "variables": gathered(inputs, "variables"),
        }
        imports = merged(facts.get("imports", {}) for facts in used)
        return Output(facts, value=execution, inputs=read, imports=imports)


def executed_notebook(execution: Execution, prepared: Prepared) -> bytes:
    for cell in execution.notebook["cells"]:
        if "outputs" in cell:
            cell["outputs"] = prepared.censored(cell["outputs"])
    return (json.dumps(execution.notebook, indent=1) + "\n").encode()


def _metrics_of(folder: Path) -> dict[str, dict[str, Any]]:
    """A notebook that logs nothing is measured by the last run that it recorded."""
    record = read_record(folder / store.RECORD_FILE)
    return {
        name: {"value": value, "se": record.errors.get(name)}
        for name, value in record.metrics.items()
        if isinstance(value, int | float | None)
    }
